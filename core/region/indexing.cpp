#include "core/region/indexing.h"

#include <algorithm>
#include <numeric>

namespace wf {
namespace {

constexpr int64_t kLargestDivisor = 16;
constexpr int kDeepestProof = 8;

// Integers wrap at a multiple of every divisor that is looked for.
int64_t divisor_within(const Graph& graph, const Sizes& sizes, ValueId value, int depth) {
  const Node& node = graph[value];
  if (!is_integer(node.dtype) || depth == 0) return 1;
  if (sizes.known[value]) {
    return std::gcd(kLargestDivisor,
                    static_cast<int64_t>(sizes.known[value]->bits % kLargestDivisor));
  }
  const auto of = [&](size_t i) {
    return divisor_within(graph, sizes, node.operands[i], depth - 1);
  };
  switch (node.op) {
    case Op::Multiply: return std::min(of(0) * of(1), kLargestDivisor);
    case Op::Add:
    case Op::Subtract:
    case Op::Maximum:
    case Op::Minimum: return std::min(of(0), of(1));
    case Op::Where: return std::min(of(1), of(2));
    case Op::Cast:
    case Op::Negative: return of(0);
    default: return is_plain_view(node) ? of(0) : 1;
  }
}

Guard within(const Index& index, int64_t size) {
  return Guard::at_least(index, 0) & Guard::less(index, size);
}

// How a Put's values lie along one axis of x.
struct Run {
  int64_t step;
  int64_t span;  // the elements from the first value to the last
  Index first;
};

// A start beyond the range that it is clamped to would miss x just as its ends do.
Run run_along(const Node& put, size_t axis, const Sizes& sizes, const IndexMap& value,
              const LookUp& look_up) {
  const int64_t size = sizes.shapes[put.operands[0]][axis];
  const int64_t length = sizes.shapes[put.operands[1]][axis];
  const int64_t step = length == 1 ? 0 : step_of(put, axis);
  const int64_t span = std::abs(step) * (length - 1) + 1;
  const Range range = step < 0 ? Range{-1, size + span - 1} : Range{-span, size};
  const ValueId start = start_of(put, axis);
  const Shape& starts = sizes.shapes[start];
  return {step, span,
          look_up(start, starts.empty() ? IndexMap{} : broadcast_back(value, starts), range)};
}

}  // namespace

int64_t proved_divisor(const Graph& graph, const Sizes& sizes, ValueId value) {
  return divisor_within(graph, sizes, value, kDeepestProof);
}

IndexMap source_map(const Node& node, const Sizes& sizes, const IndexMap& map,
                    const LookUp& look_up) {
  const int64_t axis = node.attributes[0];
  const Shape& x = sizes.shapes[node.operands[0]];
  const ValueId positions = node.operands[1];
  if (x[axis] == 0) return {{}, Guard::less(0, 0)};

  IndexMap source = broadcast_back(map, x);
  Index& along = source.coordinates[axis];
  if (node.op == Op::Gather) {
    along = look_up(positions, broadcast_back(map, sizes.shapes[positions]), {0, x[axis] - 1});
  } else {
    const int64_t length = sizes.known[node.operands[2]]->as_int();
    along = along + look_up(positions, {}, {0, x[axis] - length});
  }
  return source;
}

IndexMap destination_map(const Node& put, const Sizes& sizes, const IndexMap& map,
                         const LookUp& look_up) {
  const Shape& x = sizes.shapes[put.operands[0]];
  IndexMap destination{{}, map.guard};
  for (size_t axis = 0; axis < x.size(); ++axis) {
    const Run run = run_along(put, axis, sizes, map, look_up);
    const Index position = run.first + map.coordinates[axis] * run.step;
    destination.coordinates.push_back(x[axis] == 1 ? 0 : position);
    destination.guard = destination.guard & within(position, x[axis]);
  }
  return destination;
}

bool is_invertible(const Node& put, const Sizes& sizes) {
  const Shape& values = sizes.shapes[put.operands[1]];
  if (element_count(values) == 0) return true;
  for (size_t axis = 0; axis < values.size(); ++axis) {
    if (step_of(put, axis) == 0 && values[axis] > 1) return false;
  }
  return combine_of(put) == Combine::Replace || combine_of(put) == Combine::Add;
}

Arrival arrival_at(const Node& put, const Sizes& sizes, const IndexMap& map,
                   const LookUp& look_up) {
  const Shape& values = sizes.shapes[put.operands[1]];
  if (element_count(values) == 0) return {{{}, Guard::less(0, 0)}, Guard::less(0, 0)};

  // The axes with several values tell which one, and then its starts on the others can be read.
  Arrival arrival{{Coordinates(values.size()), map.guard}};
  for (const bool several : {true, false}) {
    for (size_t axis = 0; axis < values.size(); ++axis) {
      if ((values[axis] > 1) != several) continue;
      const Run run = run_along(put, axis, sizes, arrival.value, look_up);
      const Index distance = (map.coordinates[axis] - run.first) * (run.step < 0 ? -1 : 1);
      const Guard reached = within(distance, run.span);
      arrival.arrives = arrival.arrives & reached;
      if (!several) continue;
      arrival.arrives = arrival.arrives & Guard::less(distance % std::abs(run.step), 1);
      arrival.value.coordinates[axis] = distance / std::abs(run.step);
      arrival.value.guard = arrival.value.guard & reached;
    }
  }
  return arrival;
}

}  // namespace wf
