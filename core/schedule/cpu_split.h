// When the CPU's families spread a reduction over more blocks. That depends on the sizes alone, so
// any count of threads gives the same bits.
#pragma once

#include <optional>
#include <vector>

#include "core/region/split.h"
#include "core/schedule/tiling.h"

namespace wf {

// What a split for the sake of threads must be worth. One for the sake of accuracy is always made.
struct SplitWorth {
  int64_t enough_blocks;  // that need no more
  int64_t fewest_points;  // in a part
};

// For a region whose folds all have the same axes, and which `spans` would tile if it were whole.
std::optional<Split> split_on_cpu(const Region& region, const std::vector<Span>& spans,
                                  SplitWorth worth);

constexpr int64_t kWantedCpuBlocks = 256;

}  // namespace wf
