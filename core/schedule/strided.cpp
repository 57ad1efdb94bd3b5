#include "core/schedule/strided.h"

#include <algorithm>
#include <bit>

#include "core/kernel/async.h"

namespace wf {

Strided::Strided(const Region& region, const Access& access) : region_(region), access_(access) {
  for (const Axis& axis : region.axes) corner_.emplace_back(axis.variable, 0);
}

Index Strided::offset() const { return substitute(access_.address, corner_); }

Index Strided::stride(const Axis& axis) const {
  return substitute(substitute(access_.address, {{axis.variable, 1}}), corner_) - offset();
}

AxisSet Strided::dense_axes() const {
  AxisSet dense = 0;
  for (size_t i = 0; i < region_.axes.size(); ++i) {
    if (stride(region_.axes[i]) == 1) dense |= axis_bit(i);
  }
  return dense;
}

bool Strided::is_whole() const {
  Index rebuilt = offset();
  for (const Axis& axis : region_.axes) rebuilt = rebuilt + axis.variable * stride(axis);
  return access_.guard.always() && region_.lookups_in(access_).empty() &&
         rebuilt == access_.address;
}

bool Strided::are_lines_aligned(AxisSet line, int bytes) const {
  const Tensor& tensor = region_.tensors[access_.tensor];
  const auto is_aligned = [&](const Index& elements) {
    return elements.divisor() * size_of(tensor.dtype) % bytes == 0;
  };
  return tensor.alignment >= bytes && is_aligned(offset()) &&
         std::ranges::all_of(region_.axes_in(region_.all_axes() & ~line),
                             [&](const Axis& axis) { return is_aligned(stride(axis)); });
}

bool Strided::has_map(AxisSet line) const {
  const AxisSet axes = region_.axes_of(access_.address);
  return are_lines_aligned(line, kBulkAlignment) && std::popcount(axes) <= kMaxTensorMapRank &&
         std::ranges::all_of(region_.axes_in(axes & ~line),
                             [&](const Axis& axis) { return stride(axis).range().low > 0; });
}

bool Strided::has_pairs(AxisSet line) const {
  return (dense_axes() & line) != 0 &&
         are_lines_aligned(line, 2 * size_of(region_.tensors[access_.tensor].dtype));
}

}  // namespace wf
