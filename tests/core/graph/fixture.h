// A builder with shorthands, and an interpreter that is just enough to check what a graph computes.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <limits>

#include "core/graph/builder.h"
#include "core/graph/text_form.h"

namespace wf {

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int64_t kAny = kSymbolic;

using Numbers = std::vector<double>;

struct Array {
  Shape shape;
  Numbers elements;  // row-major
};

// The graph's first output, for graphs whose only views are BroadcastTo and Squeeze.
Numbers interpret(const Graph& graph, const std::vector<Array>& inputs);

// The message of the Error that `action` throws, which must have this code.
std::string error_of(ErrorCode code, const std::function<void()>& action);

// That reading the graph's text gives the graph, field for field.
void expect_round_trip(const Graph& graph);

inline int64_t count_of(const Graph& graph, Op op) {
  return std::ranges::count(graph.nodes, op, &Node::op);
}

inline Axes along(std::initializer_list<int64_t> axes) { return std::vector(axes); }

class GraphTest : public testing::Test {
 protected:
  ValueId tensor(DType dtype, Shape shape = {kAny}) { return g.input("", dtype, std::move(shape)); }
  ValueId floats(Shape shape = {kAny}) { return tensor(DType::F32, std::move(shape)); }
  ValueId real(double value) { return g.constant(Scalar::from_float(DType::F64, value)); }
  ValueId integer(int64_t value) { return g.constant(Scalar::from_int(DType::I64, value)); }
  ValueId truth(bool value) { return g.constant({DType::Bool, value}); }

  Node node(ValueId value) const { return g.graph()[value]; }
  DType dtype(ValueId value) const { return node(value).dtype; }
  Shape shape(ValueId value) const { return node(value).shape; }

  Graph graph_of(ValueId output) const {
    Graph graph = g.graph();
    graph.outputs = {{output, ""}};
    return graph;
  }
  Numbers run(ValueId output, const std::vector<Array>& inputs = {}) const {
    return interpret(graph_of(output), inputs);
  }
  Sizes resolve(const std::vector<Shape>& inputs) const { return resolve_sizes(g.graph(), inputs); }

  GraphBuilder g;
};

}  // namespace wf
