// Short rows of any width, for the row family: realign=staged.
//
// A block's rows lie side by side in memory, and are whole vectors together though none is alone.
// So they move as one run, through shared memory. A row then needs no more lanes than can hold it,
// and a warp takes up to 32 rows at once, with few shuffles and no idle lane.
#pragma once

#include <optional>

#include "core/schedule/rows.h"

namespace wf {

// The schedule, if it is pinned or pays.
std::optional<Choice> choose_staging(const Region& region, const Rows& rows, const Target& target,
                                     const Pins& pins);

// Sends each dense load and store of a tile program through shared memory.
void stage_rows(Kernel& kernel, const Region& region, const Tiling& tiling);

}  // namespace wf
