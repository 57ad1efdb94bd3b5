// The CPU's matmul family: sums of products whose factors each lack an axis of the other. A block
// keeps a tile of the sums, and each step of its loop brings a tile of both factors into the cache,
// whatever their strides and whatever they are computed from.
#include <algorithm>
#include <bit>
#include <numeric>

#include "core/error.h"
#include "core/region/dependence.h"
#include "core/schedule/cpu_split.h"
#include "core/schedule/family.h"
#include "core/schedule/measures.h"
#include "core/schedule/tile_program.h"

namespace wf {
namespace {

constexpr MatmulTile kLargestTile = {96, 128, 64};
// Any node may get a tile of sums' size on the stack. This many elements make 4 MB of float64.
constexpr int64_t kMostElements = 512 << 10;
// A part takes about 100 us, beside which to store its tile of sums and add that up is little.
constexpr SplitWorth kSplitWorth = {.enough_blocks = 16, .fewest_points = 4 << 20};

// The kept axes that one factor alone varies along.
struct Sides {
  AxisSet rows;
  AxisSet columns;  // the fastest is among these
  bool operator==(const Sides&) const = default;
};

std::optional<Sides> sides_of(const Region& region, const std::vector<AxisSet>& axes,
                              const Reduction& sum) {
  const auto* product = std::get_if<Apply>(&region.nodes[sum.operand].value);
  if (sum.op != Op::Add || product == nullptr || product->op != Op::Multiply) return std::nullopt;
  const AxisSet a = axes[product->operands[0]];
  const AxisSet b = axes[product->operands[1]];
  const auto [rows, columns] = std::minmax({a & ~b & ~sum.axes, b & ~a & ~sum.axes});
  // A fixed order holds for a batch of one too, which other families would be faster at.
  const bool suits = rows != 0 && (a & b & sum.axes) == sum.axes;
  if (!suits && region.order != FoldOrder::Products) return std::nullopt;
  return Sides{rows, columns};
}

// Those that all its folds have, if they are alike and nothing else needs a point of their axes.
std::optional<Sides> sides_of(const Region& region) {
  const std::vector<AxisSet> sets = region.reduced_sets();
  if (sets.size() != 1 || has_scan_along(region, sets[0]) || deepest_reduction(region) > 1 ||
      std::ranges::any_of(region.stores,
                          [&](const Store& store) { return store.axes & sets[0]; })) {
    return std::nullopt;
  }
  const std::vector<AxisSet> axes = node_axes(region);
  std::optional<Sides> all;
  for (const RegionNode& node : region.nodes) {
    const auto* sum = std::get_if<Reduction>(&node.value);
    if (sum == nullptr) continue;
    const std::optional<Sides> own = sides_of(region, axes, *sum);
    if (!own || own != all.value_or(*own)) return std::nullopt;
    all = own;
  }
  return all;
}

std::optional<std::string> decline(const Region& region, const Target& /*target*/) {
  if (sides_of(region)) return std::nullopt;
  return "it is not made of matrix products of one shape, and of what follows from them";
}

// Halves `side` while that still covers the axes. Few sides come of it, and so few kernels.
int fitted(const Region& region, AxisSet axes, int side, int least) {
  while (side / 2 >= std::max<int64_t>(count_points(region, axes), least)) side /= 2;
  return side;
}

Choice choose(const Region& region, const Target& /*target*/, const Pins& pins) {
  const auto [rows, columns] = *sides_of(region);
  MatmulTile tile = {fitted(region, rows, kLargestTile.rows, 3),
                     fitted(region, std::bit_floor(columns), kLargestTile.columns, 1),
                     fitted(region, folded_axes(region), kLargestTile.depth, 1)};
  while (tile.rows > 3 && std::ssize(region.nodes) * tile.rows * tile.columns > kMostElements) {
    tile.rows /= 2;
  }
  tile.columns = std::max(tile.columns, pins.vector.value_or(1));
  tile = pins.tile.value_or(tile);
  const int vector = pins.vector.value_or(std::gcd(tile.columns, kMaxLanes));
  if (tile.columns % vector != 0) {
    fail(ErrorCode::Schedule, "schedule: a tile's {} columns must be whole vectors of {}",
         tile.columns, vector);
  }
  if (pins.unroll.value_or(1) != 1) {
    fail(ErrorCode::Schedule, "schedule: the matmul family has no unroll; pin its tile");
  }
  return {{.family = Family::Matmul, .threads = {1, 1, 1}, .vector = vector, .tile = tile}, {}};
}

std::vector<Span> spans_of(const Region& region, const Schedule& schedule) {
  const auto [rows, columns] = *sides_of(region);
  const AxisSet lanes = std::bit_floor(columns);
  const AxisSet folded = folded_axes(region);
  const MatmulTile tile = *schedule.tile;
  return {{lanes, "col", {schedule.vector, 1, tile.columns / schedule.vector}, Walk::Blocks},
          {folded, "depth", {.registers = tile.depth}, Walk::Loop},
          {rows, "row", {.registers = tile.rows}, Walk::Blocks},
          {region.all_axes() & ~lanes & ~folded & ~rows, "plane", {}, Walk::Blocks}};
}

std::optional<Split> split(const Region& region, const Target& target, const Pins& pins) {
  std::optional<Split> found =
      split_on_cpu(region, spans_of(region, choose(region, target, pins).schedule), kSplitWorth);
  if (found) found->of_products = true;
  return found;
}

Kernel program(const Region& region, const Schedule& schedule) {
  Tiling tiling(region, spans_of(region, schedule));
  tiling.multiplies = true;
  return tile_program(region, tiling);
}

}  // namespace

const FamilyRules kCpuMatmulFamily = {decline, choose, program, split};

}  // namespace wf
