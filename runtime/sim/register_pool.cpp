#include "runtime/sim/register_pool.h"

#include "core/text.h"

namespace wf::sim {
namespace {

constexpr int kGroupWarps = kWarpGroupSize / kWarpSize;

// The counts that setmaxnreg takes.
constexpr int kLeastCount = 24;
constexpr int kMostCount = 256;
constexpr int kCountStep = 8;

}  // namespace

void RegisterPool::start() {
  const Kernel& kernel = *program_.kernel;
  groups_.assign(kernel.threads() / kWarpGroupSize, {.count = kernel.launch_registers});
  free_ = 0;
}

void RegisterPool::request(const Site& warp, int count) {
  if (count < kLeastCount || count > kMostCount || count % kCountStep != 0) {
    fault(program_, warp,
          text("bad register count: {} is not a multiple of {} from {} to {}", count, kCountStep,
               kLeastCount, kMostCount));
  }
  if (program_.kernel->launch_registers < 1) {
    fault(program_, warp,
          "bad register count: the kernel does not say how many it is launched with");
  }
  if (warp.thread / kWarpGroupSize >= std::ssize(groups_)) {
    fault(program_, warp,
          text("divergent register count: a block of {} threads ends within this warp group",
               program_.kernel->threads()));
  }
  Group& group = groups_[warp.thread / kWarpGroupSize];
  if (group.warps++ == 0) {
    group.first = warp;
    group.wanted = count;
  } else if (group.first.statement != warp.statement) {
    fault(program_, warp,
          text("divergent register count: {} is of the same warp group",
               describe(program_, group.first)));
  }
  while (grant_one()) ++completions_;
}

bool RegisterPool::grant_one() {
  for (Group& group : groups_) {
    if (group.warps < kGroupWarps || group.needed() > free_) continue;
    free_ -= group.needed();
    group = {.count = group.wanted};
    return true;
  }
  return false;
}

std::string RegisterPool::describe_request(const Site& warp) const {
  const Group& group = group_of(warp);
  if (group.warps < kGroupWarps) {
    return text("its warp group, of which {} of {} warps have come", group.warps, kGroupWarps);
  }
  return text("{} more registers, while {} of the block's {} are free", group.needed(), free_,
              program_.kernel->launch_registers * program_.kernel->threads());
}

}  // namespace wf::sim
