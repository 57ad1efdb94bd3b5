#include "core/region/region.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/match.h"
#include "core/position_in.h"
#include "core/text.h"

namespace wf {
namespace {

template <typename Mentioner>
AxisSet mentioned(const Region& region, const Mentioner& mentioner) {
  AxisSet set = 0;
  for (size_t i = 0; i < region.axes.size(); ++i) {
    if (mentioner.mentions(region.axes[i].variable)) set |= axis_bit(i);
  }
  for (const Lookup& lookup : region.lookups) {
    if (mentioner.mentions(lookup.variable)) set |= lookup.axes;
  }
  return set;
}

std::vector<const Lookup*> mentioned_lookups(const Region& region, const Index& index,
                                             const Guard& guard) {
  std::vector<const Lookup*> found;
  for (const Lookup& lookup : region.lookups) {
    if (index.mentions(lookup.variable) || guard.mentions(lookup.variable))
      found.push_back(&lookup);
  }
  return found;
}

std::string access_text(const Access& access) {
  std::string line = text("tensor{}[{}]", access.tensor, to_string(access.address));
  return access.guard.always() ? line : line + " if " + to_string(access.guard);
}

std::string axes_text(const Region& region, AxisSet set) {
  return "(" + join(region.axes_in(set), ", ", [](const Axis& a) { return a.variable.name(); }) +
         ")";
}

std::string node_text(const Region& region, const RegionNode& node) {
  const auto reference = [](NodeId id) { return text("%{}", id); };
  return match(
      node.value,
      [](const Literal& literal) {
        // NaNs differ in bits that their text does not show.
        return text("{} ({:#x})", to_string(literal.value), literal.value.bits);
      },
      [](const ScalarArgument& scalar) { return text("scalar{}", scalar.position); },
      [](const Test& test) { return to_string(test.guard); },
      [](const IndexValue& value) { return text("int64({})", to_string(value.index)); },
      [&](const Apply& apply) {
        return text("{}({})", name_of(apply.op), join(apply.operands, ", ", reference));
      },
      [](const Load& load) { return access_text(load.access); },
      [&](const Reduction& reduction) {
        return text("fold {} of %{} over {}", name_of(reduction.op), reduction.operand,
                    axes_text(region, reduction.axes));
      },
      [&](const Scan& scan) {
        return text("scan {} of %{} along {}", name_of(scan.op), scan.operand,
                    axes_text(region, scan.axes));
      });
}

}  // namespace

AxisSet Region::axes_of(const Index& index) const { return mentioned(*this, index); }

AxisSet Region::axes_of(const Guard& guard) const { return mentioned(*this, guard); }

std::vector<Axis> Region::axes_in(AxisSet set) const {
  std::vector<Axis> chosen;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (set & axis_bit(i)) chosen.push_back(axes[i]);
  }
  return chosen;
}

Index Region::points(AxisSet set) const {
  Index count = 1;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (set & axis_bit(i)) count = count * axes[i].extent;
  }
  return count;
}

Substitution Region::coordinates(AxisSet set, const Index& position) const {
  const std::vector<Axis> chosen = axes_in(set);
  std::vector<Index> extents(chosen.size());
  std::ranges::transform(chosen, extents.begin(), &Axis::extent);
  const std::vector<Index> values = unflatten(position, extents);
  Substitution result;
  for (size_t i = 0; i < chosen.size(); ++i) result.emplace_back(chosen[i].variable, values[i]);
  return result;
}

std::vector<const Lookup*> Region::lookups_in(const Access& access) const {
  return mentioned_lookups(*this, access.address, access.guard);
}

std::vector<const Lookup*> Region::lookups_in(const RegionNode& node) const {
  return match(
      node.value, [&](const Load& load) { return lookups_in(load.access); },
      [&](const Test& test) { return mentioned_lookups(*this, 0, test.guard); },
      [&](const IndexValue& value) { return mentioned_lookups(*this, value.index, {}); },
      [](const auto&) { return std::vector<const Lookup*>(); });
}

std::vector<NodeId> Region::needs_of(const RegionNode& node) const {
  std::vector<NodeId> needs = operands_of(node);
  for (const Lookup* lookup : lookups_in(node)) needs.push_back(lookup->node);
  return needs;
}

std::vector<const Access*> Region::loads() const {
  std::vector<const Access*> found;
  for (const RegionNode& node : nodes) {
    if (const auto* load = std::get_if<Load>(&node.value)) found.push_back(&load->access);
  }
  return found;
}

bool Region::reads(int tensor) const {
  return std::ranges::count(loads(), tensor, &Access::tensor) > 0;
}

std::vector<const Access*> Region::accesses() const {
  using Sized = std::pair<int64_t, const Access*>;
  std::vector<Sized> sized;
  sized.reserve(stores.size() + tensors.size());
  for (const Store& store : stores) sized.emplace_back(bytes(store.access), &store.access);
  for (const Access* load : loads()) sized.emplace_back(bytes(*load), load);
  std::ranges::stable_sort(sized, std::greater(), &Sized::first);
  std::vector<const Access*> found(sized.size());
  std::ranges::transform(sized, found.begin(), &Sized::second);
  return found;
}

