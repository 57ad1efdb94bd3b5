#include "core/schedule/measures.h"

#include <algorithm>
#include <bit>

namespace wf {

int covering(int64_t count, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(std::min<int64_t>(count, most))));
}

AxisSet folded_axes(const Region& region) {
  const std::vector<AxisSet> sets = region.reduced_sets();
  return sets.empty() ? 0 : sets[0];
}

bool folds_fastest(const Region& region) {
  return (folded_axes(region) & region.fastest_axis()) != 0;
}

std::vector<const Access*> streamed_loads(const Region& region) {
  std::vector<const Access*> loads = region.loads();
  std::erase_if(loads, [&](const Access* load) {
    return region.axes_of(load->address) != region.all_axes();
  });
  return loads;
}

int element_bytes(const Region& region, const Access& access) {
  return size_of(region.tensors[access.tensor].dtype);
}

int point_bytes(const Region& region, const std::vector<const Access*>& accesses) {
  int bytes = 0;
  for (const Access* access : accesses) bytes += element_bytes(region, *access);
  return bytes;
}

int words_per_vector(const Region& region, const std::vector<const Access*>& loads, int vector) {
  int words = 0;
  for (const Access* load : loads) {
    words += std::max(1, vector * element_bytes(region, *load) / 4);
  }
  return std::max({words, vector / 2, 1});
}

int words_per_result(const Region& region, AxisSet axes) {
  int words = 0;
  for (const RegionNode& node : region.nodes) {
    if (is_fold(node) && folded_by(node) == axes) words += std::max(1, size_of(node.dtype) / 4);
  }
  return words;
}

int64_t count_points(const Region& region, AxisSet axes) { return region.points(axes).constant(); }

std::vector<const Access*> large_accesses(const Region& region) {
  std::vector<const Access*> accesses = region.accesses();
  const int64_t least = region.bytes(*accesses[0]) / 2;
  std::erase_if(accesses, [&](const Access* access) { return region.bytes(*access) < least; });
  return accesses;
}

int main_element_bytes(const Region& region) {
  return element_bytes(region, *region.accesses()[0]);
}

}  // namespace wf
