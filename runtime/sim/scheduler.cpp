#include "runtime/sim/scheduler.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "core/error.h"
#include "runtime/sim/memory.h"
#include "runtime/sim/warp.h"

namespace wf::sim {
namespace {

// After each step of a warp, one of its block's copies lands with one chance in this many.
constexpr int kLandingOdds = 4;

class Scheduler {
 public:
  Scheduler(const Program& program, const Launch& launch, Machine& machine)
      : program_(program),
        ordering_(machine.ordering),
        memory_(machine.memory),
        random_(launch.seed),
        cluster_(program.kernel->cluster),
        block_warps_(program.kernel->threads() / kWarpSize) {
    const int count = cluster_ * block_warps_;
    warps_.reserve(count);
    ready_.reserve(count);
    blocks_.reserve(cluster_);
    for (int rank = 0; rank < cluster_; ++rank) blocks_.emplace_back(program, ordering_);
    for (int i = 0; i < count; ++i) {
      warps_.emplace_back(program, launch.arguments, machine, blocks_, i / block_warps_,
                          i % block_warps_);
    }
  }

  // A step that is coprime to the count visits every cluster once, with no table.
  void run_grid(int64_t clusters) {
    int64_t step = 1 + random_below(clusters);
    while (std::gcd(step, clusters) != 1) ++step;
    const int64_t first = random_below(clusters);
    for (int64_t i = 0; i < clusters; ++i) {
      run_cluster(static_cast<int32_t>((first + i * step) % clusters * cluster_));
    }
  }

 private:
  // The standard fixes the engine's output but not a distribution's, and a seed must replay
  // anywhere.
  int64_t random_below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  std::span<Warp> warps_of(int rank) {
    return std::span(warps_).subspan(static_cast<size_t>(rank) * block_warps_, block_warps_);
  }

  void run_cluster(int32_t first_block) {
    ordering_.start_cluster(first_block);
    const Time now = ordering_.cluster_start();
    memory_.start_cluster(first_block, now);
    strands_.clear();
    for (int rank = 0; rank < cluster_; ++rank) {
      blocks_[rank].start();
      for (Warp& warp : warps_of(rank)) warp.start(first_block + rank, now);
    }
    do {
      run_until_none_is_ready();
    } while (release_blocks() || release_cluster());
    for (const BlockState& block : blocks_) block.mbarriers.finish();
    memory_.end_cluster();
  }

  void run_until_none_is_ready() {
    for (Warp& warp : warps_) {
      if (warp.state() == Warp::State::Ready) ready_.push_back(&warp);
    }
    do {
      while (!ready_.empty()) step(random_below(std::ssize(ready_)));
    } while (std::ranges::any_of(blocks_, [&](BlockState& block) { return land_one(block); }));
  }

  int64_t all_completions() const {
    int64_t sum = 0;
    for (const BlockState& block : blocks_) sum += block.completions();
    return sum;
  }

  void step(int64_t position) {
    Warp& warp = *ready_[position];
    BlockState& block = warp.block_state();
    const int64_t completions = all_completions();
    const Warp::State state = warp.advance();
    if (state == Warp::State::Forking) {
      ready_.push_back(&strands_.emplace_back(warp.fork()));
    } else if (state != Warp::State::Ready) {
      ready_[position] = ready_.back();
      ready_.pop_back();
      if (state == Warp::State::Held) held_.push_back(&warp);
    }
    if (all_completions() != completions) {
      for (const BlockState& each : blocks_) {
        if (&each == &block || program_.spans_cluster) wake(each);
      }
    }
    if (block.mbarriers.in_flight() > 0 && random_below(kLandingOdds) == 0) land_one(block);
  }

  // False if the block has nothing in flight.
  bool land_one(BlockState& block) {
    if (block.mbarriers.in_flight() == 0) return false;
    const int64_t completions = block.completions();
    block.mbarriers.land(random_below(static_cast<int64_t>(block.mbarriers.in_flight())));
    if (block.completions() != completions) wake(block);
    return true;
  }

  void wake(const BlockState& block) {
    size_t kept = 0;
    for (Warp* warp : held_) {
      if (&warp->block_state() == &block && warp->retry() == Warp::State::Ready) {
        ready_.push_back(warp);
      } else {
        held_[kept++] = warp;
      }
    }
    held_.resize(kept);
  }

