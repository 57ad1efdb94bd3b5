// How the device calls the driver, seen through a fake one.
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/cuda/device.h"
#include "runtime/cuda/nvrtc.h"
#include "tests/core/codegen/samples.h"
#include "tests/runtime/cuda/with_fake.h"

namespace wf {
namespace {

constexpr uint64_t kArguments[] = {0x123456789a0, 7};

TEST(Driver, AMissingOneIsNamedWithWhatToInstall) {
  in_fresh_process([] {
    setenv("WARPFUSE_CUDA_DRIVER", "/no/such/libcuda.so", 1);
    expect_error(ErrorCode::Unavailable, {"/no/such/libcuda.so", "install"}, cuda_device_count);
    setenv("WARPFUSE_CUDA_DRIVER", "libm.so.6", 1);
    expect_error(ErrorCode::Unavailable, {"lacks cuGetProcAddress_v2"}, driver_description);
  });
}

TEST(Driver, NoFailureToLoadIsRemembered) {
  with_fake([](FakeDriver& fake) {
    const std::string file = std::getenv("WARPFUSE_CUDA_DRIVER");
    setenv("WARPFUSE_CUDA_DRIVER", "/no/such/libcuda.so", 1);
    expect_error(ErrorCode::Unavailable, {"cannot load"}, cuda_device_count);
    setenv("WARPFUSE_CUDA_DRIVER", file.c_str(), 1);
    fake = {.missing = "cuMemPoolCreate"};
    expect_error(ErrorCode::Unavailable, {"lacks cuMemPoolCreate"}, cuda_device_count);
    fake = {.failing = "cuInit", .failure = 100};
    expect_error(ErrorCode::Unavailable, {"cuInit: as asked (FAKE_ERROR)"}, cuda_device_count);
    fake = {.failing = "cuDevicePrimaryCtxRetain", .failure = 2};
    expect_error(ErrorCode::OutOfMemory, {"cuDevicePrimaryCtxRetain"}, [] { cuda_device(0); });
    fake = {};
    EXPECT_EQ(cuda_device(0).name(), "cuda:0");
  });
}

TEST(Driver, EachOrdinalIsOneDeviceWithItsOwnTarget) {
  with_fake([](FakeDriver&) {
    EXPECT_EQ(&cuda_device(0), &cuda_device(0));
    EXPECT_EQ(cuda_device(0).target().architecture, "sm_90a");
    EXPECT_EQ(cuda_device(1).place(), (Place{Place::kCuda, 1}));
    const Target& target = cuda_device(1).target();
    EXPECT_EQ(std::tuple(target.architecture, target.capability, target.multiprocessors,
                         target.shared_bytes, target.registers),
              std::tuple("sm_86", 86, 7, 100000, 65536));
    expect_error(ErrorCode::Unavailable, {"sm_75", "sm_80 or later"}, [] { cuda_device(2); });
    expect_error(ErrorCode::Unavailable, {"cuda:3", "3 GPUs"}, [] { cuda_device(3); });
    expect_error(ErrorCode::Unavailable, {"cuda:-1"}, [] { cuda_device(-1); });
  });
}

TEST(Driver, ALaunchSwitchesContextOnlyIfItMust) {
  with_fake([](FakeDriver& fake) {
    const auto executable = cuda_device(1).build(samples::counting_kernel());
    fake = {.contexts = {101}};
    executable->launch({.blocks = 5, .arguments = kArguments, .stream = &fake});
    EXPECT_EQ(fake.calls, (Calls{"cuCtxGetCurrent in 101", "cuLaunchKernel in 101"}));
    EXPECT_EQ(fake.launched,
              (std::vector<uint64_t>{5, 1, 1, 128, 1, 1, 512, reinterpret_cast<uint64_t>(&fake),
                                     kArguments[0], kArguments[1]}));

    for (const std::vector<uintptr_t>& callers : {std::vector<uintptr_t>{}, {100}, {101, 55}}) {
      fake = {.contexts = callers};
      executable->launch({.arguments = kArguments});
      EXPECT_EQ(take_work(fake), Calls{"cuLaunchKernel in 101"});
      EXPECT_EQ(fake.contexts, callers);
    }
  });
}

TEST(Driver, TimingACopyWaitsOnlyForItsEventAndSparesOtherThreadsCaptures) {
  with_fake([](FakeDriver& fake) {
    Device& device = cuda_device(0);
    const auto timer = device.create_timer();
    int stream = 0;
    fake = {.capturing = &fake};
    EXPECT_TRUE(device.is_capturing(&fake));
    EXPECT_FALSE(device.is_capturing(&stream));
    EXPECT_EQ(device.cache_bytes(), 1 << 20);
    take_work(fake);

    timer->start(&stream);
    device.copy(&stream, &fake, sizeof stream, &stream);
    timer->stop(&stream);
    timer->seconds();
    EXPECT_EQ(take_work(fake),
              (Calls{"cuEventRecord in 100", "cuMemcpyAsync in 100", "cuEventRecord in 100",
                     "cuEventSynchronize in 100, relaxed", "cuEventElapsedTime in 100, relaxed"}));
  });
}

TEST(Driver, AFailedCallIsNamedAndLeavesTheThreadAsItWas) {
  with_fake([](FakeDriver& fake) {
    Device& device = cuda_device(0);
    fake = {.failing = "cuMemAlloc", .failure = 2};
    expect_error(ErrorCode::OutOfMemory, {"cuMemAlloc: as asked", "cuda:0 was asked for 8 bytes"},
                 [&] { device.allocate(8); });
    fake.failing = "cuModuleGetFunction";
    fake.failure = 500;
    expect_error(ErrorCode::Device, {"cuModuleGetFunction"},
                 [&] { device.build(samples::counting_kernel()); });
    EXPECT_EQ(take_work(fake).back(), "cuModuleUnload in 100, relaxed");
    EXPECT_TRUE(fake.contexts.empty());
    EXPECT_EQ(fake.capture_mode, 0);
  });
}

TEST(Driver, ThePoolIsNeverAskedForMoreThanTheCardHas) {
  with_fake([](FakeDriver& fake) {
    Device& device = cuda_device(0);
    take_work(fake);
    expect_error(ErrorCode::OutOfMemory, {"1099511627776 bytes of scratch memory"},
                 [&] { device.allocate_scratch(size_t{1} << 40, nullptr); });
    EXPECT_EQ(take_work(fake), Calls{});
  });
}

TEST(Driver, OneThatCannotLoadAKernelIsNamedWithItsCompilerAndTheRemedy) {
  with_fake([](FakeDriver& fake) {
    fake = {.failing = "cuModuleLoadData", .failure = 200};
    expect_error(ErrorCode::Device,
                 {nvrtc_description(), driver_description(), "update the driver"},
                 [] { cuda_device(0).build(samples::counting_kernel()); });
  });
}

TEST(Driver, ALaunchThatCannotBeExpressedIsRefused) {
  with_fake([](FakeDriver& fake) {
    const auto executable = cuda_device(0).build(samples::counting_kernel());
    expect_error(ErrorCode::Limit, {"4294967297 blocks"},
                 [&] { executable->launch({.blocks = 0x100000001, .arguments = kArguments}); });
    expect_error(ErrorCode::Internal, {"0 arguments"}, [&] { executable->launch({}); });
    executable->launch({.blocks = 0, .arguments = kArguments});
    EXPECT_TRUE(fake.launched.empty());
  });
}

TEST(Driver, ClustersNeedACardThatHasThemAndAGridThatTheyDivide) {
  with_fake([](FakeDriver& fake) {
    const Kernel kernel = samples::relay_kernel(4);
    expect_error(ErrorCode::Limit, {"clusters of 3", "sm_86 allows at most 1"},
                 [&] { cuda_device(1).build(kernel); });
    Kernel counting = samples::counting_kernel(65536);
    counting.cluster = 3;
    const auto executable = cuda_device(0).build(counting);
    EXPECT_TRUE(take_work(fake).back().starts_with("cuFuncSetAttribute"));
    expect_error(ErrorCode::Internal, {"4 blocks are not whole clusters of 3"},
                 [&] { executable->launch({.blocks = 4, .arguments = kArguments}); });
    executable->launch({.blocks = 6, .arguments = kArguments});
    EXPECT_EQ(fake.launched.at(0), 6);
  });
}

TEST(Driver, CallsThatWouldSpoilACaptureAreRelaxed) {
  with_fake([](FakeDriver& fake) {
    Device& device = cuda_device(0);
    take_work(fake);
    device.build(samples::counting_kernel(64 * 1024));
    EXPECT_EQ(take_work(fake),
              (Calls{"cuModuleLoadData in 100, relaxed", "cuModuleGetFunction in 100, relaxed",
                     "cuFuncSetAttribute in 100, relaxed", "cuModuleUnload in 100, relaxed"}));
    device.allocate_scratch(8, nullptr);
    device.release_scratch(device.allocate_scratch(8, nullptr), nullptr);
    EXPECT_EQ(take_work(fake),
              (Calls{"cuMemPoolCreate in 100, relaxed", "cuMemPoolSetAttribute in 100, relaxed",
                     "cuMemAllocFromPoolAsync in 100, relaxed",
                     "cuMemAllocFromPoolAsync in 100, relaxed", "cuMemFreeAsync in 100, relaxed"}));
    EXPECT_EQ(fake.capture_mode, 0);
  });
}

TEST(Driver, AForkedChildIsToldWhyAndNeverCallsTheDriver) {
  with_fake([](FakeDriver& fake) {
    auto executable = cuda_device(0).build(samples::counting_kernel());
    Device& device = cuda_device(0);
    device.fault_words(nullptr);
    fake.calls.clear();
    if (const pid_t child = fork(); child != 0) {
      int status = -1;
      waitpid(child, &status, 0);
      EXPECT_EQ(status, 0);
      executable->launch({.arguments = kArguments});
      EXPECT_EQ(take_work(fake), Calls{"cuLaunchKernel in 100"});
      return;
    }
    expect_error(ErrorCode::Unavailable, {"forked", "spawn"},
                 [&] { executable->launch({.arguments = kArguments}); });
    expect_error(ErrorCode::Unavailable, {"forked"}, [&] { device.poll(nullptr); });
    expect_error(ErrorCode::Unavailable, {"forked"}, [&] { device.fault_words(nullptr); });
    executable.reset();
    EXPECT_EQ(fake.calls, Calls{});
  });
}

TEST(Driver, ReleasingAfterTheDriverHasShutDownIsHarmless) {
  with_fake([](FakeDriver& fake) {
    auto executable = cuda_device(0).build(samples::counting_kernel());
    fake = {.failing = "cuCtxGetCurrent", .failure = 4};
    executable.reset();
    EXPECT_EQ(take_work(fake), (Calls{"cuGetErrorName", "cuGetErrorString"}));
  });
}

}  // namespace
}  // namespace wf
