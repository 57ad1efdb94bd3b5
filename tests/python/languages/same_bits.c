/* The programs of same_bits.py, built with the C API. Usage: same_bits_c DEVICE FOLDER
 *
 * Its handles last until the process ends. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpfuse/warpfuse.h>

enum { ROWS = 24, WIDTH = 512, MAX_INPUTS = 4, OUTPUTS = 2 };

static void die(const char* problem, const char* detail) {
  fprintf(stderr, "same_bits: %s%s\n", problem, detail);
  exit(EXIT_FAILURE);
}

static void check(wf_error* error) {
  if (error != NULL) die("", wf_error_message(error));
}

/* The graphs ---------------------------------------------------------------------------------- */

typedef const wf_value* value;

static value input(wf_graph* graph, const char* name, wf_dtype dtype, const int64_t* shape,
                   size_t rank) {
  wf_value* result;
  check(wf_input(graph, name, dtype, shape, rank, &result));
  return result;
}

static value binary(wf_graph* graph, const char* op, value a, value b) {
  wf_value* result;
  check(wf_binary(graph, op, a, b, &result));
  return result;
}

static value times(wf_graph* graph, value a, value b) { return binary(graph, "multiply", a, b); }

static value astype(wf_graph* graph, value x, wf_dtype dtype) {
  wf_value* result;
  check(wf_astype(graph, x, dtype, &result));
  return result;
}

static value reduce(wf_graph* graph, const char* op, value x, int64_t axis, int keepdims) {
  wf_value* result;
  check(wf_reduce(graph, op, x, &axis, 1, keepdims, &result));
  return result;
}

static const int64_t MATRIX[] = {WF_SYMBOLIC, WIDTH}, COLUMN[] = {WF_SYMBOLIC, 1}, ROW[] = {WIDTH};

static wf_graph* add_rms_norm(void) {
  wf_graph* g;
  wf_value *epsilon, *scale;
  check(wf_graph_create(&g));
  value x = input(g, "x", WF_BFLOAT16, MATRIX, 2);
  value residual = input(g, "residual", WF_BFLOAT16, MATRIX, 2);
  value weight = input(g, "weight", WF_BFLOAT16, ROW, 1);

  value h = binary(g, "add", x, residual);
  value y = astype(g, h, WF_FLOAT32);
  value mean = reduce(g, "mean", times(g, y, y), -1, 1);
  check(wf_constant_float(g, 1e-5, &epsilon));
  check(wf_unary(g, "rsqrt", binary(g, "add", mean, epsilon), &scale));
  check(wf_output(g, "out", astype(g, times(g, times(g, y, scale), weight), WF_BFLOAT16)));
  check(wf_output(g, "h", h));
  return g;
}

static wf_graph* norm_backward(void) {
  wf_graph* g;
  check(wf_graph_create(&g));
  value dy = input(g, "dy", WF_BFLOAT16, MATRIX, 2);
  value x = input(g, "x", WF_BFLOAT16, MATRIX, 2);
  value weight = input(g, "weight", WF_BFLOAT16, ROW, 1);
  value rstd = input(g, "rstd", WF_FLOAT32, COLUMN, 2);

  value gradient = astype(g, dy, WF_FLOAT32);
  value xhat = times(g, astype(g, x, WF_FLOAT32), rstd);
  value wg = times(g, gradient, astype(g, weight, WF_FLOAT32));
  value mean = reduce(g, "mean", times(g, wg, xhat), -1, 1);
  value dx = times(g, binary(g, "subtract", wg, times(g, xhat, mean)), rstd);
  check(wf_output(g, "dx", astype(g, dx, WF_BFLOAT16)));
  check(wf_output(g, "dweight", reduce(g, "sum", times(g, gradient, xhat), 0, 0)));
  return g;
}

/* Running them -------------------------------------------------------------------------------- */

typedef struct {
  int64_t shape[2];
  wf_buffer* buffer;
  wf_tensor tensor;
} array;

/* Room for the host's copy of any one array. */
static unsigned char staged[ROWS * WIDTH * sizeof(float)];

static void allocate(array* made, const wf_device* device, value like) {
  const int rank = (int)wf_value_rank(like);
  size_t bytes = wf_dtype_size(wf_value_dtype(like));
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t size = wf_value_shape(like)[axis];
    made->shape[axis] = size == WF_SYMBOLIC ? ROWS : size;
    bytes *= (size_t)made->shape[axis];
  }
  check(wf_buffer_create(device, bytes, &made->buffer));
  made->tensor = (wf_tensor){.data = wf_buffer_data(made->buffer),
                             .device = wf_device_to_dl(device),
                             .ndim = rank,
                             .dtype = wf_dtype_to_dl(wf_value_dtype(like)),
                             .shape = made->shape};
}

