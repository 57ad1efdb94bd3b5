/* warpfuse: fused GPU kernels on your own buffers. C99, with no other dependency.
 *
 * Build a graph, make a program of it, and run the program on a device:
 *
 *     wf_graph_create, wf_input, wf_binary ..., wf_output
 *     wf_program_create
 *     wf_device_open, wf_program_run
 *
 * Errors. A function that can fail returns a wf_error that the caller must release, or NULL on
 * success. On failure it leaves its out-parameters untouched, and every handle stays usable. The
 * library never prints, aborts or exits.
 *
 * Handles are opaque and reference-counted. An out-parameter gives the caller one reference.
 * Handles may be released in any order and on any thread, and retaining or releasing NULL does
 * nothing. A const handle may be used from many threads at once. A function that cannot fail
 * returns 0 or "" for a NULL handle.
 *
 * No result depends on the calling thread's floating-point modes, and its modes and flags are kept.
 *
 * Strings are UTF-8. Those passed in are copied. Those returned last as long as the handle they
 * came from, unless said otherwise.
 */
#ifndef WARPFUSE_WARPFUSE_H
#define WARPFUSE_WARPFUSE_H

#include <stddef.h>
#include <stdint.h>

#ifndef WF_API
#if defined(__GNUC__)
#define WF_API __attribute__((visibility("default")))
#else
#define WF_API
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Version ------------------------------------------------------------------------------------- */

#define WF_VERSION_MAJOR 0
#define WF_VERSION_MINOR 1
#define WF_VERSION_PATCH 0
#define WF_VERSION (WF_VERSION_MAJOR * 1000000 + WF_VERSION_MINOR * 1000 + WF_VERSION_PATCH)

/* The WF_VERSION of the loaded library. It runs programs written against any earlier one. */
WF_API int32_t wf_version(void);

/* Handles ------------------------------------------------------------------------------------- */

typedef struct wf_error wf_error;     /* why a call failed */
typedef struct wf_graph wf_graph;     /* operations under construction */
typedef struct wf_value wf_value;     /* a tensor or a number in a graph */
typedef struct wf_text wf_text;       /* a string that the library made */
typedef struct wf_options wf_options; /* string keys and values */
typedef struct wf_program wf_program; /* a finished graph, with its plans and kernels */
typedef struct wf_plan wf_plan;       /* the kernels that one call would launch */
typedef struct wf_device wf_device;   /* a GPU, or the simulator */
typedef struct wf_buffer wf_buffer;   /* memory on a device */
typedef struct wf_stream wf_stream;   /* a queue of work on a device */
typedef struct wf_timer wf_timer;     /* a stopwatch on a stream */

/* Each retain adds a reference and each release drops one. */
WF_API void wf_error_retain(const wf_error* error);
WF_API void wf_error_release(const wf_error* error);
WF_API void wf_graph_retain(const wf_graph* graph);
WF_API void wf_graph_release(const wf_graph* graph);
WF_API void wf_value_retain(const wf_value* value);
WF_API void wf_value_release(const wf_value* value);
WF_API void wf_text_retain(const wf_text* text);
WF_API void wf_text_release(const wf_text* text);
WF_API void wf_options_retain(const wf_options* options);
WF_API void wf_options_release(const wf_options* options);
WF_API void wf_program_retain(const wf_program* program);
WF_API void wf_program_release(const wf_program* program);
WF_API void wf_plan_retain(const wf_plan* plan);
WF_API void wf_plan_release(const wf_plan* plan);
WF_API void wf_device_retain(const wf_device* device);
WF_API void wf_device_release(const wf_device* device);
WF_API void wf_buffer_retain(const wf_buffer* buffer);
WF_API void wf_buffer_release(const wf_buffer* buffer);
WF_API void wf_stream_retain(const wf_stream* stream);
WF_API void wf_stream_release(const wf_stream* stream);
WF_API void wf_timer_retain(const wf_timer* timer);
WF_API void wf_timer_release(const wf_timer* timer);

/* Errors -------------------------------------------------------------------------------------- */

typedef int32_t wf_error_code;
enum {
  WF_ERROR_ARGUMENT = 1,    /* a NULL handle, an unknown name, a wrong count */
  WF_ERROR_DTYPE = 2,       /* a dtype that the op or the program does not take */
  WF_ERROR_SHAPE = 3,       /* a rank, size or axis that does not fit */
  WF_ERROR_DEVICE = 4,      /* memory on the wrong device, or a failure that the driver reported */
  WF_ERROR_SCHEDULE = 5,    /* a pinned schedule that cannot be honoured */
  WF_ERROR_UNAVAILABLE = 6, /* no driver, no NVRTC, no such GPU */
  WF_ERROR_OUT_OF_MEMORY = 7,
  WF_ERROR_LIMIT = 8,       /* past a documented limit */
  WF_ERROR_FAULT = 9,       /* a kernel did something illegal while it ran */
  WF_ERROR_INTERNAL = 10,   /* a bug in warpfuse */
  WF_ERROR_INDEX = 11,      /* an index outside its axis; see wf_out_of_range */
  WF_ERROR_FILE = 12,       /* a file that cannot be read or written, or that is no saved program */
  WF_ERROR_UNPREPARED = 13, /* under compile=never, a call that has not been prepared */
  WF_ERROR_CANCELLED = 14   /* by a wf_tune_callback */
};

