// Matrix products: one broadcast Multiply, whose only use is one Sum. factors.h has its shapes.
#include <numeric>

#include "core/graph/builder.h"
#include "core/graph/promotion.h"

namespace wf {
namespace {

using enum Op;

// The result's dtype.
DType check_operands(const Expansion& ex, ValueId a, ValueId b) {
  const ValueId factors[] = {a, b};
  for (const ValueId factor : factors) {
    if (ex.rank(factor) == 0) {
      ex.refuse(ErrorCode::Shape,
                "each factor needs an axis, and the shapes are {} and {}; scale with multiply",
                shape_text(ex[a].shape), shape_text(ex[b].shape));
    }
    if (ex.rank(factor) == kMaxRank) {
      ex.refuse(ErrorCode::Limit,
                "rank {} is above the limit of {} for a factor; merge batch axes with reshape",
                kMaxRank, kMaxRank - 1);
    }
    if (ex.dtype(factor) == DType::Bool) {
      ex.refuse(ErrorCode::DType, "does not take bool; cast with astype");
    }
  }
  return promote(ex, factors, Typing::Numeric);
}

// Integers are summed in 64 bits, whose low ones are those of a narrower sum that wraps.
ValueId widen(Expansion& ex, ValueId factor, DType dtype) {
  const ValueId computed = to_compute(ex, factor, dtype);
  return ex.convert(computed, total_dtype(ex.dtype(computed)));
}

// `axis` counts from the end of the result.
ValueId insert_axis(Expansion& ex, ValueId x, int64_t axis) {
  return ex.arrange(ExpandDims, {x}, {ex.rank(x) + 1 + axis});
}

ValueId transposed(Expansion& ex, ValueId x) {
  if (ex.rank(x) == 1) return x;
  std::vector<int64_t> order = ex.axes(std::nullopt, ex.rank(x));
  std::swap(order.end()[-1], order.end()[-2]);
  return ex.arrange(PermuteDims, {x}, std::move(order));
}

// By a reshape, so that the axis is its own and it is a matrix to the partitioner.
ValueId as_column(Expansion& ex, ValueId vector) {
  return ex.resize(Reshape, vector, {ex.dim(vector, 0), ex.integer(1)});
}

// Sums along `axis`, and drops the `dropped` axes from there on. It counts from the end.
ValueId contract(Expansion& ex, ValueId a, ValueId b, int64_t axis, size_t dropped) {
  const ValueId terms = ex.apply(Multiply, {a, b});
  std::vector<int64_t> axes(dropped);
  std::iota(axes.begin(), axes.end(), ex.rank(terms) + axis);
  return ex.arrange(Squeeze, {ex.arrange(Sum, {terms}, {axes[0]})}, axes);
}

ValueId product(Expansion& ex, ValueId a, ValueId b) {
  if (ex.rank(a) == 1 && ex.rank(b) == 1) return contract(ex, a, b, -1, 1);
  const bool has_m = ex.rank(a) > 1;
  const bool has_n = ex.rank(b) > 1;
  const ValueId left = has_m ? insert_axis(ex, a, -1) : as_column(ex, a);
  if (!has_n) return contract(ex, left, as_column(ex, b), -2, 2);
  if (!has_m) return contract(ex, left, insert_axis(ex, transposed(ex, b), -1), -2, 2);
  return contract(ex, left, insert_axis(ex, b, -3), -2, 1);
}

}  // namespace

ValueId GraphBuilder::matmul(ValueId a, ValueId b) {
  Expansion ex(draft_, Matmul);
  const DType dtype = check_operands(ex, a, b);
  const ValueId left = widen(ex, a, dtype);
  return ex.convert(product(ex, left, widen(ex, b, dtype)), dtype);
}

ValueId GraphBuilder::linear(ValueId x, ValueId weight, std::optional<ValueId> bias) {
  Expansion ex(draft_, Linear);
  if (ex.rank(weight) > 2) {
    ex.refuse(ErrorCode::Shape,
              "the weight has shape {}, and must be [outputs, inputs]; for a batch use matmul",
              shape_text(ex[weight].shape));
  }
  const DType dtype = check_operands(ex, x, weight);
  if (bias && is_float(ex.dtype(*bias)) && !is_float(dtype)) {
    ex.refuse(ErrorCode::DType, "the bias is {} and the product is {}; cast with astype",
              name_of(ex.dtype(*bias)), name_of(dtype));
  }
  const ValueId rows = widen(ex, x, dtype);
  ValueId y = product(ex, rows, transposed(ex, widen(ex, weight, dtype)));
  if (bias) {
    // One way only, so that a bias of the wrong shape cannot enlarge the result.
    const ValueId converted = ex.convert(*bias, ex.dtype(y));
    y = ex.apply(Add, {y, ex.resize(BroadcastTo, converted, ex.dims(y))});
  }
  return ex.convert(y, dtype);
}

}  // namespace wf
