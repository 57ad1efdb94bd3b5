// The CPU's families, but for matmul. A block is one call of a loop's body on some thread. SIMD
// lanes run along the fastest axis alone, so that no address has a division in it. Whatever is
// folded is walked in a loop, once for each pass: the cache holds a row between them.
//
// The kernels assume nothing of sizes or alignments, so each serves all shapes of its kind.
#include <algorithm>

#include "core/region/dependence.h"
#include "core/schedule/cpu_split.h"
#include "core/schedule/family.h"
#include "core/schedule/measures.h"
#include "core/schedule/tile_program.h"

namespace wf {
namespace {

// Along a shorter axis too many lanes are idle, and the general family does better.
constexpr int kFewestLanes = 8;
// Vectors of a row in one step. A moment moves its centre once a step, so with 2 a softmax is 1.3
// times slower on a Zen 5. With 8 nothing is faster, and GCC takes up to 1.4 times as long.
constexpr int kRowUnroll = 4;
// Rows in one step down the columns, and vectors of each. A tile that the registers cannot hold is
// slower: a column sum takes 1.5 times as long with 16 vectors.
constexpr int kColumnUnroll = 4;
constexpr int kColumnGroup = 2;
constexpr int kGeneralUnroll = 8;

// Reductions that may wait for one another, as a layer norm's two and the scale that quantises its
// result do. Each pass computes its row anew from the loads, so the work grows with their square:
// eight norms with a GELU each take 5 times as long in one kernel as in eight.
constexpr int kMostPasses = 3;

// A row that is split comes from memory twice.
constexpr int64_t kEnoughRows = 16;
// About 10 us of work.
constexpr int64_t kFewestPointsInPart = 32 << 10;

// The length of a lone axis changes with the batch, and must cause no compile.
int lanes_for(const Region& region) {
  if (region.axes.size() < 2) return region.axes.empty() ? 1 : kMaxLanes;
  return covering(count_points(region, region.fastest_axis()), kMaxLanes);
}

// The most vectors, up to `most`, whose tiles hang over the fastest axis by a quarter or less.
int vectors_for(const Region& region, int vector, int most) {
  if (region.axes.size() < 2) return most;
  const int64_t vectors = ceil_div(count_points(region, region.fastest_axis()), vector);
  while (ceil_div(vectors, most) * most * 3 > vectors * 4) most /= 2;
  return most;
}

template <Family kFamily>
std::optional<std::string> decline(const Region& region, const Target& /*target*/) {
  const size_t sets = region.reduced_sets().size();
  if (sets > 1) return "its reductions fold different axes";
  if (deepest_reduction(region) > kMostPasses) {
    return "too many of its reductions wait for one another";
  }
  if (kFamily == Family::General) return std::nullopt;
  if (kFamily == Family::Pointwise || kFamily == Family::Transpose) {
    if (sets > 0) return "it has a reduction or a scan";
  } else if (sets == 0) {
    return "it has no reduction";
  } else if (folds_fastest(region) != (kFamily == Family::Row)) {
    return kFamily == Family::Row ? "it keeps its fastest axis" : "it folds its fastest axis";
  }
  if (!region.axes.empty() && lanes_for(region) < kFewestLanes) {
    return "its fastest axis is too short to fill the lanes";
  }
  if (kFamily == Family::Transpose && !turned_axis(region)) {
    return "its tensors agree on the fastest axis";
  }
  return std::nullopt;
}

template <Family kFamily>
Choice choose(const Region& region, const Target& /*target*/, const Pins& pins) {
  Schedule schedule{
      .family = kFamily, .threads = {1, 1, 1}, .vector = pins.vector.value_or(lanes_for(region))};
  const AxisSet folded = folded_axes(region);
  int unroll = 1;
  if (kFamily == Family::Transpose) {
    unroll = covering(count_points(region, axis_bit(*turned_axis(region))), kMaxLanes);
  } else if (kFamily == Family::Row) {
    unroll = vectors_for(region, schedule.vector, kRowUnroll);
  } else if (kFamily == Family::Column) {
    unroll = kColumnUnroll;
    schedule.group = pins.group.value_or(vectors_for(region, schedule.vector, kColumnGroup));
  } else if (kFamily == Family::General) {
    schedule.vector = pins.vector.value_or(covering(count_points(region, ~folded), kMaxLanes));
    unroll = covering(count_points(region, folded), kGeneralUnroll);
  }
  schedule.unroll = pins.unroll.value_or(unroll);
  return {schedule, {}};
}

std::vector<Span> spans_of(const Region& region, const Schedule& schedule) {
  const AxisSet fastest = region.fastest_axis();
  const AxisSet folded = folded_axes(region);
  const AxisSet kept = region.all_axes() & ~folded;
  const Share unrolled{.registers = schedule.unroll};
  const Share along{.vector = schedule.vector, .registers = schedule.unroll};
  if (schedule.family == Family::General) {
    return {{kept, "item", folded == 0 ? along : Share{schedule.vector}, Walk::Blocks},
            {folded, "part", unrolled, Walk::Loop}};
  }
  if (schedule.family == Family::Transpose) {
    const AxisSet turned = axis_bit(*turned_axis(region));
    return {{fastest, "col", {schedule.vector}, Walk::Blocks},
            {turned, "row", unrolled, Walk::Blocks},
            {kept & ~fastest & ~turned, "plane", {}, Walk::Blocks}};
  }
  if (folded == 0 || folds_fastest(region)) {
    return {{fastest, "col", along, folded == 0 ? Walk::Blocks : Walk::Loop},
            {folded & ~fastest, "line", {}, Walk::Loop},
            {kept & ~fastest, "row", {}, Walk::Blocks}};
  }
  return {{fastest, "col", {schedule.vector, 1, schedule.group.value_or(1)}, Walk::Blocks},
          {folded, "row", unrolled, Walk::Loop},
          {kept & ~fastest, "plane", {}, Walk::Blocks}};
}

template <Family kFamily>
std::optional<Split> split(const Region& region, const Target& target, const Pins& pins) {
  return split_on_cpu(
      region, spans_of(region, choose<kFamily>(region, target, pins).schedule),
      {kFamily == Family::Row ? kEnoughRows : kWantedCpuBlocks, kFewestPointsInPart});
}

Kernel program(const Region& region, const Schedule& schedule) {
  return tile_program(region, Tiling(region, spans_of(region, schedule)));
}

template <Family kFamily>
constexpr FamilyRules kRules = {decline<kFamily>, choose<kFamily>, program, split<kFamily>};

}  // namespace

const FamilyRules kCpuPointwiseFamily = kRules<Family::Pointwise>;
const FamilyRules kCpuTransposeFamily = kRules<Family::Transpose>;
const FamilyRules kCpuRowFamily = kRules<Family::Row>;
const FamilyRules kCpuColumnFamily = kRules<Family::Column>;
const FamilyRules kCpuGeneralFamily = kRules<Family::General>;

}  // namespace wf
