// The part of the prelude for the host's compiler, GCC or clang, on any processor.
//
// A loop is vectorized only if all of its body is, so these have no branch and read no table: each
// `?:` chooses between values that are already computed.
#include "core/codegen/prelude.h"
#include "core/codegen/random_piece.h"

namespace wf {
namespace {

// clang-format off
#define WF_UNARY(T, name) \
  {name, "__device__ " T " " name "(" T " x) { return __builtin_" name "(x); }"}
#define WF_BINARY(T, name) \
  {name, "__device__ " T " " name "(" T " a, " T " b) { return __builtin_" name "(a, b); }"}
#define WF_DOUBLE(name) WF_UNARY("double", name)
#define WF_BOTH(name) WF_DOUBLE(name), WF_UNARY("float", name "f")
// clang-format on

constexpr Piece kBuiltins[] = {
    {"__device__", "#define __device__ inline __attribute__((always_inline))"},
    {"memcpy", "#define memcpy __builtin_memcpy"},

    // clang-format off
    WF_BOTH("sqrt"), WF_BOTH("ceil"), WF_BOTH("trunc"), WF_BOTH("rint"),
    WF_BOTH("tan"), WF_BOTH("asin"), WF_BOTH("acos"), WF_BOTH("atan"),
    WF_BOTH("sinh"), WF_BOTH("cosh"), WF_BOTH("asinh"), WF_BOTH("acosh"), WF_BOTH("atanh"),
    WF_BOTH("log10"), WF_DOUBLE("log"), WF_DOUBLE("log2"), WF_DOUBLE("log1p"),
    WF_DOUBLE("exp"), WF_DOUBLE("exp2"), WF_DOUBLE("expm1"), WF_DOUBLE("tanh"),
    WF_DOUBLE("erf"), WF_DOUBLE("erfc"), WF_DOUBLE("sin"), WF_DOUBLE("cos"),
    WF_BINARY("double", "pow"), WF_BINARY("float", "powf"),
    WF_BINARY("double", "atan2"), WF_BINARY("float", "atan2f"),
    WF_UNARY("float", "fabsf"), WF_UNARY("float", "floorf"),
    WF_BINARY("float", "fmodf"), WF_BINARY("float", "copysignf"),
    // clang-format on

    {"fmaf", R"(
__device__ float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); })"},

    {"fma", R"(
__device__ double fma(double a, double b, double c) { return __builtin_fma(a, b, c); })"},

    // The portable pieces call these on floats too.

    {"fabs", R"(
__device__ float fabs(float x) { return __builtin_fabsf(x); }
__device__ double fabs(double x) { return __builtin_fabs(x); })"},

    {"floor", R"(
__device__ float floor(float x) { return __builtin_floorf(x); }
__device__ double floor(double x) { return __builtin_floor(x); })"},

    {"fmod", R"(
__device__ float fmod(float a, float b) { return __builtin_fmodf(a, b); }
__device__ double fmod(double a, double b) { return __builtin_fmod(a, b); })"},

    {"copysign", R"(
__device__ float copysign(float a, float b) { return __builtin_copysignf(a, b); }
__device__ double copysign(double a, double b) { return __builtin_copysign(a, b); })"},

    {"hypot", R"(
__device__ float hypot(float a, float b) { return __builtin_hypotf(a, b); }
__device__ double hypot(double a, double b) { return __builtin_hypot(a, b); })"},
};

#undef WF_UNARY
#undef WF_BINARY
#undef WF_DOUBLE
#undef WF_BOTH

