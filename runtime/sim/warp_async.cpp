// A warp's instructions for loads that land later, and for waiting on part of a block.
#include <cstring>
#include <utility>
#include <vector>

#include "core/match.h"
#include "core/text.h"
#include "runtime/sim/warp.h"

namespace wf::sim {
namespace {

// The hardware does not say which, so a kernel that takes it for lane 0 should fail here.
constexpr int kElectedLane = 13;

}  // namespace

// Waiting -------------------------------------------------------------------------------------

void Warp::hold_if(bool held) {
  state_ = held ? State::Held : State::Ready;
  if (held) --next_;
}

Warp::State Warp::retry() {
  std::visit([this](const auto& kind) { execute(kind); }, program_.instructions[next_++].operation);
  return state_;
}

Site Warp::held_site() const { return site(held_lanes_ == 0 ? 0 : std::countr_zero(held_lanes_)); }

std::string Warp::describe_hold() const {
  return match(
      program_.instructions[next_].operation,
      [&](const code::AwaitPhase& await) {
        return block_state_.mbarriers.describe_phase(
            request(Direction::Read, await.mbarrier, std::countr_zero(held_lanes_)));
      },
      [&](const code::AwaitNamed& await) {
        return block_state_.named_barriers.describe_barrier(index(await.id, 0));
      },
      [&](const auto&) { return block_state_.register_pool.describe_request(site()); });
}

// Mbarriers -----------------------------------------------------------------------------------

void Warp::execute(const code::InitMbarrier& init) {
  for_active_lanes([&](int lane) {
    const Request at = request(Direction::Write, init.mbarrier, lane);
    block_state_.mbarriers.init(at, init.arrivals);
    memory_.access(init.mbarrier.buffer, at);
  });
}

// After the thread has arrived at the rendezvous, it is too late for that to release anything.
void Warp::execute(const code::Publish& /*publish*/) {
  if (!arrived_) for_active_lanes([&](int lane) { block_state_.mbarriers.publish(site(lane)); });
}

// The bytes move at once, since an access that could tell is a race.
void Warp::execute(const code::Push& push) {
  for_active_lanes([&](int lane) {
    const int64_t rank = index(push.peer, lane);
    const Request at = request(Direction::Write, push.mbarrier, lane);
    Request write = request(Direction::Write, push.memory, lane);
    memory_.check_peer(rank, write);
    Mbarriers& theirs = cluster_[rank].mbarriers;
    write.site = ordering_.as_push(write.site, static_cast<int>(rank), theirs.number(at));
    theirs.start_push(at, write.site, write.bytes());
    store_vector(memory_.access_shared(rank, write, write.bytes()), push.registers, lane);
  });
}

void Warp::execute(const code::ArriveOn& arrive) {
  for_active_lanes([&](int lane) {
    const Request at = request(Direction::Write, arrive.mbarrier, lane);
    const int64_t rank = arrive.peer ? index(*arrive.peer, lane) : own_rank();
    memory_.check_peer(rank, at);
    cluster_[rank].mbarriers.arrive(at, arrive.after);
  });
  time_ = ordering_.tick();
}

void Warp::execute(const code::ExpectBytes& expect) {
  for_active_lanes([&](int lane) {
    block_state_.mbarriers.expect(request(Direction::Write, expect.mbarrier, lane),
                                  index(expect.bytes, lane));
  });
}

// Each lane passes on its own, and the warp goes on when all have.
void Warp::execute(const code::AwaitPhase& await) {
  if (state_ != State::Held) held_lanes_ = active_;
  for (Lanes rest = held_lanes_; rest != 0; rest &= rest - 1) {
    const int lane = std::countr_zero(rest);
    if (block_state_.mbarriers.try_wait(request(Direction::Read, await.mbarrier, lane),
                                        index(await.parity, lane), await.for_peers)) {
      held_lanes_ &= ~(Lanes{1} << lane);
    }
  }
  hold_if(held_lanes_ != 0);
}

// Loads ---------------------------------------------------------------------------------------

// The bytes move at once, since an access that could tell is a race.
void Warp::execute(const code::AsyncLoad& load) {
  for_active_lanes([&](int lane) {
    Request read = request(Direction::Read, load.from, lane);
    Request write = request(Direction::Write, load.to, lane);
    if (read.bytes() != 4 && read.bytes() != 8 && read.bytes() != kMaxAccessBytes) {
      fault(program_, read.site,
            text("misaligned: an async move takes 4, 8 or 16 bytes, not {}", read.bytes()));
    }
    read.site = write.site = ordering_.as_async_move(read.site);
    const std::byte* from = memory_.access(load.from.buffer, read);
    std::memcpy(memory_.access(load.to.buffer, write), from, read.bytes());
    block_state_.groups_in(Queue::Moves).add(read.site);
  });
}

void Warp::execute(const code::Commit& commit) {
  if (commit.queue == Queue::Mmas) {
    check_whole_warp("product");
    registers_.commit_mmas();
  }
  for_active_lanes([&](int lane) { block_state_.groups_in(commit.queue).commit(site(lane)); });
  time_ = ordering_.tick();
}

void Warp::execute(const code::AwaitGroups& await) {
  if (await.queue == Queue::Mmas) {
    check_whole_warp("product");
    registers_.await_mmas(await.pending);
  }
  for_active_lanes(
      [&](int lane) { block_state_.groups_in(await.queue).await(site(lane), await.pending); });
}

void Warp::execute(const code::Fence& /*fence*/) {
  for_active_lanes([&](int lane) { ordering_.fence(site(lane)); });
  time_ = ordering_.tick();
}

template <typename Move>
void Warp::start_engine_loads(const code::Elements& mbarrier, int rank, Move move) {
  Mbarriers& counters = cluster_[rank].mbarriers;
  for_active_lanes([&](int lane) {
    const Request at = request(Direction::Write, mbarrier, lane);
    const Site load =
        ordering_.as_engine_load(at.site, block_ - own_rank() + rank, counters.number(at));
    counters.start_load(at, load, move(load, lane));
  });
}

void Warp::execute(const code::LoadRun& run) {
  start_engine_loads(run.mbarrier, own_rank(), [&](const Site& load, int lane) {
    return engine_.load_run(load, {run.to.buffer, index(run.to.index, lane)},
                            {run.from.buffer, index(run.from.index, lane)}, index(run.count, lane));
  });
}

std::vector<int64_t> Warp::indices(const std::vector<Slot>& slots, int lane) const {
  std::vector<int64_t> values;
  values.reserve(slots.size());
  for (const Slot slot : slots) values.push_back(index(slot, lane));
  return values;
}

void Warp::execute(const code::LoadBox& box) {
  for (int rank = 0; rank < std::ssize(cluster_); ++rank) {
    if (!box.to_cluster && rank != own_rank()) continue;
    start_engine_loads(box.mbarrier, rank, [&](const Site& load, int lane) {
      return engine_.load_box(load, rank, {box.to.buffer, index(box.to.index, lane)}, box.map,
                              indices(box.origin, lane));
    });
  }
}

void Warp::execute(const code::StoreBox& box) {
  for_active_lanes([&](int lane) {
    const Site store = ordering_.as_warp_agent(site(lane), Queue::Stores);
    engine_.store_box(store, {box.from.buffer, index(box.from.index, lane)}, box.map,
                      indices(box.origin, lane));
    block_state_.groups_in(Queue::Stores).add(store);
  });
}

// Parts of a block ----------------------------------------------------------------------------

void Warp::execute(const code::MeetLanes& /*meet*/) {
  check_whole_warp("barrier");
  Ordering::Gathered all = ordering_.nothing();
  for_active_lanes([&](int lane) { ordering_.release(site(lane), all); });
  const auto clock = std::make_shared<const Ordering::Clock>(std::move(all.clock));
  for_active_lanes([&](int lane) { ordering_.acquire(site(lane), clock); });
  time_ = ordering_.tick();
}

void Warp::execute(const code::ArriveNamed& arrive) {
  check_whole_warp("barrier");
  const int64_t id = index(arrive.id, 0);
  for_active_lanes([&](int lane) {
    if (index(arrive.id, lane) == id) return;
    fault(program_, site(),
          text("divergent barrier: it gives the id {}, and thread {} of the same warp gives {}", id,
               first_thread_ + lane, index(arrive.id, lane)));
  });
  block_state_.named_barriers.arrive(site(), id, arrive.threads);
  time_ = ordering_.tick();
}

void Warp::execute(const code::AwaitNamed& await) {
  hold_if(block_state_.named_barriers.holds(site(), index(await.id, 0)));
}

void Warp::execute(const code::RequestRegisters& registers) {
  check_whole_warp("register count");
  block_state_.register_pool.request(site(), registers.count);
}

void Warp::execute(const code::AwaitRegisters& /*await*/) {
  hold_if(block_state_.register_pool.holds(site()));
}

void Warp::execute(const code::KeepElected& /*keep*/) {
  check_whole_warp("election");
  active_ = Lanes{1} << kElectedLane;
}

void Warp::execute(const code::TakeRoles& roles) {
  const Lanes async = std::exchange(active_, static_cast<Lanes>(slots_[roles.saved][0]));
  check_whole_warp("choice of roles");
  has_role_ = true;
  if (async == 0) {
    next_ = roles.compute;
  } else if (async != kAllLanes) {
    lanes_ = active_ = async;
    state_ = State::Forking;
  }
}

Warp Warp::fork() {
  state_ = State::Ready;
  Warp compute = *this;
  compute.lanes_ = compute.active_ = ~lanes_;
  compute.next_ = std::get<code::TakeRoles>(program_.instructions[next_ - 1].operation).compute;
  return compute;
}

void Warp::execute(const code::Exit& /*exit*/) {
  next_ = static_cast<Label>(program_.instructions.size());
}

}  // namespace wf::sim
