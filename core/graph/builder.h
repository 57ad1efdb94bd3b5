// Adds ops to a graph: checks them, promotes dtypes and expands composites into primitives.
// A call that throws leaves the graph as it was. Axes may be negative.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/graph/expansion.h"

namespace wf {

// What an op does with an index outside its axis. The values are those of wf_out_of_range.
enum class OutOfRange : uint8_t {
  Error = 0,
  Clamp = 1,
  Ignore = 2,  // a read gives 0, and a write is dropped
};

class GraphBuilder {
 public:
  GraphBuilder() = default;
  explicit GraphBuilder(Draft draft) : draft_(std::move(draft)) {}

  const Graph& graph() const { return draft_.graph; }

  ValueId input(std::string name, DType dtype, Shape shape);
  ValueId scalar_input(std::string name, DType dtype);  // bool, int64 or float64
  ValueId constant(Scalar value);  // weak: bool, int64 or float64. Cast it to give it a dtype
  ValueId dim(ValueId x, int64_t axis);
  void output(std::string name, ValueId value);
  // Returns the new contents. A later update of the same input replaces this one.
  ValueId update(ValueId input, ValueId value);

  // Any op of kind Unary or Binary, or Where.
  ValueId apply(Op op, const std::vector<ValueId>& operands);
  ValueId clip(ValueId x, std::optional<ValueId> low, std::optional<ValueId> high);
  ValueId cast(ValueId x, DType dtype);
  ValueId bitcast(ValueId x, DType dtype);

  // A size, start, stop or position is an integer that follows from constants and `dim` alone.
  ValueId broadcast_to(ValueId x, const std::vector<ValueId>& sizes);
  ValueId reshape(ValueId x, const std::vector<ValueId>& sizes);
  ValueId expand_dims(ValueId x, const std::vector<int64_t>& axes);
  ValueId squeeze(ValueId x, const std::vector<int64_t>& axes);
  ValueId permute_dims(ValueId x, const std::vector<int64_t>& axes);
  ValueId slice(ValueId x, int64_t axis, std::optional<ValueId> start, std::optional<ValueId> stop,
                int64_t step);
  ValueId select(ValueId x, int64_t axis, ValueId position);
  ValueId concat(const std::vector<ValueId>& pieces, int64_t axis);
  ValueId flip(ValueId x, const Axes& axes);

  // Widths are sizes. So are arange's operands, except that they may be floats. A fill or a
  // diagonal is any value of rank 0. With no dtype, a float number gives float32.
  ValueId arange(ValueId start, ValueId stop, ValueId step, std::optional<DType> dtype);
  ValueId full(const std::vector<ValueId>& sizes, ValueId fill, std::optional<DType> dtype);
  ValueId pad(ValueId x, int64_t axis, ValueId before, ValueId after, ValueId fill);
  // Tril or Triu.
  ValueId triangle(Op op, ValueId x, ValueId diagonal);

  // A seed, an offset or a probability is any value of rank 0.
  // Uniform or Normal.
  ValueId random(Op op, const std::vector<ValueId>& sizes, DType dtype, ValueId seed,
                 ValueId offset);
  ValueId dropout(ValueId x, ValueId probability, ValueId seed, ValueId offset);

  // Indices and starts are integers of any dtype, from anywhere; negative ones count from the end.
  // The result has the axes of `indices` in place of `axis`.
  ValueId take(ValueId x, ValueId indices, int64_t axis, OutOfRange mode);
  // The indices have x's rank, and broadcast against it on the other axes.
  ValueId take_along_axis(ValueId x, ValueId indices, int64_t axis, OutOfRange mode);
  // The start has rank 0 and the length is a size. Clamping moves the whole slice.
  ValueId dynamic_slice(ValueId x, int64_t axis, ValueId start, ValueId length, OutOfRange mode);

  // These give x with some elements changed, and convert the values to its dtype. Of several values
  // for one place the last in row-major order stays; `unique` promises that there is only one.
  // The values have x's rank, and broadcast to it on the other axes.
  ValueId update_slice(ValueId x, ValueId values, int64_t axis, ValueId start, OutOfRange mode);
  // Indices of x's rank broadcast to it on the other axes, and those of rank 1 or 0 pick whole
  // slices. The values broadcast to x's shape, with the indices' length along `axis`.
  ValueId scatter(ValueId x, ValueId indices, ValueId values, int64_t axis, bool unique,
                  OutOfRange mode);
  ValueId scatter_add(ValueId x, ValueId indices, ValueId values, int64_t axis, OutOfRange mode);
  // The values have x's rank. Along an axis whose step is not 0 they go to a slice from a start of
  // rank 0, and along the others to the indices in `starts`, which broadcast to the values.
  ValueId assign(ValueId x, ValueId values, const std::vector<ValueId>& starts,
                 const std::vector<int64_t>& steps, bool unique, OutOfRange mode);

  // CumulativeSum or CumulativeProd.
  ValueId scan(Op op, ValueId x, int64_t axis, bool include_initial);

  // Any op of kind Reduction.
  ValueId reduce(Op op, ValueId x, const Axes& axes, bool keepdims);
  // Var or Std.
  ValueId deviation(Op op, ValueId x, const Axes& axes, bool keepdims, double correction);

  // Softmax or LogSoftmax.
  ValueId softmax(Op op, ValueId x, int64_t axis);
  ValueId rms_norm(ValueId x, const Axes& axes, std::optional<ValueId> weight, ValueId epsilon);
  ValueId layer_norm(ValueId x, const Axes& axes, std::optional<ValueId> weight,
                     std::optional<ValueId> bias, ValueId epsilon);
  ValueId gelu(ValueId x, bool tanh_approximation);

  // As in the array API standard.
  ValueId matmul(ValueId a, ValueId b);
  // As in PyTorch. The result has the factors' dtype, whatever that of the bias.
  ValueId linear(ValueId x, ValueId weight, std::optional<ValueId> bias);

 private:
  Draft draft_;
};

}  // namespace wf
