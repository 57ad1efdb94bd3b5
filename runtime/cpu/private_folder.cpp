#include "runtime/cpu/private_folder.h"

#include <ftw.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "core/error.h"
#include "runtime/system/environment.h"
#include "runtime/system/files.h"

namespace wf::cpu {

std::vector<std::string> temporary_places() {
  std::vector<std::string> places = {"/tmp", "/var/tmp", "/dev/shm"};
  if (const auto chosen = environment("TMPDIR")) places.insert(places.begin(), real_path(*chosen));
  return places;
}

PrivateFolder::PrivateFolder(const std::vector<std::string>& places) {
  std::string failures;
  for (const std::string& place : places) {
    path_ = place + "/warpfuse-XXXXXX";
    if (mkdtemp(path_.data()) != nullptr) return;
    const std::string reason = std::generic_category().message(errno);
    failures += text("\n  {}: {}", quote(place), reason);
  }
  fail(ErrorCode::Unavailable,
       "cpu: cannot make a temporary folder; set TMPDIR to a folder that may be written. Tried:{}",
       failures);
}

PrivateFolder::~PrivateFolder() {
  constexpr int kOpenFolders = 4;
  const auto remove_one = [](const char* path, const struct stat*, int, FTW*) {
    std::remove(path);
    return 0;
  };
  nftw(path_.c_str(), remove_one, kOpenFolders, FTW_DEPTH | FTW_PHYS);
}

}  // namespace wf::cpu
