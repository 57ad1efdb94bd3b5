#include "runtime/sim/ordering.h"

#include <algorithm>
#include <cstdlib>
#include <span>

namespace wf::sim {
namespace {

void raise(Time& time, Time least) { time = std::max(time, least); }

void raise(std::span<Time> times, std::span<const Time> least) {
  for (size_t i = 0; i < times.size(); ++i) raise(times[i], least[i]);
}

}  // namespace

Ordering::Ordering(const Program& program)
    : program_(program),
      threads_per_block_(program.kernel->threads()),
      ranks_(program.spans_cluster ? program.kernel->cluster : 1),
      first_warp_agent_(threads_per_block_ * (program.has_async_moves ? 2 : 1)),
      first_mbarrier_(first_warp_agent_ +
                      (program.has_warp_agents ? threads_per_block_ / kWarpSize * 2 : 0)),
      first_barrier_(first_mbarrier_ + program.mbarriers),
      first_rank_(first_barrier_ + kBarrierIds),
      cluster_barrier_(first_rank_ + (program.has_pushes ? program.kernel->cluster : 0)),
      block_agents_(cluster_barrier_ + 1),
      fenced_(block_agents_ * ranks_) {
  if (!program.needs_clocks) return;
  if (program.has_async_moves) queues_.push_back(Queue::Moves);
  if (program.has_warp_agents) queues_.insert(queues_.end(), {Queue::Mmas, Queue::Stores});
  empty_ = std::make_shared<const Clock>(fenced_ * (program.has_engine_loads ? 2 : 1));
  published_.resize(program.kernel->cluster);
  at_barriers_.resize(cluster_barrier_ - first_rank_);
  threads_.resize(published_.size() * threads_per_block_);
}

void Ordering::start_cluster(int32_t first_block) {
  first_block_ = first_block;
  cluster_start_ = tick();
  std::ranges::fill(threads_, Thread{empty_});
  std::ranges::fill(published_, empty_);
  for (auto& clocks : at_barriers_) clocks = {{0, empty_}};
}

Ordering::SharedClock Ordering::join_block(int rank, bool whole_cluster) {
  Gathered all = nothing();
  const auto site_of = [&](int of_rank, int thread) {
    return Site{
        .block = first_block_ + of_rank, .thread = static_cast<int16_t>(thread), .time = now_};
  };
  for (int other = 0; other < program_.kernel->cluster; ++other) {
    if (other != rank && (!whole_cluster || ranks_ == 1)) continue;
    for (int i = 0; i < threads_per_block_; ++i) release(site_of(other, i), all);
  }
  if (whole_cluster) all.clock[cluster_barrier_] = now_;
  if (program_.has_pushes) all.clock[first_rank_ + rank] = now_;
  auto clock = std::make_shared<const Clock>(std::move(all.clock));
  if (program_.has_pushes) at_barriers_[rank][now_] = clock;
  for (int i = 0; i < threads_per_block_; ++i) thread_at(site_of(rank, i)).acquired = clock;
  return clock;
}

Time Ordering::pass_block_barrier(int rank) {
  if (program_.needs_clocks) join_block(rank, false);
  return tick();
}

Time Ordering::pass_cluster_barrier() {
  for (int rank = 0; rank < std::ssize(published_); ++rank) {
    published_[rank] = join_block(rank, true);
  }
  return tick();
}

Site Ordering::as_async_move(Site site) const {
  site.agent = static_cast<int16_t>(queue_agent(site, Queue::Moves));
  return site;
}

Site Ordering::as_warp_agent(Site site, Queue queue) const {
  site.agent = static_cast<int16_t>(queue_agent(site, queue));
  return site;
}

// Its own time is later than the phases before it, and earlier than the end of its phase.
Site Ordering::as_engine_load(Site site, int32_t block, int mbarrier) {
  site.agent = static_cast<int16_t>(mbarrier_agent(block, mbarrier));
  site.time = tick();
  return site;
}

// Its agent lies past a clock's, and tells which mbarrier of which block it counts towards.
Site Ordering::as_push(Site site, int rank, int mbarrier) {
  site.agent = static_cast<int16_t>(fenced_ + rank * program_.mbarriers + mbarrier);
  site.time = tick();
  return site;
}

bool Ordering::has_landed(const Site& push, const Site& now) const {
  const auto [rank, mbarrier] = std::div(push.agent - fenced_, program_.mbarriers);
  const int32_t block = first_block_ + rank;
  return has_acquired(block, mbarrier_agent(block, mbarrier), push.time, now);
}

bool Ordering::has_acquired(int32_t block, int agent, Time time, const Site& now) const {
  const Clock& clock = *thread_at(now).acquired;
  if (share_clocks(block, now.block)) return time <= clock[agent];
  // Nothing orders two clusters.
  if (time < cluster_start_) return time == 0;
  const int rank = block - first_block_;
  return time <= (*published_[rank])[agent] ||
         (program_.has_pushes &&
          time <= (*at_barriers_[rank].at(clock[first_rank_ + rank]))[agent]);
}

bool Ordering::is_published(const Site& earlier, int half) const {
  return earlier.time >= cluster_start_ &&
         earlier.time <= (*published_[earlier.block - first_block_])[half + earlier.agent];
}

bool Ordering::is_fenced(const Site& earlier, const Site& now) const {
  if (is_by_proxy(earlier)) return true;
  const Thread& thread = thread_at(now);
  const Clock& clock = *thread.acquired;
  if (!share_clocks(earlier.block, now.block)) {
    return earlier.time <= clock[fenced_ + cluster_barrier_] || is_published(earlier, fenced_);
  }
  if (earlier.time <= clock[fenced_ + agent_of(earlier)]) return true;
  return earlier.block == now.block && earlier.thread == now.thread &&
         earlier.time <= (earlier.agent == now.thread ? thread.fenced : thread.landed_and_fenced);
}

bool Ordering::has_passed(const Site& earlier, const Clock& clock) const {
  // All a warp's lanes commit its GroupMmas together, and one alone its TensorStores.
  return earlier.time <= clock[thread_agent(earlier)] ||
         std::ranges::any_of(queues_, [&](Queue queue) {
           return queue != Queue::Stores && earlier.time <= clock[queue_agent(earlier, queue)];
         });
}

bool Ordering::has_passed(const Site& earlier, const Site& now) const {
  return earlier.thread == now.thread || has_passed(earlier, *thread_at(now).acquired);
}

void Ordering::pass_on_acquired(const Thread& thread, Gathered& into) const {
  if (thread.acquired == into.last_joined) return;
  raise(into.clock, *thread.acquired);
  into.last_joined = thread.acquired;
}

void Ordering::release(const Site& site, Gathered& into) const {
  const Thread& thread = thread_at(site);
  pass_on_acquired(thread, into);
  const int moves = queue_agent(site, Queue::Moves);
  raise(into.clock[thread_agent(site)], site.time);
  for (const Queue queue : queues_) {
    raise(into.clock[queue_agent(site, queue)], thread.landed_in(queue));
  }
  if (!program_.has_engine_loads) return;
  raise(into.clock[fenced_ + thread_agent(site)], thread.fenced);
  if (program_.has_async_moves) raise(into.clock[fenced_ + moves], thread.landed_and_fenced);
}

void Ordering::release_async_moves(const Site& site, Gathered& into) const {
  pass_on_acquired(thread_at(site), into);
  raise(into.clock[queue_agent(site, Queue::Moves)], site.time);
}

void Ordering::release_to_peer(const Site& site, Gathered& into) const {
  raise(std::span(into.clock).subspan(first_rank_, at_barriers_.size()),
        std::span(*thread_at(site).acquired).subspan(first_rank_));
}

Ordering::SharedClock Ordering::complete(Gathered& gathered, int agent) {
  gathered.clock[agent] = tick();
  return std::make_shared<const Clock>(gathered.clock);
}

void Ordering::acquire(const Site& site, const SharedClock& clock) {
  SharedClock& acquired = thread_at(site).acquired;
  if (acquired != joined_.from || clock != joined_.with) {
    Clock both = *acquired;
    raise(both, *clock);
    joined_ = {acquired, clock,
               both == *clock ? clock : std::make_shared<const Clock>(std::move(both))};
  }
  acquired = joined_.result;
}

void Ordering::fence(const Site& site) {
  if (!program_.has_engine_loads) return;
  Thread& thread = thread_at(site);
  thread.fenced = site.time;
  thread.landed_and_fenced = thread.landed_in(Queue::Moves);
  if (thread.acquired != with_fence_.from) {
    Clock clock = *thread.acquired;
    raise(std::span(clock).subspan(fenced_), *thread.acquired);
    with_fence_ = {thread.acquired, nullptr, std::make_shared<const Clock>(std::move(clock))};
  }
  thread.acquired = with_fence_.result;
}

}  // namespace wf::sim
