// The slots of one loop's streamed loads, and the steps of the protocol that guards them. Both
// inserters arrange these steps in a loop.
#pragma once

#include <optional>
#include <vector>

#include "core/lower/slots.h"

namespace wf {

// The threads that a buffered kernel's tile statements run on.
struct Teams {
  Team compute;
  Team async;  // if there are roles
};

class Ring {
 public:
  // It takes the streamed copies out of the loop's body. `earlier` counts the steps in the loop's
  // earlier runs, from which slots and phases carry on.
  Ring(Kernel& kernel, For& loop, Index earlier, Teams teams);

  // Throws unless a kernel's rings, between them, load as their plan asks.
  static void check(std::span<const Ring> rings);

  // For one thread, before a barrier that comes before all else.
  Block initialise() const;

  // Starts a step's loads, once its slot is free.
  Block fill(const Index& step) const;
  // Ends the plain loads of a pipeline, which stall here until their data has come.
  Block land(const Index& step) const;
  // Gives tiles the values that wait in registers, which is best done before more are asked for.
  Block take_registers(const Index& step) const;
  // The body, with its wait for the slot, its reads of it, and the slot's release. Groups of
  // cp.async loads are the caller's to commit and to wait for.
  Block consume(const Index& step, Block body) const;
  // What must follow a run of the loop, which has at least one step.
  Block finish(const Index& steps) const;
  // For the role that fills, after all the runs' steps: no block may exit while its peers have
  // slots left to release.
  Block drain(const Index& steps) const;

  // The async role. If it is one thread's work, that thread is chosen once and not in each step.
  Block as_role(Block async) const;

  const RingPlan& plan() const { return plan_; }
  bool is_empty() const { return members_.empty(); }
  bool has_async_moves() const { return async_moves_; }
  bool is_in_registers() const;
  bool spans_cluster() const { return spans_cluster_; }

 private:
  // How a load reaches its slot.
  enum class Route { Registers, Plain, CpAsync, Bulk, Tma };

  struct Member {
    Copy copy;
    Route route;
    std::vector<BufferId> slots;  // one for each stage in registers, or else one for them all
    int64_t slot_size = 0;
    BufferId carried = -1;  // between a pipeline's plain load and its landing
  };

  bool is_specialized() const { return plan_.buffering == Buffering::WarpSpecialized; }
  bool is_dense(Route route) const { return is_specialized() || route >= Route::Bulk; }
  const Team& loaders() const { return is_specialized() ? teams_.async : teams_.compute; }
  Route wanted_route() const;
  Route choose_route(const Copy& copy) const;
  bool can_take(const Copy& copy, Route route) const;
  Member add_member(Kernel& kernel, Copy copy, Route route) const;
  void add_mbarriers();

  Index slot_of(const Index& step) const { return (earlier_ + step) % plan_.stages; }
  SlotLoad load_of(const Member& member, const Index& step) const;
  ThreadLoads thread_loads(Kernel& kernel, const Member& member, const Index& step) const;
  std::optional<Block> engine_loads(Kernel& kernel, const Member& member, const Index& step) const;
  Block issue(const Index& step, bool awaits) const;
  int room_distance() const { return is_specialized() ? plan_.prefetch + 1 : plan_.stages; }
  Statement await_room(const Index& position) const;
  bool has_lone_issuer() const { return is_specialized() && !totals_.empty() && issuers_ == 1; }
  Block elected(size_t which, Block body) const;
  Block as_issuer(size_t which, Block body) const;
  Index place_of(const Member& member, const Index& step) const;
  Block release(const Index& step) const;
  bool releases_late() const;
  Block multiply(const Index& step, Block body) const;
  Block before_products() const;
  Block after_products(const Index& step) const;

  Kernel& kernel_;
  RingPlan plan_;
  Index variable_;  // the loop's, in terms of which the copies are
  // Names the step that is being filled. One past the end could overflow an index, so nothing that
  // follows from it may be hoisted out of the test for the end.
  Index filled_;
  Index earlier_;
  Teams teams_;
  std::vector<Member> members_;
  bool async_moves_ = false;
  bool plain_moves_ = false;
  bool spans_cluster_ = false;    // each block fills a part of its peers' slots
  std::vector<BufferId> totals_;  // of the tensor cores, if it is they that read the slots
  bool only_multiplies_ = true;   // so that nothing in a step needs its products
  int issuers_ = 0;
  std::optional<BufferId> full_;
  std::optional<BufferId> empty_;
};

}  // namespace wf
