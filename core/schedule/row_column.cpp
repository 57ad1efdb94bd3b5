// The row_column family: folds along rows and down columns over one space, as in a norm's backward
// pass. A block goes through its part of the rows in a loop. It holds `group` of them at a time as
// the row family would, and keeps the columns' totals in registers.
#include <algorithm>

#include "core/region/dependence.h"
#include "core/schedule/measures.h"
#include "core/schedule/rings.h"
#include "core/schedule/rows.h"
#include "core/schedule/tile_program.h"

namespace wf {
namespace {

constexpr int kFewestThreads = 256;
// The totals take as many registers as the row, so a thread holds half of what the row family's do.
constexpr int kIdealVectors = 2;
// Rows that move by elements need this many to keep enough loads in flight. On an H200, float32
// layer norm backward over 1023 takes 1.11 x copy so, and 1.66 skewed.
constexpr int kIdealElements = 16;
// A short one takes the fewest lanes that leave each so many. On an H100, layer norm backward over
// 13 of bfloat16 takes 1.24 x copy with 4 for a lane, 1.50 with 7 and 2.23 with 1.
constexpr int kMostElementsOfShortRow = 5;
constexpr int kLongestShortRow = 16 * kMostElementsOfShortRow;
// A cluster's exchange is shared out over more. Over 16384 it takes 1.07 x copy so.
constexpr int kIdealVectorsInCluster = 4;
// The share of a multiprocessor's registers that a block's part of a row and its totals may take.
constexpr double kResidentShare = 9.0 / 16;
// Narrow elements wait unpacked, so a block that holds more spills whatever that share says: RMS
// norm backward over 17128 of bfloat16 by 148 bytes.
constexpr int kMostElementsInBlock = 16 << 10;
// That the blocks of a multiprocessor load in one step. With no more, norm backward on an H100
// takes 1.15 to 1.24 x copy without a ring and 1.05 to 1.07 with one. With 48 KB a ring loses 2%.
constexpr int kStarvingBytes = 40 << 10;
// A block that is alone has nobody to load while it computes. On an H200, layer norm backward over
// 11008 takes 1.85 x copy without a ring and 1.13 with one.
constexpr int kStarvingBytesAlone = 48 << 10;
// For the addresses of prefetches, or of skewed rows. Without them, layer norm backward spills 96
// bytes over 768 elements, and 160 over 513.
constexpr int kAddressWords = 16;
// For a thread, if it has the choice. With 120, layer norm backward over 12488 spills 324 bytes.
constexpr int kMostHeldWords = 96;
constexpr int kMostThreadsToHoldLess = 512;  // more have too few registers each to gain by it
constexpr int kMostTotalWords = 32;          // for one vector of columns

// One block is slow to add up its warps' totals, so a second kernel pays sooner than for a plain
// sum. On an H100, layer norm backward over 16 rows of 768 takes 4.7 us whole and 3.0 in 8 parts.
constexpr int kFewestElementsToSplit = 10 << 10;
constexpr int kFewestRowsToSplit = 8;
// While multiprocessors are idle, parts may be this small. On an H100, layer norm backward over 64
// rows of 768 takes 3.6 us in 8 parts and 2.9 in 32.
constexpr int kFewestElementsInPart = kFewestElementsToSplit / kFewestRowsToSplit;
// A loop of fewer steps is brief: it ends before a ring has made up for its start, and its totals
// weigh as much as its rows. On an H100, layer norm backward over 4 rows of 8192 takes 6.7 us with
// a ring and 6.1 without.
constexpr int kFewestStepsOfLongLoop = 8;
// Elements of a row that each block keeps if its cluster is wider than the row needs. On an H100,
// layer norm backward over 64 rows of 4096 takes 5.2 us with no cluster, 4.2 with one of 2 and 4.8
// with one of 4.
constexpr int kShortestShare = 2048;
// Rows that no cluster holds are cut into pieces of at most this length.
constexpr int kLongestPiece = 4096;
constexpr int kPiecesOnMultiprocessor = 2;

// Elements. With fewer, most of a block is idle.
constexpr int kSmallestMatrix = 2048;

struct Folds {
  std::vector<AxisSet> rows;  // smallest first
  AxisSet columns = 0;
};

// A fold of whole columns may take in the rows too, which gives one number.
std::optional<Folds> sort_folds(const Region& region) {
  Folds folds{region.reduced_sets()};
  const auto down = std::ranges::find_if(
      folds.rows, [&](AxisSet set) { return (set & region.fastest_axis()) == 0; });
  if (down == folds.rows.end()) return std::nullopt;
  folds.columns = *down;
  std::vector<AxisSet> crossing;
  std::erase_if(folds.rows, [&](AxisSet set) {
    if (set & folds.columns) crossing.push_back(set);
    return (set & folds.columns) != 0;
  });
  const auto fits = [&](AxisSet set) {
    return set == folds.columns || set == (folds.columns | folds.rows.back());
  };
  if (folds.rows.empty() || !std::ranges::all_of(crossing, fits)) return std::nullopt;
  return folds;
}

// Whether what follows from the columns' totals is elementwise, and needs no row.
bool ends_with_totals(const Region& region, AxisSet columns) {
  const std::vector<AxisSet> axes = node_axes(region);
  std::vector<bool> after_columns(axes.size());
  std::vector<bool> after_rows(axes.size());
  for (size_t id = 0; id < axes.size(); ++id) {
    const RegionNode& node = region.nodes[id];
    for (const NodeId need : region.needs_of(node)) {
      after_columns[id] = after_columns[id] || after_columns[need];
      after_rows[id] = after_rows[id] || after_rows[need];
    }
    if (after_columns[id] && (is_fold(node) || after_rows[id] || axes[id] & columns)) return false;
    const auto* reduction = std::get_if<Reduction>(&node.value);
    if (reduction != nullptr && reduction->axes & columns) after_columns[id] = true;
    if (is_fold(node)) after_rows[id] = !after_columns[id];
  }
  return std::ranges::all_of(region.stores, [&](const Store& store) {
    const std::vector<NodeId> needs = needs_of(region, store);
    return std::ranges::none_of(needs, [&](NodeId id) { return after_columns[id]; }) ||
           ((store.axes & columns) == 0 &&
            std::ranges::none_of(needs, [&](NodeId id) { return after_rows[id]; }));
  });
}

// Registers for the totals of one vector of columns.
int total_words(const Region& region, AxisSet columns, int vector) {
  return vector * words_per_result(region, columns);
}

// For one vector of a row, with its totals.
int held_words(const Region& region, const Folds& folds, int vector) {
  return words_per_vector(region, streamed_loads(region), vector) +
         total_words(region, folds.columns, vector);
}

Vectors choose_row_vectors(const Region& region, const Folds& folds, const Pins& pins) {
  const Rows rows(region, folds.rows);
  Leeway leeway = rows.leeway();
  // Each step would wait for the ends of its window, which load after the rest.
  if (!pins.realign) leeway.skews = false;
  Vectors vectors = choose_vectors(region, folds.rows[0], leeway, pins);
  while (!pins.vector && vectors.width > 1 &&
         total_words(region, folds.columns, vectors.width) > kMostTotalWords) {
    vectors.width /= 2;
  }
  return vectors;
}

Rows rows_of(const Region& region, const Folds& folds, const Vectors& vectors) {
  return {region, folds.rows, slack_of(vectors.realign, vectors.width)};
}

// How a row lies over the block's threads.
Arrangement arrangement_of(const Region& region, const Schedule& schedule) {
  return Rows(region, sort_folds(region)->rows, schedule).under(schedule);
}

int cluster_to_hold(const Region& region, const Target& target, const Folds& folds,
                    const Vectors& vectors) {
  const int words = held_words(region, folds, vectors.width);
  const Rows rows = rows_of(region, folds, vectors);
  if (rows.nested()) return rows.cluster_to_hold(target, vectors.width, words);
  const int64_t all = ceil_div(rows.length(), int64_t{vectors.width}) * words;
  const int64_t blocks = ceil_div(all, static_cast<int64_t>(kResidentShare * target.registers));
  if (blocks > target.max_cluster) return 0;
  return covering(std::max(blocks, ceil_div(rows.length(), kMostElementsInBlock)),
                  target.max_cluster);
}

bool holds_rows(const Region& region, const Target& target, const Folds& folds) {
  return cluster_to_hold(region, target, folds, choose_row_vectors(region, folds, {})) > 0;
}

bool folds_rows_in_turn(const Region& region, AxisSet rows) {
  const std::vector<int> depths = reduction_depths(region);
  for (size_t id = 0; id < depths.size(); ++id) {
    if (folded_by(region.nodes[id]) & rows && depths[id] > 1) return true;
  }
  return false;
}

// A block then takes one piece of every row, and what needs the rows' results reads them again.
// That must not fold along the rows too, or no family might take it.
std::optional<Split> cut_rows(const Region& region, const Target& target, const Folds& folds) {
  const AxisSet rows = folds.rows.back();
  if (region.reduced_sets().size() > 2 || has_scan_along(region, rows) ||
      folds_rows_in_turn(region, rows)) {
    return std::nullopt;
  }
  const int64_t fewest = ceil_div(count_points(region, rows), kLongestPiece);
  const int64_t wanted =
      std::max<int64_t>(fewest, kPiecesOnMultiprocessor * target.multiprocessors);
  if (wanted > kMaxSplit) return std::nullopt;
  const Split split{rows, useful_parts(region, rows, wanted)};
  const Region pieces = partial_region(region, split);
  const std::optional<Folds> own = sort_folds(pieces);
  return own && holds_rows(pieces, target, *own) ? std::optional(split) : std::nullopt;
}

std::optional<std::string> decline(const Region& region, const Target& target) {
  const std::optional<Folds> folds = sort_folds(region);
  if (!folds) return "it does not fold both rows and columns";
  if (auto reason = Rows::decline(region, folds->rows)) return reason;
  if (has_scan_along(region, folds->columns) || !ends_with_totals(region, folds->columns)) {
    return "its rows need what its columns give";
  }
  const AxisSet matrix = folds->columns | folds->rows.back();
  if (matrix != region.all_axes() && count_points(region, matrix) < kSmallestMatrix) {
    return "its matrices are too small for a block each";
  }
  if (!holds_rows(region, target, *folds) && !cut_rows(region, target, *folds)) {
    return "its rows and its columns' totals do not fit in registers";
  }
  return std::nullopt;
}

Carried carried(const Region& region, const Schedule& schedule) {
  const int words =
      schedule.unroll * total_words(region, sort_folds(region)->columns, schedule.vector);
  // Threads that take different rows add up their totals through shared memory.
  const int threads = thread_count(schedule.threads);
  const bool exchanges = arrangement_of(region, schedule).width < threads;
  return {exchanges ? int64_t{4} * words * threads : 0, words};
}

// Registers that a thread fills with one step's rows.
int step_words(const Region& region, const Schedule& schedule) {
  return words_per_vector(region, streamed_loads(region), schedule.vector) * schedule.unroll *
         *schedule.group;
}

int blocks_on_multiprocessor(const Region& region, const Target& target, const Schedule& schedule) {
  if (schedule.ring.is_buffered()) return resident_blocks(region, target, schedule);
  int words = kWorkingWords + step_words(region, schedule) + carried(region, schedule).words;
  if (schedule.lookahead > 0) words += kAddressWords;
  // A skewed row's weights come one element at a time, and take a register each.
  if (schedule.realign == Realign::Skew) words += kAddressWords + schedule.unroll * schedule.vector;
  return std::clamp(blocks_that_fit(target, thread_count(schedule.threads), words), 1,
                    kBlocksForEachMultiprocessor);
}

bool has_few_loads(const Region& region, const Target& target, Schedule schedule) {
  schedule.lookahead = 0;
  const int blocks = blocks_on_multiprocessor(region, target, schedule);
  const int bytes = blocks * thread_count(schedule.threads) * step_words(region, schedule) * 4;
  return schedule.cluster > 1 || bytes <= (blocks == 1 ? kStarvingBytesAlone : kStarvingBytes);
}

bool takes_one_row(const Region& region, const Schedule& schedule) {
  return arrangement_of(region, schedule).width == thread_count(schedule.threads) &&
         schedule.group == 1;
}

bool is_brief(const Region& region, const Schedule& schedule) {
  const int64_t in_step =
      thread_count(schedule.threads) / arrangement_of(region, schedule).width * *schedule.group;
  const int64_t rows = count_points(region, sort_folds(region)->columns);
  return ceil_div(rows, in_step) < kFewestStepsOfLongLoop;
}

// One thread would issue a copy for each of several rows that are not one run.
bool starves(const Region& region, const Target& target, const Schedule& schedule) {
  if (is_brief(region, schedule)) return false;
  const Folds folds = *sort_folds(region);
  const Rows rows(region, folds.rows, schedule);
  const Arrangement row = rows.under(schedule);
  const bool is_one_run =
      row.width * row.vectors * schedule.vector * *schedule.cluster == rows.length() &&
      region.are_fastest(folds.columns | rows.axes());
  return (takes_one_row(region, schedule) || is_one_run) && has_few_loads(region, target, schedule);
}

// A block that is alone has nobody to compute while it waits, even for the L2 cache. On an H100,
// layer norm backward over 8193 takes 1.39 x copy through that one and 1.06 through the L1.
CacheLevel choose_cache(const Region& region, const Target& target, const Schedule& schedule) {
  const bool is_alone = blocks_on_multiprocessor(region, target, schedule) == 1;
  return is_alone && takes_one_row(region, schedule) && !is_brief(region, schedule)
             ? CacheLevel::L1
             : CacheLevel::L2;
}

int ideal_vectors(const Region& region, const Folds& folds, int vector, int cluster) {
  const bool is_narrow = vector * main_element_bytes(region) < kMaxAccessBytes;
  if (!is_narrow && cluster == 1) return kIdealVectors;
  const int wanted = is_narrow ? kIdealElements / vector : kIdealVectorsInCluster;
  return std::max(kIdealVectors,
                  std::min(wanted, kMostHeldWords / held_words(region, folds, vector)));
}

Arrangement choose_arrangement(const Region& region, const Folds& folds, const Rows& rows,
                               int vector, int cluster, int natural, const Pins& pins) {
  std::optional<int> sector_lanes;
  if (!rows.nested() && !pins.ring.is_buffered()) {
    sector_lanes = kSectorBytes / (vector * main_element_bytes(region));
  }
  const std::optional<Arrangement> best =
      rows.best(vector, cluster, pins.unroll.value_or(natural), pins, sector_lanes);
  if (!best) rows.refuse_to_hold("family=row_column", vector, cluster, pins, "leave them unpinned");
  if (pins.unroll || pins.threads) return *best;

  if (sector_lanes && vector == 1 && rows.length() <= kLongestShortRow) {
    const int most = std::min(natural, kMostElementsOfShortRow);
    return rows.under({.unroll = most, .cluster = cluster, .group = kMostGroupedRows});
  }
  // More elements than is natural would leave room for fewer blocks of such a size.
  const bool shares_registers = vector == 1 && best->width < kFewestThreads;
  const int most =
      std::max(natural, shares_registers ? 0 : kMostHeldWords / held_words(region, folds, vector));
  if (best->vectors <= most) return *best;
  const std::optional<Arrangement> lighter =
      rows.best(vector, cluster, natural, {.unroll = most, .ring = pins.ring}, sector_lanes);
  return lighter && lighter->width <= kMostThreadsToHoldLess ? *lighter : *best;
}

Choice choose(const Region& region, const Target& target, const Pins& pins) {
  const Folds folds = *sort_folds(region);
  const Vectors vectors = choose_row_vectors(region, folds, pins);
  const Rows rows = rows_of(region, folds, vectors);
  const int vector = vectors.width;
  const int holding = cluster_to_hold(region, target, folds, vectors);
  const int cluster = choose_cluster(target, pins, holding == 0 ? target.max_cluster : holding);
  const int natural = ideal_vectors(region, folds, vector, cluster);
  const Arrangement best = choose_arrangement(region, folds, rows, vector, cluster, natural, pins);

  const auto width = static_cast<int>(best.width);
  // Threads that take different rows add up their totals through shared memory.
  const int64_t thread_bytes = 4 * best.vectors * total_words(region, folds.columns, vector);
  const int fewest =
      kFewestThreads * thread_bytes <= target.shared_bytes / 2 ? kFewestThreads : kWarpSize;
  Schedule schedule{
      .family = Family::RowColumn,
      .threads = pins.threads.value_or(block_for(width, fewest, pins)),
      .vector = vector,
      .unroll = pins.unroll.value_or(best.vectors),
      .cluster = cluster,
      .group = pins.group.value_or(std::min(rows_for_each_thread(best, natural), kMostGroupedRows)),
      .ring = pins.ring,
      .realign = vectors.realign,
      .lookahead = pins.lookahead.value_or(pins.ring.buffering && !pins.lookahead_cache ? 0 : 1)};
  if (schedule.lookahead > 0 && !pins.ring.is_buffered()) {
    schedule.lookahead_cache =
        pins.lookahead_cache.value_or(choose_cache(region, target, schedule));
  }
  Facts facts = vectors.add_to(rows.facts(schedule));
  if (schedule.lookahead_cache == CacheLevel::L1) facts.alignment = kSmallestAsyncBytes;
  return {schedule, std::move(facts)};
}

// Where the loops would be brief, long rows get a wider cluster than they need. A few rows then use
// more multiprocessors, and some hundreds make fewer parts, each of which writes a row of totals.
// On an H100, layer norm backward over 512 rows of 8192 takes 19 us without it and 16 with it.
Pins settle(const Region& region, const Target& target, const Pins& pins) {
  const bool is_laid_out =
      pins.cluster || pins.threads || pins.unroll || pins.vector || pins.realign;
  if (is_laid_out || asks_for_ring(pins.ring)) return pins;
  const Folds folds = *sort_folds(region);
  const Rows rows(region, folds.rows);
  int cluster = cluster_to_hold(region, target, folds, choose_row_vectors(region, folds, pins));
  if (cluster == 0 || rows.nested()) return pins;
  const int at_once = multiprocessors_for(target, cluster) / cluster;
  if (count_points(region, ~rows.axes()) > int64_t{at_once} * (kFewestStepsOfLongLoop - 1)) {
    return pins;
  }
  const int64_t matrices = count_points(region, ~folds.columns & ~rows.axes());
  const auto suits = [&](int size) {
    return size <= target.max_cluster && rows.length() >= int64_t{kShortestShare} * size &&
           matrices * size <= multiprocessors_for(target, size);
  };
  Pins settled = pins;
  while (suits(2 * cluster)) settled.cluster = cluster *= 2;
  return settled;
}

// One block fits in any case, and needs no bound.
int resident(const Region& region, const Target& target, const Schedule& schedule) {
  const int blocks = blocks_on_multiprocessor(region, target, schedule);
  return blocks > 1 ? blocks : 0;
}

// As many parts as the card runs at once, so that each block writes its totals only once.
int parts_under(const Schedule& schedule, const Region& region, const Target& target) {
  const Folds folds = *sort_folds(region);
  const int64_t others = count_points(region, ~folds.columns & ~folds.rows.back());
  Target usable = target;
  usable.multiprocessors = multiprocessors_for(target, *schedule.cluster);
  const int64_t blocks = others * *schedule.cluster;
  const int parts = choose_parts(region, folds.columns, blocks, usable,
                                 blocks_on_multiprocessor(region, target, schedule));
  const int64_t matrix = count_points(region, folds.columns | folds.rows.back());
  if (matrix < kFewestElementsToSplit || count_points(region, folds.columns) < kFewestRowsToSplit) {
    return parts;
  }
  const int64_t fewest = std::min(matrix / kFewestElementsInPart, usable.multiprocessors / blocks);
  return std::max(parts, useful_parts(region, folds.columns, fewest));
}

int count_parts(const Region& region, const Target& target, const Pins& pins) {
  return parts_under(choose_schedule(Family::RowColumn, region, target, pins).schedule, region,
                     target);
}

std::optional<Split> split(const Region& region, const Target& target, const Pins& pins) {
  const Folds folds = *sort_folds(region);
  if (!holds_rows(region, target, folds)) return cut_rows(region, target, folds);
  if (auto phases =
          split_in_phases(kRowColumnFamily, region, folds.columns, target, pins, count_parts)) {
    return phases;
  }
  const Schedule schedule = choose_schedule(Family::RowColumn, region, target, pins).schedule;
  // Blocks that go through memory side by side are 1% to 6% faster on an H100. Clusters are not.
  return Split{.axes = folds.columns,
               .parts = parts_under(schedule, region, target),
               .takes_turns = schedule.cluster == 1 && takes_one_row(region, schedule)};
}

std::vector<Span> spans_of(const Region& region, const Schedule& schedule) {
  const Folds folds = *sort_folds(region);
  Arrangement arrangement = arrangement_of(region, schedule);
  const Share rows{1, thread_count(schedule.threads) / arrangement.width, *schedule.group};
  std::vector<Span> spans = std::move(arrangement.spans);
  spans.push_back({folds.columns, "row", rows, Walk::Loop});
  spans.push_back(
      {region.all_axes() & ~folds.columns & ~folds.rows.back(), "part", {}, Walk::Blocks});
  return spans;
}

Kernel program(const Region& region, const Schedule& schedule) {
  return tile_program(region, Tiling(region, spans_of(region, schedule), ring_plan_of(schedule)));
}

}  // namespace

const FamilyRules kRowColumnFamily = {.decline = decline,
                                      .choose = choose,
                                      .program = program,
                                      .split = split,
                                      .spans = spans_of,
                                      .carried = carried,
                                      .starves = starves,
                                      .resident = resident,
                                      .settle = settle};

}  // namespace wf
