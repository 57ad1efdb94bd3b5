#include "runtime/cuda/nvrtc.h"

#include <dlfcn.h>

#include <filesystem>

#include "runtime/cuda/nvrtc_library.h"
#include "tests/runtime/cuda/checks.h"

namespace wf {
namespace {

constexpr const char* kSource =
    R"(extern "C" __global__ void k(float* x) { x[0] = x[1] * x[2] + x[3]; })";

void expect_compiles() {
  EXPECT_TRUE(compile_to_cubin(kSource, named_target("sm_80")).starts_with("\177ELF"));
}

// Runs `body` with NVRTC's path, in a process that has neither loaded it nor been told of it.
void with_unloaded_nvrtc(auto body) {
  constexpr const char* kHandover = "NVRTC_OF_PARENT_TEST";
  if (std::getenv(kHandover) == nullptr) {
    SKIP_IF_FAILS(rtc::library());
    setenv(kHandover, rtc::library().path.c_str(), 1);
  }
  in_fresh_process([&] {
    unsetenv("WARPFUSE_NVRTC");
    body(std::filesystem::path(std::getenv(kHandover)));
  });
}

TEST(NvrtcSearch, AMissingOneIsNamedAndTheNextCallLooksAgain) {
  with_unloaded_nvrtc([](const std::filesystem::path& file) {
    add_nvrtc_folder(file.parent_path());
    setenv("WARPFUSE_NVRTC", "/no/such/libnvrtc.so", 1);
    expect_error(ErrorCode::Unavailable, {"/no/such/libnvrtc.so", "pip install", "WARPFUSE_NVRTC"},
                 expect_compiles);
    setenv("WARPFUSE_NVRTC", file.c_str(), 1);
    expect_compiles();
  });
}

TEST(NvrtcSearch, AnotherLibraryIsNotTakenForIt) {
  in_fresh_process([] {
    setenv("WARPFUSE_NVRTC", "libm.so.6", 1);
    expect_error(ErrorCode::Unavailable, {"libm.so.6", "lacks nvrtcVersion"}, nvrtc_description);
  });
}

TEST(NvrtcSearch, LooksInAnAddedFolder) {
  with_unloaded_nvrtc([](const std::filesystem::path& file) {
    add_nvrtc_folder("/no/such/folder");
    add_nvrtc_folder(file.parent_path());
    expect_compiles();
    EXPECT_TRUE(nvrtc_description().ends_with(file.string())) << nvrtc_description();
  });
}

TEST(NvrtcSearch, TakesTheOneThatTheProcessHasLoaded) {
  with_unloaded_nvrtc([](const std::filesystem::path& file) {
    ASSERT_NE(dlopen(file.c_str(), RTLD_NOW), nullptr);
    expect_compiles();
    EXPECT_TRUE(nvrtc_description().ends_with(file.string())) << nvrtc_description();
  });
}

class Nvrtc : public testing::Test {
  void SetUp() override { SKIP_IF_FAILS(nvrtc_description()); }
};

TEST_F(Nvrtc, DoesNotContractAProductIntoAnFma) {
  const std::string ptx = compile_for_report(kSource, named_target("sm_90a")).ptx;
  EXPECT_NE(ptx.find("mul.rn.f32"), std::string::npos) << ptx;
  EXPECT_EQ(ptx.find("fma"), std::string::npos) << ptx;
}

TEST_F(Nvrtc, ReportsRegistersAndSpillsEveryTime) {
  // 200 values live at once, where 1024 threads have 64 registers each.
  const std::string source = R"(
      extern "C" __global__ void __launch_bounds__(1024) k(volatile float* x) {
        float held[200];
        #pragma unroll
        for (int i = 0; i < 200; ++i) held[i] = x[i];
        #pragma unroll
        for (int i = 0; i < 200; ++i) x[i] = held[199 - i];
      })";
  for (int attempt = 0; attempt < 2; ++attempt) {
    const CompileReport report = compile_for_report(source, named_target("sm_80"));
    EXPECT_GT(report.registers, 16);
    EXPECT_LE(report.registers, 64);
    EXPECT_GE(report.spill_bytes, 4 * (200 - 64));
    EXPECT_GE(report.stack_bytes, 4 * (200 - 64));
  }
}

TEST_F(Nvrtc, AReportWithNoRegisterLineIsAnError) {
  expect_error(ErrorCode::Internal, {"registers"},
               [] { compile_for_report("// no kernel", named_target("sm_80")); });
}

TEST_F(Nvrtc, AFailureCarriesTheLogAndTheSourceAndTheNextCallWorks) {
  expect_error(ErrorCode::Internal, {"\"nowhere\" is undefined", "// the last line"}, [] {
    compile_to_cubin("__global__ void k() { nowhere(); }\n// the last line", named_target("sm_80"));
  });
  expect_compiles();
}

TEST_F(Nvrtc, AnIgnoredSetmaxnregIsAFailureEveryTime) {
  const auto source = [](const char* bounds) {
    return text(R"(extern "C" __global__ void __launch_bounds__({}) k(float* x) {{
                     asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
                     x[0] = 1;
                   }})",
                bounds);
  };
  const Target target = named_target("sm_90a");
  EXPECT_EQ(compile_for_report(source("384, 1"), target).registers, 168);
  for (int attempt = 0; attempt < 2; ++attempt) {
    expect_error(ErrorCode::Internal, {"C7508"}, [&] { compile_to_cubin(source("384"), target); });
    expect_error(ErrorCode::Internal, {"C7508"},
                 [&] { compile_for_report(source("384"), target); });
  }
}

TEST_F(Nvrtc, SerialisedProductsAreAFailureEveryTime) {
  // A sum that is read between two products makes the second wait for the first.
  const auto source = [](const char* between) {
    const char* product = R"(asm volatile(
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;"
        : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w) : "l"(factor));)";
    return text(R"(extern "C" __global__ void k(float4* x, unsigned long long factor) {{
                     float4 d = *x;
                     asm volatile("wgmma.fence.sync.aligned;");
                     {0} {1} {0}
                     asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
                     *x = d;
                   }})",
                product, between);
  };
  const Target target = named_target("sm_90a");
  EXPECT_FALSE(compile_to_cubin(source(""), target).empty());
  const std::string serial = source("x[1].x = d.x;");
  for (int attempt = 0; attempt < 2; ++attempt) {
    expect_error(ErrorCode::Internal, {"overlap"}, [&] { compile_to_cubin(serial, target); });
    expect_error(ErrorCode::Internal, {"overlap"}, [&] { compile_for_report(serial, target); });
  }
}

TEST_F(Nvrtc, AnArchitectureThatItLacksIsUnavailable) {
  expect_error(ErrorCode::Unavailable, {"sm_990"},
               [] { compile_to_cubin(kSource, {.architecture = "sm_990"}); });
}

}  // namespace
}  // namespace wf