int64_t Region::bytes(const Access& access) const {
  return points(axes_of(access.address)).constant() * size_of(tensors[access.tensor].dtype);
}

std::vector<AxisSet> Region::reduced_sets() const {
  std::vector<AxisSet> sets;
  for (const RegionNode& node : nodes) {
    if (is_fold(node)) position_in(sets, folded_by(node));
  }
  std::ranges::sort(sets, {}, [](AxisSet set) { return std::pair(std::popcount(set), set); });
  return sets;
}

Index lead_of(const Region& region, int tensor, int vector) {
  const auto [dtype, alignment] = region.tensors[tensor];
  if (alignment >= std::min(vector * size_of(dtype), Tensor::kMostAlignment)) return 0;
  return Index::counter(text("lead{}", tensor), Tensor::kMostAlignment / size_of(dtype));
}

Index skew_of(const Region& region, const Access& access, int vector) {
  const Index start = substitute(access.address, {{region.axes.back().variable, 0}});
  return (start + lead_of(region, access.tensor, vector)) % vector;
}

std::vector<NodeId> operands_of(const RegionNode& node) {
  if (const auto* apply = std::get_if<Apply>(&node.value)) return apply->operands;
  if (const auto* reduction = std::get_if<Reduction>(&node.value)) return {reduction->operand};
  if (const auto* scan = std::get_if<Scan>(&node.value)) return {scan->operand};
  return {};
}

bool is_fold(const RegionNode& node) {
  return std::holds_alternative<Reduction>(node.value) || std::holds_alternative<Scan>(node.value);
}

AxisSet folded_by(const RegionNode& node) {
  return match(
      node.value, [](const Reduction& reduction) { return reduction.axes; },
      [](const Scan& scan) { return scan.axes; }, [](const auto&) { return AxisSet{0}; });
}

void for_each_index(const Region& region, const std::function<void(const Index&)>& visit) {
  const auto visit_access = [&](const Access& access) {
    visit(access.address);
    std::ranges::for_each(access.guard.negatives(), visit);
  };
  for (const RegionNode& node : region.nodes) {
    if (const auto* load = std::get_if<Load>(&node.value)) visit_access(load->access);
    if (const auto* test = std::get_if<Test>(&node.value)) {
      std::ranges::for_each(test->guard.negatives(), visit);
    }
    if (const auto* value = std::get_if<IndexValue>(&node.value)) visit(value->index);
  }
  for (const Store& store : region.stores) visit_access(store.access);
}

void transform_indices(Region& region, const std::function<Index(const Index&)>& change) {
  const auto change_access = [&](Access& access) {
    access.address = change(access.address);
    access.guard = transform(access.guard, change);
  };
  for (RegionNode& node : region.nodes) {
    if (auto* load = std::get_if<Load>(&node.value)) change_access(load->access);
    if (auto* test = std::get_if<Test>(&node.value)) test->guard = transform(test->guard, change);
    if (auto* value = std::get_if<IndexValue>(&node.value)) value->index = change(value->index);
  }
  for (Store& store : region.stores) change_access(store.access);
  if (region.anchor) change_access(*region.anchor);
}

std::string to_string(const Region& region) {
  std::string lines = text("indices: {}\n", name_of(region.index_dtype));
  if (region.order != FoldOrder::Free) {
    constexpr std::array kOrders = {"free", "lanes", "serial", "products"};
    lines += text("order: {}\n", kOrders.at(static_cast<size_t>(region.order)));
  }
  for (const Index& size : region.sizes) {
    const auto [low, high] = size.range();
    lines += text("size {} <= {}{}\n", size.name(), high, low > 1 ? text(" and >= {}", low) : "");
  }
  for (const Axis& axis : region.axes) {
    lines += text("axis {} < {}\n", axis.variable.name(), to_string(axis.extent));
  }
  for (size_t i = 0; i < region.tensors.size(); ++i) {
    const Tensor& tensor = region.tensors[i];
    lines += text("tensor{}: {}, aligned to {}\n", i, name_of(tensor.dtype), tensor.alignment);
  }
  if (region.anchor) lines += text("skewed to suit {}\n", access_text(*region.anchor));
  for (size_t i = 0; i < region.nodes.size(); ++i) {
    const RegionNode& node = region.nodes[i];
    lines += text("%{}: {} = {}\n", i, name_of(node.dtype), node_text(region, node));
  }
  for (const Lookup& lookup : region.lookups) {
    const auto [low, high] = lookup.variable.range();
    lines += text("lookup {} = %{} in {}..{} for {}\n", lookup.variable.name(), lookup.node, low,
                  high, axes_text(region, lookup.axes));
  }
  for (const Store& store : region.stores) {
    const std::string_view verb =
        store.combine == Combine::Replace ? "store" : name_of(store.combine);
    lines += text("{} %{} to {} for {}\n", verb, store.value, access_text(store.access),
                  axes_text(region, store.axes));
  }
  return lines;
}

}  // namespace wf
