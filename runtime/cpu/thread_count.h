// How many threads one launch may use.
#pragma once

#include <optional>
#include <string>

namespace wf::cpu {

constexpr int kMostThreads = 1024;

// What was set; or else WARPFUSE_CPU_THREADS; or else the processors that the process may use. The
// default is found when first needed, and again after a fork or a count of 0.
int thread_count();

// 0 restores the default.
void set_thread_count(int count);

// The processors' worth of time, rounded up, that the tightest of a process's control groups and
// their ancestors allows. `membership` is the text of /proc/self/cgroup, and `root` their folder.
std::optional<int> quota_of(const std::string& membership, const std::string& root);

}  // namespace wf::cpu
