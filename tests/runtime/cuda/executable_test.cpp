// Kernels with tensor maps and shared-out registers, seen through the fake driver.
#include "runtime/cuda/api.h"
#include "runtime/cuda/device.h"
#include "tests/core/codegen/ring_samples.h"
#include "tests/runtime/cuda/with_fake.h"

namespace wf {
namespace {

using Arguments = std::vector<uint64_t>;

// A tensor of each dtype, with a map of `rank` dimensions. A launch gives the maps' numbers.
Kernel mapping_kernel(const std::vector<DType>& dtypes, int rank) {
  samples::Writer w("mapping");
  for (const DType dtype : dtypes) {
    TensorMap map = {w.global(dtype), 0, {{1, 1, 16}}};
    for (int i = 1; i < rank; ++i) map.dimensions.push_back({1, 16, i});
    w.kernel.tensor_maps.push_back(map);
  }
  w.size("unused");
  return w.finish();
}

TEST(TensorMaps, EachLaunchEncodesThemInBytesAndPassesThemLast) {
  with_fake([](FakeDriver& fake) {
    const auto executable = cuda_device(0).build(mapping_kernel({DType::BF16, DType::F64}, 2));
    fake = {.watched = {0, 1, 3, 4}};
    const Arguments arguments = {0x1000, 0x8000, 7, 8, 100, 1, 30, 104, uint64_t(-2), 5, 1, 9, 6};
    executable->launch({.arguments = arguments});
    EXPECT_EQ(take_work(fake), (Calls{"cuTensorMapEncodeTiled in 100",
                                      "cuTensorMapEncodeTiled in 100", "cuLaunchKernel in 100"}));
    const std::vector<int> choices = {cu::kMapNoInterleave, cu::kMapNoSwizzle,
                                      cu::kMapPromote128Bytes, cu::kMapFillWithZeros};
    EXPECT_EQ(fake.maps.at(0),
              (FakeMap{cu::kMapUint16, 0x1010, {100, 30}, {208}, {16, 1}, {1, 1}, choices}));
    EXPECT_EQ(fake.maps.at(1),
              (FakeMap{cu::kMapUint64, 0x7ff0, {5, 9}, {48}, {16, 1}, {1, 1}, choices}));
    executable->launch({.arguments = arguments});
    EXPECT_EQ(fake.seen, (Arguments{0x1000, 0x8000, 0, 1, 0x1000, 0x8000, 2, 3}));
    expect_error(ErrorCode::Internal, {"takes 13", "5 arguments"},
                 [&] { executable->launch({.arguments = Arguments(5)}); });
  });
}

TEST(TensorMaps, ASwizzledOneIsEncodedSo) {
  with_fake([](FakeDriver& fake) {
    Kernel kernel = mapping_kernel({DType::BF16}, 1);
    kernel.tensor_maps[0] = {0, 0, {{1, 1, kLineElements}}, true};
    cuda_device(0).build(kernel)->launch({.arguments = Arguments{0x1000, 7, 0, 100, 1}});
    const std::vector<int> choices = {cu::kMapNoInterleave, cu::kMapSwizzle128Bytes,
                                      cu::kMapPromote256Bytes, cu::kMapFillWithZeros};
    EXPECT_EQ(fake.maps.at(0), (FakeMap{cu::kMapUint16, 0x1000, {100}, {}, {64}, {1}, choices}));
  });
}

TEST(Launches, OnlyADependentKernelMayStartEarly) {
  with_fake([](FakeDriver& fake) {
    Kernel kernel = mapping_kernel({DType::F32}, 1);
    kernel.tensor_maps.clear();
    kernel.block_shape = {16, 2, 3};
    const auto launch = [&](LaunchKind kind) {
      kernel.launch = kind;
      const auto executable = cuda_device(0).build(kernel);
      fake = {};
      executable->launch({.blocks = 5, .arguments = Arguments{0x1000, 7}, .stream = &fake});
      return take_work(fake);
    };
    Arguments expected = {5, 1, 1, 16, 2, 3, 0, std::bit_cast<uint64_t>(&fake), 0x1000, 7};
    EXPECT_EQ(launch(LaunchKind::Leading), Calls{"cuLaunchKernel in 100"});
    EXPECT_EQ(fake.launched, expected);
    EXPECT_EQ(launch(LaunchKind::Dependent), Calls{"cuLaunchKernelEx in 100"});
    expected.insert(expected.end(), {cu::kStartsEarly, 1});
    EXPECT_EQ(fake.launched, expected);
  });
}

TEST(TensorMaps, AnExtentOfOneGetsAStrideThatTheDriverTakes) {
  with_fake([](FakeDriver& fake) {
    const auto executable = cuda_device(0).build(mapping_kernel({DType::U8}, 5));
    executable->launch(
        {.arguments = Arguments{0x1000, 7, 0, 21, 1, 1, 21, 3, 64, 1, uint64_t{1} << 50, 1, 0}});
    EXPECT_EQ(fake.maps.at(0).type, cu::kMapUint8);
    EXPECT_EQ(fake.maps.at(0).strides, (Arguments{32, 64, 192, 192}));
    EXPECT_EQ(fake.maps.at(0).box, (std::vector<uint32_t>{16, 1, 2, 3, 4}));
  });
}

TEST(TensorMaps, OneThatTheEngineCannotAddressIsRefused) {
  with_fake([](FakeDriver& fake) {
    const auto executable = cuda_device(0).build(mapping_kernel({DType::F32}, 2));
    const auto launch = [&](uint64_t extent, uint64_t stride) {
      executable->launch({.arguments = Arguments{0x1000, 7, 0, 16, 1, extent, stride}});
    };
    expect_error(ErrorCode::Limit, {"extent 0"}, [&] { launch(0, 16); });
    expect_error(ErrorCode::Limit, {"extent 2147483649"}, [&] { launch(0x80000001, 16); });
    expect_error(ErrorCode::Limit, {"1099511627776 bytes"}, [&] { launch(2, uint64_t{1} << 38); });
    EXPECT_TRUE(fake.launched.empty());
    launch(0x80000000, 16);
    EXPECT_EQ(fake.maps.at(0).type, cu::kMapUint32);
  });
}

TEST(TensorMaps, TheyMustFitAmongTheParameters) {
  with_fake([](FakeDriver&) {
    // 30 pointers and a size take 244 bytes, which the first map's alignment makes 256.
    cuda_device(0).build(mapping_kernel(std::vector(30, DType::F32), 1));
    expect_error(ErrorCode::Limit, {"31 tensor maps", "4224 bytes", "4096"},
                 [] { cuda_device(0).build(mapping_kernel(std::vector(31, DType::F32), 1)); });
  });
}

TEST(TensorMaps, ADriverWithoutThemRunsOtherKernels) {
  with_fake([](FakeDriver& fake) {
    fake.missing = "cuTensorMapEncodeTiled";
    expect_error(ErrorCode::Unavailable, {"lacks cuTensorMapEncodeTiled"},
                 [] { cuda_device(0).build(samples::specialized_copy_kernel(LoadKind::Tma)); });
    cuda_device(0)
        .build(samples::specialized_copy_kernel(LoadKind::Bulk))
        ->launch({.arguments = Arguments{0x1000, 0x8000, 7}});
    EXPECT_EQ(fake.launched.at(3), 256);
  });
}

TEST(SetRegisters, AKernelThatCouldHangIsNotLoaded) {
  with_fake([](FakeDriver& fake) {
    const auto build = [&](int compiled, int threads, int planned, RegisterCounts counts) {
      fake.registers = compiled;
      cuda_device(0).build(
          samples::specialized_copy_kernel(LoadKind::Bulk, threads, planned, counts));
    };
    build(168, 384, 168, {40, 232});
    build(255, 256, 248, {40, 256});
    build(32, 384, 168, {168, 168});
    expect_error(ErrorCode::Internal, {"planned 168", "gave it 160"},
                 [&] { build(160, 384, 168, {40, 232}); });
    expect_error(ErrorCode::Internal, {"to 232", "gave it 255"},
                 [&] { build(255, 256, 168, {40, 232}); });
    EXPECT_EQ(take_work(fake).back(), "cuModuleUnload in 100, relaxed");
  });
}

}  // namespace
}  // namespace wf
