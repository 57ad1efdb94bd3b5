#pragma once

#include <string>
#include <vector>

namespace wf::cpu {

// Where temporary folders may go, best first: TMPDIR, and then the system's usual places.
std::vector<std::string> temporary_places();

// A new folder that no other user may enter. It is removed with all that it holds.
class PrivateFolder {
 public:
  // In the first of `places` that allows it. If none does, that is an Unavailable error.
  explicit PrivateFolder(const std::vector<std::string>& places = temporary_places());
  ~PrivateFolder();
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;

  const std::string& path() const { return path_; }  // absolute

 private:
  std::string path_;
};

}  // namespace wf::cpu
