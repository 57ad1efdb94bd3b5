/* A program as it was written against warpfuse 0.1, which every later library must run.
 * Never change it or frozen_client.h: if it fails, the library has broken its users. */
#include "frozen_client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) ok(call, __LINE__)

static void expect(int holds, const char* what, int line) {
  if (holds) return;
  fprintf(stderr, "frozen_client.c:%d: %s\n", line, what);
  exit(EXIT_FAILURE);
}

static void ok(wf_error* error, int line) { expect(error == NULL, wf_error_message(error), line); }

static int fails_with(wf_error* error, int32_t code) {
  const int as_expected = wf_error_get_code(error) == code && *wf_error_message(error) != 0;
  wf_error_release(error);
  return as_expected;
}

/* The graph of build_graph, as this version wrote it. */
static const char TEXT[] =
    "warpfuse graph 1\n"
    "%0: float32[?, 3] = input 0 \"x\"\n"
    "%1: float64 = input 1 \"scale\"\n"
    "%2: float32[] = astype(%1) for multiply\n"
    "%3: float32[?, 3] = multiply(%0, %2)\n"
    "%4: float64 = 1\n"
    "%5: float32[] = astype(%4) for add\n"
    "%6: float32[?, 3] = add(%3, %5)\n"
    "%7: float32[?, 3] = abs(%6)\n"
    "%8: float32[?, 1] = sum(%7) [1]\n"
    "%9: float32[?] = squeeze(%8) [1] for sum\n"
    "output 0 \"out\" = %9\n"
    "end\n";

/* out = sum(abs(x * scale + 1), axis 1), for x of [any, 3]. */
static wf_graph* build_graph(void) {
  const int64_t shape[] = {WF_SYMBOLIC, 3}, axis = 1, no_axis = 2;
  wf_graph* graph;
  wf_value *x, *scale, *one, *product, *shifted, *size, *sum = NULL;
  OK(wf_graph_create(&graph));
  OK(wf_input(graph, "x", WF_FLOAT32, shape, 2, &x));
  OK(wf_scalar_input(graph, "scale", WF_FLOAT64, &scale));
  OK(wf_constant_float(graph, 1, &one));
  OK(wf_binary(graph, "multiply", x, scale, &product));
  OK(wf_binary(graph, "add", product, one, &shifted));
  OK(wf_unary(graph, "abs", shifted, &size));
  EXPECT(fails_with(wf_reduce(graph, "sum", size, &no_axis, 1, 0, &sum), WF_ERROR_SHAPE));
  EXPECT(fails_with(wf_unary(graph, "no such op", size, &sum), WF_ERROR_ARGUMENT));
  EXPECT(sum == NULL);
  OK(wf_reduce(graph, "sum", size, &axis, 1, 0, &sum));
  EXPECT(wf_value_dtype(sum) == WF_FLOAT32);
  EXPECT(wf_value_rank(sum) == 1 && wf_value_shape(sum)[0] == WF_SYMBOLIC);
  OK(wf_output(graph, "out", sum));

  wf_value* values[] = {x, scale, one, product, shifted, size, sum};
  for (int i = 0; i < 7; ++i) wf_value_release(values[i]);
  return graph;
}

static wf_program* program_of(wf_graph* graph, const char* compile) {
  wf_options* options;
  wf_program* program;
  OK(wf_options_create(&options));
  OK(wf_options_set(options, "compile", compile));
  OK(wf_options_set(options, "math", "precise"));
  OK(wf_options_set(options, "schedule.threads", "64"));
  OK(wf_program_create(graph, options, &program));
  wf_options_release(options);
  wf_graph_release(graph);
  return program;
}

/* Prepared for 1 to 4 rows, saved, and loaded again. */
static wf_program* reloaded(wf_program* program, const wf_device* device) {
  const int64_t shape[] = {WF_RANGE(0), 3}, first = 1, last = 4;
  const wf_tensor x = {NULL, {1, 0}, 2, {2, 32, 1}, shape, NULL, 0};
  const wf_tensor scale = {NULL, {1, 0}, 0, {2, 64, 1}, NULL, NULL, 0};
  const wf_tensor* inputs[] = {&x, &scale};
  wf_text* saved;
  OK(wf_program_prepare(program, wf_device_name(device), inputs, 2, &first, &last, NULL, 1));
  OK(wf_program_to_bytes(program, &saved));
  wf_program_release(program);

  const char* bytes = wf_text_data(saved);
  const size_t size = wf_text_size(saved);
  EXPECT(fails_with(wf_program_from_bytes(bytes, size - 1, device, &program), WF_ERROR_FILE));
  OK(wf_program_from_bytes(bytes, size, device, &program));
  wf_text_release(saved);
  return program;
}

