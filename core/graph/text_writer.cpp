#include <cmath>

#include "core/graph/text_form.h"

namespace wf {
namespace {

// Text that could not be read back is never written.
void check_size(size_t bytes) {
  if (bytes <= kMaxTextBytes) return;
  fail(ErrorCode::Limit,
       "graph text: it would pass the limit of {} MiB; shorten the names or split the graph",
       kMaxTextBytes >> 20);
}

std::string value_text(ValueId value) { return text("%{}", value); }

std::string port_text(size_t position, const Port& port) {
  check_size(port.name.size() + 1);  // before it is quoted, which may make it four times as long
  return port.name.empty() ? text("{}", position) : text("{} {}", position, quote(port.name));
}

// A narrow float's own shortest text would mislead: 0.8 is enough for float8_e5m2's 0.75.
std::string literal_text(Scalar literal) {
  if (std::isnan(literal.as_float())) return text("nan({:#x})", literal.bits);
  return to_string(cast(literal, compute_dtype(literal.dtype)));
}

std::string attributes_text(const Node& node) {
  std::vector<std::string> words;
  for (const int64_t attribute : node.attributes) words.push_back(std::to_string(attribute));
  if (node.op == Op::Fma) words[0] = name_of(static_cast<Op>(node.attributes[0]));
  if (node.op == Op::Put) words[0] = name_of(combine_of(node));
  return words.empty() ? "" : " [" + join(words, ", ", std::identity()) + "]";
}

std::string definition_text(const Graph& graph, const Node& node) {
  if (node.op == Op::Constant) return literal_text(node.literal);
  if (node.op == Op::Input) {
    return "input " + port_text(node.attributes[0], graph.inputs[node.attributes[0]]);
  }
  return text("{}({}){}", name_of(node.op), join(node.operands, ", ", value_text),
              attributes_text(node));
}

std::string node_text(const Graph& graph, ValueId value) {
  const Node& node = graph[value];
  return text("{}: {}{} = {}{}", value_text(value), name_of(node.dtype),
              node.weak ? "" : shape_text(node.shape), definition_text(graph, node),
              node.origin == node.op ? "" : text(" for {}", name_of(node.origin)));
}

}  // namespace

std::string to_text(const Graph& graph) {
  std::string lines;
  const auto add = [&](const std::string& line) {
    check_size(lines.size() + line.size() + 1);
    lines.append(line).push_back('\n');
  };
  add(text("warpfuse graph {}", kTextVersion));
  for (ValueId value = 0; value < graph.size(); ++value) add(node_text(graph, value));
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Port& port = graph.outputs[i];
    add(text("output {} = {}", port_text(i, port), value_text(port.value)));
  }
  for (const auto& [input, value] : graph.updates) {
    add(text("update {} = {}", value_text(graph.inputs[input].value), value_text(value)));
  }
  for (const auto [record, origin] : graph.checks) {
    add(text("check {} for {}", value_text(record), name_of(origin)));
  }
  add("end");
  return lines;
}

}  // namespace wf
