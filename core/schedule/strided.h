// An access, as far as its address is a sum of a stride for each axis.
#pragma once

#include "core/region/region.h"

namespace wf {

class Strided {
 public:
  Strided(const Region& region, const Access& access);

  // Both are taken at the region's first point.
  Index offset() const;
  Index stride(const Axis& axis) const;

  AxisSet dense_axes() const;
  // Whether the strides say all that there is to say of it.
  bool is_whole() const;
  // Whether a tensor map can describe it, with lines along the dense axis `line`.
  bool has_map(AxisSet line) const;
  // Whether each two elements along the axis `line` are one aligned vector.
  bool has_pairs(AxisSet line) const;

 private:
  bool are_lines_aligned(AxisSet line, int bytes) const;

  const Region& region_;
  const Access& access_;
  Substitution corner_;
};

}  // namespace wf
