// The copies of a tile program: its loads, its stores, and the stashes that keep loads in shared
// memory from one pass to the next.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/schedule/placement.h"
#include "core/schedule/tile_builder.h"

namespace wf {

// For each node of a region, the register tile that holds it now.
using NodeTiles = std::vector<BufferId>;
constexpr BufferId kNoTile = -1;

std::vector<Binding> bindings_of(const std::vector<const Lookup*>& lookups, const NodeTiles& tiles);

// What a copy needs must have its tile already: its lookups' nodes, and a store's value.
class TileMemory {
 public:
  TileMemory(const Region& region, const Tiling& tiling, const Placement& placed,
             TileBuilder& builder, std::span<const NodeId> stashed);

  // A new tile for a Load, from its stash if an earlier pass has filled that.
  BufferId load(NodeId id, const NodeTiles& tiles);
  void store(const Store& store, const NodeTiles& tiles);
  // Fills the stashes of what this step has loaded. It should come last, so that no load waits
  // behind it.
  void stash(const NodeTiles& tiles);

  // From now on, so that the copy engine can take them.
  void give_stores_windows() { stores_windows_ = true; }

 private:
  bool has_replicas(const Layout& layout) const;
  bool streams(const Access& load, const Layout& layout) const;

  const Region& region_;
  const Tiling& tiling_;
  const Placement& placed_;
  TileBuilder& builder_;
  std::map<NodeId, BufferId> stashes_;  // in shared memory, once a pass has filled them
  std::vector<NodeId> unstashed_;       // loaded in this pass for the first time
  bool stores_windows_ = false;
};

}  // namespace wf
