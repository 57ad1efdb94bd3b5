#include "core/codegen/expression.h"

#include <cmath>
#include <limits>

#include "core/error.h"

namespace wf {
namespace {

using Operands = std::span<const Operand>;

bool is_narrow(DType dtype) { return compute_dtype(dtype) != dtype; }

[[noreturn]] void refuse(Op op, DType dtype) {
  fail(ErrorCode::Internal, "print: {} is not a primitive on {}", name_of(op), name_of(dtype));
}

std::string call(std::string_view function, Operands operands) {
  const auto name = [](const Operand& operand) { return operand.name; };
  return text("{}({})", function, join(operands, ", ", name));
}

std::string infix(std::string_view symbol, Operands operands) {
  return text("{} {} {}", operands[0].name, symbol, operands[1].name);
}

std::string cast_text(const Operand& value, DType to) {
  const auto& [x, from] = value;
  if (from == to) return x;
  if (is_narrow(from)) return cast_text({text("from_{}({})", name_of(from), x), DType::F32}, to);
  if (is_narrow(to)) {
    const bool float_is_exact = from == DType::F32 || size_of(from) < 4;
    return text("to_{}({})", name_of(to),
                float_is_exact ? cast_text(value, DType::F32) : text("round_to_odd({})", x));
  }
  if (to == DType::Bool) return x + " != 0";
  if (is_float(from) && is_integer(to)) return text("saturate<{}>({})", type_text(to), x);
  // GCC vectorizes no loop that takes a bool straight to a float.
  if (from == DType::Bool && is_float(to)) return text("{}(int32({}))", type_text(to), x);
  return text("{}({})", type_text(to), x);
}

std::string bitcast_text(const Operand& value, DType to) {
  if (to == DType::Bool) return text("bitcast<uint8>({}) != 0", value.name);
  return text("bitcast<{}>({})", type_text(to), value.name);
}

std::string bool_text(Op op, Operands operands) {
  switch (op) {
    case Op::BitwiseInvert: return "!" + operands[0].name;
    case Op::Minimum:
    case Op::BitwiseAnd: return infix("&", operands);
    case Op::Maximum:
    case Op::BitwiseOr: return infix("|", operands);
    case Op::BitwiseXor: return infix("^", operands);
    default: refuse(op, DType::Bool);
  }
}

std::string integer_text(Op op, Operands operands) {
  const std::string& a = operands.front().name;
  const std::string& b = operands.back().name;
  // Only unsigned arithmetic wraps, and types narrower than int are promoted to a signed one.
  const auto wrapping = [&](std::string_view symbol) {
    return text("as_unsigned({}) {} as_unsigned({})", a, symbol, b);
  };
  switch (op) {
    case Op::Abs: return text("{0} < 0 ? -as_unsigned({0}) : {0}", a);
    case Op::Negative: return text("-as_unsigned({})", a);
    case Op::Sign: return text("({0} > 0) - ({0} < 0)", a);
    case Op::Add: return wrapping("+");
    case Op::Subtract: return wrapping("-");
    case Op::Multiply: return wrapping("*");
    case Op::Pow: return call("integer_pow", operands);
    case Op::FloorDivide: return call("integer_floor_divide", operands);
    case Op::Remainder: return call("integer_remainder", operands);
    case Op::TruncDivide: return call("integer_trunc_divide", operands);
    case Op::Fmod: return call("integer_fmod", operands);
    case Op::Maximum: return text("{0} < {1} ? {1} : {0}", a, b);
    case Op::Minimum: return text("{0} < {1} ? {0} : {1}", a, b);
    case Op::BitwiseInvert: return "~" + a;
    case Op::BitwiseAnd: return infix("&", operands);
    case Op::BitwiseOr: return infix("|", operands);
    case Op::BitwiseXor: return infix("^", operands);
    case Op::BitwiseLeftShift: return call("shift_left", operands);
    case Op::BitwiseRightShift: return call("shift_right", operands);
    case Op::IndexFault: return call("index_fault", operands);
    case Op::RandomBits: return call("random_bits", operands);
    default: refuse(op, operands[0].dtype);
  }
}

std::string float_text(Op op, Operands operands) {
  const auto& [a, dtype] = operands[0];
  const std::string_view suffix = dtype == DType::F32 ? "f" : "";
  const auto library = [&](std::string_view name) {
    return call(text("{}{}", name, suffix), operands);
  };
  switch (op) {
    case Op::Negative: return "-" + a;
    case Op::Add: return infix("+", operands);
    case Op::Subtract: return infix("-", operands);
    case Op::Multiply: return infix("*", operands);
    case Op::Divide: return infix("/", operands);
    case Op::TruncDivide: return text("trunc{}({})", suffix, infix("/", operands));
    case Op::Rsqrt: return "1 / " + library("sqrt");
    case Op::Abs: return library("fabs");
    case Op::Round: return library("rint");
    case Op::Sign: return call("float_sign", operands);
    case Op::FloorDivide: return call("float_floor_divide", operands);
    case Op::Remainder: return call("float_remainder", operands);
    case Op::Hypot: return call("float_hypot", operands);
    case Op::Maximum: return call("max_nan", operands);
    case Op::Minimum: return call("min_nan", operands);
    case Op::FastExp: return call("fast_exp", operands);
    case Op::FastDivide: return call("fast_divide", operands);
    case Op::FastRsqrt: return call("fast_rsqrt", operands);
    case Op::IsNan: return call("isnan", operands);
    case Op::IsInf: return call("isinf", operands);
    case Op::IsFinite: return call("isfinite", operands);
    case Op::Signbit:
      return call("signbit", operands);
      // clang-format off
    case Op::Pow: case Op::Fmod: case Op::Fma: case Op::Sqrt: case Op::Copysign:
    case Op::Exp: case Op::Exp2: case Op::Expm1: case Op::Erf: case Op::Erfc:
    case Op::Log: case Op::Log2: case Op::Log10: case Op::Log1p:
    case Op::Sin: case Op::Cos: case Op::Tan: case Op::Asin: case Op::Acos: case Op::Atan:
    case Op::Sinh: case Op::Cosh: case Op::Tanh: case Op::Asinh: case Op::Acosh: case Op::Atanh:
    case Op::Atan2: case Op::Floor: case Op::Ceil: case Op::Trunc:
      return library(name_of(op));
    // clang-format on
    default: refuse(op, dtype);
  }
}

std::string float_literal(Scalar value) {
  std::string digits = to_string(value);
  if (is_narrow(value.dtype)) {
    return text("{}{{{:#x}}} /* {} */", type_text(value.dtype), value.bits, digits);
  }
  const bool single = value.dtype == DType::F32;
  const int category = single ? std::fpclassify(static_cast<float>(value.as_float()))
                              : std::fpclassify(value.as_float());
  if (category != FP_NORMAL && category != FP_ZERO) {
    return text("bitcast<{}>(uint{}({:#x})) /* {} */", type_text(value.dtype), single ? 32 : 64,
                value.bits, digits);
  }
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return single ? digits + "f" : digits;
}

}  // namespace

std::string_view type_text(DType dtype) {
  if (dtype == DType::F32) return "float";
  return dtype == DType::F64 ? "double" : name_of(dtype);
}

std::string literal_text(Scalar value) {
  if (is_float(value.dtype)) return float_literal(value);
  if (kind_of(value.dtype) == DTypeKind::Unsigned) return to_string(value) + "u";
  // A minus sign is not part of a literal, and no signed type holds this one's magnitude.
  if (value.as_int() == std::numeric_limits<int64_t>::min()) {
    return text("{} - 1", value.as_int() + 1);
  }
  return to_string(value);
}

std::string primitive_text(Op op, DType result, Operands operands) {
  switch (op) {
    case Op::Cast: return cast_text(operands[0], result);
    case Op::Bitcast: return bitcast_text(operands[0], result);
    case Op::Where: return operands[0].name + " ? " + infix(":", operands.subspan(1));
    default: break;
  }
  const DType dtype = operands[0].dtype;
  if (is_narrow(dtype)) refuse(op, dtype);
  switch (op) {
    case Op::Equal: return infix("==", operands);
    case Op::NotEqual: return infix("!=", operands);
    case Op::Less: return infix("<", operands);
    case Op::LessEqual: return infix("<=", operands);
    case Op::Greater: return infix(">", operands);
    case Op::GreaterEqual: return infix(">=", operands);
    default: break;
  }
  if (dtype == DType::Bool) return bool_text(op, operands);
  return is_float(dtype) ? float_text(op, operands) : integer_text(op, operands);
}

}  // namespace wf
