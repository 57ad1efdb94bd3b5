// The registers that a block was launched with, as its warp groups pass them to each other.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/sim/fault.h"

namespace wf::sim {

// Each `warp` is the site of a whole warp's lane 0.
class RegisterPool {
 public:
  explicit RegisterPool(const Program& program) : program_(program) {}

  void start();
  void request(const Site& warp, int count);
  // Until its whole group has asked, and there are enough.
  bool holds(const Site& warp) const { return group_of(warp).warps > 0; }
  // "8192 more registers, while 1024 of the block's 64512 are free"
  std::string describe_request(const Site& warp) const;

  int64_t completions() const { return completions_; }

 private:
  struct Group {
    int count = 0;  // for each thread
    int wanted = 0;
    int warps = 0;  // that have asked
    Site first;     // of them

    int needed() const { return (wanted - count) * kWarpGroupSize; }
  };

  const Group& group_of(const Site& warp) const { return groups_[warp.thread / kWarpGroupSize]; }
  bool grant_one();

  const Program& program_;
  std::vector<Group> groups_;
  int free_ = 0;
  int64_t completions_ = 0;
};

}  // namespace wf::sim
