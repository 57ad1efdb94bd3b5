// The ops that read and write at indices that are data.
#include "capi/graph.h"

using namespace wf;
using namespace wf::capi;

static_assert(WF_OUT_OF_RANGE_ERROR == static_cast<int>(OutOfRange::Error));
static_assert(WF_OUT_OF_RANGE_CLAMP == static_cast<int>(OutOfRange::Clamp));
static_assert(WF_OUT_OF_RANGE_IGNORE == static_cast<int>(OutOfRange::Ignore));

namespace {

OutOfRange required_mode(wf_out_of_range mode) {
  if (mode < WF_OUT_OF_RANGE_ERROR || mode > WF_OUT_OF_RANGE_IGNORE) {
    refuse(ErrorCode::Argument, "out_of_range is {}; pass WF_OUT_OF_RANGE_ERROR, _CLAMP or _IGNORE",
           mode);
  }
  return static_cast<OutOfRange>(mode);
}

}  // namespace

wf_error* wf_take(wf_graph* graph, const wf_value* x, const wf_value* indices, int64_t axis,
                  wf_out_of_range out_of_range, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.take(graph->id(x, "x"), graph->id(indices, "indices"), axis,
                        required_mode(out_of_range));
  });
}

wf_error* wf_take_along_axis(wf_graph* graph, const wf_value* x, const wf_value* indices,
                             int64_t axis, wf_out_of_range out_of_range, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.take_along_axis(graph->id(x, "x"), graph->id(indices, "indices"), axis,
                                   required_mode(out_of_range));
  });
}

wf_error* wf_dynamic_slice(wf_graph* graph, const wf_value* x, int64_t axis, const wf_value* start,
                           const wf_value* length, wf_out_of_range out_of_range,
                           wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.dynamic_slice(graph->id(x, "x"), axis, graph->id(start, "start"),
                                 graph->id(length, "length"), required_mode(out_of_range));
  });
}

wf_error* wf_update_slice(wf_graph* graph, const wf_value* x, const wf_value* values, int64_t axis,
                          const wf_value* start, wf_out_of_range out_of_range, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.update_slice(graph->id(x, "x"), graph->id(values, "values"), axis,
                                graph->id(start, "start"), required_mode(out_of_range));
  });
}

wf_error* wf_scatter(wf_graph* graph, const wf_value* x, const wf_value* indices,
                     const wf_value* values, int64_t axis, int unique, wf_out_of_range out_of_range,
                     wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.scatter(graph->id(x, "x"), graph->id(indices, "indices"),
                           graph->id(values, "values"), axis, unique != 0,
                           required_mode(out_of_range));
  });
}

wf_error* wf_scatter_add(wf_graph* graph, const wf_value* x, const wf_value* indices,
                         const wf_value* values, int64_t axis, wf_out_of_range out_of_range,
                         wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.scatter_add(graph->id(x, "x"), graph->id(indices, "indices"),
                               graph->id(values, "values"), axis, required_mode(out_of_range));
  });
}

wf_error* wf_assign(wf_graph* graph, const wf_value* x, const wf_value* values,
                    const wf_value* const* starts, const int64_t* steps, size_t rank, int unique,
                    wf_out_of_range out_of_range, wf_value** result) {
  return add_value(__func__, graph, result, [&](GraphBuilder& builder) {
    return builder.assign(graph->id(x, "x"), graph->id(values, "values"),
                          graph->ids(axis_array(starts, rank, "starts"), "starts"),
                          axis_array(steps, rank, "steps"), unique != 0,
                          required_mode(out_of_range));
  });
}
