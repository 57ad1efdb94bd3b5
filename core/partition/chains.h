// Fusing by pairs builds a region for each pair, and so builds a long chain of layers many times
// over. This finds stretches of such a chain that can be tried whole, as a small graph is.
#pragma once

#include <map>
#include <vector>

#include "core/partition/tasks.h"

namespace wf {

// Long runs of consecutive slots that may fit one region, and of which only the last is wanted
// outside the run. Each is in ascending order, under its last slot. A graph that may fit one region
// has none.
std::map<int, std::vector<int>> find_chains(const Tasks& tasks);

}  // namespace wf
