#pragma once

#include <functional>
#include <map>

#include "core/kernel/kernel.h"
#include "core/schedule/tile_builder.h"
#include "core/schedule/tiling.h"

namespace wf {

// The tile statements that compute a region under a tiling.
//
// Reductions within a tile cut it into phases. Between phases loaded, narrow stored and small tiles
// are kept, with those that carry_over.h picks, and the rest is computed again from them.
// Reductions along the tiling's loop cut it into passes, each of which runs the loop and loads
// again: the `stashed` loads from shared memory, where their first pass leaves them.
Kernel tile_program(const Region& region, const Tiling& tiling,
                    std::span<const NodeId> stashed = {});

// Emits the statements that make a tile for each fold along the loop, and returns those tiles.
using FoldWriter = std::function<std::map<NodeId, BufferId>(TileBuilder&)>;

// For a region with no other fold: those statements, and then all that follows from their tiles.
// Each store has its window, if it has one.
Kernel epilogue_program(const Region& region, const Tiling& tiling, const FoldWriter& write_folds);

}  // namespace wf
