// Finding and loading NVRTC.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "runtime/cuda/api.h"

namespace wf::rtc {

struct Library {
#define WF_DECLARE(name, Returned, ...) Returned (*name)(__VA_ARGS__) = nullptr;
  WF_NVRTC_FUNCTIONS(WF_DECLARE)
#undef WF_DECLARE
  std::string path;
  // The file's real path, size and modification time, which tell one compiler from another. None if
  // the file has been replaced since the application loaded it.
  std::optional<std::string> identity;
  int major = 0;
  int minor = 0;

  bool at_least(int wanted_major, int wanted_minor) const {
    return std::pair(major, minor) >= std::pair(wanted_major, wanted_minor);
  }
};

// Never unloaded. Throws an Unavailable error if there is none.
const Library& library();

// The identity that library() has, or else that of the file which it would try first, if we can
// tell. This does not load NVRTC, which takes 20 ms from memory and 0.2 s or more from disk.
std::optional<std::string> expected_identity();

}  // namespace wf::rtc
