// Runs a test in a process of its own that has loaded the fake driver.
#pragma once

#include <dlfcn.h>

#include <filesystem>
#include <utility>

#include "runtime/cuda/nvrtc.h"
#include "tests/runtime/cuda/checks.h"
#include "tests/runtime/cuda/fake/driver.h"

namespace wf {

using Calls = std::vector<std::string>;

void with_fake(auto body) {
  const std::filesystem::path file =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("libfake_cuda.so");
  if (!exists(file)) GTEST_SKIP() << file << " is not beside this program";
  SKIP_IF_FAILS(nvrtc_description());
  in_fresh_process([&] {
    setenv("WARPFUSE_CUDA_DRIVER", file.c_str(), 1);
    body(*static_cast<FakeDriver*>(dlsym(dlopen(file.c_str(), RTLD_NOW), "fake_driver")));
  });
}

// The calls since the last look, less those that only manage the thread's state.
inline Calls take_work(FakeDriver& fake) {
  std::erase_if(fake.calls, [](const std::string& call) {
    return call.starts_with("cuCtx") || call.starts_with("cuThread");
  });
  return std::exchange(fake.calls, {});
}

}  // namespace wf