  // Nothing runs and nothing is in flight, and no barrier can open while one of its warps is held.
  // The report has one warp for each different wait in the first such block.
  [[noreturn]] void fault_deadlock() {
    std::ranges::sort(held_, {}, [](const Warp* warp) {
      return std::pair(warp->held_site().block, warp->held_site().thread);
    });
    const Site first = held_.front()->held_site();
    std::vector<std::pair<int32_t, std::string>> seen;
    std::string report;
    const auto add = [&](const Site& site, const std::string& awaited) {
      const std::pair wait(site.statement, awaited);
      if (site.block != first.block || std::ranges::find(seen, wait) != seen.end()) return;
      report +=
          text("{} waits for {}", seen.empty() ? "it" : "; " + describe(program_, site), awaited);
      seen.push_back(wait);
    };
    for (const Warp* warp : held_) add(warp->held_site(), warp->describe_hold());
    for (const Warp& warp : warps_) {
      if (warp.state() == Warp::State::Waiting) add(warp.site(), "the others");
    }
    fault(program_, first, "deadlock: " + report);
  }

  // Whether any block was waiting at a barrier of its own.
  bool release_blocks() {
    bool released = false;
    for (int rank = 0; rank < cluster_; ++rank) {
      // A warp that is held may be waiting for what another block pushes after its barrier.
      const auto is_in_block = [&](const Warp* warp) {
        return &warp->block_state() == &blocks_[rank];
      };
      if (std::ranges::any_of(held_, is_in_block)) continue;
      if (awaited_by(warps_of(rank)) != code::Wait::For::Block) continue;
      const Time now = ordering_.pass_block_barrier(rank);
      for (Warp& warp : warps_of(rank)) warp.pass_barrier(now);
      released = true;
    }
    return released;
  }

  // False if the cluster has finished. A rendezvous orders no memory, so no time passes in it.
  bool release_cluster() {
    if (!held_.empty()) fault_deadlock();
    const std::optional<code::Wait::For> awaited = awaited_by(warps_);
    if (awaited == code::Wait::For::Cluster) {
      const Time now = ordering_.pass_cluster_barrier();
      memory_.pass_cluster_barrier(now);
      for (Warp& warp : warps_) warp.pass_barrier(now);
    } else if (awaited == code::Wait::For::Arrivals) {
      memory_.pass_rendezvous();
      for (BlockState& block : blocks_) block.mbarriers.pass_rendezvous();
      for (Warp& warp : warps_) warp.pass_barrier(warp.site().time);
    }
    return awaited.has_value();
  }

  // Nothing if these warps have finished. Otherwise they must all be waiting at the same barrier.
  std::optional<code::Wait::For> awaited_by(std::span<const Warp> warps) const {
    const auto waiting = std::ranges::find(warps, Warp::State::Waiting, &Warp::state);
    if (waiting == warps.end()) return std::nullopt;
    const Site barrier = waiting->site();
    for (const Warp& warp : warps) {
      const Site other = warp.site();
      if (warp.state() == Warp::State::Finished) {
        fault(program_, barrier,
              text("deadlock: thread {}{} has finished without reaching this barrier", other.thread,
                   other.block == barrier.block ? "" : text(" of block {}", other.block)));
      }
      if (other.statement != barrier.statement) {
        fault(program_, barrier,
              text("deadlock: {} waits at a different barrier", describe(program_, other)));
      }
    }
    return waiting->awaited();
  }

  const Program& program_;
  Ordering& ordering_;
  CheckedMemory& memory_;
  std::mt19937_64 random_;
  int cluster_;
  int block_warps_;
  std::vector<BlockState> blocks_;
  std::vector<Warp> warps_;   // of the whole cluster, by rank
  std::deque<Warp> strands_;  // the compute lanes of those that have forked
  std::vector<Warp*> ready_;
  std::vector<Warp*> held_;
};

void check_launch(const Program& program, const Launch& launch) {
  const Kernel& kernel = *program.kernel;
  if (launch.arguments.size() != program.arguments ||
      std::ssize(launch.tensors) != kernel.global_count()) {
    fail(ErrorCode::Internal,
         "kernel {} takes {} arguments and {} tensors, but was given {} and {}", kernel.name,
         program.arguments, kernel.global_count(), launch.arguments.size(), launch.tensors.size());
  }
  if (launch.blocks < 1 || launch.blocks > Kernel::kMaxBlocks) {
    fault(program, text("a grid has 1 to {} blocks, not {}", Kernel::kMaxBlocks, launch.blocks));
  }
  if (launch.blocks % kernel.cluster != 0) {
    fault(program, text("{} blocks are not whole clusters of {}", launch.blocks, kernel.cluster));
  }
}

}  // namespace

void run(const Program& program, const Launch& launch, ScratchTable& scratch) {
  check_launch(program, launch);
  Machine machine(program, launch, scratch);
  Scheduler(program, launch, machine).run_grid(launch.blocks / program.kernel->cluster);
  machine.memory.finish();
}

}  // namespace wf::sim
