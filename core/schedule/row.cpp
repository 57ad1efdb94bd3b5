// The row family: folds over the fastest axes, whose results may be used across the row. Between
// phases a row waits in registers or in shared memory, of one block or a cluster, or is read again.
#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/region/dependence.h"
#include "core/schedule/measures.h"
#include "core/schedule/rings.h"
#include "core/schedule/rows.h"
#include "core/schedule/staging.h"
#include "core/schedule/tile_program.h"

namespace wf {
namespace {

constexpr int kFewestThreads = 128;
constexpr int kLargeBlock = 512;
// A row takes a cluster once two would not fit in a multiprocessor's registers, and the cluster in
// which a thread holds this many. On an H200, softmax over 65536 elements takes 1.04 x copy so and
// 1.21 in one block. Over 131072 it takes 1.03 so, and 1.13 in the shared memory of a cluster.
constexpr int kClusterThreads = 256;
constexpr int kClusterWords = 52;
constexpr int kMostWordsInSmallBlock = 96;
// A row in shared memory takes a cluster in which this many blocks share a multiprocessor. On an
// H100, softmax over 131072 elements takes 1.08 x copy so, and 1.30 with one block to each.
constexpr int kStashingBlocks = 3;
constexpr int kStashingThreads = 256;
// Registers that a thread should fill with the row. On an H100, norms and softmax up to 16384 wide
// are within 2% of copy speed with 16. With 8 they lose up to 11%, and with 32 up to 3%.
constexpr int kIdealWords = 16;
// Registers to compute with beside the row, if it is no more work than an RMS norm or a softmax.
constexpr int kLightWords = 32;
constexpr int kMostLightNodes = 16;
constexpr int kFurtherWords = 8;  // for more work, and again for a skew or a cluster
// With fewer threads than this on each multiprocessor, a call's time is that of one thread's work.
constexpr int kBusyThreads = 512;
constexpr int kUnrollForFewRows = 2;
// A row this long is worth a cluster while multiprocessors are idle. On an H100, RMS norm over one
// row of 32768 elements takes 2.0 us so and 3.3 in one block.
constexpr int kFewestWordsToSpread = 12 << 10;
// A stashed row's loads are prefetched so far ahead. On an H100, cross-entropy over 128256 takes
// 1.03 x copy so and 1.07 without.
constexpr int kStashingLookahead = 2;
// Rows that move by elements keep too few bytes in flight, so a block prefetches for the one that
// will take its place. On an H100, softmax over 197 takes 1.00 x copy so and 1.06 without.
constexpr int kMostPrefetchedElements = 16;  // for a thread; more would crowd the L2 cache
constexpr int kThreadsOnMultiprocessor = 2048;
// Of shared memory, for each fold's exchange: a float64 from each warp of a cluster.
constexpr int64_t kExchangeBytes = 8 * (kMaxThreads / kWarpSize) * kMaxCluster;

Rows rows_of(const Region& region) { return {region, region.reduced_sets()}; }

Rows rows_of(const Region& region, const Schedule& schedule) {
  return {region, region.reduced_sets(), schedule};
}

Rows rows_of(const Region& region, const Vectors& vectors) {
  return {region, region.reduced_sets(), slack_of(vectors.realign, vectors.width)};
}

Vectors vectors_for(const Region& region, const Pins& pins) {
  const Rows rows = rows_of(region);
  return choose_vectors(region, rows.innermost(), rows.leeway(), pins);
}

int ideal_unroll(const Region& region, int vector) {
  return std::clamp(kIdealWords / words_per_vector(region, streamed_loads(region), vector), 2, 8);
}

std::vector<NodeId> stashed_loads(const Region& region) {
  return reread_loads(region, region.fastest_axis());
}

// The length of a whole tensor changes with the batch, and a loop serves every length.
bool reduces_everything(const Region& region, const Rows& rows) {
  return rows.axes() == region.all_axes() &&
         std::ranges::all_of(region.stores, [](const Store& store) { return store.axes == 0; });
}

// The blocks in whose registers a row could wait, or 0 if it should not or cannot.
int cluster_for_registers(const Region& region, const Target& target, const Vectors& vectors) {
  const int vector = vectors.width;
  const Rows rows = rows_of(region, vectors);
  const int cluster = rows.cluster_to_hold(target, vector, rows.held_words(vector));
  if (rows.nested()) return cluster;
  const bool needless = cluster > 1 && stashed_loads(region).empty();
  return needless || reduces_everything(region, rows) ? 0 : cluster;
}

std::optional<std::string> decline(const Region& region, const Target& target) {
  const std::vector<AxisSet> sets = region.reduced_sets();
  if (sets.empty()) return "it has no reduction";
  if (auto reason = Rows::decline(region, sets)) return reason;
  if (sets.size() > 1 && cluster_for_registers(region, target, vectors_for(region, {})) == 0) {
    return "its reductions nest, and its rows do not fit in registers";
  }
  return std::nullopt;
}

std::optional<Split> split(const Region& region, const Target& target, const Pins& pins) {
  const Rows rows = rows_of(region);
  if (rows.nested() || has_scan_along(region, rows.axes())) return std::nullopt;
  const int64_t count = count_points(region, ~rows.axes());
  const int parts = choose_parts(region, rows.axes(), count * pins.cluster.value_or(1), target);
  const bool stays_whole = parts == 1 ||
                           pins.resident.value_or(Resident::Reread) != Resident::Reread ||
                           cluster_for_registers(region, target, vectors_for(region, {})) > 0;
  return Split{rows.axes(), stays_whole ? 1 : parts};
}

int64_t row_words(const Rows& rows, int vector) {
  return ceil_div(rows.length(), int64_t{vector}) * rows.held_words(vector);
}

bool is_light(const Region& region) { return std::ssize(region.nodes) <= kMostLightNodes; }

int working_words(const Region& region, std::optional<Realign> realign, int cluster) {
  const std::array burdens = {!is_light(region), realign == Realign::Skew || cluster > 1};
  return kLightWords + kFurtherWords * static_cast<int>(std::ranges::count(burdens, true));
}

// The blocks that should share a row which `holding` have the registers for.
int best_cluster(const Region& region, const Rows& rows, const Target& target,
                 const Vectors& vectors, int holding) {
  if (holding == 0 || rows.nested() || stashed_loads(region).empty()) return holding;
  const int64_t words = row_words(rows, vectors.width);
  const int64_t count = count_points(region, ~rows.axes());
  if (words >= kFewestWordsToSpread && count * target.max_cluster <= target.multiprocessors) {
    return target.max_cluster;
  }
  const int64_t working = int64_t{kLargeBlock} * working_words(region, vectors.realign, 1);
  if (2 * (words + working) <= target.registers) return 1;
  const int64_t blocks = ceil_div(words, int64_t{kClusterThreads} * kClusterWords);
  return covering(std::max<int64_t>(blocks, 2), target.max_cluster);
}

std::optional<Choice> in_registers(const Region& region, const Rows& rows, const Target& target,
                                   Schedule schedule, Pins pins) {
  int ideal = ideal_unroll(region, schedule.vector);
  const int64_t threads = count_points(region) / schedule.vector / ideal;
  if (threads < int64_t{kBusyThreads} * target.multiprocessors) ideal = kUnrollForFewRows;
  const int64_t words = row_words(rows, schedule.vector) / *schedule.cluster / kClusterThreads;
  if (schedule.cluster > 1 && !rows.nested() && !pins.threads && !pins.unroll &&
      !pins.ring.is_buffered() && words >= kIdealWords && words <= kMostWordsInSmallBlock &&
      words / rows.held_words(schedule.vector) < kMaxUnroll) {
    pins.threads = {kClusterThreads, 1, 1};
  }
  ideal = pins.unroll.value_or(ideal);
  const std::optional<Arrangement> best =
      rows.best(schedule.vector, *schedule.cluster, ideal, pins);
  if (!best) return std::nullopt;
  const auto width = static_cast<int>(best->width);
  schedule.threads = pins.threads.value_or(block_for(width, kFewestThreads, pins));
  schedule.unroll = pins.unroll.value_or(best->vectors * rows_for_each_thread(*best, ideal));
  schedule.resident = Resident::Registers;
  return Choice{schedule, rows.facts(schedule)};
}

Share loop_share(const Schedule& schedule) {
  return {schedule.vector, thread_count(schedule.threads) / schedule.ring.groups(), schedule.unroll,
          *schedule.cluster};
}

int64_t in_whole_steps(const Rows& rows, const Schedule& schedule) {
  const int64_t step = loop_share(schedule).elements();
  return ceil_div(rows.length(), step) * step;
}

int64_t stash_bytes(const Region& region, const Schedule& schedule) {
  if (schedule.resident != Resident::Shared) return 0;
  int64_t bytes = 0;
  for (const NodeId id : stashed_loads(region)) bytes += size_of(region.nodes[id].dtype);
  return in_whole_steps(rows_of(region, schedule), schedule) / *schedule.cluster *
         schedule.ring.groups() * bytes;
}

std::optional<Choice> in_shared(const Region& region, const Rows& rows, const Target& target,
                                Schedule schedule, const Pins& pins) {
  // A scan exchanges the results of every unrolled step.
  const int64_t exchange_bytes = std::ranges::count_if(region.nodes, is_fold) * kExchangeBytes *
                                 (has_scan_along(region, rows.axes()) ? schedule.unroll : 1);
  const auto bytes = [&] {
    const int64_t step = loop_share(schedule).elements() / *schedule.cluster * pins.ring.groups();
    return stash_bytes(region, schedule) + exchange_bytes +
           least_ring_bytes(region, pins.ring, step);
  };

  schedule.resident = Resident::Shared;
  schedule.threads = pins.threads.value_or(BlockShape{kStashingThreads, 1, 1});
  while (!pins.cluster && !pins.ring.is_specialized() && schedule.cluster < target.max_cluster &&
         bytes() > target.shared_bytes / kStashingBlocks) {
    *schedule.cluster *= 2;
  }
  if (!pins.threads && bytes() > target.shared_bytes / 2) {
    schedule.threads = {kLargeBlock, 1, 1};
    if (bytes() > target.shared_bytes) schedule.threads = {kStashingThreads, 1, 1};
  }
  if (bytes() <= target.shared_bytes)
    return Choice{schedule, rows.facts(schedule.vector, in_whole_steps(rows, schedule))};
  if (pins.resident != Resident::Shared) return std::nullopt;
  fail(ErrorCode::Schedule,
       "schedule: resident=shared needs {} bytes of shared memory for a row of {} elements with "
       "cluster={}, and {} has {}; try resident=reread",
       bytes(), rows.length(), *schedule.cluster, target.architecture, target.shared_bytes);
}

// The parts of a row change with its length, and are read once.
bool is_part(const Pins& pins) { return pins.split.value_or(1) > 1; }

// Whether the pins let as many blocks share a row as `holding`, which have the registers for it.
bool may_share(const Pins& pins, int holding) {
  return !pins.ring.is_buffered() && pins.cluster.value_or(kMaxCluster) >= holding;
}

bool should_hold(const Region& region, const Rows& rows, const Target& target, Realign realign,
                 int holding, const Pins& pins) {
  const int64_t ring_bytes =
      least_ring_bytes(region, pins.ring, rows.length() * pins.ring.groups());
  if (holding == 0 || is_part(pins) || ring_bytes > target.shared_bytes) return false;
  // Much work on a long row spills. Cross-entropy over 128256 takes 1.54 x copy in registers on an
  // H200, and 1.39 in shared memory, where a skewed row is slower.
  return holding == 1 ||
         (may_share(pins, holding) && (is_light(region) || realign == Realign::Skew));
}

bool should_stash(const Region& region, const Rows& rows, const Pins& pins) {
  if (pins.resident) return pins.resident == Resident::Shared;
  return !is_part(pins) && !reduces_everything(region, rows) && !stashed_loads(region).empty();
}

// Registers if they suit, or else shared memory, or else a second read.
Choice choose_residence(const Region& region, const Target& target, const Vectors& vectors,
                        const Pins& pins) {
  const int vector = vectors.width;
  const Rows rows = rows_of(region, vectors);
  const int holding = cluster_for_registers(region, target, vectors);
  const int wanted =
      may_share(pins, holding) ? best_cluster(region, rows, target, vectors, holding) : holding;
  Schedule schedule{.family = Family::Row,
                    .vector = vector,
                    .cluster = choose_cluster(target, pins, std::max(wanted, 1)),
                    .ring = pins.ring,
                    .realign = vectors.realign};

  const bool may_hold = pins.resident.value_or(Resident::Registers) == Resident::Registers;
  const bool must_hold = rows.nested() || pins.resident == Resident::Registers;
  if (may_hold &&
      (must_hold || should_hold(region, rows, target, vectors.realign, holding, pins))) {
    if (auto choice = in_registers(region, rows, target, schedule, pins)) return *choice;
  }
  if (rows.nested()) {
    rows.refuse_to_hold("resident=registers, as nested reductions are,", vector, *schedule.cluster,
                        pins, "leave them and resident unpinned");
  }
  if (must_hold) {
    rows.refuse_to_hold("resident=registers", vector, *schedule.cluster, pins,
                        "try resident=reread");
  }

  schedule.cluster = pins.cluster.value_or(1);
  schedule.unroll = pins.unroll.value_or(ideal_unroll(region, vector));
  if (should_stash(region, rows, pins)) {
    if (auto choice = in_shared(region, rows, target, schedule, pins)) return *choice;
  }
  schedule.resident = Resident::Reread;
  schedule.threads = pins.threads.value_or(BlockShape{kLargeBlock, 1, 1});
  return {schedule, {vector}};
}

int choose_lookahead(const Region& region, const Target& target, const Schedule& schedule) {
  if (schedule.ring.is_buffered() || schedule.realign != Realign::None) return 0;
  if (schedule.resident == Resident::Shared) return kStashingLookahead;
  const int threads = thread_count(schedule.threads);
  const int blocks =
      target.multiprocessors * (kThreadsOnMultiprocessor / std::max(threads, kFewestThreads));
  const int64_t in_flight = int64_t{blocks} * threads * schedule.unroll;
  const bool pays = schedule.resident == Resident::Registers && schedule.vector == 1 &&
                    schedule.cluster == 1 && schedule.unroll <= kMostPrefetchedElements &&
                    main_element_bytes(region) < 4 && count_points(region) >= 4 * in_flight;
  return pays ? blocks : 0;
}

Choice choose(const Region& region, const Target& target, const Pins& pins) {
  std::optional<Choice> choice = choose_staging(region, rows_of(region), target, pins);
  if (!choice) {
    const Vectors vectors = vectors_for(region, pins);
    choice = choose_residence(region, target, vectors, pins);
    choice->facts = vectors.add_to(choice->facts);
  }
  choice->schedule.lookahead =
      pins.lookahead.value_or(choose_lookahead(region, target, choice->schedule));
  return *choice;
}

std::vector<Span> spans_of(const Region& region, const Schedule& schedule) {
  const Rows rows = rows_of(region, schedule);
  std::vector<Span> spans = {{rows.axes(), "col", loop_share(schedule), Walk::Loop}};
  Share others{.threads = schedule.ring.groups()};
  if (schedule.resident == Resident::Registers) {
    Arrangement arrangement = rows.under(schedule);
    spans = std::move(arrangement.spans);
    others.threads = thread_count(schedule.threads) / arrangement.width;
    others.registers = schedule.unroll / arrangement.vectors;
  }
  spans.push_back({region.all_axes() & ~rows.axes(), "row", others, Walk::Blocks});
  return spans;
}

Carried carried(const Region& region, const Schedule& schedule) {
  return {.shared_bytes = stash_bytes(region, schedule),
          .rings = schedule.resident == Resident::Reread ? most_passes(region) : 1};
}

// Left to itself, the CUDA compiler spends registers on a long row until only one block fits.
int resident(const Region& region, const Target& target, const Schedule& schedule) {
  const Rows rows = rows_of(region, schedule);
  const int held = rows.held_words(schedule.vector) * schedule.unroll;
  if (schedule.resident != Resident::Registers || schedule.vector == 1 || rows.nested() ||
      held <= kIdealWords) {
    return 0;
  }
  const int words = held + working_words(region, schedule.realign, *schedule.cluster);
  const int blocks = blocks_that_fit(target, thread_count(schedule.threads), words);
  return blocks > 1 && blocks <= kBlocksForEachMultiprocessor ? blocks : 0;
}

Kernel program(const Region& region, const Schedule& schedule) {
  const bool stashes = schedule.resident == Resident::Shared;
  const Tiling tiling(region, spans_of(region, schedule), ring_plan_of(schedule));
  Kernel kernel =
      tile_program(region, tiling, stashes ? stashed_loads(region) : std::vector<NodeId>());
  if (schedule.realign == Realign::Staged) stage_rows(kernel, region, tiling);
  return kernel;
}

}  // namespace

const FamilyRules kRowFamily = {.decline = decline,
                                .choose = choose,
                                .program = program,
                                .split = split,
                                .spans = spans_of,
                                .carried = carried,
                                .resident = resident};

}  // namespace wf
