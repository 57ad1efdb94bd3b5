#include "core/schedule/windows.h"

#include <ranges>

#include "core/kernel/kernel.h"
#include "core/schedule/strided.h"

namespace wf {

std::optional<Window> window_of(const Region& region, const Tiling& tiling, const Access& access) {
  const Strided strided(region, access);
  Window window{.offset = strided.offset(), .guard = substitute(access.guard, tiling.coordinates)};

  Index rebuilt = window.offset;
  for (const Tiling::Placed& span : tiling.spans) {
    const std::vector<Axis> axes = region.axes_in(span.axes);
    const int64_t edge = span.share.elements() / span.share.cluster;
    if (span.tile_axes.empty()) {
      // The tile has one position of the span, so its axes need not be dense.
      for (const Axis& axis : axes | std::views::reverse) {
        const Index stride = strided.stride(axis);
        if (stride == 0) continue;
        rebuilt = rebuilt + axis.variable * stride;
        window.dimensions.push_back(
            {axis.extent, stride, substitute(axis.variable, tiling.coordinates), 1});
      }
      continue;
    }
    Index stride = strided.stride(axes.back());
    if (stride == 0) continue;
    const Index rank = span.share.cluster > 1 ? Kernel::block() % tiling.cluster : 0;
    window.dimensions.push_back(
        {region.points(span.axes), stride, span.origin + rank * edge, edge});
    for (const Axis& axis : axes | std::views::reverse) {
      rebuilt = rebuilt + axis.variable * stride;
      stride = stride * axis.extent;
    }
  }
  if (rebuilt != access.address) return std::nullopt;
  return window;
}

}  // namespace wf
