// Nearly every change to a text's bytes is refused by the reader. To reach the later stages, two
// mutations in three change the graph instead.
#include <algorithm>
#include <random>

#include "core/graph/text_form.h"
#include "tests/core/graph/random_ops.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace wf {
namespace {

// Makes what the builder would.
Graph grown(GraphBuilder builder, std::mt19937& random) {
  for (int i = 0; i < 3; ++i) try_random_op(builder, random);
  Graph graph = builder.graph();
  if (random() % 2 == 0) graph.outputs.clear();
  // A call that was refused leaves its arguments behind, and those are mostly numbers.
  ValueId last = graph.size() - 1;
  while (last > 0 && class_of(graph[last].op) == OpClass::Leaf) --last;
  graph.outputs.push_back({last, ""});
  // If the reader refuses this, it is at fault, and the exception ends the run.
  return from_text(to_text(graph)).graph();
}

// Makes what the builder might not.
Graph bent(Graph graph, std::mt19937& random) {
  if (graph.nodes.empty()) return graph;
  const auto any = [&](auto&& items) -> auto& { return items[random() % std::size(items)]; };
  constexpr int64_t kNumbers[] = {0, 1, 2, 3, -1, 33, 1 << 20, kElementLimit, INT64_MAX, INT64_MIN};
  const auto value = static_cast<ValueId>(random() % graph.size());
  Node& node = graph.nodes[value];
  // The printer takes these ops' attributes on trust.
  const auto is_plain = [](Op op) { return op != Op::Input && op != Op::Fma && op != Op::Put; };
  switch (random() % 9) {
    case 0:
      if (const Op op = any(op_table()).op; is_plain(op)) node.op = op;
      break;
    case 1: node.origin = any(op_table()).op; break;
    case 2: node.dtype = any(all_dtypes()); break;
    case 3: node.literal = Scalar::from_int(node.dtype, any(kNumbers)); break;
    case 4:
      if (!node.operands.empty()) any(node.operands) = static_cast<ValueId>(random() % value);
      break;
    case 5:
      if (node.op == Op::Put) node.attributes[0] = random() % 4;
      if (is_plain(node.op) && !node.attributes.empty()) any(node.attributes) = any(kNumbers);
      break;
    case 6:
      if (!node.shape.empty()) any(node.shape) = any(kNumbers);
      break;
    case 7: graph.outputs.push_back({value, ""}); break;
    default:
      if (!graph.inputs.empty()) graph.updates[random() % graph.inputs.size()] = value;
  }
  for (Node& later : graph.nodes) {
    if (later.op != Op::Input) std::ranges::fill(later.shape, kSymbolic);
  }
  return graph;
}

GraphBuilder read_or_empty(std::string_view source) {
  try {
    return from_text(source);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace
}  // namespace wf

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  using namespace wf;
  std::mt19937 random(seed);
  if (random() % 3 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const GraphBuilder builder = read_or_empty({reinterpret_cast<const char*>(data), size});
  const std::string changed =
      to_text(random() % 2 == 0 ? grown(builder, random) : bent(builder.graph(), random));
  if (changed.size() > max_size) return LLVMFuzzerMutate(data, size, max_size);
  std::ranges::copy(changed, data);
  return changed.size();
}
