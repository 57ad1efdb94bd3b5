#include "runtime/system/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <ctime>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "core/error.h"
#include "runtime/system/digest.h"
#include "runtime/system/environment.h"
#include "runtime/system/files.h"

namespace wf {
namespace {

// About 8,000 kernels the size of a norm. Each store looks at every entry, which then takes 24 ms.
constexpr uint64_t kDefaultLimitBytes = uint64_t{64} << 20;
// Files take whole blocks.
constexpr uint64_t kBlockBytes = 4096;
// A write takes milliseconds. To remove a live one's file would only lose that entry.
constexpr time_t kAbandonedSeconds = 600;

constexpr size_t kDigestLength = 32;
// Another layout of entries needs another suffix.
constexpr std::string_view kEntrySuffix = ".wfcache";

std::string digest(std::string_view bytes) {
  return join(digest_of(bytes), "",
              [](char byte) { return text("{:02x}", static_cast<uint8_t>(byte)); });
}

std::string entry_name(std::string_view key) { return digest(key).append(kEntrySuffix); }

bool is_entry(std::string_view name) {
  return name.size() == kDigestLength + kEntrySuffix.size() && name.ends_with(kEntrySuffix);
}

// An entry is this and then its value. It covers the name, so that no entry can pass for another.
std::string checksum(const std::string& name, std::string_view value) {
  return digest(name + digest(value));
}

uint64_t space_for(uint64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes; }

void make_folders(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), 0700);
  }
}

// Under sudo, HOME may still be the user's, who could not remove what root left there.
bool is_another_users(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && status.st_uid != 0 && status.st_uid != geteuid();
}

uint64_t parse_size(const std::string& size) {
  uint64_t count = 0;
  const auto [end, problem] = std::from_chars(size.data(), size.data() + size.size(), count);
  const std::string_view unit = end;
  for (const auto& [name, shift] : {std::pair("", 0), {"K", 10}, {"M", 20}, {"G", 30}}) {
    const bool fits = count <= std::numeric_limits<uint64_t>::max() >> shift;
    if (problem == std::errc() && unit == name && fits) return count << shift;
  }
  fail(ErrorCode::Argument,
       "WARPFUSE_CACHE_SIZE is {}; give a whole number of bytes, or one with K, M or G such as "
       "500M, or 0 to turn the disk cache off",
       quote(size));
}

std::optional<std::string> chosen_folder() {
  if (auto folder = environment("WARPFUSE_CACHE_DIR")) return folder;
  // The XDG specification has relative paths ignored.
  for (const auto& [variable, below] :
       {std::pair("XDG_CACHE_HOME", "/warpfuse"), {"HOME", "/.cache/warpfuse"}}) {
    const auto base = environment(variable);
    if (base && base->starts_with('/') && !is_another_users(*base)) return *base + below;
  }
  return std::nullopt;
}

}  // namespace

DiskCache::DiskCache(std::string folder, uint64_t limit_bytes)
    : folder_(std::move(folder)), limit_bytes_(limit_bytes) {}

std::optional<DiskCache> DiskCache::from_environment() {
  const auto size = environment("WARPFUSE_CACHE_SIZE");
  const uint64_t limit_bytes = size ? parse_size(*size) : kDefaultLimitBytes;
  const auto folder = chosen_folder();
  if (limit_bytes == 0 || !folder) return std::nullopt;
  return DiskCache(*folder, limit_bytes);
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (!is_own_folder(folder_)) return std::nullopt;
  const std::string name = entry_name(key);
  const std::string path = folder_ + "/" + name;
  std::string entry;
  try {
    // Whoever may write to a folder above ours could have exchanged it since the check.
    entry = read_own_file(path);
  } catch (const Error&) {
    return std::nullopt;
  }
  if (entry.size() < kDigestLength) return std::nullopt;
  std::string value = entry.substr(kDigestLength);
  if (!entry.starts_with(checksum(name, value))) return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
  return value;
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  make_folders(folder_);
  if (!is_own_folder(folder_)) return;
  const std::string name = entry_name(key);
  const std::string entry = checksum(name, value).append(value);
  if (space_for(entry.size()) <= limit_bytes_) {
    try {
      // Not durable, since the checksum finds what a power failure has damaged.
      replace_file(folder_ + "/" + name, entry, {.owner_only = true});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): trimming may make room for the next
    }
  }
  trim();
}

// Each writer trims after it has written, so the last of them sees every entry. Those that trim at
// once choose the same victims. Files with other names are not ours, and are left alone.
void DiskCache::trim() const {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder_.c_str()), closedir);
  if (!listing) return;
  const int folder = dirfd(listing.get());

  struct Entry {
    std::pair<time_t, int64_t> last_use;
    std::string name;
    uint64_t space;
  };
  std::vector<Entry> entries;
  uint64_t total = 0;
  const time_t now = std::time(nullptr);
  while (const dirent* file = readdir(listing.get())) {
    const char* name = file->d_name;
    struct stat status = {};
    if (!is_entry(name) && !is_unfinished_file(name)) continue;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    if (is_entry(name)) {
      const uint64_t space = space_for(status.st_size);
      entries.push_back({{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, name, space});
      total += space;
    } else if (status.st_mtime < now - kAbandonedSeconds) {
      unlinkat(folder, name, 0);
    }
  }
  if (total <= limit_bytes_) return;

  std::ranges::stable_sort(entries, {}, &Entry::last_use);
  for (auto entry = entries.begin(); total > limit_bytes_; ++entry) {
    unlinkat(folder, entry->name.c_str(), 0);
    total -= entry->space;
  }
}

}  // namespace wf
