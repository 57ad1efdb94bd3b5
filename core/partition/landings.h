// How each Put of a graph gets into memory.
#pragma once

#include <cstdint>
#include <vector>

#include "core/graph/sizes.h"

namespace wf {

enum class Landing : uint8_t {
  None,     // it is computed wherever it is wanted, as any other op is
  OnCopy,   // one launch copies its x, and the next stores the values there
  InPlace,  // its values are stored over x itself, once everything else has read that
};

// For each value. A Put lands in place if it is the last to use an x that is another stored Put, an
// Empty, or the input which it updates.
std::vector<Landing> choose_landings(const Graph& graph, const Sizes& sizes);

}  // namespace wf
