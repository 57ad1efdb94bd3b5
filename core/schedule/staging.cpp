#include "core/schedule/staging.h"

#include <algorithm>
#include <bit>

#include "core/error.h"
#include "core/region/dependence.h"
#include "core/schedule/detours.h"
#include "core/schedule/measures.h"
#include "core/schedule/rings.h"

namespace wf {
namespace {

constexpr int kFewestThreads = 128;
// Of its loads, for each thread. On an H200, float32 RMS norm over 33 takes 1.10 x copy with 17
// elements for a thread, and 1.24 with 9.
constexpr int kIdealBytes = 96;
constexpr int kFewestElements = 8;
constexpr int kMostElements = 32;
// A longer row does as well by elements, straight from memory: softmax over 197 takes 1.13 x copy
// so and 1.19 staged.
constexpr int kMostLanes = 2;

// Counts through all the region's points in row-major order.
Index flat_position(const Region& region) {
  Index position = 0;
  for (const Axis& axis : region.axes) position = position * axis.extent + axis.variable;
  return position;
}

bool is_one_run(const Region& region, const Access& access) {
  const Index offset = access.address - flat_position(region);
  return access.guard.always() && offset.is_constant() &&
         region.tensors[access.tensor].alignment >= kMaxAccessBytes &&
         offset.constant() * element_bytes(region, access) % kMaxAccessBytes == 0;
}

int ideal_elements(const Region& region) {
  const int bytes = point_bytes(region, streamed_loads(region));
  return std::clamp(kIdealBytes / std::max(bytes, 1), kFewestElements, kMostElements);
}

// Whether aligned vectors would leave a third of a short row's lanes idle, in a kernel that is
// short of instructions. On an H200, softmax over 20 elements of bfloat16 takes 1.49 x copy so
// and 1.00 staged.
bool wastes_lanes(const Region& region, const Rows& rows, const Pins& pins) {
  if (pins.realign || pins.vector || asks_for_ring(pins.ring)) return false;
  if (main_element_bytes(region) >= 4) return false;
  const int64_t vectors = rows.length() / choose_vector(region, rows.innermost(), {});
  return std::ranges::count_if(region.nodes, is_fold) > 1 &&
         2 * covering(vectors, kWarpSize / 2) >= 3 * vectors;
}

[[noreturn]] void refuse(std::string_view need) {
  fail(ErrorCode::Schedule, "schedule: realign=staged needs {}; try realign=none", need);
}

}  // namespace

std::optional<Choice> choose_staging(const Region& region, const Rows& rows, const Target& target,
                                     const Pins& pins) {
  const bool is_pinned = pins.realign == Realign::Staged;
  if (!is_pinned && (pins.threads || pins.unroll)) return std::nullopt;
  const bool is_wasteful = wastes_lanes(region, rows, pins);
  if (!is_pinned && !is_wasteful && !wants_realigning(region, rows.innermost(), pins)) {
    return std::nullopt;
  }
  const auto decline = [&](std::string_view need) {
    if (is_pinned) refuse(need);
    return std::nullopt;
  };
  if (rows.nested() || rows.axes() == region.all_axes()) {
    return decline("several rows, and reductions that do not nest");
  }
  if (pins.resident.value_or(Resident::Registers) != Resident::Registers || pins.cluster > 1) {
    return decline("resident=registers and cluster=1");
  }
  std::vector<const Access*> runs = region.accesses();
  std::erase_if(runs, [&](const Access* access) { return !is_one_run(region, *access); });
  const auto is_run = [&](const Access* access) { return std::ranges::count(runs, access) > 0; };
  if (runs.empty() || (!is_pinned && !std::ranges::all_of(large_accesses(region), is_run))) {
    return decline(
        "a tensor that is aligned to 16 bytes, and whose rows follow each other with no gap");
  }

  const int vector = choose_vector(region, rows.axes(), pins.vector.value_or(1));
  const int64_t vectors = ceil_div(rows.length(), int64_t{vector});
  const int ideal = pins.unroll.value_or(std::max(ideal_elements(region) / vector, 1));
  const int lanes = covering(ceil_div(vectors, int64_t{ideal}), kMaxThreads);
  const auto held = static_cast<int>(ceil_div(vectors, int64_t{lanes}));
  const int run_vector = kMaxAccessBytes / element_bytes(region, *runs.back());
  const BlockShape threads = pins.threads.value_or(
      BlockShape{std::clamp(lanes * run_vector, kFewestThreads, kMaxThreads), 1, 1});
  if (held > ideal || thread_count(threads) % lanes != 0) {
    return decline(text("a block whose threads hold whole rows of {} elements", rows.length()));
  }
  const Schedule schedule{.family = Family::Row,
                          .threads = threads,
                          .vector = vector,
                          .unroll = pins.unroll.value_or(lanes == 1 ? ideal / held * held : held),
                          .resident = Resident::Registers,
                          .cluster = 1,
                          .realign = Realign::Staged};

  const int64_t tile = int64_t{thread_count(threads)} * vector * schedule.unroll;
  const int64_t shared_bytes = tile * point_bytes(region, runs);
  const bool fills_card = count_points(region) / tile >= target.multiprocessors;
  const bool pays = lanes <= (is_wasteful ? 2 : 1) * kMostLanes && fills_card &&
                    shared_bytes <= target.shared_bytes / kBlocksForEachMultiprocessor;
  if (!is_pinned && !pays) return std::nullopt;

  Facts facts = rows.facts(schedule);
  facts.vector = std::max(vector, run_vector);
  facts.flat = region.all_axes();
  return Choice{schedule, facts};
}

void stage_rows(Kernel& kernel, const Region& region, const Tiling& tiling) {
  const Tiling::Placed& rows = tiling.spans.back();
  const Index length = region.points(~rows.axes);
  const Index first = rows.origin * length;
  const Index count = length * rows.share.elements();
  const Index position = substitute(flat_position(region), tiling.coordinates);
  const Guard inside = tiling.inside(region.all_axes());

  add_detours(kernel, [&](const Copy& copy) -> std::optional<Detour> {
    const Index offset = copy.address - position;
    const auto varies = [&](const Index& axis) { return offset.mentions(axis); };
    if (copy.guard != inside || std::ranges::any_of(tiling.layout.axes(), varies))
      return std::nullopt;

    const int vector = kMaxAccessBytes / size_of(kernel.buffers[copy.to].dtype);
    const int64_t steps = ceil_div(count.range().high, vector * tiling.threads);
    const Index within = Index::counter("within", vector);
    const Index item = Index::counter("item", tiling.threads * steps);
    Layout layout;
    layout.add_registers(within, vector);
    layout.add_threads(item, tiling.threads);
    layout.add_registers(item, steps);
    const Index place = item * vector + within;
    const Guard exists =
        Guard::less(place, count) & Guard::less(first + place, region.points(region.all_axes()));
    // Rows past the end pass through shared memory like the others, which saves a test for each.
    return Detour{layout,
                  offset + first + place,
                  exists,
                  place,
                  position - first,
                  tiling.inside(~rows.axes),
                  Guard::less(place, count)};
  });
}

}  // namespace wf
