#include "core/graph/simplify.h"

#include <cmath>

#include "tests/core/graph/fixture.h"

namespace wf {
namespace {

using enum DType;
using enum Op;

class Simplify : public GraphTest {
 protected:
  Graph simplified(ValueId y, Math math = Math::Precise) { return simplify(graph_of(y), math); }

  // The ops that survive, leaves aside.
  std::string ops(ValueId y, Math math = Math::Precise) {
    std::vector<Node> nodes = simplified(y, math).nodes;
    std::erase_if(nodes, [](const Node& node) { return class_of(node.op) == OpClass::Leaf; });
    return join(nodes, " ", [](const Node& node) { return name_of(node.op); });
  }

  ValueId add(ValueId a, ValueId b) { return g.apply(Add, {a, b}); }
  ValueId subtract(ValueId a, ValueId b) { return g.apply(Subtract, {a, b}); }
  ValueId multiply(ValueId a, ValueId b) { return g.apply(Multiply, {a, b}); }
  ValueId divide(ValueId a, ValueId b) { return g.apply(Divide, {a, b}); }
};

TEST_F(Simplify, FoldsMergesAndDropsButKeepsEveryInput) {
  g.scalar_input("unused", I64);
  const ValueId x = g.input("x", F32, {kAny, 4});
  g.apply(Sin, {x});
  const ValueId first = add(x, divide(integer(1), g.dim(x, 1)));
  g.output("y", g.apply(Atan2, {first, add(x, real(0.25))}));
  EXPECT_EQ(to_text(simplify(g.graph(), Math::Fast)),
            "warpfuse graph 1\n"
            "%0: int64 = input 0 \"unused\"\n"
            "%1: float32[?, 4] = input 1 \"x\"\n"
            "%2: float32[] = 0.25 for add\n"
            "%3: float32[?, 4] = add(%1, %2)\n"
            "%4: float32[?, 4] = atan2(%3, %3)\n"
            "output 0 \"y\" = %4\n"
            "end\n");
}

TEST_F(Simplify, AppliesOnlyIdentitiesThatHoldForEveryFloat) {
  const ValueId x = floats();
  EXPECT_EQ(ops(divide(multiply(real(1), x), integer(1))), "");
  EXPECT_EQ(ops(subtract(add(x, real(-0.0)), real(0))), "");
  EXPECT_EQ(ops(add(tensor(I32), integer(0))), "");
  EXPECT_EQ(ops(add(x, real(0))), "add");
  EXPECT_EQ(ops(subtract(x, real(-0.0))), "subtract");
  EXPECT_EQ(ops(multiply(x, real(0))), "multiply");
  EXPECT_EQ(ops(subtract(x, x)), "subtract");
}

TEST_F(Simplify, MultipliesOnlyByAnExactReciprocal) {
  const ValueId x = floats();
  EXPECT_EQ(ops(divide(x, real(-8))), "multiply");
  EXPECT_EQ(interpret(simplified(divide(x, real(-8))), {{{1}, {3}}}), Numbers{-0.375});
  for (const double divisor : {3.0, 0.0, kInf, 0x1p-140}) {
    EXPECT_EQ(ops(divide(x, real(divisor))), "divide");
  }
}

TEST_F(Simplify, SkipsACastOnlyWhereNoValueChanges) {
  EXPECT_EQ(ops(g.cast(g.cast(tensor(BF16), F32), BF16)), "");
  EXPECT_EQ(ops(g.cast(g.cast(floats(), BF16), F32)), "astype astype");

  const Numbers samples = {-kInf, -70000.7, -257, -1.5, 0, 1e-7, 0.3, 129, 2049, 0x1p24 + 1, kInf};
  const std::vector<Array> inputs = {{{std::ssize(samples)}, samples}};
  const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  for (const DType from : all_dtypes()) {
    for (const DType middle : all_dtypes()) {
      for (const DType to : all_dtypes()) {
        g = {};
        const ValueId y = g.cast(g.cast(tensor(from), middle), to);
        ASSERT_TRUE(std::ranges::equal(interpret(simplified(y), inputs), run(y, inputs), same))
            << to_text(g.graph());
      }
    }
  }
}

TEST_F(Simplify, DropsViewsThatChangeNothingInAnyCall) {
  const ValueId x = floats({kAny, 4});
  EXPECT_EQ(ops(g.reshape(x, {g.dim(x, 0), integer(4)})), "");
  EXPECT_EQ(ops(g.concat({g.slice(g.permute_dims(x, {0, 1}), 0, {}, {}, 1)}, 0)), "");
  EXPECT_EQ(ops(g.broadcast_to(x, {g.dim(floats(), 0), integer(4)})), "broadcast_to");
  EXPECT_EQ(ops(g.slice(x, 0, {}, {}, -1)), "slice");
  EXPECT_EQ(ops(g.slice(x, 0, {}, g.cast(integer(127), I8), 1)), "slice");
}

TEST_F(Simplify, KeepsAWhereWhoseOtherBranchMayBroadcast) {
  const ValueId x = floats();
  EXPECT_EQ(ops(g.apply(Where, {truth(true), x, real(0)})), "");
  EXPECT_EQ(ops(g.apply(Where, {truth(true), x, floats()})), "where");
}

TEST_F(Simplify, AnFmaRoundsOnceWithTheRightSigns) {
  const ValueId a = floats();
  const ValueId product = multiply(a, floats());
  const std::vector<Array> inputs = {{{1}, {1 + 0x1p-23}}, {{1}, {1 - 0x1p-23}}};
  EXPECT_EQ(interpret(simplified(add(real(-1), product)), inputs), Numbers{-0x1p-46});
  EXPECT_EQ(interpret(simplified(subtract(product, real(1))), inputs), Numbers{-0x1p-46});
  EXPECT_EQ(interpret(simplified(subtract(real(1), product)), inputs), Numbers{0x1p-46});
}

TEST_F(Simplify, FusesOnlyAFullSizeFloatProductWithOneUse) {
  const ValueId x = floats({kAny, 4});
  const ValueId product = multiply(x, x);
  const ValueId number = g.scalar_input("s", F64);
  EXPECT_EQ(ops(add(product, x)), "fma");
  EXPECT_EQ(ops(add(product, product)), "multiply add");
  EXPECT_EQ(ops(add(multiply(floats({kAny, 1}), real(3)), x)), "multiply add");
  EXPECT_EQ(ops(add(multiply(floats({4}), real(3)), x)), "multiply add");
  EXPECT_EQ(ops(add(multiply(number, number), tensor(F64, {}))), "multiply add");
  EXPECT_EQ(ops(add(multiply(tensor(I32), integer(3)), integer(1))), "multiply add");
  EXPECT_EQ(count_of(simplified(add(multiply(tensor(BF16), real(3)), real(1))), Fma), 0);
  EXPECT_EQ(count_of(simplified(add(product, g.dim(product, 0))), Fma), 1);

  g.output("product", product);
  g.output("sum", add(product, x));
  EXPECT_EQ(count_of(simplify(g.graph(), Math::Fast), Fma), 0);
}

TEST_F(Simplify, OnlyFastMathApproximatesAndOnlyInFloat32) {
  EXPECT_EQ(ops(g.apply(Silu, {floats()}), Math::Fast), "negative fast_exp add fast_divide");
  EXPECT_EQ(ops(g.apply(Rsqrt, {floats()}), Math::Fast), "fast_rsqrt");
  EXPECT_EQ(ops(g.apply(Rsqrt, {floats({})}), Math::Fast), "rsqrt");
  EXPECT_EQ(ops(g.apply(Silu, {floats()}), Math::Precise), "negative exp add divide");
  EXPECT_EQ(ops(g.apply(Silu, {tensor(F64)}), Math::Fast), "negative exp add divide");
}

TEST_F(Simplify, AnFmaFailsAsItsProductAndSumDid) {
  const ValueId x = floats();
  const ValueId product = multiply(x, floats());
  const ValueId b = floats();
  const auto failure = [&](ValueId y, const std::vector<Shape>& shapes) {
    const Graph fused = simplified(y);
    EXPECT_EQ(count_of(fused, Fma), 1);
    const std::string message = error_of(ErrorCode::Shape, [&] { resolve_sizes(fused, shapes); });
    return message.substr(0, message.find(" do not broadcast"));
  };
  EXPECT_EQ(failure(add(product, b), {{2}, {3}, {1}}), "multiply: shapes [2] and [3]");
  EXPECT_EQ(failure(add(product, b), {{1}, {3}, {4}}), "add: shapes [3] and [4]");
  EXPECT_EQ(failure(subtract(b, product), {{1}, {3}, {4}}), "subtract: shapes [4] and [3]");
}

TEST_F(Simplify, AMaxBesideASoftmaxStillNeedsElements) {
  const ValueId x = floats();
  const ValueId shares = g.softmax(Softmax, x, 0);
  const Graph graph = simplified(add(shares, g.reduce(Max, x, {}, true)));
  error_of(ErrorCode::Shape, [&] { resolve_sizes(graph, std::vector<Shape>{{0}}); });
}

TEST_F(Simplify, TakesADeepGraph) {
  constexpr int kDepth = 100'000;
  ValueId y = floats();
  for (int i = 0; i < kDepth; ++i) y = g.apply(Sin, {y});
  EXPECT_EQ(count_of(simplified(y), Sin), kDepth);
}

}  // namespace
}  // namespace wf
