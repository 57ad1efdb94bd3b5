#include "core/region/prune.h"

#include "core/match.h"
#include "core/position_in.h"
#include "core/region/axis_order.h"
#include "core/region/dependence.h"

namespace wf {
namespace {

void prune_nodes(Region& region) {
  std::vector<bool> live(region.nodes.size());
  for (const Store& store : region.stores) {
    for (const NodeId id : needs_of(region, store)) live[id] = true;
  }
  for (size_t id = live.size(); id-- > 0;) {
    if (!live[id]) continue;
    for (const NodeId earlier : region.needs_of(region.nodes[id])) live[earlier] = true;
  }
  std::vector<NodeId> renamed;
  for (RegionNode& node : std::exchange(region.nodes, {})) {
    renamed.push_back(static_cast<NodeId>(region.nodes.size()));
    if (!live[renamed.size() - 1]) continue;
    rename_operands(node, renamed);
    region.nodes.push_back(std::move(node));
  }
  std::erase_if(region.lookups, [&](const Lookup& lookup) { return !live[lookup.node]; });
  for (Lookup& lookup : region.lookups) lookup.node = renamed[lookup.node];
  for (Store& store : region.stores) store.value = renamed[store.value];
}

template <typename Item>
void keep_only(std::vector<Item>& items, const std::vector<int>& positions) {
  const std::vector<Item> all = std::exchange(items, {});
  for (const int position : positions) items.push_back(all[position]);
}

void prune_parameters(BoundRegion& bound) {
  std::vector<int> tensors;
  std::vector<int> scalars;
  for (RegionNode& node : bound.region.nodes) {
    match(
        node.value,
        [&](Load& load) { load.access.tensor = position_in(tensors, load.access.tensor); },
        [&](ScalarArgument& scalar) { scalar.position = position_in(scalars, scalar.position); },
        [](auto&) {});
  }
  for (Store& store : bound.region.stores) {
    store.access.tensor = position_in(tensors, store.access.tensor);
  }
  keep_only(bound.region.tensors, tensors);
  keep_only(bound.memories, tensors);
  keep_only(bound.region.scalars, scalars);
  keep_only(bound.scalars, scalars);
}

void prune_axes(Region& region) {
  AxisSet used = 0;
  for (const Store& store : region.stores) used |= store.axes;
  for (const AxisSet set : region.reduced_sets()) used |= set;
  for (const AxisSet set : node_axes(region)) used |= set;
  std::vector<size_t> kept;
  for (size_t i = 0; i < region.axes.size(); ++i) {
    if (used & axis_bit(i)) kept.push_back(i);
  }
  rearrange_axes(region, kept);
}

}  // namespace

void prune(BoundRegion& bound) {
  prune_nodes(bound.region);
  prune_parameters(bound);
  prune_axes(bound.region);
  if (bound.region.reduced_sets().empty()) bound.region.order = FoldOrder::Free;
}

void rename_operands(RegionNode& node, const std::vector<NodeId>& renamed) {
  match(
      node.value,
      [&](Apply& apply) {
        for (NodeId& operand : apply.operands) operand = renamed[operand];
      },
      [&](Reduction& reduction) { reduction.operand = renamed[reduction.operand]; },
      [&](Scan& scan) { scan.operand = renamed[scan.operand]; }, [](auto&) {});
}

}  // namespace wf
