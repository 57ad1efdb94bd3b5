#include <cmath>
#include <numbers>

#include "tests/core/graph/fixture.h"

namespace wf {
namespace {

using enum DType;
using enum Op;

void expect_close(const Numbers& got, const Numbers& want, double relative = 1e-6) {
  ASSERT_EQ(got.size(), want.size());
  for (size_t i = 0; i < got.size(); ++i) {
    EXPECT_NEAR(got[i], want[i], std::abs(want[i]) * relative) << "element " << i;
  }
}

class Composite : public GraphTest {
 protected:
  Numbers run_on(ValueId y, const Numbers& x) { return run(y, {{{std::ssize(x)}, x}}); }

  void expect_function(ValueId y, const Numbers& points, double (*function)(double),
                       double relative) {
    Numbers want = points;
    std::ranges::transform(points, want.begin(), function);
    expect_close(run_on(y, points), want, relative);
  }
};

TEST_F(Composite, ActivationsMatchTheirDefinitions) {
  const ValueId x = tensor(F64);
  const Numbers points = {-2, -0.25, 0, 0.5, 3, 40};
  const auto expect = [&](ValueId y, double (*f)(double)) { expect_function(y, points, f, 1e-13); };
  expect(g.apply(Sigmoid, {x}), [](double v) { return (1 + std::tanh(v / 2)) / 2; });
  expect(g.apply(Silu, {x}), [](double v) { return v * (1 + std::tanh(v / 2)) / 2; });
  expect(g.apply(Relu, {x}), [](double v) { return v > 0 ? v : 0; });
  expect(g.gelu(x, false), [](double v) { return v * (1 + std::erf(v / std::sqrt(2))) / 2; });
  expect(g.gelu(x, true), [](double v) {
    return v * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v))) / 2;
  });
}

TEST_F(Composite, ActivationsSurviveTheirTails) {
  const ValueId x = floats();
  // -8 times the normal distribution's tail beyond 8. Its slope magnifies rounding 64 times.
  expect_close(run_on(g.gelu(x, false), {-8}), {-8 * 6.220960574e-16}, 1e-5);
  EXPECT_EQ(run_on(g.gelu(x, true), {-0x1p100, 0x1p100}), (Numbers{0, 0x1p100}));
  EXPECT_EQ(run_on(g.apply(Sigmoid, {x}), {-kInf, kInf}), (Numbers{0, 1}));
  EXPECT_TRUE(std::isnan(run_on(g.apply(Relu, {x}), {kNan})[0]));
}

TEST_F(Composite, LogaddexpNeitherOverflowsNorLosesInfinities) {
  const ValueId x = floats();
  expect_close(run_on(g.apply(Logaddexp, {x, real(1000)}), {1000, 999, -kInf}),
               {1000.693147, 1000.313262, 1000});
  EXPECT_EQ(run_on(g.apply(Logaddexp, {x, x}), {-kInf, kInf}), (Numbers{-kInf, kInf}));
}

TEST_F(Composite, CommonPowersNeedNoPow) {
  const ValueId x = floats();
  for (const double n : {1.0, 2.0, 3.0, 0.5, -0.5, -1.0, -2.0}) {
    EXPECT_EQ(run_on(g.apply(Pow, {x, real(n)}), {4}), Numbers{std::pow(4, n)});
  }
  EXPECT_EQ(count_of(g.graph(), Pow), 0);
  EXPECT_EQ(run_on(g.apply(Pow, {g.cast(x, I32), integer(-1)}), {1, 4}), (Numbers{1, 0}));
}

TEST_F(Composite, BoolArithmeticIsLogic) {
  const ValueId a = tensor(Bool);
  const ValueId b = tensor(Bool);
  const std::vector<Array> inputs = {{{3}, {0, 1, 1}}, {{3}, {0, 0, 1}}};
  EXPECT_EQ(run(g.apply(Add, {a, b}), inputs), (Numbers{0, 1, 1}));
  EXPECT_EQ(run(g.apply(Multiply, {a, b}), inputs), (Numbers{0, 0, 1}));
  EXPECT_EQ(run(g.apply(LogicalXor, {a, real(0.5)}), inputs), (Numbers{1, 0, 0}));
}

TEST_F(Composite, ClipLetsTheUpperBoundWin) {
  const ValueId x = tensor(I32);
  EXPECT_EQ(run_on(g.clip(x, real(0.5), integer(2)), {0, 1, 3}), (Numbers{0.5, 1, 2}));
  EXPECT_EQ(run_on(g.clip(x, integer(5), integer(2)), {0, 9}), (Numbers{2, 2}));
  EXPECT_EQ(run_on(g.clip(x, {}, integer(2)), {0, 9}), (Numbers{0, 2}));
}

