#include "core/partition/landings.h"

#include <algorithm>

#include "core/region/indexing.h"

namespace wf {
namespace {

// For each value, the last node that needs its elements. An update needs them to the very end, and
// so does a Put that reads the tensor which it changes.
std::vector<ValueId> last_users(const Graph& graph) {
  std::vector<ValueId> last(graph.size());
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    for (const ValueId operand : data_operands(node)) {
      const bool twice = node.op == Op::Put && last[operand] >= value;
      last[operand] = twice ? graph.size() : std::max(last[operand], value);
    }
  }
  for (const auto& [input, value] : graph.updates) last[value] = graph.size();
  return last;
}

}  // namespace

std::vector<Landing> choose_landings(const Graph& graph, const Sizes& sizes) {
  std::vector<Landing> landings(graph.size());
  const std::vector<ValueId> last = last_users(graph);
  const auto may_overwrite = [&](ValueId value) {
    return graph[value].op == Op::Put && last[graph[value].operands[0]] == value;
  };

  for (const auto& [input, contents] : graph.updates) {
    std::vector<ValueId> chain;
    ValueId base = contents;
    for (; may_overwrite(base); base = graph[base].operands[0]) chain.push_back(base);
    if (base != graph.inputs[input].value || element_count(sizes.shapes[base]) == 0) continue;
    for (const ValueId put : chain) landings[put] = Landing::InPlace;
  }
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (node.op != Op::Put || landings[value] != Landing::None) continue;
    if (element_count(sizes.shapes[value]) == 0 || is_invertible(node, sizes)) continue;
    const ValueId base = node.operands[0];
    const bool is_free =
        graph[base].op == Op::Empty || (landings[base] != Landing::None && may_overwrite(value));
    landings[value] = is_free ? Landing::InPlace : Landing::OnCopy;
  }
  return landings;
}

}  // namespace wf
