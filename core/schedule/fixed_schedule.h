// Batch invariance, as far as it is a matter of schedules. These are for a region whose FoldOrder
// is not Free. Whatever could change the order of its terms follows from their count and the kind
// of device, and from no other size, stride, alignment or node.
#pragma once

#include <optional>

#include "core/region/split.h"
#include "core/schedule/schedule.h"
#include "core/schedule/target.h"

namespace wf {

// None if no family that keeps the order takes the region.
std::optional<Family> fixed_family(const Region& region, const Target& target);

// The parts are split in turn, if there are too many.
std::optional<Split> fixed_split(const Region& region);

// They leave the family's heuristic only the choices that change no bit.
Pins fixed_pins(const Region& region, const Target& target);

}  // namespace wf
