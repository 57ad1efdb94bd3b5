// What a thread holds from one phase of a tile to the next: its loads, from which it computes anew,
// or what it has computed from them.
#pragma once

#include <vector>

#include "core/schedule/placement.h"
#include "core/schedule/tile_memory.h"

namespace wf {

// The nodes that the `later` ones would go on from, among those `computed` in this phase. None,
// unless they take hardly more registers than what is held otherwise: the phase's loads, and the
// nodes that have `tiles` already.
std::vector<NodeId> worth_carrying(const Region& region, const Tiling& tiling,
                                   const Placement& placed, const NodeTiles& tiles,
                                   const std::vector<NodeId>& computed,
                                   const std::vector<NodeId>& later);

}  // namespace wf
