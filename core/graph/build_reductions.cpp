// Reductions, and the composites made of them. Each works in the compute dtype and rounds once.
#include <limits>

#include "core/graph/builder.h"
#include "core/graph/promotion.h"

namespace wf {
namespace {

using enum Op;

// Reductions over some axes of x, or of values of its shape. Their results keep those axes.
class Reducer {
 public:
  Reducer(Expansion& ex, ValueId x, const Axes& axes)
      : ex_(ex), x_(x), axes_(ex.axes(axes, ex.rank(x))) {}

  ValueId fold(Op op, ValueId value) {
    return axes_.empty() ? value : ex_.arrange(op, {value}, axes_);
  }

  // The sum over the count less `correction`, or over 0 if that is negative.
  ValueId mean(ValueId value, double correction = 0) {
    ValueId divisor = count();
    if (correction != 0) {
      const ValueId less = ex_.apply(
          Subtract, {ex_.convert(divisor, DType::F64), ex_.constant(DType::F64, correction)});
      divisor = ex_.apply(Maximum, {less, ex_.constant(DType::F64, 0)});
    }
    return ex_.apply(Divide, {fold(Sum, value), ex_.convert(divisor, ex_.dtype(value))});
  }

  ValueId mean_square(ValueId value, double correction = 0) {
    return mean(ex_.apply(Multiply, {value, value}), correction);
  }

  ValueId centered(ValueId value) { return ex_.apply(Subtract, {value, mean(value)}); }

  // Where the Max or Min first occurs. If that is NaN, no element equals it.
  ValueId position_of(Op extreme, ValueId value) {
    ValueId found = ex_.apply(Equal, {value, fold(extreme, value)});
    if (is_float(ex_.dtype(value))) {
      found = ex_.apply(BitwiseOr, {found, ex_.apply(IsNan, {value})});
    }
    const ValueId nowhere = ex_.integer(std::numeric_limits<int64_t>::max());
    return fold(Min, ex_.apply(Where, {found, positions(), nowhere}));
  }

  ValueId finish(ValueId value, DType dtype, bool keepdims) {
    const ValueId rounded = ex_.convert(value, dtype);
    return keepdims || axes_.empty() ? rounded : ex_.arrange(Squeeze, {rounded}, axes_);
  }

 private:
  ValueId count() {
    ValueId product = ex_.integer(1);
    for (const int64_t axis : axes_) product = ex_.apply(Multiply, {product, ex_.dim(x_, axis)});
    return product;
  }

  // Counts through the axes in row-major order.
  ValueId positions() {
    std::vector<ValueId> sizes(ex_.rank(x_), ex_.integer(1));
    for (const int64_t axis : axes_) sizes[axis] = ex_.dim(x_, axis);
    return ex_.resize(Reshape, ex_.iota(count()), std::move(sizes));
  }

