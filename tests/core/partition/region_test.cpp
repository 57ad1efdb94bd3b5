// The regions that partitioning builds: their axes, and what their canonical form forgets.
#include <gtest/gtest.h>

#include <set>

#include "tests/core/planned.h"

namespace wf {
namespace {

Step only_step(const Partition& partition) {
  EXPECT_EQ(partition.steps.size(), 1);
  return partition.steps.at(0);
}

std::vector<int64_t> extents_of(const Step& step) {
  Substitution values;
  for (size_t i = 0; i < step.sizes.size(); ++i)
    values.emplace_back(step.region.sizes[i], step.sizes[i]);
  std::vector<int64_t> extents;
  for (const Axis& axis : step.region.axes) extents.push_back(evaluate(axis.extent, values));
  return extents;
}

std::string centred_region(const Shape& shape) {
  Planned g;
  const ValueId x = g.tensor(shape);
  const Step step = only_step(g.plan({g.add(x, g.sum(x, -1))}));
  return to_string(step.schedule) + to_string(step.region);
}

TEST(Region, DenseOperandsMergeIntoOneAxis) {
  Planned g;
  const ValueId sum = g.add(g.tensor({3, 5, 7}), g.tensor({3, 5, 7}));
  EXPECT_EQ(extents_of(only_step(g.plan({sum}))), Shape({105}));
}

TEST(Region, ABroadcastKeepsItsAxisApart) {
  Planned g;
  const ValueId sum = g.add(g.tensor({3, 5, 7}), g.tensor({7}));
  EXPECT_EQ(extents_of(only_step(g.plan({sum}))), Shape({15, 7}));
}

TEST(Region, ReshapesAreRefinedIntoCommonAxes) {
  Planned g;
  const ValueId groups = g.view(g.tensor({2, 12, 7}), {2, 3, 28});
  const ValueId centred = g.view(g.add(groups, g.sum(groups, -1)), {2, 12, 7});
  const Step step = only_step(g.plan({g.add(centred, g.tensor({12, 1}))}));
  EXPECT_EQ(extents_of(step), Shape({2, 3, 4, 7}));
  EXPECT_EQ(step.region.reduced_sets(), std::vector<AxisSet>{0b1100});
  EXPECT_EQ(step.region.loads().size(), 2);
}

TEST(Region, AxesFollowTheStridesOfTheLargestOperand) {
  Planned g;
  const ValueId x = g.tensor({40, 64});
  g.inputs[0].strides = {1, 40};
  const Step step = only_step(g.plan({g.sum(x, 0)}));
  EXPECT_EQ(extents_of(step), Shape({64, 40}));
  EXPECT_EQ(step.schedule.family, Family::Row);
}

TEST(Region, IndicesWidenWhenOnlyTheResultIsLarge) {
  for (const auto& [rows, dtype] : {std::pair(60000, DType::I32), std::pair(65537, DType::I64)}) {
    Planned g;
    const ValueId sum = g.add(g.tensor({rows, 1}, DType::I8), g.tensor({1, 32768}, DType::I8));
    EXPECT_EQ(only_step(g.plan({sum})).region.index_dtype, dtype);
  }
}

TEST(Facts, TheBatchIsNeverFixed) {
  std::set<std::string> kernels;
  for (int64_t rows = 2; rows <= 4100; rows += 1 + rows / 16)
    kernels.insert(centred_region({rows, 4096}));
  kernels.insert(centred_region({4096, 4096}));
  EXPECT_EQ(kernels.size(), 2);  // a few rows take more threads each
}

TEST(Facts, AWholeTensorsLengthIsNeverFixed) {
  std::set<std::string> kernels;
  for (int64_t rows = 2; rows <= 512; ++rows) {
    Planned g;
    const Step step = only_step(g.plan({g.reduce(Op::Sum, g.tensor({rows, 64}), {}, false)}));
    kernels.insert(to_string(step.schedule) + to_string(step.region));
  }
  EXPECT_EQ(kernels.size(), 1);
}

TEST(Facts, AnOffsetThatEqualsAStrideByChanceMakesNoNewKernel) {
  std::set<std::string> kernels;
  for (const int64_t rows : {1000, 1024, 1025}) {
    Planned g;
    const ValueId both = g.concat({g.tensor({rows, 1024}), g.tensor({rows, 1024})}, 0);
    kernels.insert(to_string(only_step(g.plan({g.add(both, g.tensor({1024}))})).region));
  }
  EXPECT_EQ(kernels.size(), 1);
}

TEST(Row, ABroadcastOperandCountsAgainstTheRegisters) {
  for (const auto& [adds, cluster] : {std::pair(false, 1), std::pair(true, 4)}) {
    Planned g;
    ValueId x = g.tensor({8, 4, 16384});
    if (adds) x = g.add(x, g.tensor({8, 1, 16384}));
    EXPECT_EQ(only_step(g.plan({g.softmax(Op::Softmax, x, -1)})).schedule.cluster, cluster);
  }
}

TEST(Facts, RowsThatNeedTheSameTileShareAKernel) {
  EXPECT_EQ(centred_region({9, 1001}), centred_region({9, 1003}));
}

TEST(Facts, AMisalignedBaseNarrowsOnlyItsOwnTensor) {
  Planned g;
  const ValueId sum = g.add(g.tensor({4096}), g.tensor({4096}));
  g.inputs[0].alignment = 4;
  const Step step = only_step(g.plan({sum}));
  EXPECT_EQ(step.schedule.vector, 4);
  EXPECT_EQ(step.region.tensors[0].alignment, 4);
  EXPECT_EQ(step.region.tensors[1].alignment, 16);
}

}  // namespace
}  // namespace wf
