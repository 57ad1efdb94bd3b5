// Index maps through views: which element of an operand an element of the result is, and back.
#pragma once

#include <optional>
#include <vector>

#include "core/graph/sizes.h"
#include "core/index/guard.h"

namespace wf {

// One index for each axis of a value. Along an axis of size 1 it is always 0.
using Coordinates = std::vector<Index>;

// An element of a value for each point of a region. Where the guard fails the element is not
// wanted, and the coordinates may be out of range.
struct IndexMap {
  Coordinates coordinates;
  Guard guard;
  bool operator==(const IndexMap&) const = default;
};

// The element of an operand that is broadcast: the axes line up at the right.
Coordinates broadcast_back(const Coordinates& coordinates, const Shape& operand);

// The same under a map, whose guard stays.
IndexMap broadcast_back(const IndexMap& map, const Shape& operand);

// The same element in row-major order, in a shape with as many elements.
Coordinates reshape_coordinates(const Coordinates& coordinates, const Shape& from, const Shape& to);

// Where the pieces of a Concat lie: for each, the test that `map` falls in it.
std::vector<Guard> piece_guards(const Node& concat, const Sizes& sizes, const IndexMap& map);

// For a view or an elementwise op: the map of each operand that holds elements. If sizes settle a
// Where, it wants only the operand that it chooses.
std::vector<IndexMap> operand_maps(const Graph& graph, const Sizes& sizes, ValueId value,
                                   const IndexMap& map);

// The element of `value` that goes with an element of its operand, if exactly one does.
std::optional<Coordinates> result_coordinates(const Graph& graph, const Sizes& sizes, ValueId value,
                                              ValueId operand, const Coordinates& coordinates);

// A reduction or a scan.
bool folds(const Node& node);
// A view of one operand, which changes only the addresses of a load.
bool is_plain_view(const Node& node);

// The operands that hold elements, as opposed to sizes.
std::span<const ValueId> data_operands(const Node& node);

}  // namespace wf
