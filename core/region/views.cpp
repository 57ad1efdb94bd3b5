#include "core/region/views.h"

#include "core/error.h"

namespace wf {
namespace {

Coordinates view_back(const Node& node, const Sizes& sizes, const Shape& shape,
                      const Coordinates& coordinates) {
  const Shape& source = sizes.shapes[node.operands[0]];
  Coordinates result = coordinates;
  switch (node.op) {
    case Op::Reshape:
    case Op::ExpandDims:
    case Op::Squeeze: return reshape_coordinates(coordinates, shape, source);
    case Op::BroadcastTo: return broadcast_back(coordinates, source);
    case Op::PermuteDims:
      for (size_t i = 0; i < shape.size(); ++i) result[node.attributes[i]] = coordinates[i];
      return result;
    case Op::Slice: {
      Index& along = result[node.attributes[0]];
      along = along * node.attributes[1] + first_position(node, sizes);
      return result;
    }
    case Op::Select:
      result.insert(result.begin() + node.attributes[0], first_position(node, sizes));
      return result;
    default: fail(ErrorCode::Internal, "region: {} has no index map", name_of(node.op));
  }
}

std::vector<IndexMap> piece_maps(const Node& concat, const Sizes& sizes, const IndexMap& map) {
  const int64_t axis = concat.attributes[0];
  const std::vector<Guard> guards = piece_guards(concat, sizes, map);
  std::vector<IndexMap> maps;
  int64_t start = 0;
  for (size_t i = 0; i < guards.size(); ++i) {
    const int64_t size = sizes.shapes[concat.operands[i]][axis];
    maps.push_back({map.coordinates, map.guard & guards[i]});
    maps.back().coordinates[axis] = size == 1 ? 0 : map.coordinates[axis] - start;
    start += size;
  }
  return maps;
}

}  // namespace

Coordinates broadcast_back(const Coordinates& coordinates, const Shape& operand) {
  Coordinates result(coordinates.end() - std::ssize(operand), coordinates.end());
  for (size_t i = 0; i < operand.size(); ++i) {
    if (operand[i] == 1) result[i] = 0;
  }
  return result;
}

IndexMap broadcast_back(const IndexMap& map, const Shape& operand) {
  return {broadcast_back(map.coordinates, operand), map.guard};
}

// Each run of axes that holds the same elements in both shapes is handled alone, so that the
// axes which a reshape leaves alone keep their coordinates.
Coordinates reshape_coordinates(const Coordinates& coordinates, const Shape& from,
                                const Shape& to) {
  if (from == to) return coordinates;
  Coordinates result(to.size());
  size_t next_from = 0;
  for (size_t first = 0; first < to.size();) {
    if (to[first] == 1) {
      ++first;
      continue;
    }
    std::vector<Index> extents = {to[first]};
    int64_t wanted = to[first];
    Index position = 0;
    for (int64_t taken = 1; taken != wanted;) {
      if (taken < wanted) {
        position = position * from[next_from] + coordinates[next_from];
        taken *= from[next_from++];
      } else {
        wanted *= to[first + extents.size()];
        extents.emplace_back(to[first + extents.size()]);
      }
    }
    for (Index& coordinate : unflatten(position, extents)) result[first++] = std::move(coordinate);
  }
  return result;
}

std::vector<Guard> piece_guards(const Node& concat, const Sizes& sizes, const IndexMap& map) {
  const int64_t axis = concat.attributes[0];
  const Index& along = map.coordinates[axis];
  std::vector<Guard> guards;
  int64_t start = 0;
  for (const ValueId piece : concat.operands) {
    const int64_t end = start + sizes.shapes[piece][axis];
    guards.push_back(Guard::at_least(along, start) & Guard::less(along, end));
    start = end;
  }
  return guards;
}

std::vector<IndexMap> operand_maps(const Graph& graph, const Sizes& sizes, ValueId value,
                                   const IndexMap& map) {
  const Node& node = graph[value];
  if (node.op == Op::Concat) return piece_maps(node, sizes, map);
  if (is_plain_view(node)) {
    return {{view_back(node, sizes, sizes.shapes[value], map.coordinates), map.guard}};
  }
  std::vector<IndexMap> maps;
  maps.reserve(node.operands.size());
  for (const ValueId operand : node.operands) {
    maps.push_back(broadcast_back(map, sizes.shapes[operand]));
  }
  if (node.op == Op::Where && sizes.known[node.operands[0]]) {
    const bool holds = sizes.known[node.operands[0]]->bits != 0;
    maps[0].guard = maps[holds ? 2 : 1].guard = Guard::less(0, 0);
  }
  return maps;
}

std::optional<Coordinates> result_coordinates(const Graph& graph, const Sizes& sizes, ValueId value,
                                              ValueId operand, const Coordinates& coordinates) {
  const Node& node = graph[value];
  const Shape& from = sizes.shapes[operand];
  const Shape& to = sizes.shapes[value];
  Coordinates result = coordinates;
  if (class_of(node.op) == OpClass::Reduction) {
    for (const int64_t axis : node.attributes) result[axis] = 0;
    return result;
  }
  if (node.op == Op::PermuteDims) {
    for (size_t i = 0; i < to.size(); ++i) result[i] = coordinates[node.attributes[i]];
    return result;
  }
  if (element_count(from) != element_count(to)) return std::nullopt;
  if (node.op == Op::Slice && node.attributes[1] < 0) {
    const int64_t axis = node.attributes[0];
    result[axis] = to[axis] - 1 - coordinates[axis];
    return result;
  }
  return reshape_coordinates(coordinates, from, to);
}

bool folds(const Node& node) {
  return class_of(node.op) == OpClass::Reduction || class_of(node.op) == OpClass::Scan;
}

bool is_plain_view(const Node& node) {
  return class_of(node.op) == OpClass::View && node.op != Op::Concat;
}

std::span<const ValueId> data_operands(const Node& node) {
  const std::span<const ValueId> operands = node.operands;
  if (class_of(node.op) == OpClass::Leaf) return {};
  if (node.op == Op::Window) return operands.first(2);
  return is_plain_view(node) ? operands.first(1) : operands;
}

}  // namespace wf