/* A later library's larger wf_stats must not be written past the end of this one. */
static uint64_t launches(void) {
  struct {
    wf_stats stats;
    uint64_t after;
  } memory = {{sizeof(wf_stats), 0, 0, 0}, 77};
  OK(wf_stats_get(&memory.stats));
  EXPECT(memory.after == 77);
  return memory.stats.launches;
}

static void check_plan(const wf_program* program, const wf_tensor* const* inputs) {
  wf_plan* plan;
  const char* source;
  int64_t threads;
  OK(wf_program_explain(program, "sm_90a", inputs, 2, NULL, 0, &plan));
  EXPECT(wf_plan_kernel_count(plan) == 1);
  OK(wf_plan_kernel_text(plan, 0, "source", &source));
  EXPECT(strstr(source, "__global__") != NULL);
  OK(wf_plan_kernel_number(plan, 0, "threads", &threads));
  EXPECT(threads == 64);
  wf_plan_release(plan);
}

/* x is [[1, -2, 3], [-4, 5, -6]], stored by columns after one unused element. */
static void check_program(wf_program* program, const wf_device* device) {
  const float stored[] = {99, 1, -4, -2, 5, 3, -6};
  const int64_t shape[] = {2, 3}, strides[] = {1, 2};
  const wf_dl_dtype float32 = {2, 32, 1}, float64 = {2, 64, 1};
  const wf_dl_device host = {1, 0}, place = wf_device_to_dl(device);
  double two = 2;
  int64_t rows = 0, *shapes[] = {&rows};
  float sums[2];

  wf_stream* stream;
  wf_buffer *from, *to;
  OK(wf_stream_create(device, &stream));
  OK(wf_buffer_create(device, sizeof stored, &from));
  OK(wf_buffer_create(device, sizeof sums, &to));
  OK(wf_buffer_write(from, 0, stored, sizeof stored, wf_stream_native(stream)));

  const wf_tensor x = {wf_buffer_data(from), place, 2, float32, shape, strides, sizeof(float)};
  const wf_tensor scale = {&two, host, 0, float64, NULL, NULL, 0};
  const wf_tensor out = {wf_buffer_data(to), place, 1, float32, &rows, NULL, 0};
  const wf_tensor *inputs[] = {&x, &scale}, *outputs[] = {&out};
  OK(wf_program_output_shapes(program, inputs, 2, shapes, 1));
  EXPECT(rows == 2);
  check_plan(program, inputs);

  /* Nor may a later library take what follows wf_run_options for more of its fields. */
  struct {
    wf_run_options options;
    unsigned char after[64];
  } memory;
  memset(&memory, 0xff, sizeof memory);
  memory.options = (wf_run_options){sizeof(wf_run_options), wf_stream_native(stream), NULL, 0};
  const uint64_t before = launches();
  OK(wf_program_run(program, device, inputs, 2, outputs, 1, &memory.options));
  OK(wf_device_synchronize(device, wf_stream_native(stream)));
  OK(wf_buffer_read(to, 0, sums, sizeof sums, wf_stream_native(stream)));
  EXPECT(sums[0] == 13 && sums[1] == 29);
  EXPECT(launches() > before);

  wf_buffer_release(from);
  wf_buffer_release(to);
  wf_stream_release(stream);
  wf_program_release(program);
}

static void check_on(const wf_device* device) {
  wf_graph* stored;
  OK(wf_graph_from_text(TEXT, strlen(TEXT), &stored));
  check_program(program_of(stored, "on_demand"), device);
  check_program(program_of(build_graph(), "on_demand"), device);
  check_program(reloaded(program_of(build_graph(), "never"), device), device);
}

int main(void) {
  EXPECT(wf_version() >= 1000);
  wf_device* device;
  OK(wf_device_open("sim", &device));
  check_on(device);
  wf_device_release(device);

  wf_error* no_gpu = wf_device_open("cuda", &device);
  if (no_gpu != NULL) {
    EXPECT(fails_with(no_gpu, WF_ERROR_UNAVAILABLE));
  } else {
    check_on(device);
    wf_device_release(device);
  }
  return EXIT_SUCCESS;
}
