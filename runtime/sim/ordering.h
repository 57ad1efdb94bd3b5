// Happens-before, for kernels in which more than whole-block barriers order accesses.
//
// Every access has an agent and a time. An agent is a thread, a thread's AsyncMoves, a warp's
// GroupMmas or its TensorStores, or the engine loads that count towards one mbarrier. A clock
// holds, for each agent, the time up to which its accesses are in order, and again the time up to
// which a proxy fence has followed them. A clock never changes once threads hold it, so those that
// have acquired the same things share one.
//
// Agents are those of one block. Of each other block, a clock holds the time of one of its
// barriers, and so stands for all that its threads knew there. Pushes between blocks hand these
// times on. But if the blocks share a ring, a clock holds the agents of them all.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "runtime/sim/fault.h"

namespace wf::sim {

constexpr int kBarrierIds = 16;  // of which 0 is the block's own

class Ordering {
 public:
  using Clock = std::vector<Time>;
  using SharedClock = std::shared_ptr<const Clock>;

  // What the arrivals at one mbarrier or barrier have released so far.
  struct Gathered {
    Clock clock;
    SharedClock last_joined;  // the next lane most likely has it too
  };

  explicit Ordering(const Program& program);

  // A warp takes a new time after each release, so that what it does later is not covered.
  Time tick() { return ++now_; }
  Time cluster_start() const { return cluster_start_; }
  void start_cluster(int32_t first_block);
  // These return the time at which the threads go on.
  Time pass_block_barrier(int rank);
  Time pass_cluster_barrier();

  // The same execution, as an access that another agent makes for the thread.
  Site as_async_move(Site site) const;
  Site as_warp_agent(Site site, Queue queue) const;
  Site as_engine_load(Site site, int32_t block, int mbarrier);
  Site as_push(Site site, int rank, int mbarrier);
  // Whether it is the engine's or the tensor cores', which need no proxy fence between them.
  bool is_by_proxy(const Site& site) const {
    return !is_push(site) && site.agent % block_agents_ >= first_warp_agent_;
  }
  bool is_push(const Site& site) const { return site.agent >= fenced_; }
  int mbarrier_agent(int32_t block, int mbarrier) const {
    return first_of(block) + first_mbarrier_ + mbarrier;
  }
  int barrier_agent(int32_t block, int id) const { return first_of(block) + first_barrier_ + id; }

  // Whether the earlier access has finished, as far as the thread at `now` can know.
  bool precedes(const Site& earlier, const Site& now) const {
    if (is_push(earlier)) return has_landed(earlier, now);
    if (!share_clocks(earlier.block, now.block)) {
      // A push is trusted to follow the reads before it, and not to bring the stores.
      const bool is_store = program_.targets[earlier.statement] != nullptr;
      return is_store ? is_published(earlier, 0)
                      : has_acquired(earlier.block, earlier.agent, earlier.time, now);
    }
    const int agent = agent_of(earlier);
    const Thread& thread = thread_at(now);
    if (agent == thread_agent(now) || earlier.time <= (*thread.acquired)[agent]) return true;
    for (const Queue queue : queues_) {
      if (agent == queue_agent(now, queue)) return earlier.time <= thread.landed_in(queue);
    }
    return false;
  }
  // For an access that precedes: whether a proxy fence lies on the way.
  bool is_fenced(const Site& earlier, const Site& now) const;
  // Whether a thread of the same block is known to have got past a statement. That is less than
  // `precedes`: an arrival after AsyncMoves shows it, and releases none of the thread's accesses.
  bool has_passed(const Site& earlier, const Clock& clock) const;
  bool has_passed(const Site& earlier, const Site& now) const;
  // Whether the thread has acquired what an agent of that block did up to this time, such as the
  // phase that `complete` ended then.
  bool has_acquired(int32_t block, int agent, Time time, const Site& now) const;

  Gathered nothing() const { return {*empty_, empty_}; }
  void release(const Site& site, Gathered& into) const;
  void release_async_moves(const Site& site, Gathered& into) const;
  void release_to_peer(const Site& site, Gathered& into) const;
  // What the thread has acquired, and none of its own accesses.
  void pass_on(const Site& site, Gathered& into) const { pass_on_acquired(thread_at(site), into); }
  SharedClock complete(Gathered& gathered, int agent);
  void acquire(const Site& site, const SharedClock& clock);
  // The thread has waited for the work in this queue up to this time.
  void land(const Site& site, Queue queue, Time until) {
    thread_at(site).landed[static_cast<size_t>(queue)] = until;
  }
  void fence(const Site& site);

 private:
  // What a thread knows of itself stays out of its clock, which it could otherwise not share.
  struct Thread {
    SharedClock acquired;
    std::array<Time, kQueues> landed = {};
    Time fenced = 0;
    Time landed_and_fenced = 0;  // of its AsyncMoves

    Time landed_in(Queue queue) const { return landed[static_cast<size_t>(queue)]; }
  };

  // The last clock that was made, for the other lanes that need the same one.
  struct Derived {
    SharedClock from, with, result;
  };

  size_t position(const Site& site) const {
    return static_cast<size_t>(site.block - first_block_) * threads_per_block_ + site.thread;
  }
  Thread& thread_at(const Site& site) { return threads_[position(site)]; }
  const Thread& thread_at(const Site& site) const { return threads_[position(site)]; }
  bool share_clocks(int32_t a, int32_t b) const {
    return a == b || (ranks_ > 1 && a / ranks_ == b / ranks_);
  }
  int first_of(int32_t block) const { return ranks_ == 1 ? 0 : block % ranks_ * block_agents_; }
  int thread_agent(const Site& site) const { return first_of(site.block) + site.thread; }
  int agent_of(const Site& site) const {
    return site.agent == site.thread ? thread_agent(site) : site.agent;
  }
  int queue_agent(const Site& site, Queue queue) const {
    if (queue == Queue::Moves) return threads_per_block_ + thread_agent(site);
    return first_of(site.block) + first_warp_agent_ + site.thread / kWarpSize * 2 +
           (queue == Queue::Stores ? 1 : 0);
  }
  bool has_landed(const Site& push, const Site& now) const;
  bool is_published(const Site& earlier, int half) const;
  void pass_on_acquired(const Thread& thread, Gathered& into) const;
  SharedClock join_block(int rank, bool whole_cluster);

  const Program& program_;
  int threads_per_block_;
  int ranks_;                  // whose agents a clock holds
  std::vector<Queue> queues_;  // that the kernel uses
  // Places among a block's agents. The threads come first, and then their AsyncMoves if any.
  int first_warp_agent_;
  int first_mbarrier_;
  int first_barrier_;
  int first_rank_;
  int cluster_barrier_;
  int block_agents_;
  int fenced_;  // where the second half begins, which only kernels with engine loads have

  Time now_ = 0;
  Time cluster_start_ = 0;
  int32_t first_block_ = 0;
  SharedClock empty_;
  std::vector<Thread> threads_;  // of the whole cluster, or none if the kernel needs no clocks
  std::vector<SharedClock> published_;  // for each rank, its clock at the last cluster barrier
  std::vector<std::map<Time, SharedClock>> at_barriers_;  // for each rank, if there are pushes
  Derived joined_;
  Derived with_fence_;
};

}  // namespace wf::sim
