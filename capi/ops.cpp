// The op table, and the functions that apply its ops.
#include "capi/graph.h"
#include "capi/tensor.h"

using namespace wf;
using namespace wf::capi;

static_assert(WF_OP_UNARY == static_cast<int>(OpKind::Unary));
static_assert(WF_OP_BINARY == static_cast<int>(OpKind::Binary));
static_assert(WF_OP_REDUCTION == static_cast<int>(OpKind::Reduction));
static_assert(WF_OP_SPECIAL == static_cast<int>(OpKind::Special));

namespace {

bool is_public(const OpInfo& info) { return info.kind != OpKind::Internal; }

// Null past the end.
const OpInfo* public_op(size_t position) {
  for (const OpInfo& info : op_table()) {
    if (is_public(info) && position-- == 0) return &info;
  }
  return nullptr;
}

std::string function_for(const OpInfo& info) {
  switch (info.kind) {
    case OpKind::Unary: return "wf_unary";
    case OpKind::Binary: return "wf_binary";
    case OpKind::Reduction: return "wf_reduce";
    default: return text("wf_{}", info.name);
  }
}

Op required_op(const char* name, OpKind kind) {
  const std::optional<Op> op = find_op(required_text(name, "op"));
  if (op && info_of(*op).kind == kind) return *op;
  if (op && is_public(info_of(*op))) {
    refuse(ErrorCode::Argument, "op {} is applied with {}", quote(name),
           function_for(info_of(*op)));
  }
  std::vector<std::string_view> names;
  for (const OpInfo& info : op_table()) {
    if (info.kind == kind) names.push_back(info.name);
  }
  refuse(ErrorCode::Argument, "unknown op {}; the ops are {}", quote(name),
         join(names, ", ", std::identity()));
}

std::optional<DType> optional_dtype(wf_dtype dtype) {
  return dtype == 0 ? std::nullopt : std::optional(required_dtype(dtype));
}

wf_error* add_random(const char* function, wf_graph* graph, Op op, const wf_value* const* sizes,
                     size_t rank, wf_dtype dtype, const wf_value* seed, const wf_value* offset,
                     wf_value** result) {
  return add_value(function, graph, result, [&](GraphBuilder& builder) {
    return builder.random(op, graph->ids(axis_array(sizes, rank, "sizes"), "sizes"),
                          required_dtype(dtype), graph->id(seed, "seed"),
                          graph->id(offset, "offset"));
  });
}

Axes axes_or_all(const int64_t* axes, size_t count) {
  return count == WF_ALL_AXES ? Axes() : axis_array(axes, count, "axes");
}

}  // namespace

// The table ---------------------------------------------------------------------------------------

size_t wf_op_count() { return std::ranges::count_if(op_table(), is_public); }

// The table's strings are views of whole literals, so they are terminated.
const char* wf_op_name(size_t position) {
  const OpInfo* info = public_op(position);
  return info ? info->name.data() : "";
}

const char* wf_op_summary(size_t position) {
  const OpInfo* info = public_op(position);
  return info ? info->summary.data() : "";
}

wf_op_kind wf_op_get_kind(size_t position) {
  const OpInfo* info = public_op(position);
  return info ? static_cast<wf_op_kind>(info->kind) : 0;
}

// Elementwise ops ---------------------------------------------------------------------------------

wf_error* wf_unary(wf_graph* graph, const char* op, const wf_value* x, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.apply(required_op(op, OpKind::Unary), {graph->id(x, "x")});
  });
}

wf_error* wf_binary(wf_graph* graph, const char* op, const wf_value* a, const wf_value* b,
                    wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.apply(required_op(op, OpKind::Binary), {graph->id(a, "a"), graph->id(b, "b")});
  });
}

wf_error* wf_where(wf_graph* graph, const wf_value* condition, const wf_value* a, const wf_value* b,
                   wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.apply(Op::Where,
                         {graph->id(condition, "condition"), graph->id(a, "a"), graph->id(b, "b")});
  });
}

wf_error* wf_clip(wf_graph* graph, const wf_value* x, const wf_value* low, const wf_value* high,
                  wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.clip(graph->id(x, "x"), graph->optional_id(low, "low"),
                        graph->optional_id(high, "high"));
  });
}

