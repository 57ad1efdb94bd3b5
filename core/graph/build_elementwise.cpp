// Elementwise ops: operands go to the compute dtype, and the result is rounded once.
#include <limits>
#include <numbers>

#include "core/graph/builder.h"
#include "core/graph/promotion.h"

namespace wf {
namespace {

using enum Op;
using Values = std::vector<ValueId>;

ValueId constant_like(Expansion& ex, ValueId x, double value) {
  return ex.constant(ex.dtype(x), value);
}

ValueId scaled(Expansion& ex, ValueId x, double factor) {
  return ex.apply(Multiply, {x, constant_like(ex, x, factor)});
}

ValueId shifted(Expansion& ex, ValueId x, double offset) {
  return ex.apply(Add, {x, constant_like(ex, x, offset)});
}

ValueId square(Expansion& ex, ValueId x) { return ex.apply(Multiply, {x, x}); }

ValueId reciprocal(Expansion& ex, ValueId x) {
  return ex.apply(Divide, {constant_like(ex, x, 1), x});
}

// x / (1 + exp(exponent))
ValueId logistic(Expansion& ex, ValueId x, ValueId exponent) {
  return ex.apply(Divide, {x, shifted(ex, ex.apply(Exp, {exponent}), 1)});
}

// Numbers are left to Pow, which is what Python uses.
ValueId power(Expansion& ex, ValueId x, ValueId exponent) {
  if (const std::optional<Scalar> known = ex.known(exponent); known && !ex.weak()) {
    const double n = known->as_float();
    if (n == 1) return x;
    if (n == 2) return square(ex, x);
    if (n == 3) return ex.apply(Multiply, {square(ex, x), x});
    if (n == 0.5) return ex.apply(Sqrt, {x});
    if (n == -0.5) return ex.apply(Rsqrt, {x});
    if (n == -1 && is_float(known->dtype)) return reciprocal(ex, x);
    if (n == -2 && is_float(known->dtype)) return reciprocal(ex, square(ex, x));
  }
  return ex.apply(Pow, {x, exponent});
}

// Equal operands are set apart because the difference of two infinities is NaN.
ValueId logaddexp(Expansion& ex, ValueId a, ValueId b) {
  const ValueId gap = ex.apply(Negative, {ex.apply(Abs, {ex.apply(Subtract, {a, b})})});
  const ValueId excess =
      ex.apply(Where, {ex.apply(Equal, {a, b}), constant_like(ex, a, std::numbers::ln2),
                       ex.apply(Log1p, {ex.apply(Exp, {gap})})});
  return ex.apply(Add, {ex.apply(Maximum, {a, b}), excess});
}

// 1 + erf(t) would cancel for negative t, and erfc(-t) does not.
ValueId erf_gelu(Expansion& ex, ValueId x) {
  const ValueId tail = ex.apply(Erfc, {scaled(ex, x, -std::numbers::sqrt2 / 2)});
  return ex.apply(Multiply, {scaled(ex, x, 0.5), tail});
}

// (1 + tanh(u)) / 2 is 1 / (1 + exp(-2u)), which is cheaper and does not cancel.
ValueId tanh_gelu(Expansion& ex, ValueId x) {
  constexpr double kLinear = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = 0.044715 * kLinear;
  const ValueId slope = shifted(ex, scaled(ex, square(ex, x), kCubic), kLinear);
  return logistic(ex, x, ex.apply(Multiply, {x, slope}));
}

// The operands are in their compute dtype.
ValueId expand(Expansion& ex, Op op, const Values& operands) {
  const ValueId x = operands[0];
  const bool on_bool = ex.dtype(x) == DType::Bool;
  switch (op) {
    case Add: return ex.apply(on_bool ? BitwiseOr : Add, operands);
    case Multiply: return ex.apply(on_bool ? BitwiseAnd : Multiply, operands);
    case Pow: return power(ex, x, operands[1]);
    case Floor:
    case Ceil:
    case Round:
    case Trunc: return is_float(ex.dtype(x)) ? ex.apply(op, operands) : x;
    case Positive: return x;
    case Square: return square(ex, x);
    case Reciprocal: return reciprocal(ex, x);
    case Sigmoid: {
      const ValueId one = constant_like(ex, x, 1);
      return logistic(ex, one, ex.apply(Negative, {x}));
    }
    case Silu: return logistic(ex, x, ex.apply(Negative, {x}));
    case Relu: return ex.apply(Maximum, {x, constant_like(ex, x, 0)});
    case Logaddexp: return logaddexp(ex, x, operands[1]);
    case LogicalNot: return ex.apply(BitwiseInvert, operands);
    case LogicalAnd: return ex.apply(BitwiseAnd, operands);
    case LogicalOr: return ex.apply(BitwiseOr, operands);
    case LogicalXor: return ex.apply(BitwiseXor, operands);
    default: return ex.apply(op, operands);
  }
}

// Whether converting `value` to the integer `dtype` might wrap.
bool may_wrap(const Expansion& ex, ValueId value, DType dtype) {
  if (!ex[value].weak || ex.dtype(value) != DType::I64) return false;
  if (!is_integer(dtype) || dtype == DType::I64) return false;
  const std::optional<Scalar> known = ex.known(value);
  return !known || cast(*known, dtype).as_float() != known->as_float();
}

// Compares an integer tensor with a number that its dtype may not hold.
ValueId compare_exactly(Expansion& ex, Op op, const Values& operands, size_t number) {
  const bool fits_int64 = ex.dtype(operands[1 - number]) != DType::U64;
  const DType wide = fits_int64 ? DType::I64 : DType::U64;
  const ValueId compared =
      ex.apply(op, {ex.convert(operands[0], wide), ex.convert(operands[1], wide)});
  if (fits_int64) return compared;

  // Every uint64 stands to a negative number as 1 does to 0.
  const Scalar sample[] = {{wide, number != 0}, {wide, number != 1}};
  const ValueId if_negative =
      ex.constant(DType::Bool, evaluate(op, DType::Bool, sample).as_float());
  const ValueId negative = ex.apply(Less, {operands[number], ex.integer(0)});
  return ex.apply(Where, {negative, if_negative, compared});
}

// As `to_compute`, but a number that an integer dtype cannot hold goes to the nearest that it can.
// Wrapped, the 255 of clip(x, 0, 255) would be -1 to an int8.
ValueId saturated(Expansion& ex, ValueId value, DType dtype) {
  if (!may_wrap(ex, value, dtype)) return to_compute(ex, value, dtype);
  const auto end_towards = [&](double infinity) {
    const double end = Scalar::from_float(dtype, infinity).as_float();
    return ex.integer(Scalar::from_float(DType::I64, end).as_int());
  };
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const ValueId raised = ex.apply(Maximum, {value, end_towards(-kInfinity)});
  return ex.convert(ex.apply(Minimum, {raised, end_towards(kInfinity)}), dtype);
}

ValueId where(Expansion& ex, const Values& operands) {
  if (ex.dtype(operands[0]) != DType::Bool) {
    ex.refuse(ErrorCode::DType, "the condition is {}, not bool; compare it or cast it with astype",
              name_of(ex.dtype(operands[0])));
  }
  const DType dtype = promote(ex, std::span(operands).subspan(1), Typing::Any);
  return ex.apply(Where,
                  {operands[0], ex.convert(operands[1], dtype), ex.convert(operands[2], dtype)});
}

}  // namespace

ValueId GraphBuilder::apply(Op op, const Values& operands) {
  Expansion ex(draft_, op, operands);
  const OpInfo& info = info_of(op);
  if (info.kind != OpKind::Unary && info.kind != OpKind::Binary && op != Where) {
    ex.refuse(ErrorCode::Argument, "is not a unary or binary op");
  }
  if (std::ssize(operands) != info.arity) {
    ex.refuse(ErrorCode::Argument, "takes {} operand{}, not {}", info.arity,
              info.arity == 1 ? "" : "s", operands.size());
  }
  if (op == Where) return where(ex, operands);

  // True + True is 2, as in Python.
  const bool counts = ex.weak() && (op == Add || op == Multiply);
  const DType dtype = promote(ex, operands, counts ? Typing::Numeric : info.typing);
  if (info.typing == Typing::Compare) {
    if (may_wrap(ex, operands[0], dtype)) return compare_exactly(ex, op, operands, 0);
    if (may_wrap(ex, operands[1], dtype)) return compare_exactly(ex, op, operands, 1);
  }
  Values computed;
  for (const ValueId operand : operands) computed.push_back(to_compute(ex, operand, dtype));
  const ValueId result = expand(ex, op, computed);
  return ex.dtype(result) == DType::Bool ? result : ex.convert(result, dtype);
}

ValueId GraphBuilder::clip(ValueId x, std::optional<ValueId> low, std::optional<ValueId> high) {
  Values operands = {x};
  if (low) operands.push_back(*low);
  if (high) operands.push_back(*high);
  Expansion ex(draft_, Clip, operands);
  const DType dtype = promote(ex, operands, Typing::Any);
  ValueId result = saturated(ex, x, dtype);
  if (low) result = ex.apply(Maximum, {result, saturated(ex, *low, dtype)});
  if (high) result = ex.apply(Minimum, {result, saturated(ex, *high, dtype)});
  return ex.convert(result, dtype);
}

ValueId GraphBuilder::gelu(ValueId x, bool tanh_approximation) {
  Expansion ex(draft_, Gelu, {&x, 1});
  const DType dtype = promote(ex, {&x, 1}, Typing::Float);
  const ValueId wide = to_compute(ex, x, dtype);
  return ex.convert(tanh_approximation ? tanh_gelu(ex, wide) : erf_gelu(ex, wide), dtype);
}

ValueId GraphBuilder::cast(ValueId x, DType dtype) {
  return Expansion(draft_, Cast).convert(x, dtype);
}

ValueId GraphBuilder::bitcast(ValueId x, DType dtype) {
  Expansion ex(draft_, Bitcast);
  const DType from = ex.dtype(x);
  if (size_of(from) != size_of(dtype)) {
    ex.refuse(ErrorCode::DType, "{} has {} bits and {} has {}; astype converts values",
              name_of(from), 8 * size_of(from), name_of(dtype), 8 * size_of(dtype));
  }
  if ((from == DType::Bool) != (dtype == DType::Bool)) {
    ex.refuse(ErrorCode::DType, "the bits of a bool are not defined; convert {} to {} with astype",
              name_of(from), name_of(dtype));
  }
  return ex.add({.op = Bitcast, .dtype = dtype, .operands = {x}});
}

}  // namespace wf