/* The kind of failure. Later versions may add codes. */
WF_API wf_error_code wf_error_get_code(const wf_error* error);

/* What failed, with the offending values and the remedy. */
WF_API const char* wf_error_message(const wf_error* error);

/* Tensors ------------------------------------------------------------------------------------- */

#define WF_MAX_RANK 16

typedef int32_t wf_dtype;
enum {
  WF_BOOL = 1,
  WF_INT8 = 2,
  WF_INT16 = 3,
  WF_INT32 = 4,
  WF_INT64 = 5,
  WF_UINT8 = 6,
  WF_UINT16 = 7,
  WF_UINT32 = 8,
  WF_UINT64 = 9,
  WF_FLOAT16 = 10,
  WF_BFLOAT16 = 11,
  WF_FLOAT32 = 12,
  WF_FLOAT64 = 13,
  WF_FLOAT8_E4M3FN = 14,
  WF_FLOAT8_E5M2 = 15
};

/* DLPack's DLDataType. */
typedef struct wf_dl_dtype {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} wf_dl_dtype;

/* DLPack's device types. Pinned memory counts as the host's or any GPU's, and so does managed. */
enum { WF_DL_CPU = 1, WF_DL_CUDA = 2, WF_DL_CUDA_HOST = 3, WF_DL_CUDA_MANAGED = 13 };

/* DLPack's DLDevice. */
typedef struct wf_dl_device {
  int32_t device_type;
  int32_t device_id;
} wf_dl_device;

/* A view of the caller's memory. It has the layout of DLPack's DLTensor, so a DLTensor* may be cast
 * to a wf_tensor*. Element 0 is at data + byte_offset, and must be aligned to its own size. */
typedef struct wf_tensor {
  void* data;
  wf_dl_device device;
  int32_t ndim;
  wf_dl_dtype dtype;
  const int64_t* shape;
  const int64_t* strides; /* in elements, of any sign; NULL means row-major and dense */
  uint64_t byte_offset;
} wf_tensor;

/* NumPy's name for the dtype, such as "bfloat16"; "" if it is none. The string is static. */
WF_API const char* wf_dtype_name(wf_dtype dtype);

/* Bytes in one element; 0 if it is no dtype. */
WF_API size_t wf_dtype_size(wf_dtype dtype);

/* DLPack's description of the dtype; all zeros if it is none. */
WF_API wf_dl_dtype wf_dtype_to_dl(wf_dtype dtype);

/* The dtype that DLPack describes so; 0 if warpfuse has none. */
WF_API wf_dtype wf_dtype_from_dl(wf_dl_dtype dtype);

/* The op table -------------------------------------------------------------------------------- */

typedef int32_t wf_op_kind;
enum {
  WF_OP_UNARY = 1,     /* for wf_unary */
  WF_OP_BINARY = 2,    /* for wf_binary */
  WF_OP_REDUCTION = 3, /* for wf_reduce */
  WF_OP_SPECIAL = 4    /* has a function of its own: "wf_" and its name */
};

/* How many ops there are. Their names are stable, and their positions are not. */
WF_API size_t wf_op_count(void);

/* An op's name, as in the Python array API standard where that has it. The string is static. */
WF_API const char* wf_op_name(size_t position);

/* Which function applies the op. */
WF_API wf_op_kind wf_op_get_kind(size_t position);

/* One sentence on what the op computes. The string is static. */
WF_API const char* wf_op_summary(size_t position);

/* Graphs -------------------------------------------------------------------------------------- */

/* A size that each call chooses. */
#define WF_SYMBOLIC (-1)

/* An empty graph. */
WF_API wf_error* wf_graph_create(wf_graph** graph);

/* Adds the next input: a tensor whose sizes are each fixed or WF_SYMBOLIC. Errors quote `name`,
 * which may be NULL. */
WF_API wf_error* wf_input(wf_graph* graph, const char* name, wf_dtype dtype, const int64_t* shape,
                          size_t rank, wf_value** result);

/* Adds the next input: a number (WF_BOOL, WF_INT64 or WF_FLOAT64) that may change from call to call
 * with no recompile. A call passes it as a tensor of rank 0, on the host or on the device, in any
 * dtype of the same kind or a lower one (bool < integer < float). */
WF_API wf_error* wf_scalar_input(wf_graph* graph, const char* name, wf_dtype dtype,
                                 wf_value** result);

/* A constant number. Numbers act as Python's do in PyTorch: they never widen a tensor of their own
 * kind, and ops on numbers alone give numbers. wf_astype makes a tensor of one. */
WF_API wf_error* wf_constant_float(wf_graph* graph, double value, wf_value** result);
WF_API wf_error* wf_constant_int(wf_graph* graph, int64_t value, wf_value** result);
WF_API wf_error* wf_constant_bool(wf_graph* graph, int value, wf_value** result);

/* The size of one axis of x, as a number. Here and below, a negative axis counts from the end. */
WF_API wf_error* wf_dim(wf_graph* graph, const wf_value* x, int64_t axis, wf_value** result);

/* Makes `value` the next output. `name` may be NULL. */
WF_API wf_error* wf_output(wf_graph* graph, const char* name, const wf_value* value);

/* Makes each call write `value`, cast and broadcast to fit, into an input tensor's own memory.
 * `result` is those new contents; `input` still stands for the old ones, wherever it is used. A
 * later update of the same input replaces this one.
 *
 * If `value` comes straight from `input` by a chain of wf_update_slice, wf_scatter, wf_scatter_add
 * and wf_assign, a call touches only the elements that those change. */
