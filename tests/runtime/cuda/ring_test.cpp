// Each kind of asynchronous load on a real GPU.
#include "tests/core/codegen/ring_samples.h"
#include "tests/runtime/cuda/gpu.h"

namespace wf {
namespace {

class RingOnGpu : public Gpu {
 protected:
  void expect_copies(const Kernel& kernel, int row) {
    constexpr int kBlocks = 3;
    constexpr int kSteps = 7;  // each slot goes through both parities, and back
    Values values;
    for (int i = 0; i < kBlocks * kSteps * row; ++i)
      values.push_back(Scalar::from_float(DType::F32, i));
    const Tensor out = output(DType::F32, values.size());
    std::vector<uint64_t> arguments = {upload(values).address(), out.address(), kSteps};
    for (const TensorMap& map : kernel.tensor_maps) {
      for (const Index& number : numbers_of(map))
        arguments.push_back(evaluate(number, {{kernel.sizes[0], kSteps}}));
    }
    run(kernel, kBlocks, arguments);
    EXPECT_TRUE(download(out) == values);
  }
};

TEST_F(RingOnGpu, AThreadSeesItsOwnLoadsOfEverySize) {
  for (const int vector : {1, 2, 4})
    expect_copies(samples::async_copy_kernel(vector), vector * samples::kThreads);
}

TEST_F(RingOnGpu, OneRoleSeesTheOthersLoads) {
  expect_copies(samples::specialized_copy_kernel(LoadKind::CpAsync), 256);
}

TEST_F(RingOnGpu, TheEngineLoadsForARoleThatHasTakenItsIssuersRegisters) {
  if (device().target().architecture != "sm_90a") GTEST_SKIP() << "it needs sm_90a";
  for (const LoadKind load : {LoadKind::Bulk, LoadKind::Tma}) {
    expect_copies(samples::specialized_copy_kernel(load), 256);
    expect_copies(samples::specialized_copy_kernel(load, 256, 248, {40, 256}), 256);
    expect_copies(samples::specialized_copy_kernel(load, 384, 168, {40, 232}), 512);
  }
}

}  // namespace
}  // namespace wf
