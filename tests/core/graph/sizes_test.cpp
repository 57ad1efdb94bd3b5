#include "tests/core/graph/fixture.h"

namespace wf {
namespace {

using enum Op;
using Shapes = GraphTest;

std::string shape_error(const std::function<void()>& action) {
  return error_of(ErrorCode::Shape, action);
}

TEST_F(Shapes, ASymbolicSizeMayTurnOutToBeOne) {
  const ValueId sum = g.apply(Add, {floats({kAny, 1, kAny}), floats({kAny, 5})});
  EXPECT_EQ(shape(sum), (Shape{kAny, kAny, 5}));
  EXPECT_EQ(resolve({{2, 1, 1}, {0, 5}}).shapes[sum], (Shape{2, 0, 5}));
}

TEST_F(Shapes, TheErrorIsTheSameAtBuildTimeAndAtCallTime) {
  const std::string message =
      "add: shapes [8, 4096] and [4095] do not broadcast (axis -1: 4096 against 4095)";
  g.apply(Add, {floats({kAny, kAny}), floats()});
  EXPECT_EQ(shape_error([&] { resolve({{8, 4096}, {4095}}); }), message);
  EXPECT_EQ(shape_error([&] { g.apply(Add, {floats({8, 4096}), floats({4095})}); }), message);
}

TEST_F(Shapes, ErrorsNameTheInput) {
  floats();
  g.input("w\n", DType::F32, {kAny, 4});
  EXPECT_EQ(shape_error([&] { resolve({{1}, {2, 5}}); }),
            "input 1 (\"w\\x0a\"): shape [2, 5] does not fit the declared [?, 4] "
            "(axis 1: 5 against 4)");
  EXPECT_TRUE(shape_error([&] { resolve({{}, {2, 4}}); }).starts_with("input 0: "));
  shape_error([&] { resolve({{-1}, {2, 4}}); });
  error_of(ErrorCode::Argument, [&] { resolve({{1}}); });
}

TEST_F(Shapes, AFailedOpLeavesTheGraphAsItWas) {
  const ValueId x = tensor(DType::BF16, {2, 4});
  const ValueId weight = floats({3});
  const ValueId epsilon = real(0);
  const std::string before = to_text(g.graph());
  EXPECT_EQ(shape_error([&] { g.rms_norm(x, along({1}), weight, epsilon); }),
            "rms_norm: shape [3] does not broadcast to [2, 4] (axis -1: 3 against 4)");
  EXPECT_EQ(to_text(g.graph()), before);
  EXPECT_EQ(shape(g.reshape(x, {integer(8)})), Shape{8});
}

TEST_F(Shapes, ReshapeTakesArithmeticOnSizes) {
  const ValueId x = floats({kAny, 6});
  const ValueId half = g.apply(FloorDivide, {g.dim(x, 0), integer(2)});
  const ValueId y = g.reshape(x, {half, integer(-1), g.dim(x, -1)});
  EXPECT_EQ(shape(y), (Shape{kAny, kAny, 6}));
  EXPECT_EQ(count_of(g.graph(), Dim), 1);
  EXPECT_EQ(resolve({{10, 6}}).shapes[y], (Shape{5, 2, 6}));
  EXPECT_EQ(shape_error([&] { resolve({{5, 6}}); }),
            "reshape: shape [5, 6] cannot become [2, -1, 6] "
            "(30 elements are not a multiple of 12)");
}

TEST_F(Shapes, ViewsRefuseSizesThatCannotFit) {
  const ValueId x = floats({2, 3});
  shape_error([&] { g.reshape(x, {integer(5)}); });
  shape_error([&] { g.reshape(x, {integer(-1), integer(-1)}); });
  shape_error([&] { g.reshape(x, {integer(-2), integer(-3)}); });
  shape_error([&] { g.reshape(floats({0}), {integer(0), integer(-1)}); });
  shape_error([&] { g.broadcast_to(x, {integer(3)}); });
  shape_error([&] { g.broadcast_to(x, {integer(-1), integer(3)}); });
  shape_error([&] { g.squeeze(x, {0}); });
  shape_error([&] { g.permute_dims(x, {0}); });
  shape_error([&] { g.permute_dims(x, {1, -1}); });
  shape_error([&] { g.select(x, 1, integer(-4)); });
  shape_error([&] { g.concat({x, floats({2, 4})}, 0); });
  shape_error([&] { g.concat({x, floats({2})}, 0); });
  shape_error([&] { g.dim(x, 2); });
}

TEST_F(Shapes, ASizeCannotDependOnData) {
  const ValueId x = floats();
  const ValueId n = g.apply(Add, {g.scalar_input("n", DType::I64), integer(1)});
  error_of(ErrorCode::Argument, [&] { g.reshape(x, {n}); });
  error_of(ErrorCode::Argument, [&] { g.select(x, 0, tensor(DType::I64, {})); });
  error_of(ErrorCode::DType, [&] { g.slice(x, 0, real(1), {}, 1); });
}

TEST_F(Shapes, AxesMoveAsInNumPy) {
  const ValueId x = floats({2, kAny, 4});
  EXPECT_EQ(shape(g.expand_dims(x, {-1, 0})), (Shape{1, 2, kAny, 4, 1}));
  EXPECT_EQ(shape(g.squeeze(x, {-2})), (Shape{2, 4}));
  EXPECT_EQ(shape(g.permute_dims(x, {-1, 0, 1})), (Shape{4, 2, kAny}));
  EXPECT_EQ(shape(g.concat({x, floats({5, 3, kAny})}, 0)), (Shape{7, 3, 4}));
  EXPECT_EQ(shape(g.reduce(Sum, x, along({-1, 0}), true)), (Shape{1, kAny, 1}));
  EXPECT_EQ(shape(g.reduce(Sum, x, std::nullopt, false)), Shape{});
  EXPECT_EQ(shape(g.reduce(Sum, x, along({}), false)), shape(x));
}

TEST_F(Shapes, SlicesAsPythonDoes) {
  struct Case {
    std::optional<int64_t> start, stop;
    int64_t step, first, length;  // of range(10)[start:stop:step]
  };
  const int64_t lowest = std::numeric_limits<int64_t>::min();
  const Case cases[] = {{{}, {}, 1, 0, 10},     {{}, {}, -1, 9, 10}, {2, -1, 3, 2, 3},
                        {-3, 99, 1, 7, 3},      {-99, 4, 2, 0, 2},   {99, -99, -4, 9, 3},
                        {7, 2, -2, 7, 3},       {{}, 0, -1, 9, 9},   {5, 5, 1, 5, 0},
                        {{}, {}, lowest, 9, 1}, {3, 8, -1, 3, 0}};
  const ValueId x = floats();
  const auto end = [&](auto given) {
    return given ? std::optional(integer(*given)) : std::nullopt;
  };
  for (const Case& c : cases) {
    const ValueId y = g.slice(x, 0, end(c.start), end(c.stop), c.step);
    EXPECT_EQ(resolve({{10}}).shapes[y], Shape{c.length});
    EXPECT_EQ(first_position(node(y), resolve({{10}})), c.first);
    EXPECT_EQ(resolve({{0}}).shapes[y], Shape{0});
  }
  const ValueId last = g.select(x, 0, integer(-1));
  EXPECT_EQ(first_position(node(last), resolve({{10}})), 9);
  error_of(ErrorCode::Argument, [&] { g.slice(x, 0, {}, {}, 0); });
}

TEST_F(Shapes, MaxNeedsElementsAndSoftmaxDoesNot) {
  const ValueId x = floats({5, 0});
  EXPECT_EQ(shape(g.reduce(Max, x, along({0}), false)), Shape{0});
  EXPECT_EQ(shape(g.softmax(Softmax, x, 1)), (Shape{5, 0}));
  EXPECT_EQ(shape_error([&] { g.reduce(Max, x, along({1}), false); }),
            "max: axis 1 of shape [5, 0] is empty, and the max of no elements is undefined");
}

TEST_F(Shapes, ArangeCountsWithoutOverflowAndRefusesAStepOfZeroInAnyCall) {
  using Limits = std::numeric_limits<int64_t>;
  const ValueId low = integer(Limits::min());
  const ValueId high = integer(Limits::max());
  EXPECT_EQ(shape(g.arange(low, high, integer(int64_t{1} << 62), {})), Shape{4});
  EXPECT_EQ(shape(g.arange(high, low, low, {})), Shape{2});
  error_of(ErrorCode::Limit, [&] { g.arange(low, high, integer(1), {}); });

  const ValueId range = g.arange(integer(0), integer(10), g.dim(floats(), 0), {});
  EXPECT_EQ(shape(range), Shape{kAny});
  EXPECT_EQ(resolve({{3}}).shapes[range], Shape{4});
  EXPECT_EQ(shape_error([&] { resolve({{0}}); }),
            "arange: the elements cannot be counted; give finite ends and a step other than 0");
}

TEST_F(Shapes, RankAndElementCountHaveLimits) {
  const int64_t huge = int64_t{1} << 40;
  g.apply(Add, {floats({kAny, 1}), floats()});
  error_of(ErrorCode::Limit, [&] { resolve({{huge, 1}, {huge}}); });
  error_of(ErrorCode::Limit, [&] { floats({0, huge, huge}); });
  error_of(ErrorCode::Limit, [&] { g.reshape(floats(), {integer(huge), integer(huge)}); });
  error_of(ErrorCode::Limit, [&] { g.concat(std::vector(99, floats({huge << 19})), 0); });
  const ValueId deepest = floats(Shape(kMaxRank, 1));
  error_of(ErrorCode::Limit, [&] { g.expand_dims(deepest, {0}); });
}

}  // namespace
}  // namespace wf
