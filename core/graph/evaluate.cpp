// What each elementwise primitive computes. Kernels are held to this definition.
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <type_traits>

#include "core/error.h"
#include "core/graph/index_fault.h"
#include "core/graph/philox.h"
#include "core/graph/scalar.h"

namespace wf {
namespace {

using Operands = std::span<const Scalar>;

[[noreturn]] void refuse(Op op, DType dtype) {
  fail(ErrorCode::Internal, "{} is not a primitive on {}", name_of(op), name_of(dtype));
}

template <typename T>
using BitsOf = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <typename T>
T unpack(Scalar value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<T>(static_cast<BitsOf<T>>(value.bits));
  } else {
    return static_cast<T>(value.bits);
  }
}

template <typename T>
uint64_t pack(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<BitsOf<T>>(value);
  } else {
    return static_cast<std::make_unsigned_t<T>>(value);
  }
}

// Floats ------------------------------------------------------------------------------------------

template <typename T>
T float_remainder(T a, T b) {
  const T rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(T{0}, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// floor(a / b) would be one too large where the quotient rounds up to a whole number.
template <typename T>
T float_floor_divide(T a, T b) {
  if (b == 0) return a / b;
  const T rest = std::fmod(a, b);
  const T quotient = (a - rest) / b - T(rest != 0 && (rest < 0) != (b < 0));
  if (quotient == 0) return std::copysign(T{0}, a / b);
  const T whole = std::floor(quotient);
  return quotient - whole > T{0.5} ? whole + 1 : whole;
}

template <typename T>
T float_extreme(T a, T b, bool larger) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  const bool a_is_below = a == b ? std::signbit(a) : a < b;
  return a_is_below == larger ? b : a;
}

template <typename T>
T fast_exp(T x) {
  const T power = std::exp2(x * std::numbers::log2e_v<T>);
  return power < std::numeric_limits<T>::min() ? 0 : power;
}

template <typename T>
T float_arithmetic(Op op, T a, T b, Operands operands) {
  switch (op) {
    case Op::Abs: return std::abs(a);
    case Op::Negative: return -a;
    case Op::Sign: return std::isnan(a) ? a : T((a > 0) - (a < 0));
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return a * b;
    case Op::Pow: return std::pow(a, b);
    case Op::FloorDivide: return float_floor_divide(a, b);
    case Op::Remainder: return float_remainder(a, b);
    case Op::TruncDivide: return std::trunc(a / b);
    case Op::Fmod: return std::fmod(a, b);
    case Op::Maximum: return float_extreme(a, b, true);
    case Op::Minimum: return float_extreme(a, b, false);
    case Op::Divide:
    case Op::FastDivide: return a / b;
    case Op::Sqrt: return std::sqrt(a);
    case Op::Rsqrt:
    case Op::FastRsqrt: return 1 / std::sqrt(a);
    case Op::Exp: return std::exp(a);
    case Op::FastExp: return fast_exp(a);
    case Op::Exp2: return std::exp2(a);
    case Op::Expm1: return std::expm1(a);
    case Op::Log: return std::log(a);
    case Op::Log2: return std::log2(a);
    case Op::Log10: return std::log10(a);
    case Op::Log1p: return std::log1p(a);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Tan: return std::tan(a);
    case Op::Asin: return std::asin(a);
    case Op::Acos: return std::acos(a);
    case Op::Atan: return std::atan(a);
    case Op::Atan2: return std::atan2(a, b);
    case Op::Sinh: return std::sinh(a);
    case Op::Cosh: return std::cosh(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Asinh: return std::asinh(a);
    case Op::Acosh: return std::acosh(a);
    case Op::Atanh: return std::atanh(a);
    case Op::Erf: return std::erf(a);
    case Op::Erfc: return std::erfc(a);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Trunc: return std::trunc(a);
    case Op::Hypot: return std::hypot(a, b);
    case Op::Copysign: return std::copysign(a, b);
    case Op::Fma: return std::fma(a, unpack<T>(operands[1]), b);
    default: refuse(op, operands[0].dtype);
  }
}

// Integers ----------------------------------------------------------------------------------------

uint64_t wrapping_power(uint64_t base, uint64_t exponent) {
  uint64_t power = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1) != 0) power *= base;
  }
  return power;
}