wf_error* wf_astype(wf_graph* graph, const wf_value* x, wf_dtype dtype, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.cast(graph->id(x, "x"), required_dtype(dtype));
  });
}

wf_error* wf_bitcast(wf_graph* graph, const wf_value* x, wf_dtype dtype, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.bitcast(graph->id(x, "x"), required_dtype(dtype));
  });
}

wf_error* wf_gelu(wf_graph* graph, const wf_value* x, int tanh_approximation, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.gelu(graph->id(x, "x"), tanh_approximation != 0);
  });
}

// Views -------------------------------------------------------------------------------------------

wf_error* wf_broadcast_to(wf_graph* graph, const wf_value* x, const wf_value* const* sizes,
                          size_t rank, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.broadcast_to(graph->id(x, "x"),
                                graph->ids(axis_array(sizes, rank, "sizes"), "sizes"));
  });
}

wf_error* wf_reshape(wf_graph* graph, const wf_value* x, const wf_value* const* sizes, size_t rank,
                     wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.reshape(graph->id(x, "x"),
                           graph->ids(axis_array(sizes, rank, "sizes"), "sizes"));
  });
}

wf_error* wf_expand_dims(wf_graph* graph, const wf_value* x, const int64_t* axes, size_t axis_count,
                         wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.expand_dims(graph->id(x, "x"), axis_array(axes, axis_count, "axes"));
  });
}

wf_error* wf_squeeze(wf_graph* graph, const wf_value* x, const int64_t* axes, size_t axis_count,
                     wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.squeeze(graph->id(x, "x"), axis_array(axes, axis_count, "axes"));
  });
}

wf_error* wf_permute_dims(wf_graph* graph, const wf_value* x, const int64_t* axes,
                          size_t axis_count, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.permute_dims(graph->id(x, "x"), axis_array(axes, axis_count, "axes"));
  });
}

wf_error* wf_slice(wf_graph* graph, const wf_value* x, int64_t axis, const wf_value* start,
                   const wf_value* stop, int64_t step, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.slice(graph->id(x, "x"), axis, graph->optional_id(start, "start"),
                         graph->optional_id(stop, "stop"), step);
  });
}

wf_error* wf_select(wf_graph* graph, const wf_value* x, int64_t axis, const wf_value* position,
                    wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.select(graph->id(x, "x"), axis, graph->id(position, "position"));
  });
}

wf_error* wf_concat(wf_graph* graph, const wf_value* const* pieces, size_t piece_count,
                    int64_t axis, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.concat(graph->ids(required_array(pieces, piece_count, "pieces"), "pieces"),
                          axis);
  });
}

wf_error* wf_flip(wf_graph* graph, const wf_value* x, const int64_t* axes, size_t axis_count,
                  wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.flip(graph->id(x, "x"), axes_or_all(axes, axis_count));
  });
}

wf_error* wf_pad(wf_graph* graph, const wf_value* x, int64_t axis, const wf_value* before,
                 const wf_value* after, const wf_value* fill, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.pad(graph->id(x, "x"), axis, graph->id(before, "before"),
                       graph->id(after, "after"), graph->id(fill, "fill"));
  });
}

// Ranges, fills and masks -------------------------------------------------------------------------

wf_error* wf_arange(wf_graph* graph, const wf_value* start, const wf_value* stop,
                    const wf_value* step, wf_dtype dtype, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.arange(graph->id(start, "start"), graph->id(stop, "stop"),
                          graph->id(step, "step"), optional_dtype(dtype));
  });
}

wf_error* wf_full(wf_graph* graph, const wf_value* const* sizes, size_t rank, const wf_value* fill,
                  wf_dtype dtype, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.full(graph->ids(axis_array(sizes, rank, "sizes"), "sizes"),
                        graph->id(fill, "fill"), optional_dtype(dtype));
  });
}

wf_error* wf_tril(wf_graph* graph, const wf_value* x, const wf_value* k, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.triangle(Op::Tril, graph->id(x, "x"), graph->id(k, "k"));
  });
}

