#pragma once

#include <queue>
#include <vector>

#include "core/region/views.h"

namespace wf {

// Visits `roots` and the values whose elements they are made from, each once and the latest first.
// `enter` says whether to go on to a value's operands.
template <typename Enter>
void walk_back(const Graph& graph, std::vector<ValueId> roots, Enter enter) {
  std::priority_queue pending(std::less<>(), std::move(roots));
  while (!pending.empty()) {
    const ValueId value = pending.top();
    while (!pending.empty() && pending.top() == value) pending.pop();
    if (!enter(value)) continue;
    for (const ValueId operand : data_operands(graph[value])) pending.push(operand);
  }
}

}  // namespace wf