// The result is right in T's bits. Whatever may overflow is done in uint64_t, where it wraps.
template <typename T>
uint64_t integer_arithmetic(Op op, T a, T b, DType dtype) {
  constexpr uint64_t kWidth = 8 * sizeof(T);
  constexpr uint64_t kMinusOne = ~uint64_t{0};
  // NOLINTBEGIN(bugprone-signed-char-misuse): an int8 is a number, and must keep its sign
  const auto x = static_cast<uint64_t>(a);
  const auto y = static_cast<uint64_t>(b);
  // NOLINTEND(bugprone-signed-char-misuse)
  const bool a_negative = std::is_signed_v<T> && x >> 63 != 0;
  const bool b_negative = std::is_signed_v<T> && y >> 63 != 0;

  // The lowest integer over -1 traps on the host, as division by zero does.
  const bool by_minus_one = b_negative && y == kMinusOne;
  const auto quotient = [&]() -> uint64_t { return b == 0 ? 0 : by_minus_one ? -x : a / b; };
  const auto rest = [&]() -> uint64_t { return b == 0 || by_minus_one ? 0 : a % b; };
  const auto rounded_up = [&] { return a_negative != b_negative && rest() != 0; };

  switch (op) {
    case Op::Abs: return a_negative ? -x : x;
    case Op::Negative: return -x;
    case Op::Sign: return a_negative ? kMinusOne : a != 0;
    case Op::Add: return x + y;
    case Op::Subtract: return x - y;
    case Op::Multiply: return x * y;
    case Op::Pow: return b_negative && x != 1 && x != kMinusOne ? 0 : wrapping_power(x, y);
    case Op::FloorDivide: return quotient() - rounded_up();
    case Op::Remainder: return rest() + (rounded_up() ? y : 0);
    case Op::TruncDivide: return quotient();
    case Op::Fmod: return rest();
    case Op::Maximum: return a < b ? y : x;
    case Op::Minimum: return a < b ? x : y;
    case Op::BitwiseInvert: return ~x;
    case Op::BitwiseAnd: return x & y;
    case Op::BitwiseOr: return x | y;
    case Op::BitwiseXor: return x ^ y;
    case Op::BitwiseLeftShift: return y < kWidth ? x << y : 0;
    case Op::BitwiseRightShift: return y < kWidth ? a >> y : a_negative ? kMinusOne : 0;
    default: refuse(op, dtype);
  }
}

// Any dtype ---------------------------------------------------------------------------------------

template <typename T>
uint64_t evaluate_as(Op op, Operands operands) {
  const T a = unpack<T>(operands.front());
  const T b = unpack<T>(operands.back());
  switch (op) {
    case Op::Equal: return a == b;
    case Op::NotEqual: return a != b;
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    case Op::Greater: return a > b;
    case Op::GreaterEqual: return a >= b;
    default: break;
  }
  if constexpr (std::is_floating_point_v<T>) {
    switch (op) {
      case Op::IsNan: return std::isnan(a);
      case Op::IsInf: return std::isinf(a);
      case Op::IsFinite: return std::isfinite(a);
      case Op::Signbit: return std::signbit(a);
      default: return pack(float_arithmetic(op, a, b, operands));
    }
  } else if constexpr (std::is_same_v<T, bool>) {
    return integer_arithmetic<uint8_t>(op, a, b, DType::Bool) & 1;
  } else {
    return pack(static_cast<T>(integer_arithmetic(op, a, b, operands[0].dtype)));
  }
}

}  // namespace

Scalar evaluate(Op op, DType dtype, Operands operands) {
  switch (op) {
    case Op::Where: return operands[0].bits != 0 ? operands[1] : operands[2];
    case Op::Cast: return cast(operands[0], dtype);
    case Op::Bitcast: return {dtype, operands[0].bits};
    case Op::IndexFault:
      return {dtype, index_fault(operands[0].as_int(), operands[1].as_int(), operands[2].as_int())};
    case Op::RandomBits:
      return {dtype, random_bits(operands[0].bits, operands[1].bits, operands[2].bits)};
    default: break;
  }
  switch (operands[0].dtype) {
    case DType::F32: return {dtype, evaluate_as<float>(op, operands)};
    case DType::F64: return {dtype, evaluate_as<double>(op, operands)};
    case DType::Bool: return {dtype, evaluate_as<bool>(op, operands)};
    case DType::I8: return {dtype, evaluate_as<int8_t>(op, operands)};
    case DType::I16: return {dtype, evaluate_as<int16_t>(op, operands)};
    case DType::I32: return {dtype, evaluate_as<int32_t>(op, operands)};
    case DType::I64: return {dtype, evaluate_as<int64_t>(op, operands)};
    case DType::U8: return {dtype, evaluate_as<uint8_t>(op, operands)};
    case DType::U16: return {dtype, evaluate_as<uint16_t>(op, operands)};
    case DType::U32: return {dtype, evaluate_as<uint32_t>(op, operands)};
    case DType::U64: return {dtype, evaluate_as<uint64_t>(op, operands)};
    default: refuse(op, operands[0].dtype);
  }
}

}  // namespace wf
