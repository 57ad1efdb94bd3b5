#include <cmath>
#include <numbers>

#include "core/graph/philox.h"
#include "tests/core/graph/fixture.h"

namespace wf {
namespace {

using enum DType;
using enum Op;

constexpr uint32_t kOnes = 0xffffffff;
constexpr DType kFloats[] = {F64, F32, F16, BF16, F8E4M3, F8E5M2};

// The vectors are those that Random123 publishes in its kat_vectors.
TEST(Philox, GivesThePublishedAnswers) {
  EXPECT_EQ(philox({0, 0, 0, 0}, {0, 0}),
            (PhiloxWords{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox({kOnes, kOnes, kOnes, kOnes}, {kOnes, kOnes}),
            (PhiloxWords{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}),
            (PhiloxWords{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Philox, TheSeedIsTheKeyAndThePositionAndOffsetAreTheCounter) {
  const PhiloxWords words = philox({1, 2, 3, 4}, {5, 6});
  for (uint64_t i = 0; i < 4; ++i) {
    const Scalar operands[] = {{I64, 0x600000005}, {I64, 0x400000003}, {I64, 0x800000004 + i}};
    EXPECT_EQ(evaluate(RandomBits, I64, operands), (Scalar{I64, words[i]}));
  }
}

class Random : public GraphTest {
 protected:
  using Words = std::function<uint32_t(uint64_t position)>;

  static Words always(uint32_t word) {
    return [=](uint64_t) { return word; };
  }

  ValueId draw(Op op, DType dtype) { return g.random(op, {integer(8)}, dtype, zero, zero); }
  ValueId dropout(ValueId x, ValueId p) { return g.dropout(x, p, zero, zero); }

  // One element of `value`, if the stream held `words` and every input were `input`.
  Scalar element(ValueId value, int64_t position, const Words& words, double input = 0) const {
    const Node& at = g.graph()[value];
    if (at.op == Constant) return at.literal;
    if (at.op == Input) return Scalar::from_float(at.dtype, input);
    if (at.op == Reshape) return Scalar::from_int(I64, position);
    std::vector<Scalar> operands;
    for (const ValueId x : at.operands) operands.push_back(element(x, position, words, input));
    if (at.op == RandomBits) return {I64, words(operands[2].bits)};
    return evaluate(at.op, at.dtype, operands);
  }

  ValueId zero = integer(0);
};

TEST_F(Random, UniformRunsFromZeroToTheLastFloatBelowOne) {
  for (const DType type : kFloats) {
    const ValueId u = draw(Uniform, type);
    EXPECT_EQ(element(u, 3, always(0)), (Scalar{type, 0}));
    EXPECT_EQ(element(u, 3, always(kOnes)), (Scalar{type, Scalar::from_float(type, 1).bits - 1}));
  }
}

TEST_F(Random, AFloat64TakesTwoWordsWithTheLowOneFirst) {
  const Words words = [](uint64_t n) { return n == 6 ? 1U << 11 : n == 7 ? 1U << 31 : 0; };
  EXPECT_EQ(element(draw(Uniform, F64), 3, words).as_float(), 0.5 + 0x1p-53);
}

TEST_F(Random, NormalIsFiniteForTheExtremeWords) {
  for (const DType type : kFloats) {
    const ValueId z = draw(Normal, type);
    const double farthest = std::sqrt(2 * (type == F64 ? 64 : 32) * std::numbers::ln2);
    EXPECT_NEAR(element(z, 0, always(0)).as_float(), Scalar::from_float(type, farthest).as_float(),
                1e-6);
    EXPECT_EQ(element(z, 0, always(kOnes)).as_float(), 0);
    EXPECT_EQ(element(z, 1, always(kOnes)).as_float(), 0);
  }
}

TEST_F(Random, NeighboursAreTheCosineAndTheSineOfOneAngle) {
  const ValueId z = draw(Normal, F32);
  const Words words = [](uint64_t n) { return n == 4 ? 0x40000000 : n == 5 ? 0xa0000000 : 0; };
  const double radius = std::sqrt(-2 * std::log(0.25));
  const double angle = 2 * std::numbers::pi * 10 / 16;
  EXPECT_NEAR(element(z, 4, words).as_float(), radius * std::cos(angle), 1e-6);
  EXPECT_NEAR(element(z, 5, words).as_float(), radius * std::sin(angle), 1e-6);
}

TEST_F(Random, DropoutKeepsFromTheThresholdUpInEveryDType) {
  for (const DType type : kFloats) {
    const ValueId y = dropout(tensor(type), real(0.75));
    EXPECT_EQ(element(y, 0, always(0xc0000000), -3), Scalar::from_float(type, -12));
    EXPECT_EQ(element(y, 0, always(0xbfffffff), -3), (Scalar{type, 0}));
  }
  EXPECT_EQ(dtype(dropout(tensor(I32), real(0.5))), F32);
}

TEST_F(Random, DropoutDoesNotRoundItsScaleToANarrowDType) {
  // In bfloat16 the scale would be 1.109375, which gives 5.5.
  const ValueId y = dropout(tensor(BF16), real(0.1));
  EXPECT_EQ(element(y, 0, always(kOnes), 4.96875).as_float(), 5.53125);
}

TEST_F(Random, DropoutKeepsAllAtZeroAndNothingAtOne) {
  const ValueId x = floats();
  EXPECT_EQ(element(dropout(x, integer(0)), 0, always(0), 0.1), Scalar::from_float(F32, 0.1));
  for (const double input : {1.0, kInf, kNan}) {
    EXPECT_EQ(element(dropout(x, real(1)), 0, always(kOnes), input), (Scalar{F32, 0}));
  }
}

TEST_F(Random, AProbabilityThatComesWithTheCallIsClamped) {
  const ValueId y = dropout(real(3), g.scalar_input("p", F64));
  EXPECT_EQ(element(y, 0, always(0), -0.5).as_float(), 3);
  EXPECT_EQ(element(y, 0, always(kOnes), 1.5).as_float(), 0);
  EXPECT_TRUE(std::isnan(element(y, 0, always(0), kNan).as_float()));
}

TEST_F(Random, BadArgumentsAreNamed) {
  const ValueId x = floats();
  const ValueId half = real(0.5);
  EXPECT_EQ(error_of(ErrorCode::Argument, [&] { dropout(x, real(1.5)); }),
            "dropout: the probability must be from 0 to 1, not 1.5");
  error_of(ErrorCode::Argument, [&] { dropout(x, real(-1e-300)); });
  error_of(ErrorCode::Argument, [&] { dropout(x, real(kNan)); });
  error_of(ErrorCode::Shape, [&] { dropout(x, x); });
  EXPECT_EQ(error_of(ErrorCode::DType, [&] { g.dropout(x, half, half, zero); }),
            "dropout: the seed must be an integer, not float64");
  EXPECT_EQ(error_of(ErrorCode::Shape, [&] { g.dropout(x, half, zero, tensor(I32, {2})); }),
            "dropout: the offset must be one number, not a tensor of shape [2]");
  EXPECT_EQ(error_of(ErrorCode::Shape, [&] { g.random(Normal, {integer(-1)}, F32, zero, zero); }),
            "normal: a size of -1 is negative");
  error_of(ErrorCode::DType, [&] { g.random(Normal, {half}, F32, zero, zero); });
  error_of(ErrorCode::DType, [&] { draw(Uniform, I32); });
  error_of(ErrorCode::Argument, [&] { draw(Dropout, F32); });
}

}  // namespace
}  // namespace wf
