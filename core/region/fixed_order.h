// Batch invariance, as far as it is a matter of what a region may hold.
//
// A float sum or product rounds at each step, so its bits follow the order of its terms. To fix
// that order, the graph alone says which FoldOrder a fold has, its terms lie along one axis, and
// nothing beside it may ask for another tiling of that axis. schedule/fixed_schedule.h does the
// rest.
#pragma once

#include <optional>

#include "core/region/mapping.h"

namespace wf {

// Sets the order of a region that has such a fold, whose axes must still be the mapping's.
std::optional<Refusal> fix_order(const Subgraph& subgraph, const Mapping& mapping, Region& region);

}  // namespace wf
