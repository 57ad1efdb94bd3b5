#include "core/partition/splitting.h"

#include <numeric>

#include "core/schedule/family.h"
#include "core/text.h"

namespace wf {
namespace {

// Each tensor counts at most once for reading and once for writing.
int64_t bytes_moved(const Tasks& tasks, const BoundRegion& bound) {
  const Region& region = bound.region;
  std::vector<int64_t> moved(2 * bound.memories.size());
  const auto count = [&](const Access& access, size_t side) {
    int64_t& bytes = moved[2 * access.tensor + side];
    bytes = tasks.traffic(bound.memories[access.tensor], bytes, region.bytes(access));
  };
  for (const Access* load : region.loads()) count(*load, 0);
  for (const Store& store : region.stores) count(store.access, 1);
  return std::reduce(moved.begin(), moved.end());
}

}  // namespace

SplitLaunch split_launch(Tasks& tasks, Fused whole, Split split, const Target& target) {
  SplitRegion regions = split_region(whole.bound, split, [&](DType dtype, int64_t count) {
    return whole.results.emplace_back(tasks.add_array(dtype, count));
  });
  const auto launch = [&](BoundRegion bound, std::string reason) {
    const Family family = best_family(bound.region, target).value();
    const int64_t bytes = bytes_moved(tasks, bound);
    return Fused{std::move(bound), {}, family, bytes, std::move(reason)};
  };

  // A part has the structure of the whole, so the family takes it however small it is.
  whole.bound = std::move(regions.partial);
  whole.bytes = bytes_moved(tasks, whole.bound);
  SplitLaunch pieces{std::move(whole)};
  if (!regions.finish.region.stores.empty()) {
    pieces.finish = launch(std::move(regions.finish),
                           text("it folds the {} parts that the kernel before makes", split.parts));
  }
  if (regions.rest) {
    pieces.rest = launch(std::move(*regions.rest), "it needs what the kernel before folds");
  }
  return pieces;
}

}  // namespace wf
