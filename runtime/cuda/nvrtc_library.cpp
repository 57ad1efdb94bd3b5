#include "runtime/cuda/nvrtc_library.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <vector>

#include "core/error.h"
#include "runtime/cuda/library.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/system/brief_mutex.h"
#include "runtime/system/environment.h"
#include "runtime/system/exit_delay.h"
#include "runtime/system/files.h"
#include "runtime/system/loader.h"

namespace wf {
namespace rtc {
namespace {

constexpr std::array kFileNames = {"libnvrtc.so.13", "libnvrtc.so.12"};
constexpr const char* kInstallAdvice =
    "install it with `pip install nvidia-cuda-nvrtc` or with the CUDA toolkit, 12 or later, or set "
    "WARPFUSE_NVRTC to its file or folder";

std::atomic<bool> is_loaded = false;

struct AddedFolders {
  std::mutex& mutex = brief_mutex();
  std::vector<std::string> paths;
};

// Never destroyed: another thread may search while the process exits.
AddedFolders& added_folders() {
  static auto* const folders = new AddedFolders;
  return *folders;
}

struct Candidate {
  std::string file;
  bool only_if_loaded = false;
};

bool is_folder(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

// In the order in which to try them.
std::vector<Candidate> candidates() {
  std::vector<Candidate> found;
  const auto look_in = [&](const std::string& prefix, bool only_if_loaded = false) {
    for (const char* name : kFileNames) found.push_back({prefix + name, only_if_loaded});
  };
  if (const auto chosen = environment("WARPFUSE_NVRTC")) {
    if (!is_folder(*chosen)) return {{*chosen}};
    look_in(*chosen + "/");
    return found;
  }
  look_in("", true);
  {
    const std::lock_guard lock(added_folders().mutex);
    for (const std::string& folder : added_folders().paths) look_in(folder + "/");
  }
  look_in("");
  const std::optional<std::string> usual = "/usr/local/cuda";
  for (const auto& toolkit : {environment("CUDA_HOME"), environment("CUDA_PATH"), usual}) {
    if (!toolkit) continue;
    look_in(*toolkit + "/lib64/");
    look_in(*toolkit + "/lib/");
  }
  return found;
}

// NVRTC opens its builtins by name alone when it first compiles, and so finds them outside the
// loader's path only if they are already loaded. If they are not here, it may yet find them there.
void load_builtins(const Library& nvrtc) {
  const std::string folder = nvrtc.path.substr(0, nvrtc.path.rfind('/') + 1);
  const std::string file = text("{}libnvrtc-builtins.so.{}.{}", folder, nvrtc.major, nvrtc.minor);
  dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
}

Library find_functions(void* handle) {
  Library nvrtc;
  nvrtc.path = path_of(handle);
  const auto find = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(handle, name));
    if (function != nullptr) return;
    fail(ErrorCode::Unavailable, "cuda: {} is not a usable NVRTC, for it lacks {}; {}",
         quote(nvrtc.path), name, kInstallAdvice);
  };
#define WF_FIND(name, ...) find(nvrtc.name, "nvrtc" #name);
  WF_NVRTC_FUNCTIONS(WF_FIND)
#undef WF_FIND
  nvrtc.Version(&nvrtc.major, &nvrtc.minor);
  nvrtc.identity = file_identity(nvrtc.path);
  if (!is_mapped_from_existing_file(reinterpret_cast<void*>(nvrtc.Version))) nvrtc.identity.reset();
  return nvrtc;
}

Library load_library() {
  const ExitDelay delay;
  std::string failures;
  for (const auto& [file, only_if_loaded] : candidates()) {
    void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL | (only_if_loaded ? RTLD_NOLOAD : 0));
    if (handle != nullptr) {
      Library nvrtc = find_functions(handle);
      load_builtins(nvrtc);
      delay_exit_handlers();
      return nvrtc;
    }
    if (!only_if_loaded) failures += text("\n  {}", dlerror());
  }
  fail(ErrorCode::Unavailable,
       "cuda: cannot load NVRTC, NVIDIA's run-time compiler; {}. Tried{}:{}", kInstallAdvice,
       environment("WARPFUSE_NVRTC") ? " only what WARPFUSE_NVRTC names" : "", failures);
}

}  // namespace

const Library& library() {
  // An initialiser that throws runs again on the next call. Other threads may compile during exit.
  static const Library* const loaded = new Library(load_library());
  is_loaded = true;
  return *loaded;
}

std::optional<std::string> expected_identity() {
  if (is_loaded) return library().identity;
  for (const auto& [file, only_if_loaded] : candidates()) {
    if (void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD)) {
      const std::string path = path_of(handle);
      dlclose(handle);
      return file_identity(path);
    }
    if (only_if_loaded) continue;
    const std::vector<std::string> files = files_for_library(file);
    if (files.size() > 1) return std::nullopt;
    if (files.size() == 1) return file_identity(files.front());
  }
  return std::nullopt;
}

}  // namespace rtc

void add_nvrtc_folder(std::string folder) {
  auto& [mutex, paths] = rtc::added_folders();
  const std::lock_guard lock(mutex);
  if (std::ranges::find(paths, folder) == paths.end()) paths.push_back(std::move(folder));
}

std::string nvrtc_description() {
  const rtc::Library& nvrtc = rtc::library();
  return text("NVRTC {}.{} at {}", nvrtc.major, nvrtc.minor, nvrtc.path);
}

}  // namespace wf