TEST_F(Composite, ClipDoesNotWrapABoundThatTheDtypeCannotHold) {
  const auto clipped = [&](DType of, int64_t low, int64_t high, const Numbers& elements) {
    g = {};
    const ValueId x = tensor(of);
    const Array array = {{std::ssize(elements)}, elements};
    const Numbers by_constants = run(g.clip(x, integer(low), integer(high)), {array});
    const ValueId lowest = g.scalar_input("low", I64);
    const ValueId y = g.clip(x, lowest, g.scalar_input("high", I64));
    EXPECT_EQ(dtype(y), of);
    const auto number = [](int64_t value) { return Array{{}, {static_cast<double>(value)}}; };
    EXPECT_EQ(run(y, {array, number(low), number(high)}), by_constants);
    return by_constants;
  };
  EXPECT_EQ(clipped(I8, 0, 255, {-100, 100, 127}), (Numbers{0, 100, 127}));
  EXPECT_EQ(clipped(I8, -200, 5, {-128, 100}), (Numbers{-128, 5}));
  EXPECT_EQ(clipped(I8, 200, 300, {-128, 100}), (Numbers{127, 127}));
  EXPECT_EQ(clipped(U8, -1, 256, {0, 255}), (Numbers{0, 255}));
  EXPECT_EQ(clipped(I32, 0, int64_t{1} << 32, {-1, 7}), (Numbers{0, 7}));
  EXPECT_EQ(clipped(U64, -1, int64_t{1} << 40, {0, 0x1p63}), (Numbers{0, 0x1p40}));
}

TEST_F(Composite, SoftmaxTakesLargeAndMaskedLogits) {
  const ValueId x = floats();
  const double low = 1 / (1 + std::numbers::e);
  expect_close(run_on(g.softmax(Softmax, x, 0), {1000, -kInf, 1001}), {low, 0, 1 - low});
  EXPECT_EQ(run_on(g.softmax(LogSoftmax, x, -1), {0, -500}), (Numbers{0, -500}));
}

TEST_F(Composite, VarianceIgnoresALargeMean) {
  const ValueId x = floats();
  const Numbers data = {1e6 - 3, 1e6 - 1, 1e6 + 1, 1e6 + 3};
  expect_close(run_on(g.deviation(Var, x, {}, false, 0), data), {5});
  expect_close(run_on(g.deviation(Std, x, {}, false, 1), data), {std::sqrt(20.0 / 3)});
  EXPECT_EQ(run_on(g.deviation(Var, x, {}, false, 9), data), Numbers{kInf});
}

TEST_F(Composite, MeanCountsTheCallsSizes) {
  const ValueId mean = g.reduce(Mean, tensor(I8, {kAny, 2, kAny}), along({0, 1}), false);
  EXPECT_EQ(run(mean, {{{2, 2, 1}, {100, 100, 100, 101}}}), Numbers{100.25});
  EXPECT_TRUE(std::isnan(run(mean, {{{0, 2, 1}, {}}})[0]));
}

TEST_F(Composite, ANarrowSumAccumulatesInFloat32) {
  EXPECT_EQ(run_on(g.reduce(Sum, tensor(BF16), {}, false), Numbers(1024, 1)), Numbers{1024});
}

TEST_F(Composite, NormsMatchTheirDefinitions) {
  const ValueId x = floats({kAny, kAny});
  const ValueId weight = floats();
  const ValueId rms = g.rms_norm(x, along({-1}), weight, real(11));
  const ValueId layer = g.layer_norm(x, along({-1}), weight, real(10), real(7));
  const std::vector<Array> inputs = {{{2, 2}, {1, 7, -5, -5}}, {{2}, {6, 12}}};
  expect_close(run(rms, inputs), {1, 14, -5, -10});
  expect_close(run(layer, inputs), {5.5, 19, 10, 10});
  error_of(ErrorCode::Shape, [&] { resolve({{2, 1}, {2}}); });
}

TEST_F(Composite, RoundsOnceAndCarriesItsOrigin) {
  const ValueId x = tensor(BF16);
  const ValueId weight = floats();
  const ValueId epsilon = real(1e-5);
  const ValueId y = g.layer_norm(x, {}, weight, weight, epsilon);
  EXPECT_EQ(dtype(y), BF16);
  for (ValueId value = epsilon + 1; value <= y; ++value) {
    EXPECT_EQ(node(value).origin, LayerNorm);
    EXPECT_EQ(dtype(value) == BF16, value == y);
  }
}

}  // namespace
}  // namespace wf
