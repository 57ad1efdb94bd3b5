// The column family: folds over any one set of axes, in a loop. The block's x runs along the side
// that holds the fastest axis, kept or folded, and its y and z along the other. Each thread keeps
// `group` results, which cross the block together when the loop ends.
#include <algorithm>
#include <bit>

#include "core/error.h"
#include "core/region/dependence.h"
#include "core/schedule/family.h"
#include "core/schedule/rings.h"
#include "core/schedule/tile_program.h"
#include "core/schedule/vectors.h"

namespace wf {
namespace {

constexpr int kThreads = 256;
// Of loads in flight for each thread.
constexpr int kIdealWords = 32;
constexpr int kMostUnroll = 8;
// Of results that a thread brings to an exchange. With more it spills.
constexpr int kMostResultWords = 32;
// A moment keeps three numbers for each column. On an H100, batch norm takes 1.76 x copy with 4
// columns for a thread, and 2.09 with 8.
constexpr int kMomentGroup = 4;
// Lanes side by side along the columns: a warp touches runs of 512 bytes, or 128 if blocks are few.
constexpr int kMostLanes = 32;
constexpr int kFewestLanes = 8;

AxisSet folded_axes(const Region& region) { return region.reduced_sets()[0]; }

bool folds_fastest(const Region& region) {
  return (folded_axes(region) & region.fastest_axis()) != 0;
}

// The kept axes that are faster than every folded one.
AxisSet side_by_side(const Region& region) {
  return region.all_axes() & ~(std::bit_floor(folded_axes(region)) * 2 - 1);
}

bool goes_over_twice(const Region& region) {
  return !reread_loads(region, folded_axes(region)).empty();
}

std::optional<std::string> decline(const Region& region, const Target& /*target*/) {
  const size_t sets = region.reduced_sets().size();
  if (sets == 1) return std::nullopt;
  return sets == 0 ? "it has no reduction" : "its reductions fold different axes";
}

Leeway leeway_of(const Region& region) {
  const AxisSet folded = folded_axes(region);
  if (folds_fastest(region)) return {folded, folded == region.fastest_axis()};
  return {region.all_axes() & ~folded, true};
}

// `vector`, or as much of it as suits a thread's results.
int narrow_to_group(const Region& region, int vector, const Pins& pins) {
  if (folds_fastest(region)) return vector;
  if (!pins.group && !pins.vector) {
    const int words = words_per_result(region, folded_axes(region));
    while (vector > 1 && vector * words > kMostResultWords) vector /= 2;
    return goes_over_twice(region) ? std::min(vector, kMomentGroup) : vector;
  }
  if (!pins.group) return vector;
  while (!pins.vector && *pins.group % vector != 0) vector /= 2;
  if (*pins.group % vector != 0) {
    fail(ErrorCode::Schedule,
         "schedule: a thread's group={} columns must be whole vectors of {}; try group={}",
         *pins.group, vector, vector);
  }
  return vector;
}

// A scan exchanges the results of every unrolled step.
int result_words(const Region& region, const Schedule& schedule) {
  const AxisSet folded = folded_axes(region);
  return words_per_result(region, folded) * *schedule.group *
         (has_scan_along(region, folded) ? schedule.unroll : 1);
}

BlockShape choose_threads(const Region& region, const Target& target, const Schedule& schedule) {
  const AxisSet folded = folded_axes(region);
  const int64_t groups = ceil_div(region.points(~folded).constant(), *schedule.group);
  const int64_t steps = ceil_div(region.points(folded).constant(), schedule.unroll);
  if (folds_fastest(region)) {
    const int x = covering(ceil_div(steps, schedule.vector), kThreads);
    return {x, std::max(covering(groups, kThreads / x), kWarpSize / x), 1};
  }
  const AxisSet along = schedule.realign == Realign::Flat ? ~folded : side_by_side(region);
  int x = covering(ceil_div(region.points(along).constant(), *schedule.group), kMostLanes);
  while (x > kFewestLanes && groups / x < target.multiprocessors && steps >= 2 * kThreads / x)
    x /= 2;
  const bool has_room =
      int64_t{4} * kThreads * result_words(region, schedule) <= target.shared_bytes / 2;
  const int y = has_room ? covering(steps, kThreads / x) : 1;
  return {std::max({x, covering(groups, kThreads / y), kWarpSize / y}), y, 1};
}

void check_threads(const BlockShape& threads) {
  if (kWarpSize % threads[0] == 0 || threads[0] % kWarpSize == 0) return;
  fail(ErrorCode::Schedule,
       "schedule: in the column family x must divide a warp or be whole warps, and it is {}; try "
       "threads={},{}",
       threads[0], kWarpSize, thread_count(threads) / kWarpSize);
}

// The spans, fastest first.
std::vector<Span> spans_of(const Region& region, const Schedule& schedule) {
  const AxisSet folded = folded_axes(region);
  const auto [x, y, z] = schedule.threads;
  if (folds_fastest(region)) {
    return {
        {folded, "row", {schedule.vector, x, schedule.unroll}, Walk::Loop},
        {region.all_axes() & ~folded, "col", {1, int64_t{y} * z, *schedule.group}, Walk::Blocks}};
  }
  const Share columns{schedule.vector, x, *schedule.group / schedule.vector};
  // A ring's tile should be a box, so it keeps to one part of a split, or to one plane.
  const AxisSet kept = region.all_axes() & ~folded;
  const AxisSet across = schedule.realign == Realign::Skew ? region.fastest_axis()
                         : schedule.ring.is_buffered()     ? side_by_side(region)
                                                           : kept;
  return {{across, "col", columns, Walk::Blocks},
          {folded, "row", {1, int64_t{y} * z, schedule.unroll}, Walk::Loop},
          {kept & ~across, "plane", {}, Walk::Blocks}};
}

Choice choose(const Region& region, const Target& target, const Pins& pins) {
  // Every axis counts, so that no vector hangs over the end of one row and into the next part.
  const Vectors vectors = choose_vectors(region, region.all_axes(), leeway_of(region), pins);
  Schedule schedule{.family = Family::Column,
                    .vector = narrow_to_group(region, vectors.width, pins),
                    .realign = vectors.realign,
                    .lookahead = pins.lookahead.value_or(0)};
  const int natural = folds_fastest(region) ? 1 : schedule.vector;
  schedule.group = pins.group.value_or(natural);
  int words = words_per_vector(region, streamed_loads(region), schedule.vector);
  // A moment goes over a step's elements twice, and they wait unpacked.
  if (goes_over_twice(region)) words = std::max(words, schedule.vector);
  words = words * *schedule.group / natural;
  schedule.unroll = pins.unroll.value_or(
      std::min(std::clamp(kIdealWords / words, 1, kMostUnroll),
               covering(region.points(folded_axes(region)).constant(), kMostUnroll)));
  while (!pins.unroll && schedule.unroll > 1 && result_words(region, schedule) > kMostResultWords &&
         has_scan_along(region, folded_axes(region))) {
    schedule.unroll /= 2;
  }
  if (pins.threads) check_threads(*pins.threads);
  schedule.threads = pins.threads.value_or(choose_threads(region, target, schedule));
  if (!pins.threads && thread_count(schedule.threads) == kWarpSize)
    schedule.threads[1] *= pins.ring.groups();
  return {schedule, vectors.add_to({schedule.vector})};
}

int count_parts(const Region& region, const Target& target, const Pins& pins) {
  // On a card of one multiprocessor no block is narrowed to fill it, which is the parts' job.
  Target single = target;
  single.multiprocessors = 1;
  int64_t blocks = 1;
  const Schedule schedule = choose_schedule(Family::Column, region, single, pins).schedule;
  for (const Span& span : spans_of(region, schedule)) {
    if (span.walk != Walk::Blocks) continue;
    blocks *= ceil_div(region.points(span.axes).constant(), span.share.elements());
  }
  const int each = schedule.ring.is_buffered() ? resident_blocks(region, target, schedule)
                                               : kBlocksForEachMultiprocessor;
  return choose_parts(region, folded_axes(region), blocks, target, each);
}

std::optional<Split> split(const Region& region, const Target& target, const Pins& pins) {
  const AxisSet folded = folded_axes(region);
  if (has_scan_along(region, folded)) return std::nullopt;
  return split_in_phases(kColumnFamily, region, folded, target, pins, count_parts);
}

// The results also cross the block through shared memory.
Carried carried(const Region& region, const Schedule& schedule) {
  const int words = result_words(region, schedule);
  return {int64_t{4} * words * thread_count(schedule.threads), words, most_passes(region)};
}

Kernel program(const Region& region, const Schedule& schedule) {
  return tile_program(region, Tiling(region, spans_of(region, schedule), ring_plan_of(schedule)));
}

}  // namespace

const FamilyRules kColumnFamily = {decline, choose, program, split, spans_of, carried};

}  // namespace wf
