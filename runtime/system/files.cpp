#include "runtime/system/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "core/error.h"
#include "runtime/system/descriptor.h"

namespace wf {
namespace {

constexpr std::string_view kUnfinishedPrefix = ".warpfuse-";
constexpr std::string_view kUnfinishedSuffix = ".tmp";

// What is being done to which file, in the caller's words.
struct Attempt {
  const char* verb;
  const std::string& path;

  void check(bool succeeded) const {
    if (!succeeded) refuse(std::generic_category().message(errno));
  }
  void check_regular(const struct stat& status) const {
    if (S_ISDIR(status.st_mode)) refuse(std::generic_category().message(EISDIR));
    if (!S_ISREG(status.st_mode)) refuse("Not a regular file");
  }
  [[noreturn]] void refuse(const std::string& reason) const {
    fail(ErrorCode::File, "cannot {} {}: {}", verb, quote(path), reason);
  }
};

bool is_own(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// With the time, since containers that share a folder repeat each other's process numbers.
std::string unfinished_name() {
  static std::atomic<uint64_t> count = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return text("{}{}-{}-{:x}{}", kUnfinishedPrefix, getpid(), count++, now, kUnfinishedSuffix);
}

// Not every file system can, and by now the file is in place, so a failure is not reported.
void flush_folder(const std::string& path) {
  const Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.get() >= 0) fsync(folder.get());
}

std::string read_whole(const std::string& path, bool only_own) {
  const Attempt attempt = {"read", path};
  // Opening a pipe would otherwise wait for its writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat status = {};
  attempt.check(file.get() >= 0 && fstat(file.get(), &status) == 0);
  attempt.check_regular(status);
  if (only_own && !is_own(status)) attempt.refuse("Another user owns it or may write to it");

  // The size is only a hint: the file may grow, and those of /proc give 0.
  std::string contents(status.st_size + 1, '\0');
  size_t size = 0;
  while (true) {
    const ssize_t got =
        TEMP_FAILURE_RETRY(read(file.get(), contents.data() + size, contents.size() - size));
    attempt.check(got >= 0);
    if (got == 0) break;
    size += got;
    if (size == contents.size()) contents.resize(2 * size);
  }
  contents.resize(size);
  return contents;
}

}  // namespace

std::string read_file(const std::string& path) { return read_whole(path, /*only_own=*/false); }
std::string read_own_file(const std::string& path) { return read_whole(path, /*only_own=*/true); }

std::string contents_or_nothing(const std::string& path) try {
  return read_file(path);
} catch (const Error&) {
  return "";
}

bool is_own_folder(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && is_own(status);
}

std::string real_path(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), std::free);
  return real ? real.get() : path;
}

std::optional<std::string> file_identity(const std::string& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return text("{} of {} bytes at {}.{:09}", quote(real_path(path)), status.st_size,
              status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

void replace_file(const std::string& path, std::string_view contents, ReplaceOptions options) {
  const Attempt attempt = {"write", path};
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists) attempt.check_regular(old);
  const std::string destination = options.owner_only ? path : real_path(path);
  const std::string folder = destination.substr(0, destination.rfind('/') + 1);

  const std::string unfinished = folder + unfinished_name();
  const mode_t permissions = options.owner_only || exists ? 0600 : 0666;
  Descriptor file(open(unfinished.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions));
  attempt.check(file.get() >= 0);
  // This fails on a file system that has no permissions to keep.
  if (exists && !options.owner_only) fchmod(file.get(), old.st_mode & 0777);

  if (!file.write_all(contents) || (options.durable && fsync(file.get()) != 0) || !file.close() ||
      rename(unfinished.c_str(), destination.c_str()) != 0) {
    const int reason = errno;
    unlink(unfinished.c_str());
    attempt.refuse(std::generic_category().message(reason));
  }
  if (options.durable) flush_folder(folder + ".");
}

bool is_unfinished_file(std::string_view name) {
  return name.starts_with(kUnfinishedPrefix) && name.ends_with(kUnfinishedSuffix);
}

}  // namespace wf
