// Spreads reductions over many blocks, none of which waits for another.
//
// One of the reduced axes is cut into parts, which become an axis of their own. One region folds
// each part, and the next folds the parts in a fixed order. Both are regions like any other.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "core/region/build.h"

namespace wf {

struct Split {
  AxisSet axes;  // every fold has all of them or none, and none that has them is a scan
  int parts;
  bool of_products = false;  // every fold is a sum of products, and must stay one in each part
  // The parts take the cut axis's elements in turn, and not one run each. If its stride times
  // `parts` is whole vectors, all of a part's rows then lie alike towards the vectors' boundaries.
  bool takes_turns = false;
  bool parts_lead = false;  // the parts are the slowest axis, so that each has a dense array
};

// At most `wanted`, and few enough that no part is empty.
int useful_parts(const Region& region, AxisSet axes, int64_t wanted);

// In the order in which they run.
struct SplitRegion {
  BoundRegion partial;  // makes each part's folds, and stores whatever needs none of them
  BoundRegion finish;   // folds the parts, and stores what follows from the results alone
  std::optional<BoundRegion> rest;  // goes over the split axes again, with those results
};

// `allocate` gives the number of a new piece of memory for so many elements, aligned to 16 bytes.
SplitRegion split_region(const BoundRegion& whole, Split split,
                         const std::function<int(DType, int64_t)>& allocate);

// The first of those alone, for a heuristic to look at.
Region partial_region(const Region& whole, Split split);

}  // namespace wf