WF_API wf_error* wf_update(wf_graph* graph, const wf_value* input, const wf_value* value,
                           wf_value** result);

/* The value's dtype. */
WF_API wf_dtype wf_value_dtype(const wf_value* value);

/* The value's rank. */
WF_API size_t wf_value_rank(const wf_value* value);

/* The value's sizes, one for each axis, each fixed or WF_SYMBOLIC. */
WF_API const int64_t* wf_value_shape(const wf_value* value);

/* 1 for a number, 0 for a tensor. */
WF_API int wf_value_is_number(const wf_value* value);

/* What a number would be in a call with these inputs, for tracers that must branch on a size. It
 * reads their shapes and the host scalars, and writes a uint8_t, int64_t or double, as the value's
 * dtype says, to `result`. */
WF_API wf_error* wf_value_evaluate(const wf_value* number, const wf_tensor* const* inputs,
                                   size_t input_count, void* result);

/* Graphs as text ------------------------------------------------------------------------------- */

/* The text's characters, with a NUL after them. */
WF_API const char* wf_text_data(const wf_text* text);

/* The text's length in bytes, without that NUL. */
WF_API size_t wf_text_size(const wf_text* text);

/* The graph as it is now, in a form that people can read and every later library can open. */
WF_API wf_error* wf_graph_to_text(const wf_graph* graph, wf_text** text);

/* The graph that `size` bytes from wf_graph_to_text describe. They need no NUL, and need not be
 * trusted. More ops may be added to the graph. */
WF_API wf_error* wf_graph_from_text(const char* source, size_t size, wf_graph** graph);

/* How many inputs, scalar ones included, the graph has. */
WF_API size_t wf_graph_input_count(const wf_graph* graph);

/* How many outputs it has. */
WF_API size_t wf_graph_output_count(const wf_graph* graph);

/* The value of an input, or of an output. */
WF_API wf_error* wf_graph_input(const wf_graph* graph, size_t position, wf_value** result);
WF_API wf_error* wf_graph_output(const wf_graph* graph, size_t position, wf_value** result);

/* The name of an input, or of an output; empty if it has none. */
WF_API wf_error* wf_graph_input_name(const wf_graph* graph, size_t position, wf_text** text);
WF_API wf_error* wf_graph_output_name(const wf_graph* graph, size_t position, wf_text** text);

/* What each call leaves in an input, as wf_update gave it. `result` is NULL if it is only read. */
WF_API wf_error* wf_graph_input_update(const wf_graph* graph, size_t position, wf_value** result);

/* Elementwise ops. Operands broadcast as in NumPy, and dtypes promote as in PyTorch. ----------- */

/* An op of kind WF_OP_UNARY, such as "exp" or "silu". */
WF_API wf_error* wf_unary(wf_graph* graph, const char* op, const wf_value* x, wf_value** result);

/* An op of kind WF_OP_BINARY, such as "add" or "less". */
WF_API wf_error* wf_binary(wf_graph* graph, const char* op, const wf_value* a, const wf_value* b,
                           wf_value** result);

/* a where the bool `condition` holds, and b elsewhere. */
WF_API wf_error* wf_where(wf_graph* graph, const wf_value* condition, const wf_value* a,
                          const wf_value* b, wf_value** result);

/* minimum(maximum(x, low), high). Either bound may be NULL. */
WF_API wf_error* wf_clip(wf_graph* graph, const wf_value* x, const wf_value* low,
                         const wf_value* high, wf_value** result);

/* Converts, rounding to nearest even. Float to integer truncates and saturates, and NaN gives 0. */
WF_API wf_error* wf_astype(wf_graph* graph, const wf_value* x, wf_dtype dtype, wf_value** result);

/* The same bits as another dtype of the same size. */
WF_API wf_error* wf_bitcast(wf_graph* graph, const wf_value* x, wf_dtype dtype, wf_value** result);

/* GELU: by erf, or by tanh if `tanh_approximation` is not 0. */
WF_API wf_error* wf_gelu(wf_graph* graph, const wf_value* x, int tanh_approximation,
                         wf_value** result);

/* Views, which move no data. A size, start, stop or position is an integer number that follows
 * from constants and wf_dim alone. ------------------------------------------------------------- */

/* Repeats x along new leading axes and along its axes of size 1. */
WF_API wf_error* wf_broadcast_to(wf_graph* graph, const wf_value* x, const wf_value* const* sizes,
                                 size_t rank, wf_value** result);

/* The same elements in row-major order, in another shape. One size may be -1, for the rest. */
WF_API wf_error* wf_reshape(wf_graph* graph, const wf_value* x, const wf_value* const* sizes,
                            size_t rank, wf_value** result);

/* Inserts axes of size 1, at these positions of the result. */
WF_API wf_error* wf_expand_dims(wf_graph* graph, const wf_value* x, const int64_t* axes,
                                size_t axis_count, wf_value** result);

/* Removes these axes, which must have size 1. */
WF_API wf_error* wf_squeeze(wf_graph* graph, const wf_value* x, const int64_t* axes,
                            size_t axis_count, wf_value** result);

/* Axis i of the result is axis axes[i] of x. */
WF_API wf_error* wf_permute_dims(wf_graph* graph, const wf_value* x, const int64_t* axes,
                                 size_t axis_count, wf_value** result);

