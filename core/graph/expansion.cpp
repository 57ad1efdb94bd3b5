#include "core/graph/expansion.h"

#include <algorithm>
#include <exception>
#include <numeric>

#include "core/graph/index_fault.h"
#include "core/graph/promotion.h"

namespace wf {

Expansion::Expansion(Draft& draft, Op origin, std::span<const ValueId> operands)
    : draft_(draft),
      origin_(origin),
      weak_(!operands.empty()),
      first_node_(draft.graph.nodes.size()),
      first_check_(draft.graph.checks.size()),
      exceptions_(std::uncaught_exceptions()) {
  for (const ValueId operand : operands) weak_ &= (*this)[operand].weak;
}

Expansion::~Expansion() {
  if (std::uncaught_exceptions() == exceptions_) return;
  draft_.graph.nodes.resize(first_node_);
  draft_.graph.checks.resize(first_check_);
  draft_.sizes.shapes.resize(first_node_);
  draft_.sizes.known.resize(first_node_);
  draft_.from_sizes.resize(first_node_);
}

const Node& Expansion::operator[](ValueId value) const {
  if (value < 0 || value >= draft_.graph.size()) {
    refuse(ErrorCode::Argument, "value {} is not in this graph", value);
  }
  return draft_.graph[value];
}

int64_t Expansion::axis(int64_t given, int64_t rank) const {
  if (given < -rank || given >= rank) {
    refuse(ErrorCode::Shape, "axis {} is out of range for rank {}{}", given, rank,
           rank == 0 ? ", which has no axes" : text("; use {} to {}", -rank, rank - 1));
  }
  return given < 0 ? given + rank : given;
}

std::vector<int64_t> Expansion::axes(const Axes& given, int64_t rank) const {
  std::vector<int64_t> sorted(given ? given->size() : rank);
  if (!given) {
    std::iota(sorted.begin(), sorted.end(), 0);
    return sorted;
  }
  std::ranges::transform(*given, sorted.begin(), [&](int64_t one) { return axis(one, rank); });
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end()) {
    refuse(ErrorCode::Shape, "axes {} name axis {} twice", list_text(*given), *twice);
  }
  return sorted;
}

ValueId Expansion::checked_from_sizes(ValueId value, std::string_view role) const {
  if (rank(value) != 0 || !from_sizes(value)) {
    refuse(ErrorCode::Argument,
           "a {} must follow from constants and tensors' sizes alone, and this one depends on a "
           "scalar input or on a tensor's elements; make it a constant",
           role);
  }
  return value;
}

ValueId Expansion::checked_integer(ValueId value, std::string_view role) const {
  if (!is_integer(dtype(value))) {
    refuse(ErrorCode::DType, "a {} must be an integer, not {}", role, name_of(dtype(value)));
  }
  return checked_from_sizes(value, role);
}

ValueId Expansion::checked_single(ValueId value, std::string_view role) const {
  if (rank(value) != 0) {
    refuse(ErrorCode::Shape, "{} must be one number, not a tensor of shape {}", role,
           shape_text((*this)[value].shape));
  }
  return value;
}

ValueId Expansion::add(Node node) {
  if (draft_.graph.size() >= kMaxNodes) {
    refuse(ErrorCode::Limit, "the graph would pass the limit of {} primitive ops; split it",
           kMaxNodes);
  }
  node.origin = origin_;
  infer(node, draft_.sizes);
  node.shape = draft_.sizes.shapes.back();
  draft_.from_sizes.push_back(
      node.op == Op::Constant || node.op == Op::Dim ||
      (class_of(node.op) == OpClass::Elementwise &&
       std::ranges::all_of(node.operands, [&](ValueId operand) { return from_sizes(operand); })));
  draft_.graph.nodes.push_back(std::move(node));
  return draft_.graph.size() - 1;
}

ValueId Expansion::constant(DType dtype, double value) {
  return add({.dtype = dtype, .weak = weak_, .literal = Scalar::from_float(dtype, value)});
}

ValueId Expansion::integer(int64_t value) {
  return add({.dtype = DType::I64, .weak = true, .literal = Scalar::from_int(DType::I64, value)});
}

ValueId Expansion::dim(ValueId x, int64_t axis) {
  const int64_t size = (*this)[x].shape[axis];
  if (size != kSymbolic) return integer(size);
  return add(
      {.op = Op::Dim, .dtype = DType::I64, .weak = true, .operands = {x}, .attributes = {axis}});
}

std::vector<ValueId> Expansion::dims(ValueId x) {
  std::vector<ValueId> sizes(rank(x));
  for (int64_t axis = 0; axis < rank(x); ++axis) sizes[axis] = dim(x, axis);
  return sizes;
}

ValueId Expansion::iota(ValueId size) {
  return add({.op = Op::Iota, .dtype = DType::I64, .operands = {size}});
}

ValueId Expansion::apply(Op op, std::vector<ValueId> operands) {
  const DType result = is_test(op) ? DType::Bool : dtype(operands.back());
  return add({.op = op, .dtype = result, .weak = weak_, .operands = std::move(operands)});
}

ValueId Expansion::arrange(Op op, std::vector<ValueId> operands, std::vector<int64_t> attributes) {
  const DType result = dtype(operands.front());
  return add({.op = op,
              .dtype = result,
              .operands = std::move(operands),
              .attributes = std::move(attributes)});
}

ValueId Expansion::resize(Op op, ValueId x, std::vector<ValueId> sizes) {
  for (const ValueId size : sizes) checked_integer(size, "size");
  sizes.insert(sizes.begin(), x);
  return arrange(op, std::move(sizes));
}

void Expansion::check_range(ValueId indices, ValueId size, ValueId reach) {
  const ValueId record = apply(Op::IndexFault, {indices, size, reach});
  if (const std::optional<Scalar> value = known(record))
    return raise_if_fault(origin_, value->as_int());
  draft_.graph.checks.push_back({record, origin_});
}

ValueId Expansion::convert(ValueId x, DType dtype) {
  if ((*this)[x].dtype == dtype && (*this)[x].weak == weak_) return x;
  return add({.op = Op::Cast, .dtype = dtype, .weak = weak_, .operands = {x}});
}

}  // namespace wf
