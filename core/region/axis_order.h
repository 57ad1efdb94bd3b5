#pragma once

#include "core/region/region.h"

namespace wf {

// Axis i becomes the one that was at order[i]. Those left out disappear.
void rearrange_axes(Region& region, const std::vector<size_t>& order);

// Makes the axes one, in row-major order and in the place of the last. Where a tensor does not lie
// in that order, its address gets a division.
void join_axes(Region& region, AxisSet axes);

// Sorts a region's axes by the strides of its largest accesses, and merges neighbours wherever
// every access and reduction treats them as one. A dense elementwise op ends with a single axis.
// The folds of FoldOrder::Lanes get the fastest axis, whatever the strides.
void order_axes(Region& region);

}  // namespace wf
