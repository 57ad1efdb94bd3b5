#pragma once

#include <array>
#include <cstdint>

#include "runtime/sim/mbarriers.h"
#include "runtime/sim/named_barriers.h"
#include "runtime/sim/register_pool.h"
#include "runtime/sim/wait_groups.h"

namespace wf::sim {

// What the warps of one block wait on, apart from the barriers that take them all.
struct BlockState {
  BlockState(const Program& program, Ordering& ordering)
      : mbarriers(program, ordering),
        named_barriers(program, ordering),
        queues{WaitGroups(program, ordering, Queue::Moves),
               WaitGroups(program, ordering, Queue::Mmas),
               WaitGroups(program, ordering, Queue::Stores)},
        register_pool(program) {}

  void start() {
    mbarriers.start();
    named_barriers.start();
    register_pool.start();
  }

  WaitGroups& groups_in(Queue queue) { return queues[static_cast<size_t>(queue)]; }

  // Grows whenever a warp that is held up may be able to go on.
  int64_t completions() const {
    return mbarriers.completions() + named_barriers.completions() + register_pool.completions();
  }

  Mbarriers mbarriers;
  NamedBarriers named_barriers;
  std::array<WaitGroups, kQueues> queues;
  RegisterPool register_pool;
};

}  // namespace wf::sim
