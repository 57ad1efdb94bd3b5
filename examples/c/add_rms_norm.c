/* Fuses a residual add and an RMS norm into one kernel, runs it on the GPU or else on the
 * CPU, and checks the result against plain C. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <warpfuse/warpfuse.h>

enum { ROWS = 16, WIDTH = 1024 };
static const double EPSILON = 1e-5;

static void check(wf_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", wf_error_message(error));
  wf_error_release(error);
  exit(EXIT_FAILURE);
}

/* h = x + residual and out = rms_norm(h) * weight, for any number of rows. */
static wf_program* build_program(void) {
  const int64_t rows[] = {WF_SYMBOLIC, WIDTH};
  const int64_t row[] = {WIDTH};
  const int64_t last_axis = -1;
  wf_graph* graph;
  wf_value *x, *residual, *weight, *epsilon, *h, *out;
  wf_program* program;

  check(wf_graph_create(&graph));
  check(wf_input(graph, "x", WF_FLOAT32, rows, 2, &x));
  check(wf_input(graph, "residual", WF_FLOAT32, rows, 2, &residual));
  check(wf_input(graph, "weight", WF_FLOAT32, row, 1, &weight));
  check(wf_constant_float(graph, EPSILON, &epsilon));
  check(wf_binary(graph, "add", x, residual, &h));
  check(wf_rms_norm(graph, h, &last_axis, 1, weight, epsilon, &out));
  check(wf_output(graph, "out", out));
  check(wf_output(graph, "h", h));
  check(wf_program_create(graph, NULL, &program));

  wf_value* values[] = {x, residual, weight, epsilon, h, out};
  for (int i = 0; i < 6; ++i) wf_value_release(values[i]);
  wf_graph_release(graph);
  return program;
}

static wf_device* open_device(void) {
  wf_device* device;
  wf_error* error = wf_device_open("cuda", &device);
  if (error != NULL) {
    printf("%s\n", wf_error_message(error));
    wf_error_release(error);
    check(wf_device_open("cpu", &device));
  }
  printf("Running on %s: %s\n\n", wf_device_name(device), wf_device_description(device));
  return device;
}

/* A dense float32 tensor in a buffer of its own. */
typedef struct {
  wf_buffer* buffer;
  wf_tensor tensor;
} array;

static array make_array(const wf_device* device, const int64_t* shape, int rank,
                        const float* contents) {
  size_t bytes = sizeof(float);
  for (int axis = 0; axis < rank; ++axis) bytes *= (size_t)shape[axis];
  array made;
  check(wf_buffer_create(device, bytes, &made.buffer));
  if (contents != NULL) check(wf_buffer_write(made.buffer, 0, contents, bytes, NULL));
  made.tensor = (wf_tensor){.data = wf_buffer_data(made.buffer),
                            .device = wf_device_to_dl(device),
                            .ndim = rank,
                            .dtype = wf_dtype_to_dl(WF_FLOAT32),
                            .shape = shape};
  return made;
}

/* The host's copies. */
static struct {
  float x[ROWS * WIDTH], residual[ROWS * WIDTH], weight[WIDTH];
  float out[ROWS * WIDTH], h[ROWS * WIDTH];
} host;

static double worse(double a, double b) { return isnan(a) || a > b ? a : b; }

static double largest_error(void) {
  double largest = 0;
  for (int start = 0; start < ROWS * WIDTH; start += WIDTH) {
    float h[WIDTH];
    double squares = 0;
    for (int i = 0; i < WIDTH; ++i) {
      h[i] = host.x[start + i] + host.residual[start + i];
      squares += (double)h[i] * h[i];
    }
    for (int i = 0; i < WIDTH; ++i) {
      const double out = h[i] / sqrt(squares / WIDTH + EPSILON) * host.weight[i];
      largest = worse(largest, fabs(host.out[start + i] - out));
      largest = worse(largest, fabsf(host.h[start + i] - h[i]));
    }
  }
  return largest;
}

int main(void) {
  for (int i = 0; i < ROWS * WIDTH; ++i) {
    host.x[i] = sinf((float)i);
    host.residual[i] = cosf(0.3f * (float)i);
  }
  for (int i = 0; i < WIDTH; ++i) host.weight[i] = 0.5f + (float)i / WIDTH;

  wf_program* program = build_program();
  wf_device* device = open_device();

  const int64_t shape[] = {ROWS, WIDTH};
  const array x = make_array(device, shape, 2, host.x);
  const array residual = make_array(device, shape, 2, host.residual);
  const array weight = make_array(device, &shape[1], 1, host.weight);
  const array out = make_array(device, shape, 2, NULL);
  const array h = make_array(device, shape, 2, NULL);
  const wf_tensor* inputs[] = {&x.tensor, &residual.tensor, &weight.tensor};
  const wf_tensor* outputs[] = {&out.tensor, &h.tensor};

  wf_plan* plan;
  check(wf_program_explain(program, wf_device_name(device), inputs, 3, outputs, 2, &plan));
  printf("%s\n", wf_plan_report(plan));
  wf_plan_release(plan);

  check(wf_program_run(program, device, inputs, 3, outputs, 2, NULL));
  check(wf_buffer_read(out.buffer, 0, host.out, sizeof host.out, NULL));
  check(wf_buffer_read(h.buffer, 0, host.h, sizeof host.h, NULL));

  wf_buffer* buffers[] = {x.buffer, residual.buffer, weight.buffer, out.buffer, h.buffer};
  for (int i = 0; i < 5; ++i) wf_buffer_release(buffers[i]);
  wf_device_release(device);
  wf_program_release(program);

  const double error = largest_error();
  printf("Largest error against plain C: %.1e\n", error);
  return error < 1e-5 ? EXIT_SUCCESS : EXIT_FAILURE;
}