wf_error* wf_triu(wf_graph* graph, const wf_value* x, const wf_value* k, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.triangle(Op::Triu, graph->id(x, "x"), graph->id(k, "k"));
  });
}

// Random numbers ----------------------------------------------------------------------------------

wf_error* wf_uniform(wf_graph* graph, const wf_value* const* sizes, size_t rank, wf_dtype dtype,
                     const wf_value* seed, const wf_value* offset, wf_value** result) {
  return add_random(__func__, graph, Op::Uniform, sizes, rank, dtype, seed, offset, result);
}

wf_error* wf_normal(wf_graph* graph, const wf_value* const* sizes, size_t rank, wf_dtype dtype,
                    const wf_value* seed, const wf_value* offset, wf_value** result) {
  return add_random(__func__, graph, Op::Normal, sizes, rank, dtype, seed, offset, result);
}

wf_error* wf_dropout(wf_graph* graph, const wf_value* x, const wf_value* probability,
                     const wf_value* seed, const wf_value* offset, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.dropout(graph->id(x, "x"), graph->id(probability, "probability"),
                           graph->id(seed, "seed"), graph->id(offset, "offset"));
  });
}

// Reductions and norms ----------------------------------------------------------------------------

wf_error* wf_reduce(wf_graph* graph, const char* op, const wf_value* x, const int64_t* axes,
                    size_t axis_count, int keepdims, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.reduce(required_op(op, OpKind::Reduction), graph->id(x, "x"),
                          axes_or_all(axes, axis_count), keepdims != 0);
  });
}

wf_error* wf_var(wf_graph* graph, const wf_value* x, const int64_t* axes, size_t axis_count,
                 int keepdims, double correction, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.deviation(Op::Var, graph->id(x, "x"), axes_or_all(axes, axis_count),
                             keepdims != 0, correction);
  });
}

wf_error* wf_std(wf_graph* graph, const wf_value* x, const int64_t* axes, size_t axis_count,
                 int keepdims, double correction, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.deviation(Op::Std, graph->id(x, "x"), axes_or_all(axes, axis_count),
                             keepdims != 0, correction);
  });
}

wf_error* wf_cumulative_sum(wf_graph* graph, const wf_value* x, int64_t axis, int include_initial,
                            wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.scan(Op::CumulativeSum, graph->id(x, "x"), axis, include_initial != 0);
  });
}

wf_error* wf_cumulative_prod(wf_graph* graph, const wf_value* x, int64_t axis, int include_initial,
                             wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.scan(Op::CumulativeProd, graph->id(x, "x"), axis, include_initial != 0);
  });
}

wf_error* wf_softmax(wf_graph* graph, const wf_value* x, int64_t axis, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.softmax(Op::Softmax, graph->id(x, "x"), axis);
  });
}

wf_error* wf_log_softmax(wf_graph* graph, const wf_value* x, int64_t axis, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.softmax(Op::LogSoftmax, graph->id(x, "x"), axis);
  });
}

wf_error* wf_rms_norm(wf_graph* graph, const wf_value* x, const int64_t* axes, size_t axis_count,
                      const wf_value* weight, const wf_value* epsilon, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.rms_norm(graph->id(x, "x"), axes_or_all(axes, axis_count),
                            graph->optional_id(weight, "weight"), graph->id(epsilon, "epsilon"));
  });
}

wf_error* wf_layer_norm(wf_graph* graph, const wf_value* x, const int64_t* axes, size_t axis_count,
                        const wf_value* weight, const wf_value* bias, const wf_value* epsilon,
                        wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.layer_norm(graph->id(x, "x"), axes_or_all(axes, axis_count),
                              graph->optional_id(weight, "weight"),
                              graph->optional_id(bias, "bias"), graph->id(epsilon, "epsilon"));
  });
}

wf_error* wf_matmul(wf_graph* graph, const wf_value* a, const wf_value* b, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.matmul(graph->id(a, "a"), graph->id(b, "b"));
  });
}

wf_error* wf_linear(wf_graph* graph, const wf_value* x, const wf_value* weight,
                    const wf_value* bias, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.linear(graph->id(x, "x"), graph->id(weight, "weight"),
                          graph->optional_id(bias, "bias"));
  });
}
