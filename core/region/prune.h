#pragma once

#include "core/region/build.h"

namespace wf {

// Drops the nodes, lookups, tensors, scalars and axes that no store needs.
void prune(BoundRegion& bound);

// Gives the node's operands the numbers that they have in `renamed`.
void rename_operands(RegionNode& node, const std::vector<NodeId>& renamed);

}  // namespace wf
