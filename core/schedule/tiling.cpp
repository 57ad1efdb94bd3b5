#include "core/schedule/tiling.h"

#include <algorithm>

#include "core/kernel/kernel.h"

namespace wf {
namespace {

// Of a skewed row: the most elements that its window has before its own.
int slack_in(const Region& region, AxisSet axes, const Share& share) {
  const bool is_skewed = region.anchor && axes == region.fastest_axis();
  return is_skewed ? static_cast<int>(share.vector) - 1 : 0;
}

// Of the spans that are walked so, slowest first.
std::vector<Index> tile_counts(const Region& region, const std::vector<Span>& spans, Walk walk) {
  std::vector<Index> counts;
  for (const Span& span : spans) {
    if (span.walk != walk || span.axes == 0) continue;
    const Index window = region.points(span.axes) + slack_in(region, span.axes, span.share);
    counts.insert(counts.begin(), ceil_div(window, span.share.elements()));
  }
  return counts;
}

// Adds the span's tile axes to the layout, and returns an element's position within the tile. The
// vector is an axis of its own, so a value that is the same along it is held once.
// A ring or a stash gives each block of a cluster one run. Otherwise the blocks take turns, which
// keeps the ends of a row within each thread's first and last vectors.
Index lay_out(const Span& span, bool has_ring, Layout& layout, std::vector<Index>& tile_axes) {
  const bool takes_turns = !has_ring && span.walk == Walk::Whole;
  const auto add_axis = [&](const std::string& name, Share share) {
    if (share.elements() == 1) return Index(0);
    const Index& axis = tile_axes.emplace_back(Index::counter(name, share.elements()));
    layout.add_threads(axis, share.threads);
    if (takes_turns) layout.add_blocks(axis, share.cluster);
    layout.add_registers(axis, share.registers);
    if (!takes_turns) layout.add_blocks(axis, share.cluster);
    return axis;
  };
  const auto [vector, threads, registers, cluster] = span.share;
  const Index within_vector = add_axis("v", {.registers = vector});
  return within_vector + add_axis(span.name, {1, threads, registers, cluster}) * vector;
}

}  // namespace

int64_t count_tiles(const Region& region, const std::vector<Span>& spans, Walk walk) {
  return product(tile_counts(region, spans, walk)).constant();
}

Index Tiling::grid() { return Index::variable("grid", {1, Kernel::kMaxBlocks}); }

Tiling::Tiling(const Region& region, const std::vector<Span>& wanted, std::optional<RingPlan> plan)
    : ring(std::move(plan)) {
  AxisSet looped = 0;
  for (const Span& span : wanted) {
    if (span.walk == Walk::Loop) looped |= span.axes;
    threads *= span.share.threads * span.share.cluster;
    cluster *= static_cast<int>(span.share.cluster);
  }
  const std::vector<Index> counts = tile_counts(region, wanted, Walk::Blocks);
  const Index tiles = product(counts);
  blocks = tiles * cluster;
  Index number = Kernel::block() / cluster;
  if (ring) {
    turns = Loop{Index::counter("turn", tiles.range().high), ceil_div(tiles - number, grid())};
    number = number + turns->variable * grid();
  }
  std::vector<Index> block_coordinates = unflatten(number, counts);
  std::vector<Index> step_coordinates;
  if (looped != 0) {
    const std::vector<Index> steps = tile_counts(region, wanted, Walk::Loop);
    const Index extent = product(steps);
    loop = Loop{Index::counter("step", extent.range().high), extent, looped};
    step_coordinates = unflatten(loop->variable, steps);
  }

  std::vector<Index> positions;
  for (const Span& span : wanted) {
    if (span.axes == 0) continue;
    Index tile = 0;
    if (span.walk != Walk::Whole) {
      std::vector<Index>& left = span.walk == Walk::Blocks ? block_coordinates : step_coordinates;
      tile = left.back();
      left.pop_back();
    }
    Placed& placed =
        spans.emplace_back(span.axes, span.share, span.walk, tile * span.share.elements());
    positions.push_back(placed.origin + lay_out(span, ring.has_value(), layout, placed.tile_axes));
  }
  // The fastest comes last, since its skew follows from the others.
  for (size_t i = spans.size(); i-- > 0;) locate(region, spans[i], positions[i]);
}

void Tiling::locate(const Region& region, Placed& span, Index position) {
  const bool is_skewed = slack_in(region, span.axes, span.share) > 0;
  if (is_skewed) {
    const auto vector = static_cast<int>(span.share.vector);
    position = position - substitute(skew_of(region, *region.anchor, vector), coordinates);
    span.inside = Guard::at_least(position, 0);
  }
  // Blocks and loops stop at the last tile, so only a ragged one needs a test.
  const Index points = region.points(span.axes);
  if (is_skewed || span.walk == Walk::Whole || points.divisor() % span.share.elements() != 0) {
    span.inside = span.inside & Guard::less(position, points);
  }
  std::ranges::move(region.coordinates(span.axes, position), std::back_inserter(coordinates));
}

Guard Tiling::inside(AxisSet axes) const {
  Guard guard;
  for (const Placed& span : spans) {
    if (span.axes & axes) guard = guard & span.inside;
  }
  return guard;
}

AxisSet Tiling::stepped_axes() const {
  AxisSet axes = 0;
  for (const Placed& span : spans) axes |= span.walk == Walk::Whole ? 0 : span.axes;
  return axes;
}

// A Block digit is the slowest of its axis.
Index Tiling::place_in_stash(const Layout& tile) const {
  const Layout own = tile.keep([](const Digit& digit) { return digit.unit != Unit::Block; });
  Index address = 0;
  int64_t stride = 1;
  for (const Index& axis : own.axes()) {
    address = address + axis % own.extent(axis) * stride;
    stride *= own.extent(axis);
  }
  return address + loop->variable * stride;
}

}  // namespace wf
