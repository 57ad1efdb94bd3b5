#include "core/schedule/rings.h"

#include <algorithm>
#include <ranges>

#include "core/error.h"
#include "core/schedule/measures.h"
#include "core/schedule/vectors.h"

namespace wf {
namespace {

constexpr int kMostDefaultStages = 4;
// Of loads ahead, for each multiprocessor. More are slower: on an H100, layer norm backward over
// rows of 8192 takes 1.09 x copy with 32 KB and 1.17 with 64.
constexpr int64_t kBytesAhead = 32 << 10;
// Layer norm backward takes 1.05 x copy specialized and 1.11 pipelined in blocks of 256 threads,
// and 1.08 and 1.05 in blocks of 512.
constexpr int kMostThreadsToSpecialize = 256;
// Of a block's shared memory, for mbarriers, exchanges and the slots of small loads.
constexpr int64_t kSpareBytes = 4 << 10;
// One thread issues every run of a bulk load, so shorter ones are left to cp.async.
constexpr int64_t kShortestBulkBytes = 1024;

bool asks_for_roles(const RingKeys& pins) {
  return pins.specialize_on || pins.registers || pins.compute_groups;
}

bool asks_for_pipeline(const RingKeys& pins) { return pins.tail || pins.slot_release; }

bool asks_for_engine(const RingKeys& pins) {
  return pins.load ? uses_engine(*pins.load) : pins.slot_release || pins.issuers;
}

// The loads that a ring is for.
std::vector<const Access*> ring_loads(const Region& region) {
  std::vector<const Access*> loads = streamed_loads(region);
  std::erase_if(loads, [&](const Access* load) { return !region.lookups_in(*load).empty(); });
  return loads;
}

// The fewest elements that make `bytes` of some load, which can then move them together; or 0.
int elements_for(const Region& region, int bytes) {
  int fewest = 0;
  for (const Access* load : ring_loads(region)) {
    const int count = std::max(1, bytes / element_bytes(region, *load));
    const bool rises =
        !region.axes.empty() && load->address.coefficient(region.axes.back().variable) == 1;
    if (count > 1 && !(rises && moves_vectors(region, *load, count))) continue;
    fewest = fewest == 0 ? count : std::min(fewest, count);
  }
  return fewest;
}

int64_t slot_bytes(const Region& region, const Schedule& schedule) {
  int64_t points = 1;
  for (const Span& span : gpu_rules_of(schedule.family).spans(region, schedule)) {
    points *= span.share.elements() / span.share.cluster;
  }
  return points * point_bytes(region, ring_loads(region));
}

Carried carried_by(const Region& region, const Schedule& schedule) {
  const auto rule = gpu_rules_of(schedule.family).carried;
  return rule == nullptr ? Carried{} : rule(region, schedule);
}

int64_t shared_bytes(const Region& region, const Schedule& schedule, int stages) {
  const Carried carried = carried_by(region, schedule);
  return carried.rings * stages * slot_bytes(region, schedule) + carried.shared_bytes + kSpareBytes;
}

void check_combination(const RingKeys& pins) {
  const auto refuse = [](std::string_view keys, std::string_view rule) {
    fail(ErrorCode::Schedule, "schedule: {} apply only {}", keys, rule);
  };
  if (pins.buffering == Buffering::None) {
    refuse("the keys of circular buffering", "with buffering=pipelined or warp_specialized");
  }
  if (asks_for_roles(pins) && !pins.is_specialized()) {
    refuse("specialize_on, registers and compute_groups", "with buffering=warp_specialized");
  }
  if (asks_for_pipeline(pins) && pins.is_specialized()) {
    refuse("tail and slot_release", "with buffering=pipelined");
  }
  if ((pins.slot_release || pins.issuers) && !asks_for_engine(pins)) {
    refuse("slot_release and issuers", "with load=bulk or load=tma");
  }
  const int stages = fewest_stages(pins);
  if (pins.prefetch >= stages || pins.prefetch.value_or(0) < -stages) {
    fail(ErrorCode::Schedule, "schedule: with stages={}, prefetch={} must be from {} to {}", stages,
         *pins.prefetch, -stages, stages - 1);
  }
}

bool has_long_runs(const Region& region, const Access& load, const Span& first) {
  const std::vector<Axis> axes = region.axes_in(first.axes);
  int64_t run = 1;
  for (const Axis& axis : axes | std::views::reverse) {
    if (load.address.coefficient(axis.variable) != run) return false;
    run *= axis.extent.constant();
  }
  const int64_t bytes = std::min(run, first.share.elements()) * element_bytes(region, load);
  return bytes >= kShortestBulkBytes;
}

LoadKind choose_load(const Region& region, const Target& target, const Schedule& schedule) {
  const auto moves = [&](int bytes) {
    const int count = elements_for(region, bytes);
    return count > 0 && count <= schedule.vector;
  };
  const Span first = gpu_rules_of(schedule.family).spans(region, schedule)[0];
  const auto is_dense = [&](const Access* load) { return has_long_runs(region, *load, first); };
  if (target.capability >= 90 && moves(kBulkAlignment) &&
      std::ranges::all_of(ring_loads(region), is_dense)) {
    return LoadKind::Bulk;
  }
  return moves(kSmallestAsyncBytes) ? LoadKind::CpAsync : LoadKind::Plain;
}

// The slowest axis that can grow keeps each role in one piece.
ThreadAxis choose_axis(const BlockShape& threads) {
  for (const ThreadAxis axis : {ThreadAxis::Z, ThreadAxis::Y}) {
    const int extent = threads[static_cast<size_t>(axis)];
    if (extent > 1 && kWarpGroupSize % (thread_count(threads) / extent) == 0) return axis;
  }
  return ThreadAxis::X;
}

bool ring_is_in_registers(const RingKeys& ring) {
  return ring.load == LoadKind::Plain && !ring.is_specialized() && ring.cache_in_registers == true;
}

int block_threads(const Schedule& schedule) {
  return thread_count(schedule.threads) + (schedule.ring.is_specialized() ? kWarpGroupSize : 0);
}

// Registers for each thread, if it holds its share of a slot.
int64_t thread_words(const Region& region, const Schedule& schedule) {
  const RingKeys& ring = schedule.ring;
  const int computing = thread_count(schedule.threads);
  const int64_t held =
      slot_bytes(region, schedule) * (ring_is_in_registers(ring) ? *ring.stages + 1 : 1);
  return kWorkingWords + carried_by(region, schedule).words + held / 4 / computing;
}

// Unasked, a ring is only for loads that the engine is sure to take.
bool gains_from_ring(const Region& region, const Target& target, const Schedule& schedule) {
  const auto rule = gpu_rules_of(schedule.family).starves;
  if (rule == nullptr || schedule.realign != Realign::None || !rule(region, target, schedule)) {
    return false;
  }
  const auto is_cut = [&](const Access* load) {
    return (region.axes_of(load->guard) & region.fastest_axis()) != 0;
  };
  return choose_load(region, target, schedule) == LoadKind::Bulk &&
         std::ranges::none_of(ring_loads(region), is_cut) &&
         shared_bytes(region, schedule, kFewestStages) <= target.shared_bytes;
}

void complete(Schedule& schedule, const Region& region, const Target& target,
              const RingKeys& pins) {
  RingKeys& ring = schedule.ring;
  if (!ring.load) {
    ring.load = asks_for_engine(pins) ? LoadKind::Bulk : choose_load(region, target, schedule);
  }
  if (uses_engine(*ring.load) && !ring.issuers) ring.issuers = {0};
  if (ring.is_specialized()) {
    ring.specialize_on = ring.specialize_on.value_or(choose_axis(schedule.threads));
    ring.compute_groups = ring.groups();
  } else {
    ring.tail = ring.tail.value_or(Tail::Predicated);
    if (uses_engine(*ring.load) && !ring.slot_release) ring.slot_release = SlotRelease::Mbarrier;
  }

  ring.stages = fewest_stages(pins);
  // A loader warp needs no early release, and the cache costs its kernel up to 0.07 x copy.
  if (!ring.cache_in_registers) {
    ring.cache_in_registers = !ring.is_specialized();
    if (thread_words(region, schedule) * block_threads(schedule) > target.registers) {
      ring.cache_in_registers = false;
    }
  }
  const int resident = resident_blocks(region, target, schedule);
  const int64_t slot = slot_bytes(region, schedule);
  while (!pins.stages && !ring_is_in_registers(ring) && ring.stages < kMostDefaultStages &&
         shared_bytes(region, schedule, *ring.stages + 1) * resident <= target.shared_bytes &&
         *ring.stages * slot * resident <= kBytesAhead) {
    ++*ring.stages;
  }
  ring.prefetch = ring.prefetch.value_or(*ring.stages - 1);
  ring.blocks =
      ring.blocks.value_or(persistent_blocks(target, schedule.cluster.value_or(1), resident));
}

void check_grid(const Schedule& schedule) {
  const int blocks = *schedule.ring.blocks;
  const int cluster = schedule.cluster.value_or(1);
  if (blocks % cluster == 0) return;
  fail(ErrorCode::Schedule, "schedule: blocks={} must be whole clusters of {}; try blocks={}",
       blocks, cluster, ceil_div(blocks, cluster) * cluster);
}

void check_hardware(const Schedule& schedule, const Target& target) {
  const RingKeys& ring = schedule.ring;
  const int cluster = schedule.cluster.value_or(1);
  if (ring.registers && target.architecture != "sm_90a") {
    fail(ErrorCode::Schedule, "schedule: registers needs sm_90a, and this is {}; leave it unpinned",
         target.architecture);
  }
  if (ring.is_specialized() && cluster > 1) {
    fail(ErrorCode::Schedule,
         "schedule: a cluster's barrier counts every thread, so with cluster={} no warp can run "
         "ahead; try buffering=pipelined",
         cluster);
  }
  check_grid(schedule);
}

// The pins, with the kind of buffering that they imply.
RingKeys ring_asked_by(const Pins& pins) {
  RingKeys ring = pins.ring;
  if (!ring.buffering) {
    ring.buffering = asks_for_roles(ring) ? Buffering::WarpSpecialized : Buffering::Pipelined;
  }
  check_combination(ring);
  if (pins.threads && thread_count(*pins.threads) % (ring.groups() * kWarpSize) != 0) {
    fail(ErrorCode::Schedule,
         "schedule: compute_groups={} needs whole warps in each, and there are {} threads; try "
         "threads=256",
         ring.groups(), thread_count(*pins.threads));
  }
  return ring;
}

Buffering choose_buffering(const Schedule& schedule) {
  const bool is_small = schedule.threads[0] == thread_count(schedule.threads) &&
                        schedule.threads[0] <= kMostThreadsToSpecialize && schedule.cluster <= 1;
  return is_small ? Buffering::WarpSpecialized : Buffering::Pipelined;
}

// The kind of buffering is left to the family, unless a pin implies one.
Choice choose_with_own_ring(const FamilyRules& rules, const Region& region, const Target& target,
                            Pins pins) {
  RingKeys& ring = pins.ring;
  if (!ring.buffering && asks_for_pipeline(ring)) ring.buffering = Buffering::Pipelined;
  if (!ring.buffering && asks_for_roles(ring)) ring.buffering = Buffering::WarpSpecialized;
  if (ring.buffering != Buffering::None) check_combination(ring);
  Choice choice = rules.choose(region, target, pins);
  check_grid(choice.schedule);
  return choice;
}

}  // namespace

int fewest_stages(const RingKeys& pins) {
  const int prefetch = pins.prefetch.value_or(0);
  return pins.stages.value_or(std::max({kFewestStages, prefetch + 1, -prefetch}));
}

bool asks_for_ring(const RingKeys& pins) {
  if (pins.is_buffered() || pins.load > LoadKind::Plain) return true;
  return asks_for_roles(pins) || asks_for_pipeline(pins) || pins.stages || pins.prefetch ||
         pins.cache_in_registers || pins.issuers || pins.blocks;
}

std::optional<std::string> why_unbuffered(Family family, const Region& region, const Target& target,
                                          const Pins& pins) {
  if (!asks_for_ring(pins.ring) || rules_of(family, target).chooses_ring) return std::nullopt;
  if (rules_of(family, target).spans == nullptr)
    return text("the {} family has no rings", name_of(family));
  if (pins.realign.value_or(Realign::None) != Realign::None) {
    return "a ring takes rows as they lie; try realign=none";
  }
  if (ring_loads(region).empty()) return "it has no load that streams through all its axes";
  if (asks_for_engine(pins.ring) && target.capability < 90) {
    return text("bulk and tma loads need sm_90 or later, and this is {}; try load=cp_async",
                target.architecture);
  }
  if (asks_for_engine(pins.ring) && elements_for(region, kBulkAlignment) == 0) {
    return "bulk and tma loads need a tensor that is dense along the fastest axis, with a base and "
           "strides that are multiples of 16 bytes; try load=plain";
  }
  if (pins.ring.load == LoadKind::CpAsync && elements_for(region, kSmallestAsyncBytes) == 0) {
    return "cp_async loads move 4 aligned bytes or more; try load=plain";
  }
  return std::nullopt;
}

Choice choose_schedule(Family family, const Region& region, const Target& target, Pins pins) {
  const FamilyRules& rules = rules_of(family, target);
  if (rules.chooses_ring) return choose_with_own_ring(rules, region, target, std::move(pins));
  const bool is_asked = asks_for_ring(pins.ring);
  if (is_asked) {
    pins.ring = why_unbuffered(family, region, target, pins) ? RingKeys{} : ring_asked_by(pins);
  }
  Choice choice = rules.choose(region, target, pins);
  Schedule& schedule = choice.schedule;
  if (!is_asked && !pins.ring.buffering && !pins.ring.load && !pins.lookahead &&
      !pins.lookahead_cache && gains_from_ring(region, target, schedule)) {
    pins.ring.buffering = choose_buffering(schedule);
  }
  schedule.ring = pins.ring;
  if (!pins.ring.is_buffered()) return choice;
  schedule.lookahead.reset();
  schedule.lookahead_cache.reset();
  // A loop of several passes takes shorter steps, until a ring for each fits.
  while (!pins.unroll && schedule.unroll > 1 && carried_by(region, schedule).rings > 1 &&
         shared_bytes(region, schedule, fewest_stages(pins.ring)) > target.shared_bytes) {
    schedule.unroll /= 2;
  }
  complete(schedule, region, target, pins.ring);
  check_hardware(schedule, target);
  // The engine needs more alignment than a narrow vector does.
  if (uses_engine(*schedule.ring.load)) {
    choice.facts.vector = std::max(choice.facts.vector, elements_for(region, kBulkAlignment));
  }
  return choice;
}

int resident_blocks(const Region& region, const Target& target, const Schedule& schedule) {
  const RingKeys& ring = schedule.ring;
  if (ring.registers || gpu_rules_of(schedule.family).chooses_ring) return 1;
  const int64_t shared =
      shared_bytes(region, schedule, ring_is_in_registers(ring) ? 0 : *ring.stages);
  const auto words = static_cast<int>(thread_words(region, schedule));
  const int64_t fitting = std::min<int64_t>(blocks_that_fit(target, block_threads(schedule), words),
                                            target.shared_bytes / shared);
  return static_cast<int>(std::clamp<int64_t>(fitting, 1, kBlocksForEachMultiprocessor));
}

int persistent_blocks(const Target& target, int cluster, int resident) {
  return std::max(1, resident * multiprocessors_for(target, cluster) / cluster) * cluster;
}

int64_t least_ring_bytes(const Region& region, const RingKeys& pins, int64_t points) {
  return pins.is_buffered()
             ? fewest_stages(pins) * points * point_bytes(region, ring_loads(region)) + kSpareBytes
             : 0;
}

int most_compute_threads(const RingKeys& keys) {
  return kMaxThreads - (keys.is_specialized() ? kWarpGroupSize : 0);
}

std::optional<RingPlan> ring_plan_of(const Schedule& schedule) {
  const RingKeys& keys = schedule.ring;
  if (!keys.is_buffered()) return std::nullopt;
  RingPlan plan{*keys.buffering, *keys.load, *keys.stages,
                (*keys.prefetch + *keys.stages) % *keys.stages, *keys.cache_in_registers};
  plan.tail = keys.tail.value_or(plan.tail);
  plan.slot_release = keys.slot_release.value_or(plan.slot_release);
  plan.issuers = keys.issuers.value_or(plan.issuers);
  return plan;
}

RolePlan role_plan_of(const Schedule& schedule) {
  const RingKeys& keys = schedule.ring;
  return {keys.specialize_on.value_or(ThreadAxis::X), keys.registers, keys.groups(),
          schedule.ping_pong == true};
}

}  // namespace wf