  Expansion& ex_;
  ValueId x_;
  std::vector<int64_t> axes_;
};

DType float_dtype(const Expansion& ex, ValueId x) {
  return is_float(ex.dtype(x)) ? ex.dtype(x) : DType::F32;
}

// What a reduction's operand is converted to.
DType operand_dtype(const Expansion& ex, Op op, ValueId x) {
  const DType dtype = ex.dtype(x);
  switch (op) {
    case Sum:
    case Prod: return total_dtype(dtype);
    case Mean: return float_dtype(ex, x);
    case AnyOf:
    case AllOf: return DType::Bool;
    default: return dtype;
  }
}

// Broadcasting one way only, so that a weight of the wrong shape cannot enlarge the result.
ValueId spread_over(Expansion& ex, ValueId parameter, ValueId x) {
  const ValueId converted = ex.convert(parameter, compute_dtype(ex.dtype(x)));
  return ex.resize(BroadcastTo, converted, ex.dims(x));
}

ValueId normalize(Expansion& ex, ValueId x, const Axes& axes, std::optional<ValueId> weight,
                  std::optional<ValueId> bias, ValueId epsilon) {
  const DType dtype = ex.dtype(x);
  if (!is_float(dtype)) {
    ex.refuse(ErrorCode::DType, "takes floats, not {}; cast with astype", name_of(dtype));
  }
  ex.checked_single(epsilon, "epsilon");
  Reducer over(ex, x, axes);
  ValueId y = to_compute(ex, x, dtype);
  if (ex.origin() == LayerNorm) y = over.centered(y);
  const ValueId padded = ex.apply(Add, {over.mean_square(y), ex.convert(epsilon, ex.dtype(y))});
  y = ex.apply(Multiply, {y, ex.apply(Rsqrt, {padded})});
  if (weight) y = ex.apply(Multiply, {y, spread_over(ex, *weight, x)});
  if (bias) y = ex.apply(Add, {y, spread_over(ex, *bias, x)});
  return ex.convert(y, dtype);
}

}  // namespace

ValueId GraphBuilder::reduce(Op op, ValueId x, const Axes& axes, bool keepdims) {
  Expansion ex(draft_, op);
  if (info_of(op).kind != OpKind::Reduction) ex.refuse(ErrorCode::Argument, "is not a reduction");
  Reducer over(ex, x, axes);
  const DType dtype = operand_dtype(ex, op, x);
  const ValueId wide = to_compute(ex, x, dtype);
  switch (op) {
    case Mean: return over.finish(over.mean(wide), dtype, keepdims);
    case AnyOf: return over.finish(over.fold(Max, wide), dtype, keepdims);
    case AllOf: return over.finish(over.fold(Min, wide), dtype, keepdims);
    case Argmax: return over.finish(over.position_of(Max, wide), DType::I64, keepdims);
    case Argmin: return over.finish(over.position_of(Min, wide), DType::I64, keepdims);
    default: return over.finish(over.fold(op, wide), dtype, keepdims);
  }
}

ValueId GraphBuilder::scan(Op op, ValueId x, int64_t axis, bool include_initial) {
  Expansion ex(draft_, op);
  if (class_of(op) != OpClass::Scan) ex.refuse(ErrorCode::Argument, "is not a scan");
  const int64_t along = ex.axis(axis, ex.rank(x));
  const DType dtype = total_dtype(ex.dtype(x));
  const ValueId totals = ex.convert(ex.arrange(op, {to_compute(ex, x, dtype)}, {along}), dtype);
  if (!include_initial) return totals;
  std::vector<ValueId> sizes = ex.dims(x);
  sizes[along] = ex.integer(1);
  const ValueId initial = ex.constant(dtype, op == CumulativeSum ? 0 : 1);
  return ex.arrange(Concat, {ex.resize(BroadcastTo, initial, std::move(sizes)), totals}, {along});
}

ValueId GraphBuilder::deviation(Op op, ValueId x, const Axes& axes, bool keepdims,
                                double correction) {
  Expansion ex(draft_, op);
  if (op != Var && op != Std) ex.refuse(ErrorCode::Argument, "is not var or std");
  Reducer over(ex, x, axes);
  const DType dtype = float_dtype(ex, x);
  const ValueId variance = over.mean_square(over.centered(to_compute(ex, x, dtype)), correction);
  return over.finish(op == Std ? ex.apply(Sqrt, {variance}) : variance, dtype, keepdims);
}

ValueId GraphBuilder::softmax(Op op, ValueId x, int64_t axis) {
  Expansion ex(draft_, op);
  if (op != Softmax && op != LogSoftmax) {
    ex.refuse(ErrorCode::Argument, "is not softmax or log_softmax");
  }
  Reducer over(ex, x, std::vector{axis});
  const DType dtype = float_dtype(ex, x);
  const ValueId wide = to_compute(ex, x, dtype);
  const ValueId shifted = ex.apply(Subtract, {wide, over.fold(Max, wide)});
  const ValueId weights = ex.apply(Exp, {shifted});
  const ValueId total = over.fold(Sum, weights);
  return ex.convert(op == Softmax ? ex.apply(Divide, {weights, total})
                                  : ex.apply(Subtract, {shifted, ex.apply(Log, {total})}),
                    dtype);
}

ValueId GraphBuilder::rms_norm(ValueId x, const Axes& axes, std::optional<ValueId> weight,
                               ValueId epsilon) {
  Expansion ex(draft_, RmsNorm);
  return normalize(ex, x, axes, weight, std::nullopt, epsilon);
}

ValueId GraphBuilder::layer_norm(ValueId x, const Axes& axes, std::optional<ValueId> weight,
                                 std::optional<ValueId> bias, ValueId epsilon) {
  Expansion ex(draft_, LayerNorm);
  return normalize(ex, x, axes, weight, bias, epsilon);
}

}  // namespace wf
