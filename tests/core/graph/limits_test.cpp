// Each stated limit can be reached, and one step past it is refused.
#include "tests/core/graph/fixture.h"

namespace wf {
namespace {

using Limits = GraphTest;

std::string limit_error(const std::function<void()>& action) {
  return error_of(ErrorCode::Limit, action);
}

std::string repeated(std::string_view item, size_t count) {
  return join(std::vector(count, item), ", ", std::identity());
}

TEST_F(Limits, Rank) {
  const ValueId x = floats(Shape(kMaxRank, 1));
  expect_round_trip(g.graph());
  EXPECT_EQ(limit_error([&] { g.expand_dims(x, {0}); }),
            "expand_dims: rank 17 is above the limit of 16; merge axes with reshape");

  const auto refusal = [](const std::string& node) {
    return limit_error([&] { from_text("warpfuse graph 1\n%0: int64 = 1\n%1: " + node); });
  };
  EXPECT_EQ(refusal(text("int64[{}] = input 0", repeated("1", 17))),
            "graph text, line 3: input: rank 17 is above the limit of 16; merge axes with reshape");
  for (const std::string& node : {text("int64[] = reshape({})", repeated("%0", 100'001)),
                                  text("int64[] = empty({})", repeated("%0", 100'000)),
                                  text("int64[] = expand_dims(%0) [{}]", repeated("0", 100'000))}) {
    EXPECT_TRUE(
        refusal(node).ends_with(": rank 100000 is above the limit of 16; merge axes with reshape"));
  }
  EXPECT_TRUE(
      refusal(text("int64[] = concat({}) [0]", repeated("%0", 17)))
          .ends_with("concat: 17 pieces are above the limit of 16 for one node; join in stages"));
}

// The graph is one chain, so nothing here can have recursed on its depth.
TEST_F(Limits, Nodes) {
  ValueId y = floats({});
  while (y < kMaxNodes - 2) y = g.apply(Op::Sin, {y});
  EXPECT_EQ(limit_error([&] { g.apply(Op::Silu, {y}); }),
            "silu: the graph would pass the limit of 1000000 primitive ops; split it");
  EXPECT_EQ(g.apply(Op::Sin, {y}), kMaxNodes - 1);

  std::string source = to_text(g.graph());
  g = {};
  source.insert(source.rfind("end"), "%1000000: float32[] = cos(%0)\n");
  EXPECT_EQ(limit_error([&] { from_text(source); }),
            "graph text, line 1000002: cos: the graph would pass the limit of 1000000 primitive "
            "ops; split it");
}

TEST_F(Limits, TextSize) {
  std::string source = "warpfuse graph 1\nend\n#";
  source.resize(kMaxTextBytes + 1, '#');
  EXPECT_EQ(limit_error([&] { from_text(source); }),
            "graph text: 268435457 bytes are above the limit of 256 MiB; split the graph");
  source.pop_back();
  EXPECT_EQ(from_text(source).graph().size(), 0);

  g.input(std::move(source), DType::F32, {});
  EXPECT_EQ(limit_error([&] { to_text(g.graph()); }),
            "graph text: it would pass the limit of 256 MiB; shorten the names or split the graph");
}

}  // namespace
}  // namespace wf
