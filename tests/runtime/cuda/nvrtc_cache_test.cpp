// compile_to_cubin with the disk cache on. Every compile is in a child that starts without NVRTC.
#include <dlfcn.h>

#include <chrono>

#include "runtime/cuda/nvrtc.h"
#include "runtime/system/environment.h"
#include "runtime/system/files.h"
#include "tests/runtime/cuda/checks.h"
#include "tests/runtime/cuda/processes.h"

namespace wf {
namespace {

bool nvrtc_is_loaded() {
  const std::string maps = read_file("/proc/self/maps");
  return maps.find("libnvrtc") != std::string::npos;
}

fs::path fake_nvrtc() {
  return fs::read_symlink("/proc/self/exe").replace_filename("libfake_nvrtc.so");
}

// As a package manager does it: a new file takes the name.
void install_fake(const fs::path& file, const std::string& padding = "") {
  fs::create_directories(file.parent_path());
  replace_file(file, read_file(fake_nvrtc()) + padding);
}

// Whether this very process compiled it.
bool compiles(const std::string& source = "kernel", const char* architecture = "sm_80") {
  const std::string cubin = compile_to_cubin(source, {.architecture = architecture});
  EXPECT_TRUE(cubin.ends_with(source)) << cubin;
  EXPECT_NE(cubin.find(architecture), std::string::npos) << cubin;
  return std::stoi(cubin) == getpid();
}

void expect_miss() {
  in_child([] { EXPECT_TRUE(compiles()); });
}

void expect_hit_without_loading() {
  in_child([] {
    EXPECT_FALSE(compiles());
    EXPECT_FALSE(nvrtc_is_loaded());
  });
}

struct Place {
  TemporaryFolder root;
  std::string cache = root / "cache";
  std::string nvrtc = root / "lib/libnvrtc.so.13";
};

void with_cache(const std::function<void(const Place&)>& body) {
  if (!exists(fake_nvrtc())) GTEST_SKIP() << fake_nvrtc() << " is not beside this program";
  in_fresh_process([&] {
    const Place place;
    setenv("WARPFUSE_CACHE_DIR", place.cache.c_str(), 1);
    unsetenv("WARPFUSE_CACHE_SIZE");
    body(place);
  });
}

void with_cache_and_fake(const std::function<void(const Place&)>& body) {
  with_cache([&](const Place& place) {
    install_fake(place.nvrtc);
    setenv("WARPFUSE_NVRTC", place.nvrtc.c_str(), 1);
    body(place);
  });
}

TEST(NvrtcCache, ASecondProcessGetsTheRealCubinWithoutLoadingNvrtc) {
  // The fresh process runs this too, and must not load it.
  if (status_of(start_child([] { _exit(error_from(nvrtc_description) ? 1 : 0); })) != 0) {
    GTEST_SKIP() << "there is no NVRTC";
  }
  with_cache([](const Place& place) {
    const auto compile = [] {
      return compile_to_cubin("__global__ void k(int* x) { *x = 1; }", named_target("sm_80"));
    };
    in_child([&] {
      replace_file(place.root / "first", compile());
      EXPECT_TRUE(nvrtc_is_loaded());
    });
    EXPECT_TRUE(compile().starts_with("\177ELF"));
    EXPECT_TRUE(compile() == read_file(place.root / "first"));
    EXPECT_FALSE(nvrtc_is_loaded());
  });
}

TEST(NvrtcCache, AnotherSourceOrTargetMisses) {
  with_cache_and_fake([](const Place&) {
    expect_miss();
    in_child([] {
      EXPECT_TRUE(compiles("kernel "));
      EXPECT_TRUE(compiles("kernel", "sm_90a"));
      EXPECT_FALSE(compiles());
    });
    expect_hit_without_loading();
  });
}

TEST(NvrtcCache, AnotherOrAReplacedNvrtcMisses) {
  with_cache_and_fake([](const Place& place) {
    expect_miss();
    const auto time = fs::last_write_time(place.nvrtc);
    fs::last_write_time(place.nvrtc, time - std::chrono::seconds(1));
    expect_miss();
    install_fake(place.nvrtc, "longer");
    fs::last_write_time(place.nvrtc, time);
    expect_miss();
    expect_hit_without_loading();

    const std::string other = place.root / "other/libnvrtc.so.13";
    install_fake(other, "longer");
    fs::last_write_time(other, time);
    setenv("WARPFUSE_NVRTC", other.c_str(), 1);
    expect_miss();
    fs::remove(other);
    expect_error(ErrorCode::Unavailable, {other}, [] { compiles(); });
  });
}

TEST(NvrtcCache, EveryWayToTheSameNvrtcHits) {
  with_cache_and_fake([](const Place& place) {
    expect_miss();
    fs::create_directory_symlink("lib", place.root / "link");
    setenv("WARPFUSE_NVRTC", (place.root / "link").c_str(), 1);
    expect_hit_without_loading();
    unsetenv("WARPFUSE_NVRTC");
    in_child([&] {
      ASSERT_NE(dlopen(place.nvrtc.c_str(), RTLD_NOW), nullptr);
      EXPECT_FALSE(compiles());
    });
    add_nvrtc_folder(place.root / "empty");
    add_nvrtc_folder(place.root / "lib");
    expect_hit_without_loading();
  });
}

TEST(NvrtcCache, AnNvrtcOnTheLoadersPathHitsWithoutLoading) {
  // The loader reads its path when the process starts, so the fresh one is handed a folder.
  const std::optional<std::string> path = environment("LD_LIBRARY_PATH");
  std::optional<TemporaryFolder> folder;
  if (!environment("FOLDER_OF_PARENT_TEST")) {
    setenv("FOLDER_OF_PARENT_TEST", folder.emplace().path().c_str(), 1);
    setenv("LD_LIBRARY_PATH", (folder->path() + (path ? ":" + *path : "")).c_str(), 1);
  }
  with_cache([](const Place&) {
    const std::string nvrtc = *environment("FOLDER_OF_PARENT_TEST") + "/libnvrtc.so.13";
    unsetenv("WARPFUSE_NVRTC");
    install_fake(nvrtc);
    expect_miss();
    expect_hit_without_loading();
    install_fake(nvrtc, "longer");
    expect_miss();
  });
  unsetenv("FOLDER_OF_PARENT_TEST");
  setenv("LD_LIBRARY_PATH", path.value_or("").c_str(), 1);
}

TEST(NvrtcCache, AFileThatDoesNotLoadIsNotCredited) {
  with_cache([](const Place& place) {
    install_fake(place.root / "lib/libnvrtc.so.12");
    replace_file(place.nvrtc, "no library");
    setenv("WARPFUSE_NVRTC", (place.root / "lib").c_str(), 1);
    expect_miss();
    in_child([] { EXPECT_FALSE(compiles()); });
    install_fake(place.root / "lib/libnvrtc.so.12", "longer");
    expect_miss();
  });
}

TEST(NvrtcCache, AnNvrtcThatIsReplacedWhileLoadedDoesNotWriteForTheNewOne) {
  with_cache_and_fake([](const Place& place) {
    in_child([&] {
      nvrtc_description();
      install_fake(place.nvrtc, "longer");
      EXPECT_TRUE(compiles());
    });
    expect_miss();
    in_child([&] {
      ASSERT_NE(dlopen(place.nvrtc.c_str(), RTLD_NOW), nullptr);
      install_fake(place.nvrtc, "longer still");
      EXPECT_TRUE(compiles());
    });
    expect_miss();
  });
}

TEST(NvrtcCache, AFailureIsNeverKept) {
  with_cache_and_fake([](const Place& place) {
    for (int attempt = 0; attempt < 2; ++attempt) {
      expect_error(ErrorCode::Internal, {"refused"}, [] { compiles("#error"); });
      expect_error(ErrorCode::Internal, {"ignored"}, [] { compiles("setmaxnreg"); });
    }
    EXPECT_FALSE(fs::exists(place.cache));
  });
}

TEST(NvrtcCache, ACorruptEntryIsRebuilt) {
  with_cache_and_fake([](const Place& place) {
    expect_miss();
    for (const auto& file : fs::directory_iterator(place.cache)) {
      fs::resize_file(file, file.file_size() - 1);
    }
    expect_miss();
    expect_hit_without_loading();
  });
}

TEST(NvrtcCache, ASizeOfZeroNeitherReadsNorWrites) {
  with_cache_and_fake([](const Place& place) {
    expect_miss();
    const auto before = names_in(place.cache);
    setenv("WARPFUSE_CACHE_SIZE", "0", 1);
    EXPECT_TRUE(compiles());
    EXPECT_TRUE(compiles("another"));
    EXPECT_EQ(names_in(place.cache), before);
  });
}

TEST(NvrtcCache, ProcessesThatStartTogetherLeaveOneEntryForEachKernel) {
  with_cache_and_fake([](const Place& place) {
    constexpr size_t kKernels = 20;
    in_children_at_once(8, [](int) {
      for (size_t i = 0; i < kKernels; ++i) compiles(text("kernel {}", i));
    });
    EXPECT_EQ(names_in(place.cache).size(), kKernels);
    for (size_t i = 0; i < kKernels; ++i) EXPECT_FALSE(compiles(text("kernel {}", i)));
    EXPECT_FALSE(nvrtc_is_loaded());
  });
}

}  // namespace
}  // namespace wf
