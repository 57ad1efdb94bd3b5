#include "runtime/cpu/thread_count.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <sstream>

#include "core/error.h"
#include "runtime/decimal.h"
#include "runtime/system/environment.h"
#include "runtime/system/files.h"

namespace wf::cpu {
namespace {

// Each is 0 until it is known.
constinit std::atomic<int> chosen_count = 0;
constinit std::atomic<int> default_count = 0;

// A child is often given processors of its own.
[[gnu::constructor]] void watch_forks() {
  pthread_atfork(nullptr, nullptr, [] { default_count = 0; });
}

// Version 2 has both numbers in one file. For no limit it says "max", and version 1 says -1.
std::optional<int> own_quota(const std::string& group) {
  std::istringstream numbers(contents_or_nothing(group + "/cpu.max") +
                             contents_or_nothing(group + "/cpu.cfs_quota_us") +
                             contents_or_nothing(group + "/cpu.cfs_period_us"));
  int64_t quota = 0;
  int64_t period = 0;
  if (!(numbers >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, kMostThreads));
}

// Those of the main thread, since the host may have pinned the one that calls.
int allowed_processors() {
  cpu_set_t allowed;
  if (sched_getaffinity(getpid(), sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

int find_default_count() {
  if (const auto given = environment("WARPFUSE_CPU_THREADS")) {
    const std::optional<int> count = parse_decimal<int>(*given);
    if (!count || *count > kMostThreads) {
      fail(ErrorCode::Argument,
           "WARPFUSE_CPU_THREADS is {}; give a whole number from 1 to {}, or 0 for one thread to "
           "each processor",
           quote(*given), kMostThreads);
    }
    if (*count > 0) return *count;
  }
  const auto quota = quota_of(contents_or_nothing("/proc/self/cgroup"), "/sys/fs/cgroup");
  return std::clamp(allowed_processors(), 1, quota.value_or(kMostThreads));
}

}  // namespace

int thread_count() {
  if (const int count = chosen_count) return count;
  if (const int count = default_count) return count;
  return default_count = find_default_count();
}

void set_thread_count(int count) {
  if (count < 0 || count > kMostThreads) {
    fail(ErrorCode::Argument,
         "cpu: cannot use {} threads; give a count from 1 to {}, or 0 for the default", count,
         kMostThreads);
  }
  default_count = 0;
  chosen_count = count;
}

// A line is "0::/path" in version 2, and "4:cpu,cpuacct:/path" in version 1. A container may see
// its own group at the root, whatever the path says.
std::optional<int> quota_of(const std::string& membership, const std::string& root) {
  std::optional<int> least;
  std::istringstream lines(membership);
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(lines, number, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    if (!controllers.empty() && text(",{},", controllers).find(",cpu,") == std::string::npos)
      continue;
    for (path += '/'; path.starts_with('/');) {
      path.erase(path.rfind('/'));
      const std::optional<int> quota = own_quota(text("{}/{}{}", root, controllers, path));
      if (quota && (!least || *quota < *least)) least = quota;
    }
  }
  return least;
}

}  // namespace wf::cpu
