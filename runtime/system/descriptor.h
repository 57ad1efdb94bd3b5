#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <utility>

namespace wf {

// Owns an open file, unless its number is negative. A method that fails leaves the reason in errno.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int get() const { return number_; }

  // To an empty file.
  bool write_all(std::string_view bytes) const {
    // The kernel ends a process that writes past `ulimit -f`.
    if (rlimit limit = {}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes.size() > limit.rlim_cur) {
      errno = EFBIG;
      return false;
    }
    while (!bytes.empty()) {
      const ssize_t written = TEMP_FAILURE_RETRY(write(number_, bytes.data(), bytes.size()));
      if (written < 0) return false;
      bytes.remove_prefix(written);
    }
    return true;
  }

  // A network file system may report a full disk only here.
  bool close() { return ::close(std::exchange(number_, -1)) == 0 || errno == EINTR; }

 private:
  int number_;
};

}  // namespace wf
