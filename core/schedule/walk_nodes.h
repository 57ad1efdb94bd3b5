#pragma once

#include <functional>
#include <set>
#include <vector>

#include "core/region/region.h"

namespace wf {

// Visits `roots` and the nodes that they need, each once and the latest first. `enter` says whether
// to go on to a node's own needs.
template <typename Enter>
void walk_nodes_back(const Region& region, const std::vector<NodeId>& roots, Enter enter) {
  // A need comes before its node, so it joins the set ahead of the loop.
  std::set<NodeId, std::greater<>> seen(roots.begin(), roots.end());
  for (const NodeId id : seen) {
    if (!enter(id)) continue;
    for (const NodeId need : region.needs_of(region.nodes[id])) seen.insert(need);
  }
}

}  // namespace wf
