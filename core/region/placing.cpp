#include "core/region/placing.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "core/region/walk_back.h"

namespace wf {
namespace {

// Carries the maps found so far forward through the graph.
std::optional<Coordinates> follow_to(const Subgraph& subgraph, const Mapping& mapping,
                                     ValueId result) {
  const auto is_plain = [&](const Use& use) {
    return use.map.guard.always() && !mapping.mentions_lookup(use.map.coordinates);
  };
  std::map<ValueId, Coordinates> found;
  std::vector<ValueId> unmapped;
  walk_back(subgraph.graph, {result}, [&](ValueId value) {
    if (element_count(subgraph.sizes.shapes[value]) == 0) return false;
    const MappedValue& mapped = mapping.values[mapping.position_of(value)];
    const auto whole = std::ranges::find_if(mapped.uses, is_plain);
    if (whole != mapped.uses.end()) found[value] = whole->map.coordinates;
    if (whole != mapped.uses.end() || !std::holds_alternative<Computed>(mapped.source))
      return false;
    unmapped.push_back(value);
    return true;
  });
  for (const ValueId value : unmapped | std::views::reverse) {
    for (const ValueId operand : data_operands(subgraph.graph[value])) {
      const auto known = found.find(operand);
      if (known == found.end()) continue;
      auto next = result_coordinates(subgraph.graph, subgraph.sizes, value, operand, known->second);
      if (next && !too_intricate(*next)) {
        found[value] = std::move(*next);
        break;
      }
    }
  }
  const auto known = found.find(result);
  return known == found.end() ? std::nullopt : std::optional(known->second);
}

// Whether the axes that `coordinates` mention run through the shape exactly once.
bool visits_each_once(const Coordinates& coordinates, const Shape& shape) {
  const Index position = flatten(coordinates, std::vector<Index>(shape.begin(), shape.end()));
  std::vector<Term> terms(position.terms().begin(), position.terms().end());
  std::ranges::sort(terms, {}, &Term::coefficient);
  int64_t covered = 1;
  for (const Term& term : terms) {
    if (term.atom->kind != Atom::Kind::Variable || term.coefficient != covered) return false;
    covered *= term.atom->range.high + 1;
  }
  return position.constant() == 0 && covered == element_count(shape);
}

int count_divisions(std::span<const Index> indices) {
  int count = 0;
  for (const Index& index : indices) {
    for (const Term& term : index.terms()) {
      if (term.atom->kind != Atom::Kind::Variable)
        count += 1 + count_divisions(term.atom->operands);
    }
  }
  return count;
}

std::vector<size_t> long_axes(const Shape& shape) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) axes.push_back(axis);
  }
  return axes;
}

// For each axis of `shape`, one of the anchor's that is as long. Those of size 1 need none.
std::optional<std::vector<size_t>> match_axes(const Shape& shape, const Shape& anchor) {
  std::vector<size_t> matches(shape.size());
  std::vector<size_t> wanting = long_axes(shape);
  if (std::ranges::equal(shape, anchor, std::less_equal())) {
    for (const size_t axis : wanting) matches[axis] = axis;
    return matches;
  }
  std::vector<size_t> free = long_axes(anchor);
  // Rows stay rows, or one result would turn the whole region into a transpose.
  if (wanting.size() > 1) {
    if (free.empty() || anchor[free.back()] < shape[wanting.back()]) return std::nullopt;
    matches[wanting.back()] = free.back();
    wanting.pop_back();
    free.pop_back();
  }
  for (const size_t axis : wanting) {
    auto snug = free.end();
    for (auto other = free.begin(); other != free.end(); ++other) {
      if (anchor[*other] >= shape[axis] && (snug == free.end() || anchor[*other] < anchor[*snug])) {
        snug = other;
      }
    }
    if (snug == free.end()) return std::nullopt;
    matches[axis] = *snug;
    free.erase(snug);
  }
  return matches;
}

std::optional<IndexMap> corner_of(const Anchor& anchor, const Shape& shape) {
  const std::optional<std::vector<size_t>> matches = match_axes(shape, anchor.shape);
  if (!matches) return std::nullopt;
  IndexMap corner{Coordinates(shape.size())};
  for (const size_t axis : long_axes(shape)) {
    corner.coordinates[axis] = anchor.coordinates[(*matches)[axis]];
    corner.guard = corner.guard & Guard::less(corner.coordinates[axis], shape[axis]);
  }
  return corner;
}

}  // namespace

bool too_intricate(const Coordinates& coordinates) {
  return count_divisions(coordinates) > kMaxDivisions;
}

std::optional<IndexMap> place(const Subgraph& subgraph, const Mapping& mapping,
                              const Anchor& anchor, ValueId result) {
  const Shape& shape = subgraph.sizes.shapes[result];
  const std::optional<Coordinates> followed = follow_to(subgraph, mapping, result);
  if (followed && visits_each_once(*followed, shape)) return IndexMap{*followed, {}};
  if (element_count(shape) == element_count(anchor.shape)) {
    return IndexMap{reshape_coordinates(anchor.coordinates, anchor.shape, shape), {}};
  }
  return corner_of(anchor, shape);
}

}  // namespace wf
