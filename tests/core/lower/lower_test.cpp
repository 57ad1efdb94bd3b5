// The shape of lowered kernels. What they compute is tested end to end, on `sim` and on a GPU.
#include "core/lower/lower.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/lower/passes.h"
#include "tests/core/planned.h"

namespace wf {
namespace {

Kernel lowered(const Planned& g, const std::vector<ValueId>& results) {
  const Step step = g.plan(results).steps.at(0);
  return lower(step.name, step.region, step.schedule, g.target);
}

template <typename Kind>
std::vector<Kind> all(const Block& block) {
  std::vector<Kind> found;
  for_each_statement(block, [&](const Statement& statement) {
    if (const auto* wanted = std::get_if<Kind>(&statement.kind())) found.push_back(*wanted);
  });
  return found;
}

std::vector<int> global_access_bytes(const Kernel& kernel) {
  std::vector<int> bytes;
  for (const Move& move : all<Move>(kernel.body)) {
    if (std::min(move.to, move.from) >= kernel.global_count()) continue;
    bytes.push_back(move.count * size_of(kernel.buffers[move.to].dtype));
  }
  return bytes;
}

Kernel rms_norm(const Shape& shape) {
  Planned g;
  const ValueId x = g.tensor(shape, DType::BF16);
  const ValueId weight = g.tensor({shape[1]}, DType::BF16);
  const ValueId epsilon = g.constant(Scalar::from_float(DType::F64, 1e-5));
  return lowered(g, {g.rms_norm(x, std::vector<int64_t>{-1}, weight, epsilon)});
}

TEST(Lower, ANormTouchesEachTensorOnceInWholeVectors) {
  const Kernel kernel = rms_norm({100, 4096});
  EXPECT_EQ(global_access_bytes(kernel), std::vector({16, 16, 16}));
  EXPECT_EQ(all<Barrier>(kernel.body).size(), 1);
}

TEST(Lower, ANormsWideTilesShareStorageWithItsNarrowOnes) {
  const Kernel kernel = rms_norm({100, 4096});
  std::map<std::optional<int>, std::set<DType>> dtypes;
  for (const Claim& claim : all<Claim>(kernel.body)) {
    dtypes[kernel.buffers[claim.buffer].storage].insert(kernel.buffers[claim.buffer].dtype);
  }
  EXPECT_TRUE(
      std::ranges::any_of(dtypes, [](const auto& entry) { return entry.second.size() > 1; }));
}

TEST(Lower, ShortRowsNeedNoSharedMemory) {
  const Kernel kernel = rms_norm({100, 128});
  EXPECT_EQ(kernel.shared_bytes, 0);
  EXPECT_TRUE(all<Barrier>(kernel.body).empty());
}

TEST(Lower, IndependentReductionsShareABarrier) {
  Planned g;
  const ValueId x = g.tensor({100, 4096});
  const Kernel kernel = lowered(g, {g.sum(x, 1), g.sum(g.apply(Op::Exp, {x}), 1)});
  EXPECT_EQ(all<Barrier>(kernel.body).size(), 1);
}

TEST(Lower, ARaggedEndLeavesTheRestInVectors) {
  Planned g;
  const Kernel kernel = lowered(g, {g.apply(Op::Exp, {g.tensor({1001})})});
  EXPECT_EQ(global_access_bytes(kernel), std::vector({16, 4, 16, 4}));
}

TEST(Lower, VectorsSurviveSlicesAndConcatenation) {
  Planned g;
  const ValueId x = g.tensor({100, 128}, DType::BF16);
  const ValueId half = g.number(64);
  const ValueId swapped = g.concat({g.slice(x, 1, half, {}, 1), g.slice(x, 1, {}, half, 1)}, 1);
  EXPECT_EQ(global_access_bytes(lowered(g, {swapped})), std::vector({16, 16, 16}));
}

TEST(Tidy, ARunTimeDivisorBecomesOneReciprocal) {
  Planned g;
  const Kernel kernel = lowered(g, {g.add(g.tensor({100, 24}), g.tensor({24}))});
  EXPECT_EQ(kernel.divisors.size(), 1);
  EXPECT_EQ(all<LetQuotient>(kernel.body).size(), 1);
}

// Whether a loop with this body has its one buffer claimed before it, and not in each step.
bool outlives_a_step(const std::function<Block(BufferId, const Index&)>& body) {
  Kernel kernel;
  const BufferId tile = kernel.add_buffer({.name = "tile", .size = 2});
  const Index step = Index::counter("step", 4);
  kernel.body = {For{step, 4, false, body(tile, step)}};
  return std::holds_alternative<Claim>(assign_storage(kernel).body.front().kind());
}

TEST(Storage, AValueThatOneStepMayLeaveForTheNextLivesThroughTheLoop) {
  const Index i = Index::counter("i", 2);
  const auto read = [](BufferId tile, const Index& at) {
    return Let{0, DType::F32, Read{tile, at}};
  };
  EXPECT_FALSE(outlives_a_step([&](BufferId tile, const Index& step) -> Block {
    return {If{Guard::less(step, 1), {Clear{tile, 0, 2}}, {For{i, 2, true, {Clear{tile, i, 1}}}}},
            read(tile, 1)};
  }));
  EXPECT_TRUE(outlives_a_step([&](BufferId tile, const Index& step) -> Block {
    return {If{Guard::less(step, 1), {Clear{tile, 0, 2}}, {Clear{tile, 0, 1}}}, read(tile, 1)};
  }));
  EXPECT_TRUE(outlives_a_step([&](BufferId tile, const Index& step) -> Block {
    return {For{i, 1 - step, false, {Clear{tile, 0, 2}}}, read(tile, 1)};
  }));
  EXPECT_TRUE(outlives_a_step([&](BufferId tile, const Index& step) -> Block {
    return {For{i, 2, true, {Clear{tile, i, 1}, If{Guard::less(0, step), {read(tile, 1 - i)}}}}};
  }));
}

TEST(Synchronise, ALoopAlsoWaitsBeforeItOverwritesWhatItRead) {
  Kernel kernel;
  const BufferId tile = kernel.add_tile("tile", DType::F32, {});
  const BufferId shared = kernel.add_buffer({.name = "shared", .space = Space::Shared, .size = 1});
  kernel.body = {For{Index::counter("i", 4), 4, false, {Copy{shared, tile}, Copy{tile, shared}}}};
  const Block body = all<For>(synchronise(kernel).body).at(0).body;
  ASSERT_EQ(body.size(), 4);
  EXPECT_TRUE(std::holds_alternative<Barrier>(body[0].kind()));
  EXPECT_TRUE(std::holds_alternative<Barrier>(body[2].kind()));
}

}  // namespace
}  // namespace wf
