#include "core/graph/sizes.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/error.h"
#include "core/graph/broadcasting.h"
#include "core/graph/factors.h"
#include "core/graph/index_fault.h"

namespace wf {
namespace {

using Integer = std::optional<int64_t>;  // nothing until a call's shapes give it a value

template <typename... Args>
[[noreturn]] void refuse(Op origin, fmt::format_string<Args...> pattern, Args&&... arguments) {
  fail(ErrorCode::Shape, "{}: {}", name_of(origin),
       text(pattern, std::forward<Args>(arguments)...));
}

// Zeros are left out of the product, because strides are made from the other sizes.
bool within_limits(const Shape& shape) {
  int64_t product = 1;
  for (const int64_t size : shape) {
    if (size > 0 && __builtin_mul_overflow(product, size, &product)) return false;
  }
  return product < kElementLimit && shape.size() <= kMaxRank;
}

[[noreturn]] void exceed_limits(std::string_view subject, const Shape& shape) {
  if (shape.size() > kMaxRank) {
    fail(ErrorCode::Limit, "{}: rank {} is above the limit of {}; merge axes with reshape", subject,
         shape.size(), kMaxRank);
  }
  fail(ErrorCode::Limit, "{}: shape {} is too large; its sizes must multiply to less than 2^60",
       subject, shape_text(shape));
}

Integer integer_operand(const Node& node, size_t position, const Sizes& sizes) {
  const std::optional<Scalar>& value = sizes.known[node.operands[position]];
  return value ? Integer(value->as_int()) : std::nullopt;
}

// Broadcasting ------------------------------------------------------------------------------------

Shape broadcast(Op origin, const Shape& a, const Shape& b) {
  Shape shape(std::max(a.size(), b.size()));
  for (size_t back = 1; back <= shape.size(); ++back) {
    const int64_t m = size_from_end(a, back);
    const int64_t n = size_from_end(b, back);
    if (differ(m, n) && m != 1 && n != 1) {
      refuse(origin, "shapes {} and {} do not broadcast (axis -{}: {} against {})", shape_text(a),
             shape_text(b), back, m, n);
    }
    shape[shape.size() - back] = m == 1 || (m == kSymbolic && n != 1) ? n : m;
  }
  return shape;
}

Shape elementwise_shape(const Node& node, const Sizes& sizes) {
  const auto operand = [&](size_t i) -> const Shape& { return sizes.shapes[node.operands[i]]; };
  if (node.operands.size() == 1) return operand(0);
  if (multiplies_factors(node)) check_factors(node.origin, operand(0), operand(1));
  const bool fused = node.op == Op::Fma;
  const Op first = fused ? static_cast<Op>(node.attributes[0]) : node.origin;
  Shape pair = broadcast(first, operand(0), operand(1));
  if (node.operands.size() == 2) return pair;
  return fused && node.attributes[1] != 0 ? broadcast(node.origin, operand(2), pair)
                                          : broadcast(node.origin, pair, operand(2));
}

// Views -------------------------------------------------------------------------------------------

// The sizes given to a BroadcastTo or a Reshape, where -1 is not the same as symbolic.
std::string requested_text(const Node& node, const Sizes& sizes) {
  const auto show = [&](ValueId size) {
    return sizes.known[size] ? to_string(*sizes.known[size]) : "?";
  };
  return "[" + join(std::span(node.operands).subspan(1), ", ", show) + "]";
}

Shape broadcast_to_shape(const Node& node, const Shape& x, const Sizes& sizes) {
  const auto mismatch = [&](const std::string& reason) {
    refuse(node.origin, "shape {} does not broadcast to {} ({})", shape_text(x),
           requested_text(node, sizes), reason);
  };
  Shape shape(node.operands.size() - 1);
  if (shape.size() < x.size()) mismatch("it has more axes");
  for (size_t back = 1; back <= shape.size(); ++back) {
    const Integer size = integer_operand(node, node.operands.size() - back, sizes);
    const int64_t from = size_from_end(x, back);
    if (size && *size < 0 && node.origin == Op::Pad) {
      refuse(node.origin, "a width of {} is negative; remove elements with a slice", *size);
    }
    if (size && *size < 0) mismatch("a size is negative");
    if (size && from != 1 && differ(from, *size)) {
      mismatch(text("axis -{}: {} against {}", back, from, *size));
    }
    shape[shape.size() - back] = size.value_or(kSymbolic);
  }
  return shape;
}

Shape reshape_shape(const Node& node, const Shape& x, const Sizes& sizes) {
  const auto mismatch = [&](const std::string& reason) {
    refuse(node.origin, "shape {} cannot become {} ({})", shape_text(x),
           requested_text(node, sizes), reason);
  };
  Shape shape(node.operands.size() - 1);
  int64_t* rest = nullptr;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Integer size = integer_operand(node, axis + 1, sizes);
    if (size && *size < -1) mismatch("no size but -1 may be negative");
    if (size == -1 && rest != nullptr) mismatch("only one size may be -1");
    if (size == -1) rest = &shape[axis];
    shape[axis] = size == -1 ? 1 : size.value_or(kSymbolic);
  }
  if (!within_limits(shape)) exceed_limits(name_of(node.origin), shape);