/* The values are exact in bfloat16, which is the last two bytes of a little-endian float. */
static void fill(const array* input, size_t position) {
  const size_t size = input->tensor.dtype.bits / 8, bytes = wf_buffer_size(input->buffer);
  for (size_t i = 0; i < bytes / size; ++i) {
    const float element = ((float)((i * 37 + position * 101) % 255) - 127) / 64;
    memcpy(&staged[i * size], (const char*)&element + sizeof element - size, size);
  }
  check(wf_buffer_write(input->buffer, 0, staged, bytes, NULL));
}

static void save(const array* output, const char* folder, const char* name, size_t position) {
  const size_t bytes = wf_buffer_size(output->buffer);
  check(wf_buffer_read(output->buffer, 0, staged, bytes, NULL));
  char path[4096];
  snprintf(path, sizeof path, "%s/%s.%zu.bin", folder, name, position);
  FILE* file = fopen(path, "wb");
  if (file == NULL || fwrite(staged, 1, bytes, file) != bytes || fclose(file) != 0) {
    die("cannot write ", path);
  }
}

typedef struct {
  const char *key, *value;
} pin;

static const pin NO_PINS[] = {{NULL, NULL}};
static const pin SPECIALIZED[] = {{"buffering", "warp_specialized"},
                                  {"load", "bulk"},
                                  {"stages", "3"},
                                  {"blocks", "2"},
                                  {NULL, NULL}};

static wf_program* compile(const wf_graph* graph, const pin* pins) {
  wf_options* options;
  wf_program* program;
  check(wf_options_create(&options));
  for (; pins->key != NULL; ++pins) {
    char key[64];
    snprintf(key, sizeof key, "schedule.%s", pins->key);
    check(wf_options_set(options, key, pins->value));
  }
  check(wf_program_create(graph, options, &program));
  return program;
}

static void expect_pins(const wf_plan* plan, const pin* pins) {
  const char* schedule;
  char spaced[1024], pair[64];
  check(wf_plan_kernel_text(plan, 0, "schedule", &schedule));
  snprintf(spaced, sizeof spaced, " %s ", schedule);
  for (; pins->key != NULL; ++pins) {
    snprintf(pair, sizeof pair, " %s=%s ", pins->key, pins->value);
    if (strstr(spaced, pair) == NULL) die("the schedule is not as pinned: ", schedule);
  }
}

static void run(const char* name, const wf_graph* graph, const pin* pins, const wf_device* device,
                const char* folder) {
  const size_t count = wf_graph_input_count(graph);
  array inputs[MAX_INPUTS], outputs[OUTPUTS];
  const wf_tensor *read[MAX_INPUTS], *written[OUTPUTS];
  wf_value* like;
  for (size_t i = 0; i < count; ++i) {
    check(wf_graph_input(graph, i, &like));
    allocate(&inputs[i], device, like);
    fill(&inputs[i], i);
    read[i] = &inputs[i].tensor;
  }
  for (size_t i = 0; i < OUTPUTS; ++i) {
    check(wf_graph_output(graph, i, &like));
    allocate(&outputs[i], device, like);
    written[i] = &outputs[i].tensor;
  }

  const wf_program* program = compile(graph, pins);
  wf_plan* plan;
  check(wf_program_explain(program, wf_device_name(device), read, count, written, OUTPUTS, &plan));
  expect_pins(plan, pins);
  check(wf_program_run(program, device, read, count, written, OUTPUTS, NULL));
  for (size_t i = 0; i < OUTPUTS; ++i) save(&outputs[i], folder, name, i);
}

int main(int argc, char** argv) {
  if (argc != 3) die("expected two arguments: ", "DEVICE FOLDER");
  wf_device* device;
  check(wf_device_open(argv[1], &device));
  run("add_rms_norm", add_rms_norm(), NO_PINS, device, argv[2]);
  run("norm_backward", norm_backward(), NO_PINS, device, argv[2]);
  /* The CPU takes none of a GPU's pins. */
  if (strcmp(argv[1], "cpu") != 0) run("specialized", add_rms_norm(), SPECIALIZED, device, argv[2]);
  return EXIT_SUCCESS;
}
