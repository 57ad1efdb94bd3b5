/* Runs a residual add and an RMS norm through dlopen and dlsym alone, as a plugin host or another
 * language's FFI would. It is not linked to warpfuse, and takes only types from the header.
 *
 * Usage: dlopen [LIBRARY] */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpfuse/warpfuse.h>

/* clang-format off */
#define FUNCTIONS(X)                                                \
  X(version) X(error_message) X(error_release) X(dtype_to_dl)       \
  X(graph_create) X(graph_release) X(value_release)                 \
  X(input) X(constant_float) X(binary) X(rms_norm) X(output)        \
  X(program_create) X(program_run) X(program_release)               \
  X(device_open) X(device_name) X(device_to_dl) X(device_release)   \
  X(buffer_create) X(buffer_data) X(buffer_write) X(buffer_read) X(buffer_release)
/* clang-format on */

static struct {
#define DECLARE(name) __typeof__(wf_##name)*(name);
  FUNCTIONS(DECLARE)
} wf;

enum { ROWS = 4, WIDTH = 256 };
static const double EPSILON = 1e-5;

static void die(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

static void check(wf_error* error) {
  if (error != NULL) die(wf.error_message(error));
}

/* ISO C has no cast from void* to a function pointer. */
static void find(void* library, const char* name, void* function) {
  void* address = dlsym(library, name);
  if (address == NULL) die(dlerror());
  memcpy(function, (const void*)&address, sizeof address);
}

static void* load(const char* file) {
  void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (library == NULL) die(dlerror());
#define FIND(name) find(library, "wf_" #name, (void*)&wf.name);
  FUNCTIONS(FIND)
  if (wf.version() < WF_VERSION) die("the library is older than the header");
  return library;
}

static wf_program* build_program(void) {
  const int64_t shape[] = {WF_SYMBOLIC, WIDTH};
  const int64_t last_axis = -1;
  wf_graph* graph;
  wf_value *x, *residual, *epsilon, *h, *out;
  wf_program* program;

  check(wf.graph_create(&graph));
  check(wf.input(graph, "x", WF_FLOAT32, shape, 2, &x));
  check(wf.input(graph, "residual", WF_FLOAT32, shape, 2, &residual));
  check(wf.constant_float(graph, EPSILON, &epsilon));
  check(wf.binary(graph, "add", x, residual, &h));
  check(wf.rms_norm(graph, h, &last_axis, 1, NULL, epsilon, &out));
  check(wf.output(graph, "out", out));
  check(wf.program_create(graph, NULL, &program));

  wf_value* values[] = {x, residual, epsilon, h, out};
  for (int i = 0; i < 5; ++i) wf.value_release(values[i]);
  wf.graph_release(graph);
  return program;
}

static wf_device* open_device(void) {
  wf_device* device;
  wf_error* no_gpu = wf.device_open("cuda", &device);
  if (no_gpu != NULL) check(wf.device_open("cpu", &device));
  wf.error_release(no_gpu);
  printf("Running on %s\n", wf.device_name(device));
  return device;
}

/* The host's copies of the call's three tensors. */
enum { X, RESIDUAL, OUT, TENSORS };
static float host[TENSORS][ROWS][WIDTH];

static void run(const wf_program* program, const wf_device* device) {
  const int64_t shape[] = {ROWS, WIDTH};
  wf_buffer* buffers[TENSORS];
  wf_tensor tensors[TENSORS];
  for (int i = 0; i < TENSORS; ++i) {
    check(wf.buffer_create(device, sizeof host[i], &buffers[i]));
    check(wf.buffer_write(buffers[i], 0, host[i], sizeof host[i], NULL));
    tensors[i] = (wf_tensor){.data = wf.buffer_data(buffers[i]),
                             .device = wf.device_to_dl(device),
                             .ndim = 2,
                             .dtype = wf.dtype_to_dl(WF_FLOAT32),
                             .shape = shape};
  }
  const wf_tensor* inputs[] = {&tensors[X], &tensors[RESIDUAL]};
  const wf_tensor* outputs[] = {&tensors[OUT]};
  check(wf.program_run(program, device, inputs, 2, outputs, 1, NULL));
  check(wf.buffer_read(buffers[OUT], 0, host[OUT], sizeof host[OUT], NULL));
  for (int i = 0; i < TENSORS; ++i) wf.buffer_release(buffers[i]);
}

static int wrong_in_row(int row) {
  double h[WIDTH], squares = 0;
  for (int i = 0; i < WIDTH; ++i) {
    h[i] = host[X][row][i] + host[RESIDUAL][row][i];
    squares += h[i] * h[i];
  }
  int wrong = 0;
  for (int i = 0; i < WIDTH; ++i) {
    wrong += !(fabs(host[OUT][row][i] - h[i] / sqrt(squares / WIDTH + EPSILON)) < 1e-5);
  }
  return wrong;
}

int main(int argc, char** argv) {
  for (int i = 0; i < ROWS * WIDTH; ++i) {
    host[X][i / WIDTH][i % WIDTH] = sinf((float)i);
    host[RESIDUAL][i / WIDTH][i % WIDTH] = cosf(0.3f * (float)i);
  }

  void* library = load(argc > 1 ? argv[1] : "libwarpfuse.so.0");
  wf_program* program = build_program();
  wf_device* device = open_device();
  run(program, device);
  wf.program_release(program);
  wf.device_release(device);
  dlclose(library);

  int wrong = 0;
  for (int row = 0; row < ROWS; ++row) wrong += wrong_in_row(row);
  printf("%d of %d elements differ from plain C\n", wrong, ROWS * WIDTH);
  return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
