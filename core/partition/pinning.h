// Gives each launch its schedule. It deals a user's pins out, and sees that none is dropped in
// silence.
#pragma once

#include <vector>

#include "core/partition/fusion.h"
#include "core/schedule/family.h"

namespace wf {

// One for each launch. A launch whose reductions are split over blocks becomes several on the way,
// with new intermediates between them.
std::vector<Choice> choose_schedules(Tasks& tasks, std::vector<Fused>& launches,
                                     const Target& target, const PlanPins& pins);

}  // namespace wf
