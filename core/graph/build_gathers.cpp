// Reading at indices that are data.
#include <numeric>

#include "core/graph/builder.h"
#include "core/graph/positions.h"

namespace wf {
namespace {

using enum Op;

// A Gather clamps by itself, which is also what keeps the Error mode inside x.
ValueId gather(Expansion& ex, ValueId x, ValueId positions, int64_t axis, OutOfRange mode) {
  const ValueId gathered = ex.arrange(Gather, {x, positions}, {axis});
  if (mode != OutOfRange::Ignore) return gathered;
  const ValueId inside = lie_inside(ex, positions, ex.dim(x, axis));
  return ex.apply(Where, {inside, gathered, ex.constant(ex.dtype(x), 0)});
}

}  // namespace

ValueId GraphBuilder::take(ValueId x, ValueId indices, int64_t axis, OutOfRange mode) {
  Expansion ex(draft_, Take);
  const int64_t along = ex.axis(axis, ex.rank(x));
  const int64_t rank = ex.rank(indices);
  const ValueId positions =
      align_with(ex, to_positions(ex, indices, ex.dim(x, along), ex.integer(1), mode), x, along);
  if (rank == 0) return ex.arrange(Squeeze, {gather(ex, x, positions, along, mode)}, {along});

  std::vector<int64_t> added(rank - 1);
  std::iota(added.begin(), added.end(), along + 1);
  return gather(ex, ex.arrange(ExpandDims, {x}, std::move(added)), positions, along, mode);
}

ValueId GraphBuilder::take_along_axis(ValueId x, ValueId indices, int64_t axis, OutOfRange mode) {
  Expansion ex(draft_, TakeAlongAxis);
  const int64_t along = ex.axis(axis, ex.rank(x));
  if (ex.rank(indices) != ex.rank(x)) {
    ex.refuse(
        ErrorCode::Shape,
        "shape {} and indices of shape {} differ in rank; add axes with expand_dims, or use take",
        shape_text(ex[x].shape), shape_text(ex[indices].shape));
  }
  return gather(ex, x, to_positions(ex, indices, ex.dim(x, along), ex.integer(1), mode), along,
                mode);
}

ValueId GraphBuilder::dynamic_slice(ValueId x, int64_t axis, ValueId start, ValueId length,
                                    OutOfRange mode) {
  Expansion ex(draft_, DynamicSlice);
  const int64_t along = ex.axis(axis, ex.rank(x));
  const ValueId size = ex.dim(x, along);
  const ValueId count = ex.convert(ex.checked_integer(length, "length"), DType::I64);
  const ValueId first = to_positions(ex, ex.checked_single(start, "the start"), size, count, mode);
  const ValueId window = ex.arrange(Window, {x, first, count}, {along});
  if (mode != OutOfRange::Ignore) return window;

  // Part of the slice may lie outside, so each element has a position of its own. The window stays
  // for its shape rule.
  const ValueId steps = ex.iota(ex.add(
      {.op = Dim, .dtype = DType::I64, .weak = true, .operands = {window}, .attributes = {along}}));
  const ValueId positions = ex.apply(Add, {ex.apply(Minimum, {first, size}), steps});
  return gather(ex, x, align_with(ex, positions, x, along), along, mode);
}

}  // namespace wf
