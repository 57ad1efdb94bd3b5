#include "runtime/host_scalars.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/error.h"
#include "runtime/binding.h"
#include "runtime/signature.h"

namespace wf {
namespace {

// `wanted` and the values that they are computed from, ascending.
std::vector<ValueId> values_needed(const Graph& graph, const Sizes& sizes,
                                   std::span<const ValueId> wanted) {
  std::vector<bool> needed(graph.nodes.size());
  for (const ValueId value : wanted) needed[value] = true;
  std::vector<ValueId> values;
  for (ValueId value = graph.size() - 1; value >= 0; --value) {
    if (!needed[value]) continue;
    values.push_back(value);
    if (sizes.known[value]) continue;
    for (const ValueId operand : graph[value].operands) needed[operand] = true;
  }
  std::ranges::reverse(values);
  return values;
}

Scalar read_scalar(const TensorView& tensor, DType dtype) {
  Scalar scalar = {dtype};
  std::memcpy(&scalar.bits, static_cast<const std::byte*>(tensor.data) + tensor.byte_offset,
              size_of(dtype));
  if (dtype == DType::Bool) scalar.bits = scalar.bits != 0;
  return scalar;
}

// The graph as it was when `last` was added.
Graph graph_up_to(const Graph& graph, ValueId last) {
  Graph earlier = {{graph.nodes.begin(), graph.nodes.begin() + last + 1}};
  for (const Port& input : graph.inputs) {
    if (input.value <= last) earlier.inputs.push_back(input);
  }
  return earlier;
}

}  // namespace

HostScalars::HostScalars(const Graph& graph, const Sizes& sizes,
                         std::span<const ArgumentLayout> inputs, std::span<const ValueId> wanted)
    : values_(values_needed(graph, sizes, wanted)) {
  for (size_t slot = 0; slot < values_.size(); ++slot) {
    const Node& node = graph[values_[slot]];
    const std::optional<Scalar>& known = sizes.known[values_[slot]];
    initial_.push_back(known.value_or(Scalar{node.dtype}));
    if (known) continue;
    if (node.op == Op::Input) {
      const auto input = static_cast<size_t>(node.attributes[0]);
      if (!inputs[input].on_host) {
        fail(ErrorCode::Device, "{} is not on the host, and the host needs its value",
             Signature(graph).inputs[input].label);
      }
      fetches_.push_back({slot, input, inputs[input].dtype});
    } else if (class_of(node.op) == OpClass::Elementwise) {
      Operation operation = {slot, node.op, node.operands.size()};
      for (size_t i = 0; i < operation.arity; ++i)
        operation.operands.at(i) = slot_of(node.operands[i]);
      operations_.push_back(operation);
    } else {
      fail(ErrorCode::Internal, "{}: the host cannot compute it for a launch", name_of(node.op));
    }
  }
}

void HostScalars::write(ByteWriter& writer) const {
  writer.numbers(values_);
  for (const Scalar& scalar : initial_) {
    writer.dtype(scalar.dtype);
    writer.number(static_cast<int64_t>(scalar.bits));
  }
  writer.list(fetches_, [&](const Fetch& fetch) {
    writer.number(static_cast<int64_t>(fetch.slot));
    writer.number(static_cast<int64_t>(fetch.input));
  });
  writer.list(operations_, [&](const Operation& operation) {
    writer.number(static_cast<int64_t>(operation.slot));
    writer.op(operation.op);
    writer.numbers(std::span(operation.operands).first(operation.arity));
  });
}

HostScalars::HostScalars(ByteReader& reader, std::span<const ArgumentLayout> inputs)
    : values_(reader.list([&] { return reader.position(std::numeric_limits<ValueId>::max()); })) {
  while (initial_.size() < values_.size()) {
    initial_.push_back({reader.dtype(), static_cast<uint64_t>(reader.number())});
  }
  const auto read_slot = [&]() -> size_t { return reader.position(values_.size()); };
  fetches_ = reader.list([&] {
    Fetch fetch{read_slot(), static_cast<size_t>(reader.position(inputs.size()))};
    if (!inputs[fetch.input].on_host) ByteReader::refuse("the host reads a tensor");
    fetch.passed_as = inputs[fetch.input].dtype;
    return fetch;
  });
  operations_ = reader.list([&] {
    Operation operation{read_slot(), reader.op(),
                        static_cast<size_t>(reader.position(kMaxArity + 1))};
    for (size_t i = 0; i < operation.arity; ++i) operation.operands.at(i) = read_slot();
    return operation;
  });
}

size_t HostScalars::slot_of(ValueId value) const {
  return std::ranges::lower_bound(values_, value) - values_.begin();
}

void HostScalars::compute(TensorViews inputs, std::span<Scalar> slots) const {
  std::ranges::copy(initial_, slots.begin());
  for (const Fetch& fetch : fetches_) {
    const Scalar passed = read_scalar(*inputs[fetch.input], fetch.passed_as);
    slots[fetch.slot] = cast(passed, slots[fetch.slot].dtype);
  }
  for (const Operation& operation : operations_) {
    std::array<Scalar, kMaxArity> operands;
    for (size_t i = 0; i < operation.arity; ++i) operands[i] = slots[operation.operands[i]];
    Scalar& result = slots[operation.slot];
    result = evaluate(operation.op, result.dtype, std::span(operands).first(operation.arity));
  }
}

Scalar evaluate_number(const Graph& graph, ValueId number, TensorViews inputs) {
  const Signature signature(graph);
  std::vector<Shape> shapes = checked_shapes(signature.inputs, inputs);
  const std::vector<ArgumentLayout> layouts = layouts_of(signature.inputs, inputs, false);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (layouts[i].on_host) check_has_data(signature.inputs[i], *inputs[i]);
  }

  // What a tracer added after it branched on the number need not fit these inputs.
  const Graph earlier = graph_up_to(graph, number);
  shapes.resize(earlier.inputs.size());
  const HostScalars scalars(earlier, resolve_sizes(earlier, shapes), layouts, {&number, 1});
  std::vector<Scalar> slots(scalars.slot_count());
  scalars.compute(inputs, slots);
  return slots[scalars.slot_of(number)];
}

}  // namespace wf