/* Python's x[start:stop:step] along one axis. Either end may be NULL. */
WF_API wf_error* wf_slice(wf_graph* graph, const wf_value* x, int64_t axis, const wf_value* start,
                          const wf_value* stop, int64_t step, wf_value** result);

/* Python's x[position] along one axis, which the result lacks. */
WF_API wf_error* wf_select(wf_graph* graph, const wf_value* x, int64_t axis,
                           const wf_value* position, wf_value** result);

/* Joins one or more tensors along an axis. */
WF_API wf_error* wf_concat(wf_graph* graph, const wf_value* const* pieces, size_t piece_count,
                           int64_t axis, wf_value** result);

/* Reverses the order of the elements along these axes. `axis_count` may be WF_ALL_AXES. */
WF_API wf_error* wf_flip(wf_graph* graph, const wf_value* x, const int64_t* axes, size_t axis_count,
                         wf_value** result);

/* Puts `before` elements ahead of x along one axis, and `after` behind it. Both are sizes, and not
 * negative. `fill` is any value of rank 0, converted to x's dtype as by wf_astype. */
WF_API wf_error* wf_pad(wf_graph* graph, const wf_value* x, int64_t axis, const wf_value* before,
                        const wf_value* after, const wf_value* fill, wf_value** result);

/* Indexing by data. An index or a start is any integer value: a tensor, a scalar input, a size or a
 * constant. A negative one counts from the end of its axis. ------------------------------------ */

/* What an op does with an index outside its axis. No mode touches memory outside the tensor.
 *
 * WF_ERROR_INDEX comes at once, before any launch, for an index that the host knows: a constant, a
 * size or a scalar on the host. `cpu` and `sim` report every index from the call itself. A GPU's
 * kernel that finds one reads an unspecified element or drops the write, and the error comes from
 * the next wf_device_poll, wf_device_synchronize or wf_buffer_read on that stream, or from its next
 * wf_program_run whose kernels check indices, which then runs nothing. */
typedef int32_t wf_out_of_range;
enum {
  WF_OUT_OF_RANGE_ERROR = 0,
  WF_OUT_OF_RANGE_CLAMP = 1, /* takes the nearest index in range; a slice moves as a whole */
  WF_OUT_OF_RANGE_IGNORE = 2 /* reads 0, or writes nothing, element by element */
};

/* x at `indices` along one axis. The result has the axes of `indices` in place of that one. */
WF_API wf_error* wf_take(wf_graph* graph, const wf_value* x, const wf_value* indices, int64_t axis,
                         wf_out_of_range out_of_range, wf_value** result);

/* For axis 1, result[i][j] = x[i][indices[i][j]]. The indices have x's rank, and broadcast against
 * it on the other axes. */
WF_API wf_error* wf_take_along_axis(wf_graph* graph, const wf_value* x, const wf_value* indices,
                                    int64_t axis, wf_out_of_range out_of_range, wf_value** result);

/* `length` elements from `start` along one axis. The start has rank 0, and the length is a size. */
WF_API wf_error* wf_dynamic_slice(wf_graph* graph, const wf_value* x, int64_t axis,
                                  const wf_value* start, const wf_value* length,
                                  wf_out_of_range out_of_range, wf_value** result);

/* x with `values` from `start` on along one axis. The start has rank 0. The values have x's rank,
 * and broadcast to it on the other axes. Here and below, values are converted to x's dtype, and x
 * itself does not change: wf_update writes the result in place. */
WF_API wf_error* wf_update_slice(wf_graph* graph, const wf_value* x, const wf_value* values,
                                 int64_t axis, const wf_value* start, wf_out_of_range out_of_range,
                                 wf_value** result);

/* x with, for axis 1, result[i][indices[i][j]] = values[i][j]. Indices of x's rank broadcast to it
 * on the other axes, and those of rank 1 or 0 pick whole slices. The values broadcast to x's shape,
 * with the indices' length along `axis`.
 *
 * Of several values for one place, the last in row-major order stays. A `unique` other than 0
 * promises that there is only one, which saves kernels and scratch memory. */
WF_API wf_error* wf_scatter(wf_graph* graph, const wf_value* x, const wf_value* indices,
                            const wf_value* values, int64_t axis, int unique,
                            wf_out_of_range out_of_range, wf_value** result);

/* As wf_scatter, but every value is added to its place. The order of float sums may vary. */
WF_API wf_error* wf_scatter_add(wf_graph* graph, const wf_value* x, const wf_value* indices,
                                const wf_value* values, int64_t axis, wf_out_of_range out_of_range,
                                wf_value** result);

/* x with `values`, which have its rank, put along all axes at once. The value at coordinates e goes
 * to starts[k] + steps[k] * e[k] on axis k, where starts[k] has rank 0. If steps[k] is 0, it goes
 * to starts[k][e], where starts[k] broadcasts to the values. `unique` is as in wf_scatter. */
WF_API wf_error* wf_assign(wf_graph* graph, const wf_value* x, const wf_value* values,
                           const wf_value* const* starts, const int64_t* steps, size_t rank,
                           int unique, wf_out_of_range out_of_range, wf_value** result);

/* Ranges, fills and masks, which kernels compute and never read from memory. ------------------- */

