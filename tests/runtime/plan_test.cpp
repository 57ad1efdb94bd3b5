#include "runtime/plan.h"

#include "tests/runtime/cuda/checks.h"

namespace wf {
namespace {

const Index kRows = Index::variable("rows", {1, Range::kUnbounded});

TEST(Geometry, TheNumbersOfTensorMapsFollowTheReciprocals) {
  const Kernel kernel = {
      .sizes = {kRows},
      .divisors = {kRows},
      .tensor_maps = {{0, 4 * kRows, {{100, 1, 8}, {kRows, 104, 2}}}, {1, 0, {{2 * kRows, 1, 8}}}}};
  EXPECT_EQ(geometry_of({.sizes = {7}}, kernel).arguments,
            (std::vector<uint64_t>{7, reciprocal(7), 28, 100, 1, 7, 104, 0, 14, 1}));
}

TEST(Geometry, TheLimitOnAGridAppliesToTheBlocksThatAreLaunched) {
  Kernel kernel = {.sizes = {kRows}, .blocks = kRows};
  const Step huge = {.sizes = {int64_t{1} << 32}};
  expect_error(ErrorCode::Limit, {"4294967296 blocks"}, [&] { geometry_of(huge, kernel); });
  kernel.most_blocks = 132;
  EXPECT_EQ(geometry_of(huge, kernel).blocks, 132);
  EXPECT_EQ(geometry_of({.sizes = {7}}, kernel).blocks, 7);
}

}  // namespace
}  // namespace wf
