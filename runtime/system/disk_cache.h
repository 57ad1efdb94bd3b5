// Bytes by key, in a folder that the processes of one user share. There is no lock and no index:
// each entry is a file that appears whole, and its modification time is its last use.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace wf {

// A missing, foreign, read-only or full folder and a damaged entry are misses, and never errors.
class DiskCache {
 public:
  DiskCache(std::string folder, uint64_t limit_bytes);

  // By WARPFUSE_CACHE_DIR and WARPFUSE_CACHE_SIZE; none if it is turned off or has no place. A size
  // that cannot be read is an Argument error.
  static std::optional<DiskCache> from_environment();

  const std::string& folder() const { return folder_; }
  uint64_t limit_bytes() const { return limit_bytes_; }

  std::optional<std::string> find(std::string_view key) const;

  // Creates the folder if need be, and then evicts the least recently used down to the limit.
  void store(std::string_view key, std::string_view value) const;

 private:
  void trim() const;

  std::string folder_;
  uint64_t limit_bytes_;
};

}  // namespace wf
