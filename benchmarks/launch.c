/* The host's time for a call: a warm wf_program_run of a small RMS norm against a bare
 * cuLaunchKernel of an empty kernel with as many parameters, and the first calls, which compile. */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <warpfuse/warpfuse.h>

enum {
  ROWS = 8,
  WIDTH = 4096,
  SECOND_WIDTH = 2048,
  BATCH = 100, /* far fewer launches than fill a stream's queue, which would make the host wait */
  WARM_UP_TURNS = 20,
  TURNS = 501,
  MAX_PARAMETERS = 32
};

static void die(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

static void check(wf_error* error) {
  if (error != NULL) die(wf_error_message(error));
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int compare(const void* a, const void* b) {
  const double x = *(const double*)a, y = *(const double*)b;
  return (x > y) - (x < y);
}

static double median(double* samples) {
  qsort(samples, TURNS, sizeof *samples, compare);
  return samples[TURNS / 2];
}

/* Through warpfuse. Its handles last until the process ends. ----------------------------------- */

typedef struct {
  wf_program* program;
  const wf_device* device;
  wf_run_options options;
  int64_t shape[2];
  wf_tensor x, weight, out;
  const wf_tensor* inputs[2];
  const wf_tensor* outputs[1];
} norm_call;

static wf_tensor zeros(const wf_device* device, const int64_t* shape, int rank) {
  static const uint16_t contents[ROWS * WIDTH];
  wf_buffer* buffer;
  check(wf_buffer_create(device, sizeof contents, &buffer));
  check(wf_buffer_write(buffer, 0, contents, sizeof contents, NULL));
  return (wf_tensor){.data = wf_buffer_data(buffer),
                     .device = wf_device_to_dl(device),
                     .ndim = rank,
                     .dtype = wf_dtype_to_dl(WF_BFLOAT16),
                     .shape = shape};
}

static void set_up_tensors(norm_call* call, const wf_device* device, void* stream) {
  *call = (norm_call){.device = device,
                      .options = {.struct_size = sizeof(wf_run_options), .stream = stream},
                      .shape = {ROWS, WIDTH},
                      .inputs = {&call->x, &call->weight},
                      .outputs = {&call->out}};
  call->x = zeros(device, call->shape, 2);
  call->weight = zeros(device, &call->shape[1], 1);
  call->out = zeros(device, call->shape, 2);
}

static wf_program* build_norm(void) {
  const int64_t any[] = {WF_SYMBOLIC, WF_SYMBOLIC};
  const int64_t last_axis = -1;
  wf_graph* graph;
  wf_value *x, *weight, *epsilon, *out;
  wf_program* program;
  check(wf_graph_create(&graph));
  check(wf_input(graph, "x", WF_BFLOAT16, any, 2, &x));
  check(wf_input(graph, "weight", WF_BFLOAT16, any, 1, &weight));
  check(wf_constant_float(graph, 1e-5, &epsilon));
  check(wf_rms_norm(graph, x, &last_axis, 1, weight, epsilon, &out));
  check(wf_output(graph, "out", out));
  check(wf_program_create(graph, NULL, &program));
  return program;
}

static void run_norm(const norm_call* call) {
  check(wf_program_run(call->program, call->device, call->inputs, 2, call->outputs, 1,
                       &call->options));
}

/* Through the driver --------------------------------------------------------------------------- */

typedef struct {
  int (*launch)(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream,
                void** parameters, void** extra);
  void* function;
  void* stream;
  int64_t blocks, threads;
  int parameter_count;
  uint64_t argument;
  void* parameters[MAX_PARAMETERS];
} bare_call;

static void check_driver(int result) {
  if (result == 0) return;
  fprintf(stderr, "the CUDA driver returned error %d\n", result);
  exit(EXIT_FAILURE);
}

/* ISO C has no cast from an object pointer to a function pointer, so the address is copied. */
static void find(void* driver, const char* name, void* function) {
  void* address = dlsym(driver, name);
  if (address == NULL) die(dlerror());
  memcpy(function, (const void*)&address, sizeof address);
}

/* The grid and the number of parameters of the norm's kernel. */
static void copy_geometry(bare_call* bare, const norm_call* call) {
  wf_plan* plan;
  const char* ptx;
  check(wf_program_explain(call->program, "cuda", call->inputs, 2, call->outputs, 1, &plan));
  if (wf_plan_kernel_count(plan) != 1) die("the norm is not one kernel");
  check(wf_plan_kernel_number(plan, 0, "blocks", &bare->blocks));
  check(wf_plan_kernel_number(plan, 0, "threads", &bare->threads));
  check(wf_plan_kernel_text(plan, 0, "ptx", &ptx));
  const char* at = strstr(ptx, ".entry");
  if (at == NULL) die("the norm's PTX has no entry");
  const char* end = strchr(at, ')');
  while ((at = strstr(at + 1, ".param")) != NULL && at < end) {
    if (bare->parameter_count == MAX_PARAMETERS) die("the norm has too many parameters");
    bare->parameters[bare->parameter_count++] = &bare->argument;
  }
  wf_plan_release(plan);
}

/* It leaves the primary context current, as a framework's thread has it. */
static void load_empty_kernel(bare_call* bare) {
  int (*get_device)(int* device, int ordinal);
  int (*retain_context)(void** context, int device);
  int (*set_context)(void* context);
  int (*load_module)(void** module, const void* image);
  int (*get_function)(void** function, void* module, const char* name);
  const char* file = getenv("WARPFUSE_CUDA_DRIVER");
  void* driver = dlopen(file != NULL && *file != '\0' ? file : "libcuda.so.1", RTLD_NOW);
  if (driver == NULL) die(dlerror());
  find(driver, "cuDeviceGet", (void*)&get_device);
  find(driver, "cuDevicePrimaryCtxRetain", (void*)&retain_context);
  find(driver, "cuCtxSetCurrent", (void*)&set_context);
  find(driver, "cuModuleLoadData", (void*)&load_module);
  find(driver, "cuModuleGetFunction", (void*)&get_function);
  find(driver, "cuLaunchKernel", (void*)&bare->launch);

  char ptx[2048];
  int length =
      sprintf(ptx, ".version 7.0\n.target sm_80\n.address_size 64\n.visible .entry empty(");
  for (int i = 0; i < bare->parameter_count; ++i) {
    length += sprintf(ptx + length, "%s.param .u64 p%d", i == 0 ? "" : ", ", i);
  }
  sprintf(ptx + length, ")\n{\n  ret;\n}\n");

  int device;
  void *context, *module;
  check_driver(get_device(&device, 0));
  check_driver(retain_context(&context, device));
  check_driver(set_context(context));
  check_driver(load_module(&module, ptx));
  check_driver(get_function(&bare->function, module, "empty"));
}

static void run_bare(bare_call* bare) {
  check_driver(bare->launch(bare->function, (unsigned)bare->blocks, 1, 1, (unsigned)bare->threads,
                            1, 1, 0, bare->stream, bare->parameters, NULL));
}

/* The measurements ----------------------------------------------------------------------------- */

static void time_first_calls(norm_call* call) {
  double start = now();
  call->program = build_norm();
  run_norm(call);
  printf("%-48s %8.1f ms\n", "first call, with the graph and loading NVRTC", 1e3 * (now() - start));

  call->shape[1] = SECOND_WIDTH;
  start = now();
  run_norm(call);
  printf("%-48s %8.1f ms\n", "first call at another width", 1e3 * (now() - start));
  call->shape[1] = WIDTH;
}

static void time_warm_calls(const norm_call* call) {
  static double ours[TURNS], theirs[TURNS];
  bare_call bare = {.stream = call->options.stream};
  copy_geometry(&bare, call);
  load_empty_kernel(&bare);

  for (int turn = -WARM_UP_TURNS; turn < TURNS; ++turn) {
    check(wf_device_synchronize(call->device, bare.stream));
    double start = now();
    for (int i = 0; i < BATCH; ++i) run_bare(&bare);
    if (turn >= 0) theirs[turn] = (now() - start) / BATCH;

    check(wf_device_synchronize(call->device, bare.stream));
    start = now();
    for (int i = 0; i < BATCH; ++i) run_norm(call);
    if (turn >= 0) ours[turn] = (now() - start) / BATCH;
  }
  check(wf_device_synchronize(call->device, bare.stream));

  printf("\nmedians of %d turns of %d calls, %d kernel parameters\n", TURNS, BATCH,
         bare.parameter_count);
  printf("%-48s %8.2f us\n", "cuLaunchKernel of an empty kernel", 1e6 * median(theirs));
  printf("%-48s %8.2f us\n", "wf_program_run", 1e6 * median(ours));
  printf("%-48s %8.2f us\n", "difference", 1e6 * (median(ours) - median(theirs)));
}

int main(void) {
  /* The driver and warpfuse both keep kernels on disk, and a hit would hide the compile. */
  setenv("CUDA_CACHE_DISABLE", "1", 1);
  setenv("WARPFUSE_CACHE_SIZE", "0", 1);

  wf_device* device;
  const double start = now();
  check(wf_device_open("cuda", &device));
  const double opening = now() - start;
  printf("%s\nRMS norm of bfloat16 [%d, %d]\n\n", wf_device_description(device), ROWS, WIDTH);
  printf("%-48s %8.1f ms\n", "opening the device", 1e3 * opening);

  wf_stream* stream;
  check(wf_stream_create(device, &stream));
  norm_call call;
  set_up_tensors(&call, device, wf_stream_native(stream));
  time_first_calls(&call);
  time_warm_calls(&call);
  return EXIT_SUCCESS;
}
