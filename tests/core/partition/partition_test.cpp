#include <gtest/gtest.h>

#include <map>
#include <set>

#include "core/region/build.h"
#include "tests/core/planned.h"

namespace wf {
namespace {

// Sums along alternating axes, no two of which can share a kernel.
ValueId alternate(Planned& g, ValueId x, int rounds) {
  for (int i = 0; i < rounds; ++i) x = g.add(x, g.sum(x, i % 2));
  return x;
}

TEST(Partition, EmptyOutputsNeedNoKernel) {
  Planned g;
  EXPECT_TRUE(g.plan({g.sum(g.tensor({5, 0}), 0)}).steps.empty());
}

TEST(Partition, SiblingsShareTheirInput) {
  Planned g;
  const ValueId x = g.tensor({100, 64});
  const Partition partition = g.plan({g.sum(x, 1), g.apply(Op::Exp, {x})});
  ASSERT_EQ(partition.steps.size(), 1);
  EXPECT_EQ(partition.steps[0].bytes, (2 * 100 * 64 + 100) * 4);
}

TEST(Partition, ACutSaysWhy) {
  Planned g;
  const ValueId x = g.tensor({10, 10, 64});
  const Partition partition = g.plan({g.sum(x, 0), g.sum(x, 1)});
  ASSERT_EQ(partition.steps.size(), 2);
  EXPECT_EQ(partition.steps[1].reason,
            "apart from kernel 0 because no family takes their reductions together");
}

TEST(Partition, AReductionReadAtTwoPositionsGoesThroughMemory) {
  Planned g;
  const ValueId sums = g.sum(g.tensor({64, 32}), 1);
  const Partition partition = g.plan({g.add(sums, g.slice(sums, 0, {}, {}, -1))});
  ASSERT_EQ(partition.steps.size(), 2);
  EXPECT_EQ(partition.scratch_bytes, 64 * 4);
  EXPECT_NE(partition.steps[1].reason.find("two different positions"), std::string::npos);
}

TEST(Partition, ALongChainIsCutIntoFewKernelsMostlyAlike) {
  Planned g;
  const ValueId y = g.tensor({1000});
  ValueId x = g.tensor({1000});
  for (int i = 0; i < 5000; ++i) x = g.add(x, y);
  const Partition partition = g.plan({x});
  std::set<std::string> different;
  for (const Step& step : partition.steps) different.insert(to_string(step.region));
  EXPECT_LE(partition.steps.size(), 2 * 5000 / kMaxRegionNodes + 1);
  EXPECT_LT(different.size(), partition.steps.size());
}

TEST(Partition, NoKernelHasTooManyTensors) {
  Planned g;
  std::vector<ValueId> pieces;
  for (int i = 0; i < 300; ++i) pieces.push_back(g.tensor({4, 8}));
  for (const Step& step : g.plan({g.concat(pieces, 1)}).steps) {
    EXPECT_LE(step.tensors.size(), kMaxRegionTensors);
  }
}

TEST(Scratch, IntermediatesReuseTheRoomOfDeadOnes) {
  Planned g;
  const ValueId x = g.tensor({256, 512});
  const Partition partition = g.plan({alternate(g, x, 100)});
  EXPECT_GE(partition.steps.size(), 50);
  EXPECT_LE(partition.scratch_bytes, 4 * 256 * 512 * 4);
}

TEST(Scratch, TheTensorsOfOneKernelDoNotOverlap) {
  Planned g;
  const ValueId x = g.tensor({30, 50});
  for (const Step& step : g.plan({alternate(g, x, 40)}).steps) {
    std::map<int64_t, int64_t> ends;
    for (const Memory& memory : step.tensors) {
      if (memory.kind != Memory::Kind::Scratch) continue;
      const int64_t end = memory.position + element_count(memory.shape) * 4;
      EXPECT_TRUE(ends.emplace(memory.position, end).second);
    }
    int64_t taken = 0;
    for (const auto& [start, end] : ends) EXPECT_GE(start, std::exchange(taken, end));
  }
}

TEST(Pins, AKernelsOwnPinBeatsTheOneForAll) {
  Planned g;
  const ValueId x = g.tensor({10, 10, 64});
  set_pin(g.pins.all, "threads", "64");
  set_pin(g.pins.kernels[1], "threads", "32,4,2");
  const Partition partition = g.plan({g.sum(x, 0), g.sum(x, 1)});
  EXPECT_EQ(partition.steps.at(0).schedule.threads, BlockShape({64, 1, 1}));
  EXPECT_EQ(partition.steps.at(1).schedule.threads, BlockShape({32, 4, 2}));
}

}  // namespace
}  // namespace wf
