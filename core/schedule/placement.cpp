#include "core/schedule/placement.h"

#include <algorithm>

#include "core/match.h"
#include "core/region/dependence.h"

namespace wf {

Placement::Placement(const Region& region, const Tiling& tiling)
    : region_(region), tiling_(tiling), tile_axes_(tiling.layout.axes()) {
  if (tiling.loop) node_axes_ = node_axes(region);
  for (NodeId id = 0; id < std::ssize(region.nodes); ++id) traits_.push_back(traits_of(id));
}

Guard Placement::place(const Guard& guard, AxisSet also) const {
  return tiling_.inside(region_.axes_of(guard) | also) & substitute(guard, tiling_.coordinates);
}

Access Placement::place(const Access& access) const {
  return {access.tensor, place(access.address),
          place(access.guard, region_.axes_of(access.address))};
}

// Along the axes that the result lacks, the first point stores it.
Access Placement::place(const Store& store) const {
  Access access = place(store.access);
  access.guard = tiling_.inside(store.axes) & access.guard;
  for (const Tiling::Placed& span : tiling_.spans) {
    if ((span.axes & store.axes) == 0) {
      const bool repeats =
          span.walk == Walk::Blocks || (span.walk == Walk::Loop && tiling_.loops_over(store.axes));
      if (repeats) access.guard = access.guard & Guard::less(span.origin, 1);
      continue;
    }
    for (const Axis& axis : region_.axes_in(span.axes & ~store.axes)) {
      access.guard = access.guard & place(Guard::less(axis.variable, 1));
    }
  }
  return access;
}

TileAxes Placement::axes_of(const Access& placed) const {
  TileAxes axes = axes_of(placed.guard, placed.address);
  for (const Lookup* lookup : region_.lookups_in(placed)) axes |= traits_[lookup->node].axes;
  return axes;
}

TileAxes Placement::axes_covering(AxisSet set) const {
  Index all = 0;
  for (const Tiling::Placed& span : tiling_.spans) {
    for (const Index& axis : span.tile_axes) all = span.axes & set ? all + axis : all;
  }
  return axes_of({}, all);
}

Layout Placement::layout_of(TileAxes axes) const {
  return tiling_.layout.keep([&](const Digit& digit) {
    return (axes >> (std::ranges::find(tile_axes_, digit.axis) - tile_axes_.begin()) & 1U) != 0;
  });
}

TileAxes Placement::axes_of(const Guard& guard, const Index& index) const {
  TileAxes axes = 0;
  for (size_t i = 0; i < tile_axes_.size(); ++i) {
    if (guard.mentions(tile_axes_[i]) || index.mentions(tile_axes_[i])) axes |= 1U << i;
  }
  return axes;
}

Placement::Traits Placement::traits_of(NodeId id) const {
  const RegionNode& node = region_.nodes[id];
  Traits traits;
  const auto follow = [&](NodeId earlier, int rounds) {
    traits.axes |= traits_[earlier].axes;
    traits.pass = std::max(traits.pass, traits_[earlier].pass);
    traits.phase = std::max(traits.phase, traits_[earlier].phase);
    traits.round = std::max(traits.round, traits_[earlier].round + rounds);
  };
  for (const NodeId operand : operands_of(node)) follow(operand, 0);
  for (const Lookup* lookup : region_.lookups_in(node)) follow(lookup->node, 1);
  match(
      node.value, [&](const Test& test) { traits.axes |= axes_of(place(test.guard)); },
      [&](const IndexValue& value) { traits.axes |= axes_of({}, place(value.index)); },
      [&](const Load& load) { traits.axes |= axes_of(place(load.access)); },
      [&](const Reduction& reduction) {
        traits.axes &= ~axes_covering(reduction.axes);
        ++traits.phase;
        if (tiling_.loops_over(reduction.axes)) follow_loop(id, traits);
      },
      [&](const Scan& scan) {
        traits.axes |= axes_covering(scan.axes);
        ++traits.round;
      },
      [](const auto&) {});
  return traits;
}

void Placement::follow_loop(NodeId id, Traits& traits) const {
  traits.phase = 0;
  const std::optional<Moment> moment = moment_of(region_, node_axes_, id);
  const auto is_early = [&](NodeId input) { return traits_[input].pass < traits.pass; };
  if (moment && is_early(moment->x) && is_early(moment->mask.value_or(moment->x)) &&
      traits_[moment->centre].phase == 0) {
    traits.moment = moment;
  } else {
    ++traits.pass;
  }
}

}  // namespace wf