  const int64_t have = element_count(x);
  const int64_t given = element_count(shape);
  if (rest == nullptr) {
    if (differ(have, given)) mismatch(text("{} elements against {}", have, given));
  } else if (given == 0) {
    mismatch("beside a size of 0, -1 could be any size; give it");
  } else if (have == kSymbolic || given == kSymbolic) {
    *rest = kSymbolic;
  } else {
    if (have % given != 0) mismatch(text("{} elements are not a multiple of {}", have, given));
    *rest = have / given;
  }
  return shape;
}

Shape expand_dims_shape(const Node& node, Shape shape) {
  for (const int64_t axis : node.attributes) shape.insert(shape.begin() + axis, 1);
  return shape;
}

Shape squeeze_shape(const Node& node, const Shape& x) {
  Shape shape = x;
  for (auto axis = node.attributes.rbegin(); axis != node.attributes.rend(); ++axis) {
    if (differ(x[*axis], 1)) {
      refuse(node.origin, "axis {} of shape {} has size {}, and only size 1 can be removed", *axis,
             shape_text(x), x[*axis]);
    }
    shape.erase(shape.begin() + *axis);
  }
  return shape;
}

Shape permute_dims_shape(const Node& node, const Shape& x) {
  Shape shape = node.attributes;
  for (int64_t& axis : shape) axis = x[axis];
  return shape;
}

// Python's rule: a negative end counts from the back, and one out of range stops at the edge.
int64_t slice_end(int64_t end, int64_t size, int64_t step) {
  const int64_t before = step < 0 ? 1 : 0;
  return std::clamp(end < 0 ? end + size : end, -before, size - before);
}

Shape slice_shape(const Node& node, Shape shape, const Sizes& sizes) {
  int64_t& size = shape[node.attributes[0]];
  const int64_t step = node.attributes[1];
  const Integer start = integer_operand(node, 1, sizes);
  const Integer stop = integer_operand(node, 2, sizes);
  if (size == kSymbolic || !start || !stop) {
    size = kSymbolic;
    return shape;
  }
  const int64_t distance = slice_end(*stop, size, step) - slice_end(*start, size, step);
  const int64_t direction = step < 0 ? -1 : 1;
  size = distance * direction > 0 ? (distance - direction) / step + 1 : 0;
  return shape;
}

Shape select_shape(const Node& node, Shape shape, const Sizes& sizes) {
  const int64_t axis = node.attributes[0];
  const int64_t size = shape[axis];
  const Integer position = integer_operand(node, 1, sizes);
  if (position && size != kSymbolic && (*position < -size || *position >= size)) {
    refuse(node.origin, "position {} is out of range for axis {} of shape {}", *position, axis,
           shape_text(shape));
  }
  shape.erase(shape.begin() + axis);
  return shape;
}

Shape concat_shape(const Node& node, const Sizes& sizes) {
  const auto joined = static_cast<size_t>(node.attributes[0]);
  const Shape& first = sizes.shapes[node.operands[0]];
  Shape shape = first;
  for (const ValueId operand : std::span(node.operands).subspan(1)) {
    const Shape& piece = sizes.shapes[operand];
    const auto mismatch = [&](const std::string& reason) {
      refuse(node.origin, "shapes {} and {} do not join along axis {} ({})", shape_text(first),
             shape_text(piece), joined, reason);
    };
    if (piece.size() != shape.size()) mismatch("their ranks differ");
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      int64_t& size = shape[axis];
      if (axis == joined) {
        size = size == kSymbolic || piece[axis] == kSymbolic ? kSymbolic : size + piece[axis];
      } else if (differ(size, piece[axis])) {
        mismatch(text("axis {}: {} against {}", axis, size, piece[axis]));
      } else if (size == kSymbolic) {
        size = piece[axis];
      }
    }
    if (!within_limits(shape)) exceed_limits(name_of(node.origin), shape);
  }
  return shape;
}

