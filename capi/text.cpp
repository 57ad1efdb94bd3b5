// Graphs as text, and what a caller needs to use a graph that it did not build.
#include "capi/text.h"

#include "capi/graph.h"
#include "core/graph/text_form.h"

using namespace wf;
using namespace wf::capi;

namespace {

// The inputs or the outputs.
struct Side {
  std::vector<Port> Graph::* ports;
  std::string_view name;
};

constexpr Side kInputs = {&Graph::inputs, "inputs"};
constexpr Side kOutputs = {&Graph::outputs, "outputs"};

size_t count_of(const wf_graph* graph, Side side) {
  if (graph == nullptr) return 0;
  const std::lock_guard lock(graph->mutex);
  return (graph->builder.graph().*side.ports).size();
}

// Gives `read` the port, under the lock.
template <typename Read>
auto with_port(const wf_graph* graph, Side side, size_t position, Read read) {
  const std::lock_guard lock(required(graph, "graph").mutex);
  const std::vector<Port>& ports = graph->builder.graph().*side.ports;
  if (position >= ports.size()) {
    refuse(ErrorCode::Argument, "position is {}, and the graph has {} {}", position, ports.size(),
           side.name);
  }
  return read(ports[position]);
}

wf_value* value_of(const wf_graph* graph, Side side, size_t position) {
  return with_port(graph, side, position,
                   [&](const Port& port) { return new wf_value(graph, port.value); });
}

wf_text* name_of(const wf_graph* graph, Side side, size_t position) {
  return with_port(graph, side, position,
                   [](const Port& port) { return new wf_text{{}, port.name}; });
}

}  // namespace

void wf_text_retain(const wf_text* text) { retain(text); }
void wf_text_release(const wf_text* text) { release(text); }

const char* wf_text_data(const wf_text* text) { return text ? text->characters.c_str() : ""; }

size_t wf_text_size(const wf_text* text) { return text ? text->characters.size() : 0; }

wf_error* wf_graph_to_text(const wf_graph* graph, wf_text** text) {
  return produce(__func__, text, "text", [&] {
    const std::lock_guard lock(required(graph, "graph").mutex);
    return new wf_text{{}, to_text(graph->builder.graph())};
  });
}

wf_error* wf_graph_from_text(const char* source, size_t size, wf_graph** graph) {
  return produce(__func__, graph, "graph", [&] {
    const std::span<const char> bytes = required_array(source, size, "source");
    return new wf_graph{{}, {}, from_text({bytes.data(), bytes.size()})};
  });
}

size_t wf_graph_input_count(const wf_graph* graph) { return count_of(graph, kInputs); }

size_t wf_graph_output_count(const wf_graph* graph) { return count_of(graph, kOutputs); }

wf_error* wf_graph_input(const wf_graph* graph, size_t position, wf_value** result) {
  return produce(__func__, result, "result", [&] { return value_of(graph, kInputs, position); });
}

wf_error* wf_graph_output(const wf_graph* graph, size_t position, wf_value** result) {
  return produce(__func__, result, "result", [&] { return value_of(graph, kOutputs, position); });
}

wf_error* wf_graph_input_name(const wf_graph* graph, size_t position, wf_text** text) {
  return produce(__func__, text, "text", [&] { return name_of(graph, kInputs, position); });
}

wf_error* wf_graph_output_name(const wf_graph* graph, size_t position, wf_text** text) {
  return produce(__func__, text, "text", [&] { return name_of(graph, kOutputs, position); });
}

wf_error* wf_graph_input_update(const wf_graph* graph, size_t position, wf_value** result) {
  return produce(__func__, result, "result", [&] {
    return with_port(graph, kInputs, position, [&](const Port&) -> wf_value* {
      const std::map<int, ValueId>& updates = graph->builder.graph().updates;
      const auto found = updates.find(static_cast<int>(position));
      return found == updates.end() ? nullptr : new wf_value(graph, found->second);
    });
  });
}
