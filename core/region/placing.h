// Where in a region's space each result after the first is computed.
#pragma once

#include <optional>

#include "core/region/mapping.h"

namespace wf {

// The largest result, which gave the region its first axes.
struct Anchor {
  Shape shape;
  Coordinates coordinates;
};

// Whether the coordinates hold more divisions than an index should. A reshape that no split of the
// axes resolves copies its index into several coordinates, so a chain of them grows exponentially.
constexpr int kMaxDivisions = 24;
bool too_intricate(const Coordinates& coordinates);

// A map that visits each element of `result` once: with the values that it is made from if it can
// be, and else beside the anchor.
std::optional<IndexMap> place(const Subgraph& subgraph, const Mapping& mapping,
                              const Anchor& anchor, ValueId result);

}  // namespace wf