// Indexing ----------------------------------------------------------------------------------------

Shape gather_shape(const Node& node, const Shape& x, const Shape& positions) {
  Shape shape = x;
  for (size_t back = 1; back <= x.size(); ++back) {
    const size_t axis = x.size() - back;
    const int64_t n = size_from_end(positions, back);
    const bool is_free = std::cmp_equal(axis, node.attributes[0]) || x[axis] == 1;
    if (!is_free && n != 1 && differ(x[axis], n)) {
      refuse(node.origin,
             "shape {} and indices of shape {} do not broadcast (axis {}: {} against {})",
             shape_text(x), shape_text(positions), axis, x[axis], n);
    }
    if (is_free || (n != 1 && x[axis] == kSymbolic)) shape[axis] = n;
  }
  return shape;
}

void check_slice_fits(Op origin, int64_t length, int64_t step, size_t axis, const Shape& x) {
  if (length == kSymbolic || x[axis] == kSymbolic) return;
  if (length == 0 || (length - 1) * std::max(__int128{step}, -__int128{step}) < x[axis]) return;
  refuse(origin, "a slice of {} elements{} does not fit axis {} of shape {}", length,
         step == 1 ? "" : text(", {} apart,", step), axis, shape_text(x));
}

Shape window_shape(const Node& node, const Shape& x, const Sizes& sizes) {
  const Integer length = integer_operand(node, 2, sizes);
  if (length && *length < 0) refuse(node.origin, "a length of {} is negative", *length);
  Shape shape = x;
  shape[node.attributes[0]] = length.value_or(kSymbolic);
  check_slice_fits(node.origin, length.value_or(kSymbolic), 1, node.attributes[0], x);
  return shape;
}

Shape put_shape(const Node& node, const Shape& x, const Sizes& sizes) {
  const Shape& values = sizes.shapes[node.operands[1]];
  for (size_t axis = 0; axis < x.size(); ++axis) {
    const int64_t step = step_of(node, axis);
    if (step != 0) check_slice_fits(node.origin, values[axis], step, axis, x);
    const Shape& start = sizes.shapes[start_of(node, axis)];
    for (size_t back = 1; back <= start.size(); ++back) {
      const int64_t n = size_from_end(start, back);
      if (back > values.size() || (n != 1 && differ(n, size_from_end(values, back)))) {
        refuse(node.origin, "indices of shape {} do not broadcast to values of shape {}",
               shape_text(start), shape_text(values));
      }
    }
  }
  return x;
}

// Any node ----------------------------------------------------------------------------------------

Shape reduction_shape(const Node& node, const Shape& x) {
  Shape shape = x;
  for (const int64_t axis : node.attributes) {
    if (x[axis] == 0 && needs_elements(node)) {
      refuse(node.origin, "axis {} of shape {} is empty, and the {} of no elements is undefined",
             axis, shape_text(x), name_of(node.origin));
    }
    shape[axis] = 1;
  }
  return shape;
}

// Only arange can ask for a negative size, which is how it says that it has none.
Shape iota_shape(const Node& node, const Sizes& sizes) {
  const Integer size = integer_operand(node, 0, sizes);
  if (size && *size < 0) {
    refuse(node.origin, "the elements cannot be counted; give finite ends and a step other than 0");
  }
  return {size.value_or(kSymbolic)};
}

Shape empty_shape(const Node& node, const Sizes& sizes) {
  Shape shape;
  for (size_t axis = 0; axis < node.operands.size(); ++axis) {
    const Integer size = integer_operand(node, axis, sizes);
    if (size && *size < 0) refuse(node.origin, "a size of {} is negative", *size);
    shape.push_back(size.value_or(kSymbolic));
  }
  return shape;
}

