// What the nodes of a region depend on, and when they are needed.
#pragma once

#include <vector>

#include "core/region/region.h"

namespace wf {

// For each node, the axes that it varies along.
std::vector<AxisSet> node_axes(const Region& region);

// The store's value, and its lookups' nodes.
std::vector<NodeId> needs_of(const Region& region, const Store& store);

// For each node, how many reductions lie one after another on the way to it, itself included.
std::vector<int> reduction_depths(const Region& region);
// The greatest of those. A region of empty tensors has no node, and gives 0.
int deepest_reduction(const Region& region);

// The loads that vary along `axes` and are needed both before a reduction and after it.
std::vector<NodeId> reread_loads(const Region& region, AxisSet axes);

// How often a loop along the reductions' axes goes over its loads, at most.
int most_passes(const Region& region);

bool has_scan_along(const Region& region, AxisSet axes);

}  // namespace wf
