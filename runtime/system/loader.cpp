#include "runtime/system/loader.h"

#include <dlfcn.h>
#include <unistd.h>

#include <charconv>
#include <cstdint>
#include <cstring>

#include "core/text.h"
#include "runtime/system/files.h"

namespace wf {
namespace {

// glibc's cache is a header, entries and strings. Offsets count from the header, which a table in
// an older format may precede.
constexpr std::string_view kCacheMagic = "glibc-ld.so.cache1.1";
constexpr size_t kCacheHeaderBytes = 48;
constexpr size_t kCacheEntryBytes = 24;
constexpr size_t kNameOffset = 4;
constexpr size_t kPathOffset = 8;

bool exists(const std::string& path) { return access(path.c_str(), R_OK) == 0; }

// Those of the run paths and LD_LIBRARY_PATH, then the system's, for a dlopen from this library.
std::vector<std::string> search_folders() {
  Dl_info unused;
  void* self = nullptr;
  Dl_serinfo size;
  if (dladdr1(kCacheMagic.data(), &unused, &self, RTLD_DL_LINKMAP) == 0) return {};
  if (dlinfo(self, RTLD_DI_SERINFOSIZE, &size) != 0) return {};
  std::vector<Dl_serinfo> storage(size.dls_size / sizeof size + 1, size);
  if (dlinfo(self, RTLD_DI_SERINFO, storage.data()) != 0) return {};
  const Dl_serpath* paths = storage.front().dls_serpath;
  std::vector<std::string> folders;
  for (unsigned i = 0; i < size.dls_cnt; ++i) folders.emplace_back(paths[i].dls_name);
  return folders;
}

}  // namespace

std::optional<std::string> find_in_loader_cache(std::string_view cache, std::string_view name) {
  const size_t header = cache.find(kCacheMagic);
  if (header == std::string_view::npos) return std::nullopt;
  cache.remove_prefix(header);
  if (cache.size() < kCacheHeaderBytes) return std::nullopt;

  const auto number_at = [&](size_t offset) -> size_t {
    uint32_t number = 0;
    std::memcpy(&number, cache.data() + offset, sizeof number);
    return number;
  };
  const auto string_at = [&](size_t offset) {
    const size_t end = cache.find('\0', offset);
    return end == std::string_view::npos ? "" : cache.substr(offset, end - offset);
  };
  const size_t end = kCacheHeaderBytes + number_at(kCacheMagic.size()) * kCacheEntryBytes;
  if (end > cache.size()) return std::nullopt;
  for (size_t entry = kCacheHeaderBytes; entry < end; entry += kCacheEntryBytes) {
    if (string_at(number_at(entry + kNameOffset)) != name) continue;
    const std::string_view path = string_at(number_at(entry + kPathOffset));
    if (!path.empty()) return std::string(path);
  }
  return std::nullopt;
}

std::vector<std::string> files_for_library(const std::string& name) {
  std::vector<std::string> files;
  if (name.find('/') != std::string::npos) {
    if (exists(name)) files.push_back(name);
    return files;
  }
  for (const std::string& folder : search_folders()) {
    const std::string file = text("{}/{}", folder, name);
    if (!exists(file)) continue;
    files.push_back(file);
    // The loader's cache comes before the system's folders alone, and glibc does not mark those.
    if (!folder.starts_with("/lib") && !folder.starts_with("/usr/lib")) return files;
    break;
  }
  const auto cached = find_in_loader_cache(contents_or_nothing("/etc/ld.so.cache"), name);
  if (!cached || !exists(*cached)) return files;
  if (files.empty() || real_path(files.front()) != real_path(*cached)) files.push_back(*cached);
  return files;
}

bool is_mapped_from_existing_file(const void* address) {
  const auto wanted = reinterpret_cast<uintptr_t>(address);
  const std::string maps = contents_or_nothing("/proc/self/maps");
  // Each line starts with its range, as in "7f00a000-7f00b000".
  for (size_t at = 0, end; (end = maps.find('\n', at)) != std::string::npos; at = end + 1) {
    const std::string_view line(maps.data() + at, end - at);
    uintptr_t low = 0;
    uintptr_t high = 0;
    const char* dash = std::from_chars(&maps[at], &maps[end], low, 16).ptr;
    if (*dash == '-') std::from_chars(dash + 1, &maps[end], high, 16);
    if (low <= wanted && wanted < high) return !line.ends_with(" (deleted)");
  }
  return false;
}

}  // namespace wf