/* start + i * step for i = 0, 1, ... while that is short of `stop`. The three are integers or
 * floats that follow from constants and wf_dim alone, and `step` is not 0. Elements are computed in
 * int64, or in float64 if any is a float, and converted to `dtype`. A `dtype` of 0 means WF_INT64,
 * or WF_FLOAT32 if any is a float. */
WF_API wf_error* wf_arange(wf_graph* graph, const wf_value* start, const wf_value* stop,
                           const wf_value* step, wf_dtype dtype, wf_value** result);

/* A tensor with `fill`, any value of rank 0, in every element. A `dtype` of 0 means that of `fill`,
 * or WF_FLOAT32 if it is a float number. */
WF_API wf_error* wf_full(wf_graph* graph, const wf_value* const* sizes, size_t rank,
                         const wf_value* fill, wf_dtype dtype, wf_value** result);

/* x where column - row <= k in its last two axes, and 0 elsewhere. k is any integer of rank 0. */
WF_API wf_error* wf_tril(wf_graph* graph, const wf_value* x, const wf_value* k, wf_value** result);

/* As wf_tril, where column - row >= k. */
WF_API wf_error* wf_triu(wf_graph* graph, const wf_value* x, const wf_value* k, wf_value** result);

/* Random numbers, which follow from a seed, an offset and each element's row-major position alone.
 * The seed and the offset are any integers of rank 0. Each pair names an independent stream, so add
 * 1 to the offset for each op and each step. --------------------------------------------------- */

/* Floats of `dtype`, uniform in [0, 1). */
WF_API wf_error* wf_uniform(wf_graph* graph, const wf_value* const* sizes, size_t rank,
                            wf_dtype dtype, const wf_value* seed, const wf_value* offset,
                            wf_value** result);

/* Floats of `dtype`, normal with mean 0 and variance 1. */
WF_API wf_error* wf_normal(wf_graph* graph, const wf_value* const* sizes, size_t rank,
                           wf_dtype dtype, const wf_value* seed, const wf_value* offset,
                           wf_value** result);

/* 0 with `probability`, any value of rank 0, and otherwise x / (1 - probability). */
WF_API wf_error* wf_dropout(wf_graph* graph, const wf_value* x, const wf_value* probability,
                            const wf_value* seed, const wf_value* offset, wf_value** result);

/* Reductions and norms. They accumulate in float32, or in float64 for float64, and round once.
 * An `axis_count` of WF_ALL_AXES means every axis. --------------------------------------------- */

#define WF_ALL_AXES SIZE_MAX

/* An op of kind WF_OP_REDUCTION, such as "sum" or "mean". If `keepdims` is not 0, the reduced axes
 * stay, with size 1. "argmax" and "argmin" count through those axes in row-major order. */
WF_API wf_error* wf_reduce(wf_graph* graph, const char* op, const wf_value* x, const int64_t* axes,
                           size_t axis_count, int keepdims, wf_value** result);

/* The sum of squared distances from the mean, over the count less `correction`. */
WF_API wf_error* wf_var(wf_graph* graph, const wf_value* x, const int64_t* axes, size_t axis_count,
                        int keepdims, double correction, wf_value** result);

/* The square root of wf_var. */
WF_API wf_error* wf_std(wf_graph* graph, const wf_value* x, const int64_t* axes, size_t axis_count,
                        int keepdims, double correction, wf_value** result);

/* The running sums along an axis, in the dtype that "sum" gives. If `include_initial` is not 0, a 0
 * comes first, and the axis is one longer. */
WF_API wf_error* wf_cumulative_sum(wf_graph* graph, const wf_value* x, int64_t axis,
                                   int include_initial, wf_value** result);

/* As wf_cumulative_sum, for products, which start from 1. */
WF_API wf_error* wf_cumulative_prod(wf_graph* graph, const wf_value* x, int64_t axis,
                                    int include_initial, wf_value** result);

/* exp(x) over its sum along an axis, without overflow. */
WF_API wf_error* wf_softmax(wf_graph* graph, const wf_value* x, int64_t axis, wf_value** result);

/* The logarithm of wf_softmax, without underflow. */
WF_API wf_error* wf_log_softmax(wf_graph* graph, const wf_value* x, int64_t axis,
                                wf_value** result);

/* x * rsqrt(mean(x * x) + epsilon) * weight, in x's dtype. `weight` may be NULL. */
WF_API wf_error* wf_rms_norm(wf_graph* graph, const wf_value* x, const int64_t* axes,
                             size_t axis_count, const wf_value* weight, const wf_value* epsilon,
                             wf_value** result);

/* (x - mean(x)) * rsqrt(var(x) + epsilon) * weight + bias, in x's dtype. `weight` and `bias` may be
 * NULL. */
WF_API wf_error* wf_layer_norm(wf_graph* graph, const wf_value* x, const int64_t* axes,
                               size_t axis_count, const wf_value* weight, const wf_value* bias,
                               const wf_value* epsilon, wf_value** result);

/* The matrix product of [..., m, k] and [..., k, n], whose batch axes broadcast. A factor of one
 * axis is a vector, and the result lacks its m or n. The two k must be equal. Dtypes promote as in
 * "multiply", but bool is an error. */
WF_API wf_error* wf_matmul(wf_graph* graph, const wf_value* a, const wf_value* b,
                           wf_value** result);

/* x of [..., k] times the transpose of a weight of [n, k] or [k], plus a bias that broadcasts to
 * the result, rounded once to the dtype that wf_matmul gives. `bias` may be NULL. */
