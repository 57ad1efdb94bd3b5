// The builder's leaves and outputs. Its ops are in build_*.cpp.
#include "core/graph/builder.h"

#include <algorithm>

#include "core/graph/promotion.h"

namespace wf {
namespace {

void check_number_dtype(const Expansion& ex, DType dtype) {
  if (is_number_dtype(dtype)) return;
  ex.refuse(ErrorCode::DType, "a number is bool, int64 or float64, not {}; cast it with astype",
            name_of(dtype));
}

ValueId add_input(Expansion& ex, std::vector<Port>& inputs, std::string name, Node node) {
  node.op = Op::Input;
  node.attributes = {std::ssize(inputs)};
  inputs.push_back({ex.add(std::move(node)), std::move(name)});
  return inputs.back().value;
}

}  // namespace

ValueId GraphBuilder::input(std::string name, DType dtype, Shape shape) {
  Expansion ex(draft_, Op::Input);
  if (std::ranges::any_of(shape, [](int64_t size) { return size < kSymbolic; })) {
    ex.refuse(ErrorCode::Shape, "{} has shape {}; a size is 0 or more, or -1 for symbolic",
              quote(name), list_text(shape));
  }
  return add_input(ex, draft_.graph.inputs, std::move(name),
                   {.dtype = dtype, .shape = std::move(shape)});
}

ValueId GraphBuilder::scalar_input(std::string name, DType dtype) {
  Expansion ex(draft_, Op::Input);
  check_number_dtype(ex, dtype);
  return add_input(ex, draft_.graph.inputs, std::move(name), {.dtype = dtype, .weak = true});
}

ValueId GraphBuilder::constant(Scalar value) {
  Expansion ex(draft_, Op::Constant);
  check_number_dtype(ex, value.dtype);
  return ex.add({.dtype = value.dtype, .weak = true, .literal = value});
}

ValueId GraphBuilder::dim(ValueId x, int64_t axis) {
  Expansion ex(draft_, Op::Dim);
  return ex.dim(x, ex.axis(axis, ex.rank(x)));
}

void GraphBuilder::output(std::string name, ValueId value) {
  if (value < 0 || value >= graph().size()) {
    fail(ErrorCode::Argument, "output: value {} is not in this graph", value);
  }
  draft_.graph.outputs.push_back({value, std::move(name)});
}

ValueId GraphBuilder::update(ValueId input, ValueId value) {
  Expansion ex(draft_, Op::Update);
  if (ex[input].op != Op::Input || ex[input].weak) {
    ex.refuse(ErrorCode::Argument,
              "the target must be a whole input tensor, and this one is {}; build the new contents "
              "with update_slice, scatter or assign",
              ex[input].weak ? "a number" : text("the result of {}", name_of(ex[input].origin)));
  }
  const auto position = static_cast<int>(ex[input].attributes[0]);
  ValueId base = value;
  while (ex[base].op == Op::Put) base = ex[base].operands[0];
  // What is put into the input itself fits it already, and can be stored where it belongs.
  const ValueId contents =
      base == input && value != input
          ? value
          : ex.resize(Op::BroadcastTo, ex.convert(value, ex.dtype(input)), ex.dims(input));
  draft_.graph.updates[position] = contents;
  return contents;
}

}  // namespace wf
