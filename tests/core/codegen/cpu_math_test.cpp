// The CPU's own float32 functions, against the C library's float64 ones.
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "tests/core/codegen/cpu_loops.h"

namespace wf {
namespace {

using Limits = std::numeric_limits<float>;

struct Function {
  const char* name;
  Op op;
  double (*exact)(double);
  double ulps;               // the greatest error over every float, rounded up
  std::vector<float> edges;  // where the method or the kind of result changes
};

double flushed_exp(double x) { return std::exp(x) < Limits::min() ? 0 : std::exp(x); }

// The first is the float that lies nearest to a multiple of pi / 2.
const std::vector<float> kNearZeros = {
    0x1.f37c8ap95F,           0x1.f37c8ap96F, 252.89821F, 505.79642F, std::numbers::pi_v<float> / 2,
    std::numbers::pi_v<float>};

const std::vector<Function> kFunctions = {
    {"exp", Op::Exp, std::exp, 0.93, {87.33654F, 88.72284F, 89, 103.97208F, 104}},
    {"fast_exp", Op::FastExp, flushed_exp, 0.93, {87.33654F, 88.72284F}},
    {"exp2", Op::Exp2, std::exp2, 0.88, {126, 127.5F, 149, 150}},
    {"expm1", Op::Expm1, std::expm1, 1.24, {0.34657359F, 18, 88.72284F, 89}},
    {"tanh", Op::Tanh, std::tanh, 1.37, {0.625F, 10}},
    {"log", Op::Log, std::log, 0.9, {0.70710678F, 1.4142135F}},
    {"log2", Op::Log2, std::log2, 1.08, {0.70710678F, 1.4142135F}},
    {"log1p", Op::Log1p, std::log1p, 0.99, {0.29289322F, 0.41421356F}},
    {"erf", Op::Erf, std::erf, 1.15, {}},
    {"erfc", Op::Erfc, std::erfc, 3.15, {9.1945F, 10.0542F, 10.06F}},
    {"sin", Op::Sin, std::sin, 0.59, kNearZeros},
    {"cos", Op::Cos, std::cos, 0.59, kNearZeros},
};

std::vector<float> results_of(Op op, const std::vector<float>& arguments) {
  static const CpuLoops loops = [] {
    std::vector<Primitive> primitives;
    primitives.reserve(kFunctions.size());
    for (const Function& f : kFunctions) primitives.push_back({f.op, DType::F32, {DType::F32}});
    return CpuLoops(primitives);
  }();
  std::vector<float> results(arguments.size());
  const void* operand = arguments.data();
  loops.run(std::ranges::find(kFunctions, op, &Function::op) - kFunctions.begin(), results.size(),
            results.data(), &operand);
  return results;
}

// The sign must be right, and so must a result that is 0 or not finite.
double ulps_between(float got, double exact) {
  constexpr double kWrong = Limits::infinity();
  if (std::isnan(exact) || std::isnan(got))
    return std::isnan(exact) == std::isnan(got) ? 0 : kWrong;
  if (std::signbit(got) != std::signbit(exact)) return kWrong;
  const auto rounded = static_cast<float>(exact);
  if (exact == 0 || std::isinf(rounded) || std::isinf(got)) return got == rounded ? 0 : kWrong;
  const auto binade = std::bit_cast<double>(std::bit_cast<uint64_t>(exact) & 0x7ffULL << 52);
  return std::abs(got - exact) / (std::max<double>(binade, Limits::min()) * Limits::epsilon());
}

std::vector<float> powers_of_two() {
  std::vector<float> powers;
  for (int n = -149; n < 128; ++n) powers.push_back(std::ldexp(1.0F, n));
  return powers;
}

class CpuMath : public testing::TestWithParam<Function> {};

TEST_P(CpuMath, StaysWithinItsBound) {
  const Function& function = GetParam();
  double worst = 0;
  float worst_at = 0;
  const auto measure = [&](const std::vector<float>& arguments) {
    const std::vector<float> results = results_of(function.op, arguments);
    for (size_t i = 0; i < results.size(); ++i) {
      const double error = ulps_between(results[i], function.exact(arguments[i]));
      if (error > worst) std::tie(worst, worst_at) = std::pair(error, arguments[i]);
    }
  };
  measure(around({0, Limits::infinity(), Limits::quiet_NaN()}, 64));
  measure(around(powers_of_two(), 4));
  measure(around(function.edges, 256));
  sweep_floats(measure);
  RecordProperty("ulps", text("{:.3f} at {}", worst, worst_at));
  EXPECT_LE(worst, function.ulps) << text("at {}", worst_at);
}

INSTANTIATE_TEST_SUITE_P(Of, CpuMath, testing::ValuesIn(kFunctions),
                         [](const auto& test) { return test.param.name; });

TEST(CpuMathValues, Exp2AndLog2AreExactOnPowersOfTwo) {
  std::vector<float> exponents;
  for (int n = -149; n < 128; ++n) exponents.push_back(static_cast<float>(n));
  EXPECT_EQ(results_of(Op::Exp2, exponents), powers_of_two());
  EXPECT_EQ(results_of(Op::Log2, powers_of_two()), exponents);
}

TEST(CpuMathValues, AreExactAtZeroAndInTheLimit) {
  const std::vector<float> x = {-Limits::infinity(), -200, 0, 200, Limits::infinity()};
  const float infinity = Limits::infinity();
  EXPECT_EQ(results_of(Op::Exp, x), (std::vector<float>{0, 0, 1, infinity, infinity}));
  EXPECT_EQ(results_of(Op::FastExp, x), (std::vector<float>{0, 0, 1, infinity, infinity}));
  EXPECT_EQ(results_of(Op::Expm1, x), (std::vector<float>{-1, -1, 0, infinity, infinity}));
  EXPECT_EQ(results_of(Op::Tanh, x), (std::vector<float>{-1, -1, 0, 1, 1}));
  EXPECT_EQ(results_of(Op::Erf, x), (std::vector<float>{-1, -1, 0, 1, 1}));
  EXPECT_EQ(results_of(Op::Erfc, x), (std::vector<float>{2, 2, 1, 0, 0}));
  EXPECT_EQ(results_of(Op::Cos, {0}), std::vector<float>{1});
}

TEST(CpuMathValues, SineAndCosineNeverPassOne) {
  const std::vector<float> peaks = around({0x1p-12F, 0x1p-20F, 1.5707964F, 3.1415927F}, 8192);
  for (const Op op : {Op::Sin, Op::Cos}) {
    const auto [least, most] = std::ranges::minmax(results_of(op, peaks));
    EXPECT_EQ(least, -1);
    EXPECT_EQ(most, 1);
  }
}

}  // namespace
}  // namespace wf
