#include "core/partition/naming.h"

#include <algorithm>

namespace wf {
namespace {

constexpr size_t kOpsInName = 4;

// Nearly every kernel has these, so they are the first to give way.
bool is_arithmetic(Op op) {
  return op == Op::Add || op == Op::Subtract || op == Op::Multiply || op == Op::Divide ||
         op == Op::Negative || op == Op::Square;
}

// Casts and views say little.
std::string ops_text(const Graph& graph, const Portion& portion) {
  std::vector<Op> ops;
  for (const ValueId value : portion.computed) {
    const Node& node = graph[value];
    if (node.op == Op::Constant || node.op == Op::Cast || class_of(node.op) == OpClass::View)
      continue;
    if (std::ranges::count(ops, node.origin) == 0) ops.push_back(node.origin);
  }
  for (size_t i = ops.size(); i-- > 0 && ops.size() > kOpsInName;) {
    if (is_arithmetic(ops[i])) ops.erase(ops.begin() + static_cast<ptrdiff_t>(i));
  }
  ops.resize(std::min(ops.size(), kOpsInName));

  std::string words;
  for (const Op op : ops) words.append("_").append(name_of(op));
  return words.empty() ? "_copy" : words;
}

}  // namespace

void name_steps(const Graph& graph, std::span<Step> steps) {
  std::string ops;
  bool follows_partial = false;
  for (Step& step : steps) {
    const bool continues = step.portion.stored.empty();
    const bool is_partial = step.schedule.split > 1;
    if (!continues) ops = ops_text(graph, step.portion);
    step.name = std::string(name_of(step.schedule.family)) + ops;
    if (is_partial) {
      step.name += "_partial";
    } else if (continues && follows_partial) {
      step.name += "_finish";
    }
    follows_partial = is_partial;
  }
}

}  // namespace wf
