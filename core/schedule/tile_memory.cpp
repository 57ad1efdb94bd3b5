#include "core/schedule/tile_memory.h"

#include <algorithm>
#include <utility>

#include "core/schedule/cpu_lookahead.h"
#include "core/schedule/tile_folds.h"
#include "core/schedule/windows.h"

namespace wf {

std::vector<Binding> bindings_of(const std::vector<const Lookup*>& lookups,
                                 const NodeTiles& tiles) {
  std::vector<Binding> bindings;
  for (const Lookup* lookup : lookups) bindings.push_back({lookup->variable, tiles[lookup->node]});
  return bindings;
}

TileMemory::TileMemory(const Region& region, const Tiling& tiling, const Placement& placed,
                       TileBuilder& builder, std::span<const NodeId> stashed)
    : region_(region), tiling_(tiling), placed_(placed), builder_(builder) {
  for (const NodeId id : stashed) stashes_[id] = kNoTile;
}

BufferId TileMemory::load(NodeId id, const NodeTiles& tiles) {
  const RegionNode& node = region_.nodes[id];
  const Layout layout = placed_.layout_of_node(id);
  const BufferId tile = builder_.kernel().add_tile("loaded", node.dtype, layout);
  const auto found = stashes_.find(id);
  if (found != stashes_.end() && found->second != kNoTile) {
    builder_.emit(Copy{tile, found->second, tiling_.place_in_stash(layout)});
    return tile;
  }
  const Access& wanted = std::get<Load>(node.value).access;
  const Access access = placed_.place(wanted);
  Copy copy{tile, access.tensor, access.address, access.guard,
            bindings_of(region_.lookups_in(access), tiles)};
  copy.streams = tiling_.ring && copy.bindings.empty() && streams(wanted, layout);
  if (copy.streams) copy.window = window_of(region_, tiling_, wanted);
  copy.lookahead = lookahead_of(region_, tiling_, wanted);
  builder_.emit(std::move(copy));
  // Replicas would share their places in a stash, and what they load is in the cache.
  if (found != stashes_.end() && !has_replicas(layout)) unstashed_.push_back(id);
  return tile;
}

void TileMemory::store(const Store& store, const NodeTiles& tiles) {
  const Access access = placed_.place(store);
  TileAxes axes = placed_[store.value].axes | placed_.axes_of(access);
  // Equal values that go to one place are each added.
  if (store.combine == Combine::Add) axes |= placed_.axes_covering(store.axes);
  const BufferId tile = spread(builder_, tiles[store.value], placed_.layout_of(axes));
  Copy copy{access.tensor,
            tile,
            access.address,
            access.guard,
            bindings_of(region_.lookups_in(access), tiles),
            store.combine};
  copy.lookahead = lookahead_of(region_, tiling_, store.access);
  if (stores_windows_ && copy.bindings.empty() && store.access.guard.always()) {
    copy.window = window_of(region_, tiling_, store.access);
  }
  builder_.emit(std::move(copy));
}

void TileMemory::stash(const NodeTiles& tiles) {
  for (const NodeId id : std::exchange(unstashed_, {})) {
    const Index address = tiling_.place_in_stash(placed_.layout_of_node(id));
    stashes_[id] = builder_.kernel().add_shared("stash", region_.nodes[id].dtype,
                                                address.range().high + 1, Sharing::Private);
    builder_.emit(Copy{stashes_[id], tiles[id], address});
  }
}

bool TileMemory::has_replicas(const Layout& layout) const {
  return layout.size() / layout.count(Unit::Register) < tiling_.threads;
}

// A replica's load of a tensor that is updated in place must end before the barrier that lets the
// first replica store, so it cannot run ahead.
bool TileMemory::streams(const Access& load, const Layout& layout) const {
  const AxisSet stepped = tiling_.stepped_axes();
  const auto overwrites = [&](const Store& store) { return store.access.tensor == load.tensor; };
  return (region_.axes_of(load.address) & stepped) == stepped &&
         (!has_replicas(layout) || std::ranges::none_of(region_.stores, overwrites));
}

}  // namespace wf
