#pragma once

#include "core/kernel/kernel.h"
#include "core/region/region.h"
#include "core/schedule/schedule.h"

namespace wf {

// The tensor cores take 64 rows at a time, but as few as 8 columns. So for a tile of fewer rows the
// two sides change places.
inline bool is_turned(const MatmulTile& tile) { return tile.rows < kMmaRows; }
inline MatmulTile as_multiplied(const MatmulTile& tile) {
  return is_turned(tile) ? MatmulTile{tile.columns, tile.rows, tile.depth} : tile;
}

// The tile-level kernel for a canonical region that is a Contraction.
Kernel matmul_program(const Region& region, const Schedule& schedule);

}  // namespace wf
