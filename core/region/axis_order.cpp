#include "core/region/axis_order.h"

#include <algorithm>
#include <numeric>

namespace wf {
namespace {

std::vector<AxisSet*> axis_sets(Region& region) {
  std::vector<AxisSet*> sets;
  for (RegionNode& node : region.nodes) {
    if (auto* reduction = std::get_if<Reduction>(&node.value)) sets.push_back(&reduction->axes);
    if (auto* scan = std::get_if<Scan>(&node.value)) sets.push_back(&scan->axes);
  }
  for (Lookup& lookup : region.lookups) sets.push_back(&lookup.axes);
  for (Store& store : region.stores) sets.push_back(&store.axes);
  return sets;
}

// Along an axis that only indices vary along, neighbours are the indexed axis' stride apart or
// more.
int64_t stride_along(const Region& region, const Access& access, size_t axis) {
  int64_t stride = std::abs(access.address.coefficient(region.axes[axis].variable));
  for (const Lookup& lookup : region.lookups) {
    if (stride != 0 || (lookup.axes & axis_bit(axis)) == 0) continue;
    stride = std::abs(access.address.coefficient(lookup.variable));
  }
  return stride;
}

// Positive if `a` should be the slower axis, negative if `b` should, 0 if no access has both.
int64_t compare(const Region& region, const std::vector<const Access*>& accesses, size_t a,
                size_t b) {
  for (const Access* access : accesses) {
    const int64_t stride_a = stride_along(region, *access, a);
    const int64_t stride_b = stride_along(region, *access, b);
    if (stride_a != 0 && stride_b != 0 && stride_a != stride_b) return stride_a - stride_b;
  }
  return 0;
}

// An insertion sort, because the comparison is only a partial order.
void sort_axes(Region& region) {
  const std::vector<const Access*> accesses = region.accesses();
  std::vector<size_t> order;
  for (size_t axis = 0; axis < region.axes.size(); ++axis) {
    size_t place = order.size();
    for (size_t i = order.size(); i-- > 0;) {
      const int64_t slower = compare(region, accesses, axis, order[i]);
      if (slower < 0) break;
      if (slower > 0) place = i;
    }
    order.insert(order.begin() + static_cast<ptrdiff_t>(place), axis);
  }
  if (region.order == FoldOrder::Lanes) {
    const AxisSet folded = region.reduced_sets()[0];
    std::ranges::stable_partition(order, [&](size_t axis) { return axis_bit(axis) != folded; });
  }
  rearrange_axes(region, order);
}

// Whether the two axes appear only as outer * inner.extent + inner.
bool treats_as_one(const Index& index, const Axis& outer, const Axis& inner) {
  if (index.coefficient(outer.variable) !=
      __int128{index.coefficient(inner.variable)} * inner.extent.constant()) {
    return false;
  }
  return std::ranges::all_of(index.terms(), [&](const Term& term) {
    return std::ranges::all_of(term.atom->operands, [&](const Index& operand) {
      return treats_as_one(operand, outer, inner);
    });
  });
}

// Merges the axis at `position` into the next one, if nothing tells them apart.
void try_merge(Region& region, size_t position) {
  const Axis outer = region.axes[position];
  const Axis inner = region.axes[position + 1];
  const AxisSet both = axis_bit(position) | axis_bit(position + 1);
  bool alike = std::ranges::all_of(axis_sets(region), [&](const AxisSet* set) {
    return (*set & both) == 0 || (*set & both) == both;
  });
  if (alike) {
    for_each_index(
        region, [&](const Index& index) { alike = alike && treats_as_one(index, outer, inner); });
  }
  if (!alike) return;

  const int64_t extent = outer.extent.constant() * inner.extent.constant();
  const Index merged = Index::counter(outer.variable.name() + inner.variable.name(), extent);
  const Substitution merge = {{outer.variable, 0}, {inner.variable, merged}};
  transform_indices(region, [&](const Index& index) { return substitute(index, merge); });
  region.axes[position + 1] = {merged, extent};
  std::vector<size_t> order(region.axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase(order, position);
  rearrange_axes(region, order);
}

}  // namespace

void rearrange_axes(Region& region, const std::vector<size_t>& order) {
  for (AxisSet* set : axis_sets(region)) {
    const AxisSet old = std::exchange(*set, 0);
    for (size_t i = 0; i < order.size(); ++i) {
      if (old & axis_bit(order[i])) *set |= axis_bit(i);
    }
  }
  const std::vector<Axis> old = std::exchange(region.axes, {});
  for (const size_t position : order) region.axes.push_back(old[position]);
}

void join_axes(Region& region, AxisSet axes) {
  if (std::has_single_bit(axes)) return;
  const int64_t extent = region.points(axes).constant();
  const Index joined = Index::counter(region.axes_in(axes)[0].variable.name() + "_joined", extent);
  const Substitution apart = region.coordinates(axes, joined);
  transform_indices(region, [&](const Index& index) { return substitute(index, apart); });

  const AxisSet last = std::bit_floor(axes);
  region.axes[std::countr_zero(last)] = {joined, extent};
  for (AxisSet* set : axis_sets(region)) *set |= *set & axes ? last : 0;
  std::vector<size_t> order(region.axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t axis) { return axis_bit(axis) & axes & ~last; });
  rearrange_axes(region, order);
}

void order_axes(Region& region) {
  if (region.axes.size() < 2) return;
  sort_axes(region);
  for (size_t position = region.axes.size() - 1; position-- > 0;) try_merge(region, position);
}

}  // namespace wf
