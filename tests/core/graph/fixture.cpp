#include "tests/core/graph/fixture.h"

namespace wf {
namespace {

using Elements = std::vector<Scalar>;

// The element of `part` that broadcasts to element `position` of `whole`.
int64_t source_of(int64_t position, const Shape& whole, const Shape& part) {
  int64_t source = 0;
  int64_t stride = 1;
  for (size_t back = 1; back <= part.size(); ++back) {
    const int64_t size = part[part.size() - back];
    source += position % size * stride;
    stride *= size;
    position /= whole[whole.size() - back];
  }
  return source;
}

Elements reduced(const Node& node, const Shape& shape, const Shape& from, const Elements& x) {
  const Op op = combiner_of(node.op);
  Elements result(element_count(shape), identity_of(op, node.dtype));
  for (size_t i = 0; i < x.size(); ++i) {
    Scalar& total = result[source_of(i, from, shape)];
    total = evaluate(op, node.dtype, std::array{total, x[i]});
  }
  return result;
}

Elements mapped(const Node& node, const Shape& shape, const Sizes& sizes,
                const std::vector<Elements>& values) {
  Elements result;
  for (int64_t i = 0; i < element_count(shape); ++i) {
    Elements operands;
    for (const ValueId x : node.operands) {
      operands.push_back(values[x][source_of(i, shape, sizes.shapes[x])]);
    }
    result.push_back(node.op == Op::BroadcastTo ? operands[0]
                                                : evaluate(node.op, node.dtype, operands));
  }
  return result;
}

}  // namespace

Numbers interpret(const Graph& graph, const std::vector<Array>& inputs) {
  std::vector<Shape> shapes;
  for (const Array& input : inputs) shapes.push_back(input.shape);
  const Sizes sizes = resolve_sizes(graph, shapes);

  std::vector<Elements> values(graph.size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (sizes.known[id]) {
      values[id] = {*sizes.known[id]};
    } else if (node.op == Op::Input) {
      for (const double element : inputs[node.attributes[0]].elements) {
        values[id].push_back(Scalar::from_float(node.dtype, element));
      }
    } else if (node.op == Op::Squeeze) {
      values[id] = values[node.operands[0]];
    } else if (class_of(node.op) == OpClass::Reduction) {
      const ValueId x = node.operands[0];
      values[id] = reduced(node, sizes.shapes[id], sizes.shapes[x], values[x]);
    } else {
      values[id] = mapped(node, sizes.shapes[id], sizes, values);
    }
  }
  Numbers result;
  for (const Scalar element : values[graph.outputs[0].value]) result.push_back(element.as_float());
  return result;
}

void expect_round_trip(const Graph& graph) {
  const std::string printed = to_text(graph);
  const Graph read = from_text(printed).graph();
  const auto node = [](const Node& n) {
    return std::tie(n.op, n.origin, n.dtype, n.weak, n.shape, n.operands, n.attributes, n.literal);
  };
  const auto port = [](const Port& p) { return std::tie(p.value, p.name); };
  const auto check = [](const Check& c) { return std::tie(c.record, c.origin); };
  EXPECT_TRUE(std::ranges::equal(read.nodes, graph.nodes, {}, node, node));
  EXPECT_TRUE(std::ranges::equal(read.inputs, graph.inputs, {}, port, port));
  EXPECT_TRUE(std::ranges::equal(read.outputs, graph.outputs, {}, port, port));
  EXPECT_TRUE(std::ranges::equal(read.checks, graph.checks, {}, check, check));
  EXPECT_EQ(read.updates, graph.updates);
  EXPECT_EQ(to_text(read), printed);
}

std::string error_of(ErrorCode code, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    return error.what();
  }
  ADD_FAILURE() << "no error";
  return "";
}

}  // namespace wf
