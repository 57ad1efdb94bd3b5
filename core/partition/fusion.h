#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/partition/tasks.h"

namespace wf {

// The work of one launch.
struct Fused {
  BoundRegion bound;
  std::vector<int> results;  // the slots that it fills
  Family family;
  int64_t bytes;  // read and written
  std::string reason;
};

// Tries everything as one launch. Failing that, starts from a launch for each slot, or for each
// stretch of a long chain, and fuses pairs, those that share the most bytes first, wherever a
// family takes the result and no cycle forms. The launches come in an order in which they can run.
std::vector<Fused> fuse(Tasks& tasks, const Target& target);

}  // namespace wf
