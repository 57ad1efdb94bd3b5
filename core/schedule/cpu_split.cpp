#include "core/schedule/cpu_split.h"

#include <algorithm>

#include "core/region/dependence.h"
#include "core/schedule/measures.h"
#include "core/schedule/schedule.h"

namespace wf {
namespace {

// The error of a lane's sum grows with its steps.
constexpr int64_t kMostSteps = 1024;

}  // namespace

std::optional<Split> split_on_cpu(const Region& region, const std::vector<Span>& spans,
                                  SplitWorth worth) {
  const AxisSet folded = folded_axes(region);
  if (folded == 0 || has_scan_along(region, folded)) return std::nullopt;
  const int64_t blocks = count_tiles(region, spans, Walk::Blocks);
  const int64_t steps = count_tiles(region, spans, Walk::Loop);
  const int64_t points = count_points(region) / blocks;
  const int64_t for_threads =
      blocks >= worth.enough_blocks
          ? 1
          : std::min(kWantedCpuBlocks / blocks, points / worth.fewest_points);
  const int64_t parts = std::max(for_threads, ceil_div(steps, kMostSteps));
  return Split{folded, useful_parts(region, folded, std::min<int64_t>(parts, kMaxSplit))};
}

}  // namespace wf
