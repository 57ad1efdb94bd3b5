#include "core/graph/positions.h"

#include <numeric>

namespace wf {

ValueId to_positions(Expansion& ex, ValueId indices, ValueId size, ValueId reach, OutOfRange mode) {
  const DType dtype = ex.dtype(indices);
  if (!is_integer(dtype)) {
    ex.refuse(ErrorCode::DType, "an index must be an integer, not {}; {}", name_of(dtype),
              dtype == DType::Bool ? "choose by a mask with where" : "cast it with astype");
  }
  // Past this limit every index is out of range, and sums with sizes cannot overflow below it.
  if (dtype == DType::U64) {
    indices = ex.apply(Op::Minimum, {indices, ex.constant(dtype, kElementLimit)});
  }
  const ValueId given = ex.convert(indices, DType::I64);
  if (mode == OutOfRange::Error) ex.check_range(given, size, reach);
  if (kind_of(dtype) == DTypeKind::Unsigned) return given;
  const ValueId from_end = ex.apply(Op::Less, {given, ex.integer(0)});
  return ex.apply(Op::Where, {from_end, ex.apply(Op::Add, {given, size}), given});
}

// As unsigned numbers, the negative ones are the largest.
ValueId lie_inside(Expansion& ex, ValueId positions, ValueId size) {
  return ex.apply(Op::Less, {ex.convert(positions, DType::U64), ex.convert(size, DType::U64)});
}

ValueId align_with(Expansion& ex, ValueId positions, ValueId x, int64_t axis) {
  std::vector<int64_t> added(ex.rank(x) - 1 - axis);
  if (added.empty() || ex.rank(positions) == 0) return positions;
  std::iota(added.begin(), added.end(), ex.rank(positions));
  return ex.arrange(Op::ExpandDims, {positions}, std::move(added));
}

}  // namespace wf