WF_API wf_error* wf_linear(wf_graph* graph, const wf_value* x, const wf_value* weight,
                           const wf_value* bias, wf_value** result);

/* Options ------------------------------------------------------------------------------------- */

/* Options with every key at its default. */
WF_API wf_error* wf_options_create(wf_options** options);

/* Sets a key, such as "math" or "schedule.threads". A schedule key pins that field for every kernel
 * to which it applies; "schedule.1.threads" pins it for kernel 1 alone. */
WF_API wf_error* wf_options_set(wf_options* options, const char* key, const char* value);

/* How many keys there are. */
WF_API size_t wf_option_count(void);

/* A key. The string is static. */
WF_API const char* wf_option_key(size_t position);

/* What the key does and which values it takes. The string is static. */
WF_API const char* wf_option_help(size_t position);

/* Devices ------------------------------------------------------------------------------------- */

/* Opens "cpu", "cuda" (the same as "cuda:0"), "cuda:N" or "sim". `cpu` builds its kernels with the
 * system's C++ compiler, or the one that the environment variable WARPFUSE_CXX names. `sim` runs
 * the GPU's kernels on host memory, slowly, and checks every access. On both, a call has finished
 * when it returns. */
WF_API wf_error* wf_device_open(const char* name, wf_device** device);

/* The name that opens this device, such as "cuda:0". */
WF_API const char* wf_device_name(const wf_device* device);

/* For people to read: the card, its architecture and its memory; or the processor, and its count of
 * threads when it was opened. */
WF_API const char* wf_device_description(const wf_device* device);

/* The architecture that its kernels are made for, such as "sm_90a"; or "cpu". */
WF_API const char* wf_device_target(const wf_device* device);

/* What to put in the `device` field of tensors in its memory. */
WF_API wf_dl_device wf_device_to_dl(const wf_device* device);

/* Sets the most threads that one call on `cpu` uses, its own among them, for the whole process: 1
 * to 1024. Results do not depend on it. 0 restores the default, which is the environment variable
 * WARPFUSE_CPU_THREADS, or else the processors that the process may use. */
WF_API wf_error* wf_cpu_set_threads(int32_t count);

/* The most threads that one call on `cpu` uses. It fails if WARPFUSE_CPU_THREADS is no count. */
WF_API wf_error* wf_cpu_threads(int32_t* count);

/* How many GPUs the driver reports. It fails if there is no driver. */
WF_API wf_error* wf_cuda_device_count(int32_t* count);

/* Loads the CUDA driver and describes it, or says what to install. The string is static. */
WF_API wf_error* wf_cuda_driver_info(const char** description);

/* Loads NVRTC and gives its version and path, or says what to install. The string is static. */
WF_API wf_error* wf_nvrtc_info(const char** description);

/* Adds a folder in which to look for libnvrtc, if it is not loaded yet. The environment variable
 * WARPFUSE_NVRTC, a file or a folder, replaces the whole search. */
WF_API wf_error* wf_nvrtc_add_folder(const char* folder);

/* Programs ------------------------------------------------------------------------------------ */

/* A program for the graph as it is now, with a copy of `options`, which may be NULL. It compiles
 * nothing yet, and runs on any device. */
WF_API wf_error* wf_program_create(const wf_graph* graph, const wf_options* options,
                                   wf_program** program);

/* A copy of the graph that it was made from, which tells the inputs' names, dtypes and shapes. */
WF_API wf_error* wf_program_graph(const wf_program* program, wf_graph** graph);

/* How many inputs, scalar ones included, a call passes. */
WF_API size_t wf_program_input_count(const wf_program* program);

/* How many outputs a call passes. */
WF_API size_t wf_program_output_count(const wf_program* program);

/* An output's dtype. */
WF_API wf_dtype wf_program_output_dtype(const wf_program* program, size_t output);

/* An output's rank. */
WF_API size_t wf_program_output_rank(const wf_program* program, size_t output);

/* Writes the sizes that output i has for these inputs to shapes[i], which has room for its rank.
 * It reads no data. */
WF_API wf_error* wf_program_output_shapes(const wf_program* program, const wf_tensor* const* inputs,
                                          size_t input_count, int64_t* const* shapes,
                                          size_t output_count);

/* The bytes of scratch memory that a call with these tensors needs; often 0. It reads no data and
 * compiles nothing. Under tune=true, until the call has been made or tuned, it is enough for any
 * plan that a search may choose. */
WF_API wf_error* wf_program_scratch_size(const wf_program* program, const wf_device* device,
                                         const wf_tensor* const* inputs, size_t input_count,
                                         const wf_tensor* const* outputs, size_t output_count,
                                         size_t* bytes);

/* Where a search stands. It and its message last until the callback returns. */
typedef struct wf_tune_progress {
  size_t struct_size;     /* the library's sizeof(wf_tune_progress) */
  const char* message;    /* one line for people to read */
  size_t tried;           /* candidates so far */
  size_t limit;           /* the most that a search tries; it usually ends sooner */
  double default_seconds; /* of one call under the default schedule; 0 until that is timed */
  double best_seconds;    /* likewise under the best so far */
  size_t finished;        /* 1 in a search's last report, and otherwise 0 */
} wf_tune_progress;

