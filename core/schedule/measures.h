// What the heuristics of all the families count in a region.
#pragma once

#include <cstdint>
#include <vector>

#include "core/region/region.h"

namespace wf {

// The least power of two that covers `count`, up to `most`.
int covering(int64_t count, int most);

// For a region whose folds all have the same axes. There are none if it has no fold.
AxisSet folded_axes(const Region& region);
bool folds_fastest(const Region& region);

// The loads that vary along every axis. The others repeat, so they come from the cache and do not
// count towards the bytes in flight.
std::vector<const Access*> streamed_loads(const Region& region);

int element_bytes(const Region& region, const Access& access);
// Of one element of each.
int point_bytes(const Region& region, const std::vector<const Access*>& accesses);

// Registers that one vector of each of these loads takes. Computing needs some even without loads.
int words_per_vector(const Region& region, const std::vector<const Access*>& loads, int vector);

// Registers that one result of each reduction or scan over exactly `axes` takes.
int words_per_result(const Region& region, AxisSet axes);

// The rest need constant sizes, so they are not for a canonical region.

// Along those axes, or along all.
int64_t count_points(const Region& region, AxisSet axes = ~AxisSet{0});

// The stores and loads that move at least half as many bytes as the largest.
std::vector<const Access*> large_accesses(const Region& region);
// Of an element of the largest.
int main_element_bytes(const Region& region);

}  // namespace wf
