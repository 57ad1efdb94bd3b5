#include "core/schedule/cpu_split.h"

#include <algorithm>

#include "core/region/dependence.h"
#include "core/schedule/schedule.h"

namespace wf {
namespace {

// The error of a lane's sum grows with its steps.
constexpr int64_t kMostSteps = 1024;

}  // namespace

std::optional<Split> split_on_cpu(const Region& region, const std::vector<Span>& spans,
                                  SplitWorth worth) {
  const std::vector<AxisSet> sets = region.reduced_sets();
  if (sets.empty() || sets[0] == 0 || has_scan_along(region, sets[0])) return std::nullopt;
  int64_t blocks = 1;
  int64_t steps = 1;
  for (const Span& span : spans) {
    (span.walk == Walk::Loop ? steps : blocks) *=
        ceil_div(region.points(span.axes).constant(), span.share.elements());
  }
  const int64_t points = region.points(region.all_axes()).constant() / blocks;
  const int64_t for_threads =
      blocks >= worth.enough_blocks
          ? 1
          : std::min(kWantedCpuBlocks / blocks, points / worth.fewest_points);
  const int64_t parts = std::max(for_threads, ceil_div(steps, kMostSteps));
  return Split{sets[0], useful_parts(region, sets[0], std::min<int64_t>(parts, kMaxSplit))};
}

}  // namespace wf
