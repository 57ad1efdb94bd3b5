// Index maps through Gather, Window and Put, whose coordinates come from data.
#pragma once

#include <functional>

#include "core/region/views.h"

namespace wf {

// The element of an int64 value under a map, clamped to a range, as an index.
using LookUp = std::function<Index(ValueId value, const IndexMap& map, Range range)>;

// A power of two, up to the longest vector, that divides every element of an integer value.
int64_t proved_divisor(const Graph& graph, const Sizes& sizes, ValueId value);

// For a Gather or a Window: the element of x that an element of the result is.
IndexMap source_map(const Node& node, const Sizes& sizes, const IndexMap& map,
                    const LookUp& look_up);

// For a Put: the element of x that an element of the values goes to.
IndexMap destination_map(const Node& put, const Sizes& sizes, const IndexMap& map,
                         const LookUp& look_up);

// Whether each element of a Put's result can tell which value, if any, goes to it. Such a Put can
// be computed wherever it is wanted, like a Where. Any other must be stored.
bool is_invertible(const Node& put, const Sizes& sizes);

struct Arrival {
  IndexMap value;  // the only one that might go to the element
  Guard arrives;   // whether it does
};
Arrival arrival_at(const Node& put, const Sizes& sizes, const IndexMap& map, const LookUp& look_up);

}  // namespace wf
