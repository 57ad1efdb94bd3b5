// Float32 functions that the host's compiler can vectorize, as it cannot a call to the C library.
//
// Like the other CPU pieces they have no branch and no table. Each fit is a minimax one for the
// error of the whole function, with its coefficients rounded one at a time, lowest first, and the
// rest fitted again. tests/core/codegen/cpu_math_test.cpp holds the error bounds.
//
// Some processors take a hundred cycles over a denormal, so none is made on the way to an ordinary
// result. A comparison that clamps an argument is written so that NaN gets through.
#include "core/codegen/prelude.h"

namespace wf {
namespace {

constexpr Piece kPieces[] = {
    {"multiply_add", R"(
// Without the instruction, fmaf is a slow call. A double holds the product of floats exactly.
__device__ float multiply_add(float a, float b, float c) {
#if defined(__FP_FAST_FMAF) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  return __builtin_fmaf(a, b, c);
#else
  return float(double(a) * b + c);
#endif
})"},

    {"polynomial", R"(
// Coefficients from the highest power down.
template <typename... Floats>
__device__ float polynomial(float x, float y, Floats... lower) {
  ((y = multiply_add(y, x, lower)), ...);
  return y;
})"},

    // Exponentials.

    {"whole_anchor", R"(
// A sum with this is rounded to a whole number, whose two's complement is in its low bits.
constexpr float whole_anchor = 0x1.8p23f;)"},

    {"power_of_two", R"(
// 2^(n + shift), given n + whole_anchor. It must be a normal number.
__device__ float power_of_two(float anchored, int32 shift) {
  return bitcast<float>((bitcast<uint32>(anchored) + uint32(127 + shift)) << 23);
})"},

    {"times_power_of_two", R"(
// y * 2^n for y near 1, given n + whole_anchor. Only the second product rounds or overflows.
__device__ float times_power_of_two(float y, float anchored) {
  const uint32 twice_biased = bitcast<uint32>(anchored) + 2 * 127;
  const uint32 half = twice_biased >> 1;
  return y * bitcast<float>(half << 23) * bitcast<float>((twice_biased - half) << 23);
})"},

    {"ln2_parts", R"(
// The first is short enough that its product with any exponent is exact.
constexpr float ln2_parts[] = {0x1.62e4p-1f, 1.4286068e-06f};)"},

    {"count_ln2", R"(
// n + whole_anchor, where n ln 2 is nearest to x.
__device__ float count_ln2(float x) { return multiply_add(x, 1.442695f, whole_anchor); })"},

    {"less_ln2", R"(
// x - n ln 2, given n + whole_anchor.
__device__ float less_ln2(float x, float anchored) {
  const float n = anchored - whole_anchor;
  return multiply_add(n, -ln2_parts[1], multiply_add(n, -ln2_parts[0], x));
})"},

    {"exp_tail", R"(
// Fits (exp(r) - 1 - r) / r^2 on [-0.3467, 0.3467], which holds ln(2) / 2.
__device__ float exp_tail(float r) {
  return polynomial(r, 0.0013870646f, 0.008366259f, 0.041667435f, 0.16666546f, 0.49999997f);
})"},

    {"small_exp", R"(
__device__ float small_exp(float r) { return polynomial(r, exp_tail(r), 1.0f, 1.0f); })"},

    {"fast_exp", R"(
// The bits of expf, but that denormal results are 0.
__device__ float fast_exp(float x) {
  const float anchored = count_ln2(x);
  const uint32 bits =
      bitcast<uint32>(small_exp(less_ln2(x, anchored))) + (bitcast<uint32>(anchored) << 23);
  const float y = x <= 88.72283f ? bitcast<float>(bits) : x + __builtin_inff();
  return x < -87.33654f ? 0 : y;
})"},

    {"expf", R"(
__device__ float expf(float x) {
  const bool vanishes = x < -104;
  const float clamped = vanishes ? 0 : x > 89 ? 89 : x;
  const float anchored = count_ln2(clamped);
  const float y = times_power_of_two(small_exp(less_ln2(clamped, anchored)), anchored);
  return vanishes ? 0 : y;
})"},

    {"exp2f", R"(
__device__ float exp2f(float x) {
  const bool vanishes = x < -150;
  const float clamped = vanishes ? 0 : x > 128 ? 128 : x;
  const float anchored = clamped + whole_anchor;
  // Fits 2^r on [-0.5, 0.5].
  const float small = polynomial(clamped - (anchored - whole_anchor), 0.00015326461f, 0.0013390806f,
                                 0.009618506f, 0.0555036f, 0.24022648f, 0.6931472f, 1.0f);
  const float y = times_power_of_two(small, anchored);
  return vanishes ? 0 : y;
})"},

    {"expm1f", R"(
// 2^n (1 + r + tail) - 1, summed at half its size because 2^128 is not a float.
__device__ float expm1f(float x) {
  const float clamped = x < -18 ? -18 : x > 89 ? 89 : x;
  const float anchored = count_ln2(clamped);
  const float n = anchored - whole_anchor;
  const float head = multiply_add(n, -ln2_parts[0], clamped), rest = n * -ln2_parts[1];
  const float r = head + rest;
  const float tail = multiply_add(r * exp_tail(r), r, rest);
  const float scale = power_of_two(anchored, -1);
  const float y = 2 * multiply_add(scale, tail, multiply_add(scale, head, scale - 0.5f));
  return fabsf(x) < 0x1p-25f ? x : y;
})"},

    {"tanhf", R"(
__device__ float tanhf(float x) {
  const float a = fabsf(x) > 10 ? 10 : fabsf(x);
  const float square = a * a;
  // Fits (tanh(a) / a - 1) / a^2 as a function of a^2, for a in [0, 0.625].
  const float tail =
      polynomial(square, -0.005692296f, 0.020628167f, -0.053736515f, 0.13331406f, -0.3333328f);
  const float near = multiply_add(tail * square, a, a);
  const float anchored = count_ln2(a + a);
  const float small = small_exp(less_ln2(a + a, anchored));
  const float far = 1 - 2 / multiply_add(small, power_of_two(anchored, 0), 1);
  return copysignf(a < 0.625f ? near : far, x);
})"},

    // Logarithms.

    {"LogParts", R"(
// The logarithm of a positive finite x is exponent * ln 2 + head + tail.
struct LogParts {
  float exponent, head, tail;

  __device__ explicit LogParts(float x) {
    const bool denormal = x < 0x1p-126f;
    const uint32 bits = bitcast<uint32>(denormal ? x * 0x1p23f : x);
    const int32 binade = int32(bits - 0x3f3504f3) >> 23;  // counted from sqrt(1/2)
    exponent = float(binade - (denormal ? 23 : 0));
    head = bitcast<float>(bits - (uint32(binade) << 23)) - 1;
    // Fits (log(1 + h) - h) / h^2 on [sqrt(1/2) - 1, sqrt(2) - 1].
    tail = polynomial(head, -0.07674254f, 0.12942311f, -0.13241404f, 0.14176227f, -0.16608599f,
                      0.20002225f, -0.2500161f, 0.33333322f, -0.49999988f) * (head * head);
  }
};)"},

    {"log_or_edge", R"(
// y, unless x is outside the range of LogParts.
__device__ float log_or_edge(float x, float y) {
  const float not_positive = x == 0 ? -__builtin_inff() : __builtin_nanf("");
  const float positive = x == __builtin_inff() ? x : y;
  return x > 0 ? positive : not_positive;
})"},

    {"logf", R"(
__device__ float logf(float x) {
  LogParts parts(x);
  return log_or_edge(x, multiply_add(parts.exponent, 0.6931472f, parts.head + parts.tail));
})"},

    {"log2f", R"(
__device__ float log2f(float x) {
  LogParts parts(x);
  const float rest = multiply_add(parts.head, 1.925963e-08f, parts.tail * 1.442695f);
  return log_or_edge(x, parts.exponent + multiply_add(parts.head, 1.442695f, rest));
})"},

    {"log1pf", R"(
__device__ float log1pf(float x) {
  const float sum = 1 + x;
  const float lost = (x - (sum - 1)) / sum;  // what rounding the sum took from its logarithm
  LogParts parts(sum);
  const float y = multiply_add(parts.exponent, 0.6931472f, parts.head + (parts.tail + lost));
  return x == 0 ? x : log_or_edge(sum, y);
})"},

    // Error functions.

    {"erff", R"(
__device__ float erff(float x) {
  const float a = fabsf(x) > 4 ? 4 : fabsf(x);
  // Fits erf(a) / a - 1 as a function of a^2, for a in [0, 1].
  const float tail = polynomial(a * a, 7.806903e-05f, -0.0007997853f, 0.005187162f, -0.026853347f,
                                0.11283579f, -0.37612626f, 0.12837917f);
  const float near = multiply_add(tail, a, a);
  // Fits log(erfc(a)) as a function of a - 1, for a in [1, 4].
  const float power = polynomial(a - 1, -0.0011569681f, 0.009046319f, -0.04104715f, -0.8432181f,
                                 -2.63896f, -1.8496056f);
  const float anchored = count_ln2(power);
  const float small = small_exp(less_ln2(power, anchored));
  const float far = multiply_add(small, -power_of_two(anchored, 0), 1);
  return copysignf(a < 1 ? near : far, x);
})"},

    {"erfcf", R"(
// erfc(a) = exp(-a^2) / (1 + a * slope), where the slope rises from 2 / sqrt(pi) to sqrt(pi).
__device__ float erfcf(float x) {
  const bool vanishes = x > 10.06f;
  const float a = vanishes ? 0 : x < -4 ? 4 : fabsf(x);
  // The square is taken inside the reduction, as its rounding would cost up to a^2 ulp.
  const float anchored = count_ln2(-a * a);
  const float n = anchored - whole_anchor;
  const float r = multiply_add(n, -ln2_parts[1], multiply_add(-a, a, n * -ln2_parts[0]));
  // The quotient fits sqrt(pi) - slope on [0, 10.06].
  const float slope = 1.7724539f -
      polynomial(a, 0.03840208f, 0.22175032f, 0.5578522f, 0.6440737f) /
      polynomial(a, 0.03840707f, 0.2556273f, 0.7865693f, 1.2903385f, 1.0f);
  const float y = small_exp(r) / multiply_add(a, slope, 1) * power_of_two(anchored, 64) * 0x1p-64f;
  return vanishes ? 0 : x < 0 ? 2 - y : y;
})"},

    // Sine and cosine.

    {"sine_from", R"(
// sin(x + 2 pi * phase), for a phase of 0 or 1/4.
__device__ float sine_from(float x, double phase) {
  // Each of the first five parts of 1 / (2 pi) has 29 bits, so its product with x is exact and
  // whole turns can be dropped from it. The six together are enough for the largest float.
  const double p0 = x * 0x1.45f306ep-3, p1 = x * -0x1.b1bbeadp-34, p2 = x * -0x1.80f62a1p-64;
  const double p3 = x * 0x1.1f534dep-94, p4 = x * -0x1.f924eb5p-125;
  const double t0 = p0 - rint(p0), t1 = p1 - rint(p1), t2 = p2 - rint(p2);
  const double t3 = p3 - rint(p3), t4 = p4 - rint(p4), t5 = x * -0x1.9b0ef1bef806cp-156;
  const double anchored = 2 * ((t0 + t1) + (t2 + t3) + (t4 + phase)) + 0x1.8p52;
  const double nearest_zero = 0.5 * (anchored - 0x1.8p52) - phase;
  // In this order, a sum that later terms cancel is exact.
  const double r = t0 - nearest_zero + t1 + t2 + t3 + t4 + t5;
  // Fits sin(2 pi r) / r as a function of r^2, for r in [0, 1/4].
  const double s = r * r;
  const double y = r * ((((39.7109181317 * s - 76.5749921803) * s + 81.6022312427) * s -
                         41.3416774784) * s + 6.28318527379);
  return float(bitcast<double>(bitcast<uint64>(y) ^ bitcast<uint64>(anchored) << 63));
})"},

    {"sinf", R"(
__device__ float sinf(float x) {
  const float y = sine_from(x, 0);
  return x == 0 ? x : y;
})"},

    {"cosf", R"(
__device__ float cosf(float x) { return sine_from(x, 0.25); })"},
};

}  // namespace

std::span<const Piece> cpu_math_pieces() { return kPieces; }

}  // namespace wf
