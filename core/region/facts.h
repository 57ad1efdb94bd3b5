// From a region for one call to the canonical region that many calls share.
//
// What a kernel may assume about its sizes is written into the canonical region itself: a fixed
// extent or a unit stride stays a constant, a dense stride is a product of extents, a multiple of
// the vector is `8 * n`, and a bound is a variable's range. Every other constant becomes a
// variable, so the canonical region with its values put back is the region it came from.
#pragma once

#include <cstdint>
#include <vector>

#include "core/region/region.h"

namespace wf {

// What a schedule wants to assume.
struct Facts {
  int vector = 1;  // divisibility and alignment beyond this are forgotten
  // For each axis the largest extent that the kernel serves, or 0 for any. An extent that reaches
  // its bound is fixed. An empty list bounds none.
  std::vector<int64_t> bounds;
  int64_t least = 1;  // the smallest extent of the fastest axis that it serves
  // Axes that vectors run across. A stride that is dense over them stays a product of their
  // extents, even if that hides what divides it.
  AxisSet flat = 0;
  std::optional<Access> anchor;  // see Region
  AxisSet also_along = 0;        // axes besides the fastest that vectors run along
  int64_t grain = 1;             // the kernel counts its points only by so many or more
  // Whether equal numbers share a variable. If not, neither does any stride show a divisor that
  // another of its index lacks, so no chance relation between sizes makes another kernel.
  bool shares_numbers = true;
  int alignment = 1;  // bytes of a tensor's alignment that are kept even if `vector` needs fewer
};

struct Canonical {
  Region region;
  std::vector<int64_t> sizes;  // the values of region.sizes
};

// `tile` is the most points that a block takes at once.
Canonical canonicalize(Region region, const Facts& facts, int64_t tile);

}  // namespace wf
