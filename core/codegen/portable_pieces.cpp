// The part of the prelude that is the same on every machine.
#include "core/codegen/prelude.h"

namespace wf {
namespace {

constexpr Piece kPieces[] = {
    {"int8", "using int8 = signed char;"},
    {"int16", "using int16 = short;"},
    {"int32", "using int32 = int;"},
    {"int64", "using int64 = long long;"},
    {"uint8", "using uint8 = unsigned char;"},
    {"uint16", "using uint16 = unsigned short;"},
    {"uint32", "using uint32 = unsigned;"},
    {"uint64", "using uint64 = unsigned long long;"},
    {"float16", "struct float16 { uint16 bits; };"},
    {"bfloat16", "struct bfloat16 { uint16 bits; };"},
    {"float8_e4m3fn", "struct float8_e4m3fn { uint8 bits; };"},
    {"float8_e5m2", "struct float8_e5m2 { uint8 bits; };"},

    {"bitcast", R"(
template <typename To, typename From>
__device__ To bitcast(From x) {
  To y;
  memcpy(&y, &x, sizeof(y));
  return y;
})"},

    // Indices. Divisors are positive.

    {"floor_div", R"(
template <typename A, typename B>
__device__ auto floor_div(A a, B b) { return a / b - (a % b < 0); })"},

    {"floor_mod", R"(
template <typename A, typename B>
__device__ auto floor_mod(A a, B b) { return a % b + (a % b < 0 ? b : 0); })"},

    {"least_of", R"(
template <typename T>
__device__ T least_of(T a, T b) { return a < b ? a : b; })"},

    {"divide_by", R"(
// A reciprocal has a multiplier in its low half and a shift in its high half.
__device__ uint32 divide_by(uint32 n, uint64 reciprocal) {
  return uint64(n) * uint32(reciprocal) >> uint32(reciprocal >> 32);
})"},

    {"index_fault", R"(
// 0 if `reach` elements from `index` lie in the axis. Otherwise the index and the size, saturated.
__device__ int64 index_fault(int64 index, int64 size, int64 reach) {
  const int64 first = index < 0 ? index + size : index;
  if (reach == 0 || (uint64(first) < uint64(size) && reach <= size - first && reach >= -1 - first)) {
    return 0;
  }
  const int64 most = 0x7fffffff;
  const int64 shown = index < -most ? -most : index > most ? most : index;
  return int64(uint64(shown) << 32 | uint64((size > most ? most : size) + 1));
})"},

    // Integers.

    {"as_unsigned", R"(
// Arithmetic on the result wraps.
template <typename T>
__device__ auto as_unsigned(T x) {
  if constexpr (sizeof(T) == 8) return uint64(x);
  else return uint32(x);
})"},

    {"is_minus_one", R"(
template <typename T>
__device__ bool is_minus_one(T x) { return x < 0 && x == T(-1); })"},

    {"integer_trunc_divide", R"(
template <typename T>
__device__ T integer_trunc_divide(T a, T b) {
  return b == 0 ? 0 : is_minus_one(b) ? T(-as_unsigned(a)) : a / b;
})"},

    {"integer_fmod", R"(
template <typename T>
__device__ T integer_fmod(T a, T b) { return b == 0 || is_minus_one(b) ? 0 : a % b; })"},

    {"integer_floor_divide", R"(
template <typename T>
__device__ T integer_floor_divide(T a, T b) {
  return integer_trunc_divide(a, b) - (integer_fmod(a, b) != 0 && (a < 0) != (b < 0));
})"},

    {"integer_remainder", R"(
template <typename T>
__device__ T integer_remainder(T a, T b) {
  const T rest = integer_fmod(a, b);
  return rest != 0 && (a < 0) != (b < 0) ? rest + b : rest;
})"},

    {"integer_pow", R"(
template <typename T>
__device__ T integer_pow(T a, T b) {
  if (b < 0 && a != 1 && !is_minus_one(a)) return 0;
  auto base = as_unsigned(a);
  decltype(base) power = 1;
  for (auto exponent = as_unsigned(b); exponent != 0; exponent >>= 1, base *= base) {
    if (exponent & 1) power *= base;
  }
  return power;
})"},

    {"shift_left", R"(
template <typename T>
__device__ T shift_left(T a, T count) {
  return as_unsigned(count) < 8 * sizeof(T) ? as_unsigned(a) << count : 0;
})"},

    {"shift_right", R"(
template <typename T>
__device__ T shift_right(T a, T count) {
  return as_unsigned(count) < 8 * sizeof(T) ? a >> count : a < 0 ? T(-1) : 0;
})"},

    // Floats.

    {"saturate", R"(
// Where Float cannot hold the highest integer, it rounds up to the first that is out of range.
template <typename Integer, typename Float>
__device__ Integer saturate(Float x) {
  constexpr bool is_signed = Integer(-1) < 1;
  constexpr Integer highest = ~0ull >> (64 - 8 * sizeof(Integer) + is_signed);
  constexpr Integer lowest = is_signed ? -highest - 1 : 0;
  return x != x ? 0 : x >= Float(highest) ? highest : x <= Float(lowest) ? lowest : Integer(x);
})"},

    {"float_sign", R"(
template <typename T>
__device__ T float_sign(T x) { return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x; })"},

    {"float_hypot", R"(
// CUDA's hypot may round up, and so overflow, where the smaller side is too small to count.
template <typename T>
__device__ T float_hypot(T a, T b) {
  const T negligible = T(1) / (1 << 27);
  if (fabs(b) <= fabs(a) * negligible) return fabs(a);
  return fabs(a) <= fabs(b) * negligible ? fabs(b) : hypot(a, b);
})"},

    {"float_remainder", R"(
template <typename T>
__device__ T float_remainder(T a, T b) {
  const T rest = fmod(a, b);
  if (rest == 0) return copysign(T(0), b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
})"},

    {"float_floor_divide", R"(
// floor(a / b) would be one too large where the quotient rounds up to a whole number.
template <typename T>
__device__ T float_floor_divide(T a, T b) {
  if (b == 0) return a / b;
  const T rest = fmod(a, b);
  const T quotient = (a - rest) / b - T(rest != 0 && (rest < 0) != (b < 0));
  if (quotient == 0) return copysign(T(0), a / b);
  const T whole = floor(quotient);
  return quotient - whole > T(0.5) ? whole + 1 : whole;
})"},

    {"from_bfloat16", R"(
__device__ float from_bfloat16(bfloat16 x) { return bitcast<float>(uint32(x.bits) << 16); })"},

    {"encode_float8", R"(
// Rounds to nearest even. Magnitudes past the format's range get the code `top`.
__device__ uint8 encode_float8(float x, int fraction, int min_exponent, uint32 top) {
  const uint32 sign = bitcast<uint32>(x) >> 31 << 7;
  const uint32 magnitude = bitcast<uint32>(x) & 0x7fffffff;
  const uint32 smallest_normal = (127 + min_exponent) << 23;
  const int dropped = 23 - fraction;
  const uint32 half = (1 << (dropped - 1)) - 1 + (magnitude >> dropped & 1);
  const uint32 normal = (magnitude - smallest_normal + (1 << 23) + half) >> dropped;
  // The last bit of this float is worth the smallest denormal, so adding to it rounds.
  const uint32 anchor = smallest_normal + (dropped << 23);
  const uint32 denormal = bitcast<uint32>(fabsf(x) + bitcast<float>(anchor)) - anchor;
  const uint32 code = magnitude < smallest_normal ? denormal : normal;
  return sign | (x != x ? 0x7f : code < top ? code : top);
})"},
};

}  // namespace

std::span<const Piece> portable_pieces() { return kPieces; }

}  // namespace wf