constexpr Piece kPieces[] = {
    // In place of the portable structs. GCC vectorizes no loop that holds a const struct, or that
    // chooses between two.

    {"float16", "enum class float16 : uint16 {};"},
    {"bfloat16", "enum class bfloat16 : uint16 {};"},
    {"float8_e4m3fn", "enum class float8_e4m3fn : uint8 {};"},
    {"float8_e5m2", "enum class float8_e5m2 : uint8 {};"},

    {"isnan", R"(
template <typename T>
__device__ bool isnan(T x) { return x != x; })"},

    {"isinf", R"(
template <typename T>
__device__ bool isinf(T x) { return fabs(x) == T(__builtin_inf()); })"},

    {"isfinite", R"(
template <typename T>
__device__ bool isfinite(T x) { return fabs(x) < T(__builtin_inf()); })"},

    {"signbit", R"(
__device__ bool signbit(float x) { return bitcast<int32>(x) < 0; }
__device__ bool signbit(double x) { return bitcast<int64>(x) < 0; })"},

    {"prefetch", R"(
template <int for_writing, typename T>
__device__ void prefetch(const T* near, int64 elements) {
  __builtin_prefetch((const void*)(uint64(near) + elements * sizeof(T)), for_writing);
})"},

    // Stores that combine. A kernel that adds or takes maxima runs on one thread.

    {"store_mark", R"(
__device__ void store_mark(int64* to, int64 value) {
  if (value != 0) __atomic_store_n(to, value, __ATOMIC_RELAXED);
})"},

    {"store_add", R"(
template <typename T>
__device__ void store_add(T* to, T value) { *to = as_unsigned(*to) + as_unsigned(value); }
__device__ void store_add(float* to, float value) { *to += value; }
__device__ void store_add(double* to, double value) { *to += value; })"},

    {"store_max", R"(
__device__ void store_max(int64* to, int64 value) { *to = *to < value ? value : *to; })"},

    // Conversions.

    {"round_to_odd", R"(
// Rounding the result to a narrower float is the same as rounding x to it once.
__device__ float round_to_odd(double x) {
  const float nearest = float(x);
  const uint32 toward_zero = bitcast<uint32>(nearest) - (fabs(double(nearest)) > fabs(x));
  return bitcast<float>(toward_zero | (double(nearest) != x));
}
// An integer too long for a double first has its last 11 bits folded into the one above them.
__device__ uint64 folded(uint64 x) { return (x | ((x & 0x7ff) + 0x7ff)) & ~0x7ffull; }
__device__ float round_to_odd(int32 x) { return round_to_odd(double(x)); }
__device__ float round_to_odd(uint32 x) { return round_to_odd(double(x)); }
__device__ float round_to_odd(uint64 x) { return round_to_odd(double(x >> 53 ? folded(x) : x)); }
__device__ float round_to_odd(int64 x) {
  return round_to_odd(double((uint64(x) + (1ull << 53)) >> 54 ? int64(folded(x)) : x));
})"},

    {"from_bfloat16", R"(
__device__ float from_bfloat16(bfloat16 x) { return bitcast<float>(uint32(x) << 16); })"},

    // These build their result in the high half of a word. In the low half GCC would narrow each
    // term by itself, at three instructions apiece.

    {"to_bfloat16", R"(
__device__ bfloat16 to_bfloat16(float x) {
  const uint32 bits = bitcast<uint32>(x);
  const uint32 rounded = bits + 0x7fff + (bits >> 16 & 1);
  return bfloat16((rounded | -uint32(x != x)) >> 16);
})"},

    {"to_float16", R"(
__device__ float16 to_float16(float x) {
  const uint32 bits = bitcast<uint32>(x);
  const int32 magnitude = least_of(int32(bits & 0x7fffffff), 143 << 23);  // 65536 is infinity
  const int32 exponent = magnitude & 255 << 23;
  // The last bit of this float is worth the result's last bit, so adding to it rounds. Its exponent
  // is 126 at least, and the 2048 makes that up to 128, which is shifted out of `code`.
  const int32 anchor = (exponent < 113 << 23 ? 113 << 23 : exponent) + (13 << 23) + 2048;
  const uint32 sum = bitcast<uint32>(bitcast<float>(magnitude) + bitcast<float>(anchor));
  const uint32 code = (sum << 16) + (uint32(anchor) >> 23 << 26);
  return float16((code | (bits & 0x80000000) | -uint32(x != x)) >> 16);
})"},

    {"from_float16", R"(
// Makes no denormal float, which would be slow.
__device__ float from_float16(float16 x) {
  const uint32 moved = uint32(int16(x)) << 13;
  // At the top of the exponent's range, infinity and NaN are themselves.
  const float normal = bitcast<float>((moved & 0x7fffffff) | 224 << 23) * 0x1p-112f;
  const float denormal = normal + normal - 0x1p-14f;  // the lesser just where x is denormal
  const float magnitude = denormal < normal ? denormal : normal;
  return bitcast<float>(bitcast<uint32>(magnitude) | (moved & 0x80000000));
})"},

    {"from_float8_e4m3fn", R"(
__device__ float from_float8_e4m3fn(float8_e4m3fn x) {
  const int32 sign = int32(int8(x)) & int32(0x80000000);
  const int32 moved = (int32(x) & 0x7f) << 20;
  const int32 normal = moved + (moved == 0x7f << 20 ? 240 << 23 : 120 << 23);
  const int32 denormal = bitcast<int32>(float(moved) * 0x1p-29f);
  return bitcast<float>(sign | (moved < 1 << 23 ? denormal : normal));
})"},

    {"to_float8_e4m3fn", R"(
__device__ float8_e4m3fn to_float8_e4m3fn(float x) {
  return float8_e4m3fn(encode_float8(x, 3, -6, 0x7e));
})"},

    {"from_float8_e5m2", R"(
__device__ float from_float8_e5m2(float8_e5m2 x) {
  return from_float16(float16(uint8(x) << 8));
})"},

    {"to_float8_e5m2", R"(
__device__ float8_e5m2 to_float8_e5m2(float x) {
  return float8_e5m2(encode_float8(x, 2, -14, 0x7c));
})"},

    // Arithmetic. Each `?:` of max_nan and min_nan is one instruction on x86. The two of a pair
    // differ only if the operands are zeros or one is NaN, and then one gives a and the other b.

    {"max_nan", R"(
template <typename T, typename Bits = decltype(as_unsigned(T()))>
__device__ T max_nan(T a, T b) {
  const Bits both = bitcast<Bits>(a > b ? a : b) & bitcast<Bits>(b > a ? b : a);  // +0 is above -0
  return bitcast<T>(both | -Bits(__builtin_isunordered(a, b)));
})"},

    {"min_nan", R"(
// Whatever bits are added to a NaN, it stays one.
template <typename T, typename Bits = decltype(as_unsigned(T()))>
__device__ T min_nan(T a, T b) {
  return bitcast<T>(bitcast<Bits>(a < b ? a : b) | bitcast<Bits>(b < a ? b : a));  // -0 is below +0
})"},

    {"fast_divide", R"(
__device__ float fast_divide(float a, float b) { return a / b; })"},

    {"fast_rsqrt", R"(
__device__ float fast_rsqrt(float x) { return 1 / sqrtf(x); })"},

    {"opaque_half", R"(
__device__ uint32 opaque_half(uint64 both, bool high) { return high ? both >> 32 : both; })"},

    kRandomBitsPiece,
};

}  // namespace

std::span<const Piece> cpu_builtin_pieces() { return kBuiltins; }

std::span<const Piece> cpu_pieces() { return kPieces; }

}  // namespace wf
