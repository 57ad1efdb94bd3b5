// The process's threads for running blocks. They start when first needed, and a fork's child starts
// its own. Any number of threads may hand them work at once.
#pragma once

#include <cstddef>
#include <cstdint>

namespace wf::cpu {

// The most that a Work's `stack_bytes` may be.
constexpr size_t kMostStackBytes = size_t{4} << 20;

struct Work {
  // Runs the blocks from `first` up to `end`.
  void (*run)(const void* context, int64_t first, int64_t end) noexcept;
  const void* context;
  int64_t blocks;
  int threads = 1;           // at most; one thread runs all the blocks in a single call
  int64_t least_blocks = 1;  // in a call that is not the last
  size_t stack_bytes = 0;    // that `run` needs for its arrays
};

// Runs each block once, and returns when all have run.
// The caller is one of the threads if its stack has room; if it is the only one, no lock is taken.
void run_blocks(const Work& work);

}  // namespace wf::cpu
