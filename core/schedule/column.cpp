// The column family: folds over any one set of axes, in a loop. The block's x runs along the side
// that holds the fastest axis, kept or folded, and its y and z along the other. Each thread keeps
// `group` results, which cross the block together when the loop ends.
#include <algorithm>
#include <bit>

#include "core/error.h"
#include "core/graph/long_ops.h"
#include "core/region/dependence.h"
#include "core/schedule/family.h"
#include "core/schedule/measures.h"
#include "core/schedule/rings.h"
#include "core/schedule/tile_program.h"
#include "core/schedule/vectors.h"

namespace wf {
namespace {

constexpr int kThreads = 256;
// Of loads in flight for each thread.
constexpr int kIdealWords = 32;
constexpr int kMostUnroll = 8;
constexpr int kMostLongUnroll = 16;  // of vectors that are one word, or of a moment
// Of a block that is narrow or has a multiprocessor to itself. On an H200, summing float32 columns
// of 9 takes 1.19 x copy with 16 x 32 threads.
constexpr int kManyThreads = 512;
// With fewer threads than this on each multiprocessor, each takes fewer columns.
constexpr int kBusyThreads = 128;
// Narrow blocks go down this many rows sooner than a second kernel could start.
constexpr int kRowsWorthSplitting = 1024;
// Of results that a thread brings to an exchange. With more it spills.
constexpr int kMostResultWords = 32;
// Of a sum that needs few registers beside its loads and its results.
constexpr int kMostPlainNodes = 12;
constexpr int kMostPlainResultWords = 8;
// A block with fewer steps spends too long on its ragged last one and on its exchange. On an H100,
// summing 671 rows of 200019 takes 1.55 x copy in 2 steps, 1.17 in 6 and 1.07 in 11.
constexpr int kFewestSteps = 8;
// A moment keeps three numbers for each column. On an H100, batch norm takes 1.76 x copy with 4
// columns for a thread, and 2.09 with 8.
constexpr int kMomentGroup = 4;
// Lanes side by side along the columns: a warp touches runs of 512 bytes, or less if blocks are
// few.
constexpr int kMostLanes = 32;
constexpr int kCacheLineBytes = 128;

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

// The region, in units of what one thread takes at once.
struct Work {
  int64_t groups;  // of results
  int64_t steps;   // along the folded axes
};

// Whether blocks that are `x` threads wide leave over a quarter of the multiprocessors idle.
bool leaves_idle(const Work& work, int x, const Target& target) {
  return 4 * work.groups / x < 3 * target.multiprocessors;
}

// The lanes that lie side by side along the columns. Fewer make more blocks, and shorter runs.
int choose_lanes(const Region& region, const Target& target, const Schedule& schedule,
                 const Work& work) {
  // Flat vectors come round to the start of a row after as many as it has elements.
  const int64_t side = count_points(region, side_by_side(region));
  int x = covering(schedule.realign == Realign::Flat ? side : ceil_div(side, *schedule.group),
                   kMostLanes);
  const int lane_bytes = *schedule.group * main_element_bytes(region);
  const auto should_narrow = [&] {
    // A run of several cache lines loses little by halving, so it does so up to twice the blocks.
    if (x * lane_bytes > kCacheLineBytes) return 2 * work.groups / x < 3 * target.multiprocessors;
    return x * lane_bytes > kSectorBytes && leaves_idle(work, x, target);
  };
  while (x > 1 && should_narrow() && work.steps >= 2 * kThreads / x) x /= 2;
  return x;
}

// The threads that take different rows of the same columns, and exchange their results at the end.
int choose_height(const Region& region, const Target& target, const Schedule& schedule,
                  const Work& work, int x) {
  const int words = result_words(region, schedule);
  const bool may_grow =
      (x < kMostLanes || leaves_idle(work, x, target)) && words <= kMostResultWords / 4;
  const int threads = may_grow && work.steps * x >= kManyThreads ? kManyThreads : kThreads;
  if (int64_t{4} * threads * words > target.shared_bytes / 2) return 1;
  int y = covering(work.steps, threads / x);
  const int64_t on_card = int64_t{kBlocksForEachMultiprocessor} * kThreads * target.multiprocessors;
  const auto has_threads_to_spare = [&] { return on_card > 0 && work.groups * y >= 2 * on_card; };
  while (y > 1 && work.steps < kFewestSteps * y && has_threads_to_spare()) y /= 2;
  return y;
}

BlockShape choose_threads(const Region& region, const Target& target, const Schedule& schedule) {
  const AxisSet folded = folded_axes(region);
  const Work work{ceil_div(count_points(region, ~folded), *schedule.group),
                  ceil_div(count_points(region, folded), schedule.unroll)};
  if (folds_fastest(region)) {
    const int x = covering(ceil_div(work.steps, schedule.vector), kThreads);
    return {x, std::max(covering(work.groups, kThreads / x), kWarpSize / x), 1};
  }
  const int x = choose_lanes(region, target, schedule, work);
  const int y = choose_height(region, target, schedule, work, x);
  // A low block widens again: to a warp, and to its full size if the card has blocks enough.
  const int most_x = leaves_idle(work, x, target) ? 1 : std::max(kThreads / y, 1);
  return {std::max({x, covering(work.groups, most_x), kWarpSize / y}), y, 1};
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

// `vector`, or less if the card would have too few threads.
int narrow_to_fill(const Region& region, const Target& target, int vector, const Pins& pins) {
  if (folds_fastest(region) || pins.vector || pins.group || pins.ring.is_buffered()) return vector;
  const AxisSet folded = folded_axes(region);
  const int64_t threads =
      count_points(region, ~folded) * ceil_div(count_points(region, folded), kMostUnroll);
  const int bytes = main_element_bytes(region);
  while (vector > 1 && vector * bytes > 4 &&
         threads / vector < int64_t{kBusyThreads} * target.multiprocessors) {
    vector /= 2;
  }
  return vector;
}

int choose_unroll(const Region& region, Schedule schedule) {
  const AxisSet folded = folded_axes(region);
  const bool scans = has_scan_along(region, folded);
  const std::vector<const Access*> loads = streamed_loads(region);
  int words = words_per_vector(region, loads, schedule.vector);
  int most = words == 1 && !folds_fastest(region) ? kMostLongUnroll : kMostUnroll;
  if (goes_over_twice(region)) {
    // A moment divides once in each step. On an H200, batch norm takes 2.03 x copy with 16 rows and
    // 2.13 with 8. Beside other loads they would not fit, since the elements wait unpacked.
    const bool is_alone =
        loads.size() == 1 && !scans && !folds_fastest(region) && schedule.realign == Realign::None;
    if (is_alone) most = kMostLongUnroll;
    words = std::max(words, is_alone ? schedule.vector / 2 : schedule.vector);
  }
  words = words * *schedule.group / (folds_fastest(region) ? 1 : schedule.vector);
  schedule.unroll = std::min(std::clamp(kIdealWords / words, 1, most),
                             covering(count_points(region, folded), most));
  while (scans && schedule.unroll > 1 && result_words(region, schedule) > kMostResultWords) {
    schedule.unroll /= 2;
  }
  return schedule.unroll;
}

Choice choose(const Region& region, const Target& target, const Pins& pins) {
  // Every axis counts, so that no vector hangs over the end of one row and into the next part.
  const Vectors vectors = choose_vectors(region, region.all_axes(), leeway_of(region), pins);
  Schedule schedule{.family = Family::Column,
                    .vector = narrow_to_group(region, vectors.width, pins),
                    .realign = vectors.realign,
                    .lookahead = pins.lookahead.value_or(0)};
  if (schedule.realign == Realign::None) {
    schedule.vector = narrow_to_fill(region, target, schedule.vector, pins);
  }
  schedule.group = pins.group.value_or(folds_fastest(region) ? 1 : schedule.vector);
  schedule.unroll = pins.unroll ? *pins.unroll : choose_unroll(region, schedule);
  if (pins.threads) check_threads(*pins.threads);
  schedule.threads = pins.threads.value_or(choose_threads(region, target, schedule));
  if (!pins.threads && thread_count(schedule.threads) == kWarpSize)
    schedule.threads[1] *= pins.ring.groups();
  return {schedule, vectors.add_to({schedule.vector})};
}

int blocks_on_multiprocessor(const Region& region, const Schedule& schedule) {
  // These take so many registers that half as many blocks fit.
  const bool is_heavy = schedule.realign == Realign::Flat ||
                        (goes_over_twice(region) && schedule.unroll > kMostUnroll);
  const int threads = std::max(kThreads, thread_count(schedule.threads)) * (is_heavy ? 2 : 1);
  return std::max(1, kBlocksForEachMultiprocessor * kThreads / threads);
}

// Left to itself, the CUDA compiler gives a plain sum too few registers to keep its loads in
// flight, or one more than lets all the parts run at once.
int resident(const Region& region, const Target& /*target*/, const Schedule& schedule) {
  const int loaded = words_per_vector(region, streamed_loads(region), schedule.vector) *
                     schedule.unroll * *schedule.group / schedule.vector;
  const auto takes_long = [](const RegionNode& node) {
    const auto* apply = std::get_if<Apply>(&node.value);
    return apply != nullptr && is_long(apply->op);
  };
  const bool is_plain = std::ssize(region.nodes) <= kMostPlainNodes &&
                        std::ranges::none_of(region.nodes, takes_long) && !folds_fastest(region) &&
                        loaded <= kIdealWords &&
                        result_words(region, schedule) <= kMostPlainResultWords &&
                        thread_count(schedule.threads) >= kThreads;
  return is_plain ? blocks_on_multiprocessor(region, schedule) : 0;
}

int count_parts(const Region& region, const Target& target, const Pins& pins) {
  const AxisSet folded = folded_axes(region);
  const bool is_short = count_points(region, folded) <= kRowsWorthSplitting;
  if (is_short && !folds_fastest(region)) return 1;
  // On a card with no multiprocessor nothing is narrowed to fill it, which is the parts' job.
  Target single = target;
  single.multiprocessors = 0;
  const Schedule schedule = choose_schedule(Family::Column, region, single, pins).schedule;
  const int64_t blocks = count_tiles(region, spans_of(region, schedule), Walk::Blocks);
  if (schedule.ring.is_buffered()) {
    return choose_parts(region, folded, blocks, target, resident_blocks(region, target, schedule));
  }
  const int parts =
      choose_parts(region, folded, blocks, target, blocks_on_multiprocessor(region, schedule));
  if (parts == 1 || folds_fastest(region) || schedule.realign == Realign::Skew) return parts;
  // A block's columns run on from one part into the next, so none is left half empty.
  const int64_t tile = int64_t{schedule.threads[0]} * *schedule.group;
  const int64_t filled = parts * blocks * tile / count_points(region, ~folded);
  return useful_parts(region, folded, std::min<int64_t>(filled, kMaxSplit / kMaxAccessBytes));
}

std::optional<Split> split(const Region& region, const Target& target, const Pins& pins) {
  const AxisSet folded = folded_axes(region);
  if (has_scan_along(region, folded)) return std::nullopt;
  if (auto phases = split_in_phases(kColumnFamily, region, folded, target, pins, count_parts)) {
    return phases;
  }
  return Split{folded, count_parts(region, target, pins)};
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

const FamilyRules kColumnFamily = {.decline = decline,
                                   .choose = choose,
                                   .program = program,
                                   .split = split,
                                   .spans = spans_of,
                                   .carried = carried,
                                   .resident = resident};

}  // namespace wf
