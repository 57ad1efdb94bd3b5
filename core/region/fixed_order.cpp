#include "core/region/fixed_order.h"

#include <algorithm>

#include "core/graph/factors.h"
#include "core/region/axis_order.h"
#include "core/region/dependence.h"

namespace wf {
namespace {

bool is_rounding_fold(const Node& node) {
  if (!folds(node) || !is_float(node.dtype)) return false;
  return combiner_of(node.op) == Op::Add || combiner_of(node.op) == Op::Multiply;
}

FoldOrder order_of(const Subgraph& subgraph, const Node& fold) {
  const Node& terms = subgraph.graph[fold.operands[0]];
  if (std::ranges::count(fold.attributes, std::ssize(terms.shape) - 1) > 0) return FoldOrder::Lanes;
  const bool multiplies = fold.op == Op::Sum && multiplies_factors(terms) &&
                          std::holds_alternative<Computed>(subgraph.source_of(fold.operands[0]));
  return multiplies ? FoldOrder::Products : FoldOrder::Serial;
}

// A pad or a slice of its result would move its terms within the tile, or change the tile.
bool fills_its_axis(const Use& scan, int64_t length) {
  return scan.present.always() && scan.folded.range().high + 1 == length;
}

Refusal refusal(std::string_view reason) {
  return {"under batch_invariant " + std::string(reason)};
}

}  // namespace

std::optional<Refusal> fix_order(const Subgraph& subgraph, const Mapping& mapping, Region& region) {
  bool reduces = false;
  for (const auto& [value, source, uses] : mapping.values) {
    const Node& node = subgraph.graph[value];
    if (!std::holds_alternative<Computed>(source) || !is_rounding_fold(node)) continue;
    for (const Use& use : uses) {
      if (use.folded.is_constant()) continue;  // it has one term, or none
      const FoldOrder order = order_of(subgraph, node);
      if (region.order != FoldOrder::Free && region.order != order) {
        return refusal("their folds take their terms in different orders");
      }
      region.order = order;
      if (class_of(node.op) == OpClass::Reduction) {
        reduces = true;
      } else if (!fills_its_axis(use, subgraph.sizes.shapes[value][node.attributes[0]])) {
        return refusal("a float scan is stored whole");
      }
    }
  }
  if (region.order == FoldOrder::Free) return std::nullopt;

  const std::vector<AxisSet> sets = region.reduced_sets();
  if (sets.size() > 1) return refusal("a kernel with a float sum folds along one set of axes");
  const AxisSet folded = sets[0];
  if (reduces && has_scan_along(region, folded)) {
    return refusal("a scan would keep a float sum from being split");
  }
  const auto has_some = [&](const Store& store) {
    return (store.axes & folded) != 0 && (store.axes & folded) != folded;
  };
  if (std::ranges::any_of(region.stores, has_some)) {
    return refusal("a result has all the axes of a float sum or none");
  }
  join_axes(region, folded);
  return std::nullopt;
}

}  // namespace wf