Shape shape_of(const Node& node, const Sizes& sizes) {
  if (node.op == Op::Iota) return iota_shape(node, sizes);
  if (node.op == Op::Empty) return empty_shape(node, sizes);
  if (class_of(node.op) == OpClass::Leaf) return node.shape;
  const Shape& x = sizes.shapes[node.operands[0]];
  if (class_of(node.op) == OpClass::Reduction) return reduction_shape(node, x);
  if (class_of(node.op) == OpClass::Scan) return x;
  switch (node.op) {
    case Op::BroadcastTo: return broadcast_to_shape(node, x, sizes);
    case Op::Reshape: return reshape_shape(node, x, sizes);
    case Op::ExpandDims: return expand_dims_shape(node, x);
    case Op::Squeeze: return squeeze_shape(node, x);
    case Op::PermuteDims: return permute_dims_shape(node, x);
    case Op::Slice: return slice_shape(node, x, sizes);
    case Op::Select: return select_shape(node, x, sizes);
    case Op::Concat: return concat_shape(node, sizes);
    case Op::Gather: return gather_shape(node, x, sizes.shapes[node.operands[1]]);
    case Op::Window: return window_shape(node, x, sizes);
    case Op::Put: return put_shape(node, x, sizes);
    default: return elementwise_shape(node, sizes);
  }
}

std::optional<Scalar> known_value(const Node& node, const Sizes& sizes) {
  if (node.op == Op::Constant) return node.literal;
  if (node.op == Op::Dim) {
    const int64_t size = sizes.shapes[node.operands[0]][node.attributes[0]];
    if (size == kSymbolic) return std::nullopt;
    return Scalar::from_int(DType::I64, size);
  }
  if (class_of(node.op) != OpClass::Elementwise) return std::nullopt;
  std::array<Scalar, 3> operands;
  size_t count = 0;
  for (const ValueId operand : node.operands) {
    if (!sizes.known[operand]) return std::nullopt;
    operands.at(count++) = *sizes.known[operand];
  }
  return evaluate(node.op, node.dtype, {operands.data(), count});
}

void check_input(const Graph& graph, size_t position, const Shape& given) {
  const Port& port = graph.inputs[position];
  const Shape& declared = graph[port.value].shape;
  const auto subject = [&] {
    return text("input {}{}", position, port.name.empty() ? "" : " (" + quote(port.name) + ")");
  };
  const auto mismatch = [&](const std::string& reason) {
    fail(ErrorCode::Shape, "{}: shape {} does not fit the declared {} ({})", subject(),
         list_text(given), shape_text(declared), reason);
  };
  if (given.size() != declared.size()) {
    mismatch(text("rank {} against {}", given.size(), declared.size()));
  }
  for (size_t axis = 0; axis < given.size(); ++axis) {
    if (given[axis] < 0) mismatch(text("axis {} has a negative size", axis));
    if (differ(given[axis], declared[axis])) {
      mismatch(text("axis {}: {} against {}", axis, given[axis], declared[axis]));
    }
  }
  if (!within_limits(given)) exceed_limits(subject(), given);
}

}  // namespace

void infer(const Node& node, Sizes& sizes) {
  Shape shape = shape_of(node, sizes);
  if (!within_limits(shape)) exceed_limits(name_of(node.origin), shape);
  sizes.known.push_back(known_value(node, sizes));
  sizes.shapes.push_back(std::move(shape));
}

Sizes resolve_sizes(const Graph& graph, std::span<const Shape> input_shapes) {
  if (input_shapes.size() != graph.inputs.size()) {
    fail(ErrorCode::Argument, "the graph takes {} inputs, and the call has {}", graph.inputs.size(),
         input_shapes.size());
  }
  for (size_t i = 0; i < input_shapes.size(); ++i) check_input(graph, i, input_shapes[i]);

  Sizes sizes;
  sizes.shapes.reserve(graph.nodes.size());
  sizes.known.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    infer(node, sizes);
    if (node.op == Op::Input) sizes.shapes.back() = input_shapes[node.attributes[0]];
  }
  for (const auto [record, origin] : graph.checks) {
    if (sizes.known[record]) raise_if_fault(origin, sizes.known[record]->as_int());
  }
  return sizes;
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size == kSymbolic) return kSymbolic;
    if (__builtin_mul_overflow(count, size, &count)) exceed_limits("tensor", shape);
  }
  return count;
}

std::vector<int64_t> dense_strides(const Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

int64_t first_position(const Node& node, const Sizes& sizes) {
  const int64_t size = sizes.shapes[node.operands[0]][node.attributes[0]];
  const int64_t step = node.op == Op::Slice ? node.attributes[1] : 1;
  return std::max<int64_t>(slice_end(integer_operand(node, 1, sizes).value(), size, step), 0);
}

}  // namespace wf
