#include "runtime/sim/named_barriers.h"

#include <algorithm>

#include "core/text.h"

namespace wf::sim {
namespace {

template <typename Visit>
void for_each_thread(const std::vector<Site>& warps, Visit visit) {
  for (Site site : warps) {
    for (int lane = 0; lane < kWarpSize; ++lane, ++site.thread) visit(site);
  }
}

}  // namespace

void NamedBarriers::start() { states_.fill({}); }

void NamedBarriers::arrive(const Site& warp, int64_t id, int threads) {
  if (id < 1 || id >= kBarrierIds) {
    fault(program_, warp, text("misused barrier: an id is 1 to {}, not {}", kBarrierIds - 1, id));
  }
  check_arrival(warp, static_cast<int>(id), threads);
  State& state = states_.at(id);
  state.threads = threads;
  state.warps.push_back(warp);
  if (std::ssize(state.warps) * kWarpSize == threads) open(static_cast<int>(id));
}

void NamedBarriers::check_arrival(const Site& warp, int id, int threads) const {
  if (threads < kWarpSize || threads % kWarpSize != 0) {
    fault(program_, warp, text("misused barrier: {} threads are not whole warps", threads));
  }
  const State& state = states_.at(id);
  // Otherwise it could have taken the place of one of the warps that passed.
  if (!ordering_.has_acquired(warp.block, ordering_.barrier_agent(warp.block, id), state.completed,
                              warp)) {
    fault(program_, warp,
          text("misused barrier: too many arrivals at barrier {}, since nothing orders this after "
               "the last threads that passed it",
               id));
  }
  if (state.warps.empty() || state.warps.front().statement == warp.statement) return;
  fault(program_, warp,
        text("misused barrier: {} waits at barrier {} {}", describe(program_, state.warps.front()),
             id, state.threads == threads ? "in another statement" : "with another count"));
}

void NamedBarriers::open(int id) {
  State& state = states_.at(id);
  Ordering::Gathered all = ordering_.nothing();
  for_each_thread(state.warps, [&](const Site& site) { ordering_.release(site, all); });
  const int agent = ordering_.barrier_agent(state.warps.front().block, id);
  const Ordering::SharedClock clock = ordering_.complete(all, agent);
  for_each_thread(state.warps, [&](const Site& site) { ordering_.acquire(site, clock); });
  state.completed = (*clock)[agent];
  state.warps.clear();
  ++completions_;
}

bool NamedBarriers::holds(const Site& warp, int64_t id) const {
  const std::vector<Site>& warps = states_.at(id).warps;
  return std::ranges::find(warps, warp.thread, &Site::thread) != warps.end();
}

std::string NamedBarriers::describe_barrier(int64_t id) const {
  const State& state = states_.at(id);
  return text("barrier {}, which has {} of its {} threads", id, state.warps.size() * kWarpSize,
              state.threads);
}

}  // namespace wf::sim
