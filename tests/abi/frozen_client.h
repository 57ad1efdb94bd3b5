/* What frozen_client.c uses of warpfuse.h, as version 0.1 declared it. Never change it. */
#ifndef FROZEN_CLIENT_H
#define FROZEN_CLIENT_H

#include <stddef.h>
#include <stdint.h>

#define WF_SYMBOLIC (-1)
#define WF_RANGE(range) (-1 - (int64_t)(range))
enum { WF_ERROR_ARGUMENT = 1, WF_ERROR_SHAPE = 3, WF_ERROR_UNAVAILABLE = 6, WF_ERROR_FILE = 12 };
enum { WF_FLOAT32 = 12, WF_FLOAT64 = 13 };

typedef int32_t wf_error_code;
typedef int32_t wf_dtype;
typedef struct wf_error wf_error;
typedef struct wf_graph wf_graph;
typedef struct wf_value wf_value;
typedef struct wf_text wf_text;
typedef struct wf_options wf_options;
typedef struct wf_program wf_program;
typedef struct wf_plan wf_plan;
typedef struct wf_device wf_device;
typedef struct wf_buffer wf_buffer;
typedef struct wf_stream wf_stream;

typedef struct wf_dl_dtype {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} wf_dl_dtype;

typedef struct wf_dl_device {
  int32_t device_type;
  int32_t device_id;
} wf_dl_device;

typedef struct wf_tensor {
  void* data;
  wf_dl_device device;
  int32_t ndim;
  wf_dl_dtype dtype;
  const int64_t* shape;
  const int64_t* strides;
  uint64_t byte_offset;
} wf_tensor;

typedef struct wf_run_options {
  size_t struct_size;
  void* stream;
  void* scratch;
  size_t scratch_size;
} wf_run_options;

typedef struct wf_stats {
  size_t struct_size;
  uint64_t plans;
  uint64_t compiles;
  uint64_t launches;
} wf_stats;

int32_t wf_version(void);
void wf_error_release(const wf_error* error);
void wf_graph_release(const wf_graph* graph);
void wf_value_release(const wf_value* value);
void wf_options_release(const wf_options* options);
void wf_program_release(const wf_program* program);
void wf_plan_release(const wf_plan* plan);
void wf_device_release(const wf_device* device);
void wf_buffer_release(const wf_buffer* buffer);
void wf_stream_release(const wf_stream* stream);
wf_error_code wf_error_get_code(const wf_error* error);
const char* wf_error_message(const wf_error* error);
wf_error* wf_graph_create(wf_graph** graph);
wf_error* wf_input(wf_graph* graph, const char* name, wf_dtype dtype, const int64_t* shape,
                   size_t rank, wf_value** result);
wf_error* wf_scalar_input(wf_graph* graph, const char* name, wf_dtype dtype, wf_value** result);
wf_error* wf_constant_float(wf_graph* graph, double value, wf_value** result);
wf_error* wf_output(wf_graph* graph, const char* name, const wf_value* value);
wf_dtype wf_value_dtype(const wf_value* value);
size_t wf_value_rank(const wf_value* value);
const int64_t* wf_value_shape(const wf_value* value);
wf_error* wf_graph_from_text(const char* source, size_t size, wf_graph** graph);
wf_error* wf_unary(wf_graph* graph, const char* op, const wf_value* x, wf_value** result);
wf_error* wf_binary(wf_graph* graph, const char* op, const wf_value* a, const wf_value* b,
                    wf_value** result);
wf_error* wf_reduce(wf_graph* graph, const char* op, const wf_value* x, const int64_t* axes,
                    size_t axis_count, int keepdims, wf_value** result);
wf_error* wf_options_create(wf_options** options);
wf_error* wf_options_set(wf_options* options, const char* key, const char* value);
wf_error* wf_device_open(const char* name, wf_device** device);
wf_dl_device wf_device_to_dl(const wf_device* device);
wf_error* wf_program_create(const wf_graph* graph, const wf_options* options, wf_program** program);
wf_error* wf_program_output_shapes(const wf_program* program, const wf_tensor* const* inputs,
                                   size_t input_count, int64_t* const* shapes, size_t output_count);
wf_error* wf_program_run(const wf_program* program, const wf_device* device,
                         const wf_tensor* const* inputs, size_t input_count,
                         const wf_tensor* const* outputs, size_t output_count,
                         const wf_run_options* options);
wf_error* wf_program_explain(const wf_program* program, const char* target,
                             const wf_tensor* const* inputs, size_t input_count,
                             const wf_tensor* const* outputs, size_t output_count, wf_plan** plan);
size_t wf_plan_kernel_count(const wf_plan* plan);
wf_error* wf_plan_kernel_text(const wf_plan* plan, size_t kernel, const char* key,
                              const char** text);
wf_error* wf_plan_kernel_number(const wf_plan* plan, size_t kernel, const char* key,
                                int64_t* number);
wf_error* wf_stats_get(wf_stats* stats);
wf_error* wf_buffer_create(const wf_device* device, size_t bytes, wf_buffer** buffer);
void* wf_buffer_data(const wf_buffer* buffer);
wf_error* wf_buffer_write(wf_buffer* buffer, size_t offset, const void* from, size_t bytes,
                          void* stream);
wf_error* wf_buffer_read(const wf_buffer* buffer, size_t offset, void* to, size_t bytes,
                         void* stream);
wf_error* wf_stream_create(const wf_device* device, wf_stream** stream);
void* wf_stream_native(const wf_stream* stream);
wf_error* wf_device_synchronize(const wf_device* device, void* stream);
const char* wf_device_name(const wf_device* device);
const char* wf_text_data(const wf_text* text);
size_t wf_text_size(const wf_text* text);
void wf_text_release(const wf_text* text);
wf_error* wf_program_prepare(const wf_program* program, const char* target,
                             const wf_tensor* const* inputs, size_t input_count,
                             const int64_t* firsts, const int64_t* lasts, const int64_t* steps,
                             size_t range_count);
wf_error* wf_program_to_bytes(const wf_program* program, wf_text** text);
wf_error* wf_program_from_bytes(const void* bytes, size_t size, const wf_device* device,
                                wf_program** program);

#endif