/* Called on the thread that searches: at the start, after each candidate and at the end. It returns
 * 0 to go on. Anything else fails the call with WF_ERROR_CANCELLED, and no tensor is written. It
 * may call the library, but not so as to start another search. */
typedef int (*wf_tune_callback)(const wf_tune_progress* progress, void* data);

typedef struct wf_run_options {
  size_t struct_size;  /* sizeof(wf_run_options) */
  void* stream;        /* a CUstream or cudaStream_t; NULL is the default stream */
  void* scratch;       /* aligned to 256 bytes; NULL takes it from a stream-ordered pool */
  size_t scratch_size; /* bytes */
  wf_tune_callback tune_callback; /* told of a search, if the call makes one; may be NULL */
  void* tune_data;                /* passed to it */
} wf_run_options;

/* Enqueues the program's kernels on the stream, and returns without waiting for them. `options` may
 * be NULL. The tensors' descriptions and host scalars are read before it returns; their device
 * memory and the program must last until the kernels have run.
 *
 * The first call with new shapes, strides or alignments makes a plan and compiles the kernels that
 * the process lacks. Later calls only enqueue. Either may be captured in a CUDA graph.
 *
 * Under tune=true the first call also does as wf_program_tune. Where that would fail for a capture
 * or for lack of memory, the process keeps the default schedule for such calls. */
WF_API wf_error* wf_program_run(const wf_program* program, const wf_device* device,
                                const wf_tensor* const* inputs, size_t input_count,
                                const wf_tensor* const* outputs, size_t output_count,
                                const wf_run_options* options);

/* Plans, compiles and loads what wf_program_run would for tensors like these, and launches nothing.
 * It reads no data, so `data` counts only for its alignment. It leaves a search under tune=true,
 * which needs the data, to the first call. */
WF_API wf_error* wf_program_warm_up(const wf_program* program, const wf_device* device,
                                    const wf_tensor* const* inputs, size_t input_count,
                                    const wf_tensor* const* outputs, size_t output_count);

/* For a program with the option tune=true: chooses the schedules for calls like this one, unless
 * this process or the disk cache has a choice already, and loads their kernels.
 *
 * A search times candidates on the stream and waits for them, so it fails under capture. They read
 * the inputs and write only to memory of its own, so no tensor changes. A prepared call, and any on
 * `sim`, keeps its schedules. */
WF_API wf_error* wf_program_tune(const wf_program* program, const wf_device* device,
                                 const wf_tensor* const* inputs, size_t input_count,
                                 const wf_tensor* const* outputs, size_t output_count,
                                 const wf_run_options* options);

/* Compiling ahead ----------------------------------------------------------------------------- */

/* In a shape that wf_program_prepare is given: any size of range number `range`. */
#define WF_RANGE(range) (-1 - (int64_t)(range))

/* Plans and compiles now, for `target`, every call whose inputs are like these. The target is an
 * architecture such as "sm_90a", which needs no GPU, or a device's name.
 *
 * Of each input only the shape and the dtype count, and for a scalar input whether it is on the
 * host. Range i has the sizes from firsts[i] to lasts[i], in steps of steps[i], or of 1 if `steps`
 * is NULL. Axes that name one range have equal sizes, and the ranges may make at most 2^20
 * combinations. The kernels are for dense, aligned tensors; under compile=never any others are
 * copied through scratch memory, by kernels that are compiled here too.
 *
 * It may be called again, to add shapes or targets, and while other threads run the program. */
WF_API wf_error* wf_program_prepare(const wf_program* program, const char* target,
                                    const wf_tensor* const* inputs, size_t input_count,
                                    const int64_t* firsts, const int64_t* lasts,
                                    const int64_t* steps, size_t range_count);

/* Writes the graph, the options and all that has been prepared to one file, which every later
 * version can load. An existing file is replaced whole or not at all. */
WF_API wf_error* wf_program_save(const wf_program* program, const char* path);

/* Reads a saved program, whose prepared calls need no NVRTC. With a `device`, it loads the kernels
 * now, and fails if the program was prepared only for other targets. With NULL it needs no GPU, and
 * each kernel is loaded by its first call. The file holds machine code: load only one that you
 * would trust as a library.
 *
 * What was prepared for "cpu" is saved without machine code. It is built here, if `device` is that
 * one, or is NULL and there is a C++ compiler. */
WF_API wf_error* wf_program_load(const char* path, const wf_device* device, wf_program** program);

/* The same, with the file's contents in memory. They may hold any byte; see wf_text_size. */
WF_API wf_error* wf_program_to_bytes(const wf_program* program, wf_text** text);
WF_API wf_error* wf_program_from_bytes(const void* bytes, size_t size, const wf_device* device,
                                       wf_program** program);

/* Plans --------------------------------------------------------------------------------------- */

/* What a call with these tensors would launch on `target`: an architecture such as "sm_90a", which
 * needs no GPU, or a device's name. It reads no data and runs nothing, so tensors may be on any
 * device and `data` counts only for its alignment. NULL `outputs` stands for dense, aligned ones.
 */
WF_API wf_error* wf_program_explain(const wf_program* program, const char* target,
                                    const wf_tensor* const* inputs, size_t input_count,
                                    const wf_tensor* const* outputs, size_t output_count,
                                    wf_plan** plan);

/* The plan that wf_program_explain gives for a device, "cpu" or a GPU, with its kernels timed
 * there. Under tune=true it first does as wf_program_tune. It compiles what it lacks, under
 * compile=never too.
 *
 * It waits for the stream, so it fails under capture. The kernels read the inputs and write only to
 * memory of its own, so no tensor changes. */
