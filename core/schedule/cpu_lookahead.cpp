#include "core/schedule/cpu_lookahead.h"

#include <algorithm>

namespace wf {
namespace {

// On a Zen 5, a float32 RMS norm is 4% slower with 512, and 11% with 256.
constexpr int64_t kPointsAhead = 1024;

Index stride_along(const Axis& axis, const Access& access) {
  return substitute(access.address, {{axis.variable, axis.variable + 1}}) - access.address;
}

// Whether what lies past the end of one row is the next one, and not memory that nobody wants.
bool runs_on(const Region& region, const Access& access) {
  if (region.axes.size() < 2) return true;
  const Axis& fastest = region.axes.back();
  return stride_along(region.axes.end()[-2], access) ==
         stride_along(fastest, access) * fastest.extent;
}

}  // namespace

std::optional<Lookahead> lookahead_of(const Region& region, const Tiling& tiling,
                                      const Access& access) {
  if (!tiling.is_for_cpu() || tiling.spans.empty() || !region.lookups_in(access).empty() ||
      region.axes_of(access.address) != region.all_axes()) {
    return std::nullopt;
  }
  const auto looped = std::ranges::find(tiling.spans, Walk::Loop, &Tiling::Placed::walk);
  const Tiling::Placed& span = tiling.loop ? *looped : tiling.spans[0];
  const Index stride = stride_along(region.axes_in(span.axes).back(), access);
  const bool is_along_rows = (span.axes & region.fastest_axis()) != 0 && stride.is_constant();
  if (region.axes_of(stride) != 0 || (is_along_rows && !runs_on(region, access))) {
    return std::nullopt;
  }
  return Lookahead{stride, ceil_div(kPointsAhead, tiling.layout.size()) * span.share.elements()};
}

}  // namespace wf
