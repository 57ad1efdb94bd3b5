#include "core/region/dependence.h"

#include <algorithm>

#include "core/match.h"

namespace wf {

std::vector<AxisSet> node_axes(const Region& region) {
  std::vector<AxisSet> axes;
  axes.reserve(region.nodes.size());
  for (const RegionNode& node : region.nodes) {
    AxisSet own = 0;
    for (const NodeId operand : operands_of(node)) own |= axes[operand];
    match(
        node.value, [&](const Test& test) { own = region.axes_of(test.guard); },
        [&](const IndexValue& value) { own = region.axes_of(value.index); },
        [&](const Load& load) {
          own = region.axes_of(load.access.address) | region.axes_of(load.access.guard);
        },
        [&](const Reduction& reduction) { own &= ~reduction.axes; },
        [&](const Scan& scan) { own |= scan.axes; }, [](const auto&) {});
    axes.push_back(own);
  }
  return axes;
}

std::vector<NodeId> needs_of(const Region& region, const Store& store) {
  std::vector<NodeId> needs = {store.value};
  for (const Lookup* lookup : region.lookups_in(store.access)) needs.push_back(lookup->node);
  return needs;
}

std::vector<int> reduction_depths(const Region& region) {
  std::vector<int> depths;
  depths.reserve(region.nodes.size());
  for (const RegionNode& node : region.nodes) {
    int depth = 0;
    for (const NodeId earlier : region.needs_of(node)) depth = std::max(depth, depths[earlier]);
    depths.push_back(depth + (std::holds_alternative<Reduction>(node.value) ? 1 : 0));
  }
  return depths;
}

int deepest_reduction(const Region& region) {
  return region.nodes.empty() ? 0 : std::ranges::max(reduction_depths(region));
}

std::vector<NodeId> reread_loads(const Region& region, AxisSet axes) {
  const auto count = static_cast<NodeId>(region.nodes.size());
  const std::vector<int> depth = reduction_depths(region);
  std::vector<Range> needed(count, {count, -1});  // the first and the last depth
  const auto need = [&](NodeId id, Range when) {
    needed[id] = {std::min(needed[id].low, when.low), std::max(needed[id].high, when.high)};
  };
  for (const Store& store : region.stores) {
    const std::vector<NodeId> needs = needs_of(region, store);
    const int ready = depth[std::ranges::max(needs, {}, [&](NodeId id) { return depth[id]; })];
    for (const NodeId id : needs) need(id, {ready, ready});
  }
  std::vector<NodeId> loads;
  for (NodeId id = count; id-- > 0;) {
    const bool reduces = std::holds_alternative<Reduction>(region.nodes[id].value);
    const Range when = reduces ? Range{depth[id] - 1, depth[id] - 1} : needed[id];
    for (const NodeId earlier : region.needs_of(region.nodes[id])) need(earlier, when);
    const auto* load = std::get_if<Load>(&region.nodes[id].value);
    if (load && when.low < when.high && region.axes_of(load->access.address) & axes) {
      loads.push_back(id);
    }
  }
  return loads;
}

int most_passes(const Region& region) {
  if (reread_loads(region, region.all_axes()).empty()) return 1;
  return deepest_reduction(region) + 1;
}

bool has_scan_along(const Region& region, AxisSet axes) {
  return std::ranges::any_of(region.nodes, [&](const RegionNode& node) {
    const auto* scan = std::get_if<Scan>(&node.value);
    return scan != nullptr && (scan->axes & axes) != 0;
  });
}

}  // namespace wf