WF_API wf_error* wf_program_profile(const wf_program* program, const wf_device* device,
                                    const wf_tensor* const* inputs, size_t input_count,
                                    const wf_tensor* const* outputs, size_t output_count,
                                    const wf_run_options* options, wf_plan** plan);

/* A report for people to read. */
WF_API const char* wf_plan_report(const wf_plan* plan);

/* The report as HTML, with a picture of the graph and each kernel's source. It has no script and
 * loads nothing, and may be a file of its own or part of a page. Where there is NVRTC, it compiles
 * the kernels to count their registers. */
WF_API wf_error* wf_plan_to_html(const wf_plan* plan, wf_text** text);

/* The bytes of scratch memory that the call needs. */
WF_API size_t wf_plan_scratch_size(const wf_plan* plan);

/* How many kernels the call launches. */
WF_API size_t wf_plan_kernel_count(const wf_plan* plan);

/* A kernel's text, by key:
 *   "name", "family"
 *   "schedule"  key=value pairs with spaces between, each valid as an option after "schedule."
 *   "reason"    why it is not part of another kernel
 *   "region"    what it computes
 *   "passes"    the names of the lowering passes, with spaces between
 *   "ir.NAME"   the kernel IR after that pass
 *   "source"    CUDA C++
 *   "ptx"       needs NVRTC */
WF_API wf_error* wf_plan_kernel_text(const wf_plan* plan, size_t kernel, const char* key,
                                     const char** text);

/* A kernel's number, by key:
 *   "blocks", "threads", "shared_bytes"
 *   "bytes"                     read and written in device memory
 *   "registers", "spill_bytes"  for each thread; these need NVRTC */
WF_API wf_error* wf_plan_kernel_number(const wf_plan* plan, size_t kernel, const char* key,
                                       int64_t* number);

/* What wf_program_profile measured, by key. It fails for a plan that was not profiled.
 *   "seconds"         of the whole call
 *   "copy_bandwidth"  the bytes that a large copy on the device reads and writes in a second */
WF_API wf_error* wf_plan_measurement(const wf_plan* plan, const char* key, double* measurement);

/* The same for one kernel, which runs alone and from an empty cache:
 *   "seconds"
 *   "bandwidth"   its bytes over its seconds
 *   "copy_share"  that over the copy's; 1 is the limit of the memory */
WF_API wf_error* wf_plan_kernel_measurement(const wf_plan* plan, size_t kernel, const char* key,
                                            double* measurement);

/* Statistics ---------------------------------------------------------------------------------- */

/* Counts since the process began, over all programs and devices. */
typedef struct wf_stats {
  size_t struct_size; /* set it to sizeof(wf_stats) before the call */
  uint64_t plans;     /* made */
  uint64_t compiles;  /* kernels built */
  uint64_t launches;  /* kernels enqueued */
} wf_stats;

/* Fills in the fields that `stats` has room for. */
WF_API wf_error* wf_stats_get(wf_stats* stats);

/* Memory, streams and timing, for callers with no CUDA binding of their own. Here a `stream` is the
 * same as in wf_run_options. ------------------------------------------------------------------- */

/* Uninitialised memory on the device, aligned to 256 bytes. */
WF_API wf_error* wf_buffer_create(const wf_device* device, size_t bytes, wf_buffer** buffer);

/* The buffer's address on its device, for a tensor's `data`. */
WF_API void* wf_buffer_data(const wf_buffer* buffer);

/* The buffer's size in bytes. */
WF_API size_t wf_buffer_size(const wf_buffer* buffer);

/* Copies from the host after the stream's earlier work, and waits for the copy. */
WF_API wf_error* wf_buffer_write(wf_buffer* buffer, size_t offset, const void* from, size_t bytes,
                                 void* stream);

/* Copies to the host after the stream's earlier work, and waits for the copy. */
WF_API wf_error* wf_buffer_read(const wf_buffer* buffer, size_t offset, void* to, size_t bytes,
                                void* stream);

/* A stream that does not synchronise with the default one. */
WF_API wf_error* wf_stream_create(const wf_device* device, wf_stream** stream);

/* What to pass as a `stream`. */
WF_API void* wf_stream_native(const wf_stream* stream);

/* Waits for the work on a stream, and then does as wf_device_poll. */
WF_API wf_error* wf_device_synchronize(const wf_device* device, void* stream);

/* Returns the WF_ERROR_INDEX that a finished kernel on the stream has found, if there is one, and
 * clears it. It never waits. */
WF_API wf_error* wf_device_poll(const wf_device* device, void* stream);

/* A stopwatch for work on the device. */
WF_API wf_error* wf_timer_create(const wf_device* device, wf_timer** timer);

/* Starts the stopwatch when the stream reaches this point. */
WF_API wf_error* wf_timer_start(wf_timer* timer, void* stream);

/* Stops the stopwatch when the stream reaches this point. */
WF_API wf_error* wf_timer_stop(wf_timer* timer, void* stream);

/* Waits for the stop, and gives the time since the start. It fails unless a stop has followed the
 * latest start. */
WF_API wf_error* wf_timer_seconds(wf_timer* timer, double* seconds);

#ifdef __cplusplus
}
#endif

#endif /* WARPFUSE_WARPFUSE_H */
