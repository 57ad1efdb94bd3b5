// The schedules that lie one step from a given one, for a search by measurement.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/schedule/schedule.h"
#include "core/schedule/target.h"

namespace wf {

// Pins for one kernel, as the keys and values that `set_pin` reads.
using PinWords = std::map<std::string, std::string>;

// Each changes a key or two, and leaves the rest to the heuristic. Those that most often pay come
// first. They know none of the families' rules, so `set_pin` or the scheduler may refuse any.
std::vector<PinWords> neighbours_of(const Schedule& schedule, const Target& target);

}  // namespace wf
