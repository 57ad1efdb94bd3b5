// The second half of building a region: a node for each use of a value, from the inputs forward.
#include "core/region/build.h"

#include <algorithm>
#include <bit>

#include "core/match.h"
#include "core/position_in.h"
#include "core/region/axis_order.h"
#include "core/region/dependence.h"
#include "core/region/fixed_order.h"
#include "core/region/mapping.h"
#include "core/text.h"

namespace wf {
namespace {

class RegionWriter {
 public:
  RegionWriter(const Subgraph& subgraph, const Mapping& mapping)
      : subgraph_(subgraph), mapping_(mapping), waiting_(mapping.lookups) {}

  BoundRegion run() {
    region().axes = mapping_.axes;
    for (const auto& [value, source, uses] : mapping_.values) {
      first_uses_.push_back(nodes_.size());
      nodes_.resize(nodes_.size() + uses.size(), kUnwritten);
      if (std::holds_alternative<Computed>(source) && !uses.empty()) bound_.values.push_back(value);
    }
    region().nodes.reserve(nodes_.size());
    do {
      write_ready_uses();
    } while (write_ready_lookups());
    for (size_t i = 0; i < subgraph_.results.size(); ++i) {
      const Result& result = subgraph_.results[i];
      const auto& [value, use, destination] = mapping_.stores[i];
      region().stores.push_back({access_to(*result.storage, destination), node_of(value, use),
                                 mapping_.axes_of(mapping_.use_of(value, use).map.coordinates),
                                 result.combine});
    }
    return std::move(bound_);
  }

 private:
  static constexpr NodeId kUnwritten = -1;

  Region& region() { return bound_.region; }

  NodeId node_of(ValueId value, int use) const {
    return nodes_[first_uses_[mapping_.position_of(value)] + use];
  }

  // A use waits for the lookups in its map, whose values may come later in the graph.
  bool is_ready(ValueId value, const Use& use) const {
    if (waiting_.empty()) return true;
    for (size_t i = 0; i < use.operands.size(); ++i) {
      const ValueId operand = subgraph_.graph[value].operands[i];
      const int wanted = use.operands[i];
      if (wanted != Use::kUnwanted && node_of(operand, wanted) == kUnwritten) return false;
    }
    return std::ranges::none_of(waiting_, [&](const MappedLookup& lookup) {
      const auto has_it = [&](const Index& index) { return index.mentions(lookup.variable); };
      return std::ranges::any_of(use.map.coordinates, has_it) ||
             use.map.guard.mentions(lookup.variable) || use.present.mentions(lookup.variable);
    });
  }

  void write_ready_uses() {
    size_t next = 0;
    for (const auto& [value, source, uses] : mapping_.values) {
      for (const Use& use : uses) {
        NodeId& node = nodes_[next++];
        if (node == kUnwritten && is_ready(value, use)) node = node_for(value, source, use);
      }
    }
  }

  // Returns whether there were any.
  bool write_ready_lookups() {
    const size_t written = region().lookups.size();
    for (const MappedLookup& lookup : std::exchange(waiting_, {})) {
      NodeId node = node_of(lookup.value, lookup.use);
      if (node == kUnwritten) {
        waiting_.push_back(lookup);
        continue;
      }
      if (lookup.scale > 1) {
        const int bits = std::countr_zero(static_cast<uint64_t>(lookup.scale));
        const NodeId shift = add(DType::I64, Literal{Scalar::from_int(DType::I64, bits)});
        node = add(DType::I64, Apply{Op::BitwiseRightShift, {node, shift}});
      }
      const auto [low, high] = lookup.variable.range();
      node = add(DType::I64, Apply{Op::Maximum, {node, add(DType::I64, IndexValue{low})}});
      node = add(DType::I64, Apply{Op::Minimum, {node, add(DType::I64, IndexValue{high})}});
      region().lookups.push_back({lookup.variable, node, mapping_.axes_of(lookup.along)});
    }
    return region().lookups.size() > written;
  }

  template <typename Value>
  NodeId add(DType dtype, Value value) {
    region().nodes.push_back({dtype, std::move(value)});
    return static_cast<NodeId>(region().nodes.size()) - 1;
  }

  Access access_to(const Storage& storage, const IndexMap& map) {
    const int tensor = position_in(bound_.memories, storage.memory);
    if (tensor == std::ssize(region().tensors)) region().tensors.push_back(storage.tensor);
    Index address = 0;
    for (size_t i = 0; i < storage.strides.size(); ++i) {
      address = address + map.coordinates[i] * storage.strides[i];
    }
    return {tensor, address, map.guard};
  }

  NodeId node_for(ValueId value, const Source& source, const Use& use) {
    const DType dtype = subgraph_.graph[value].dtype;
    return match(
        source, [&](Computed) { return compute(subgraph_.graph[value], use); },
        [&](FromHost) {
          region().scalars.push_back(dtype);
          return add(dtype, ScalarArgument{position_in(bound_.scalars, value)});
        },
        [&](const Storage* storage) {
          position_in(bound_.reads, storage->contents);
          const NodeId load = add(storage->tensor.dtype, Load{access_to(*storage, use.map)});
          return storage->tensor.dtype == dtype ? load : add(dtype, Apply{Op::Cast, {load}});
        });
  }

  NodeId compute(const Node& node, const Use& use) {
    if (node.op == Op::Constant) return add(node.dtype, Literal{node.literal});
    if (node.op == Op::Iota) return add(node.dtype, IndexValue{use.map.coordinates[0]});
    if (node.op == Op::Empty) return zero(node.dtype);
    if (node.op == Op::Concat) return choose_piece(node, use);
    if (node.op == Op::Put) return choose_arrival(node, use);
    if (node.op == Op::Where && use.operands[0] == Use::kUnwanted) {
      return operand_of(node, use, use.operands[1] == Use::kUnwanted ? 2 : 1);
    }
    std::vector<NodeId> operands(use.operands.size());
    for (size_t i = 0; i < operands.size(); ++i) operands[i] = operand_of(node, use, i);
    switch (class_of(node.op)) {
      case OpClass::Elementwise: return add(node.dtype, Apply{node.op, std::move(operands)});
      case OpClass::Reduction:
      case OpClass::Scan: return fold(node, use, operands);
      default: return operands[0];
    }
  }

  NodeId fold(const Node& node, const Use& use, const std::vector<NodeId>& operands) {
    const Op op = combiner_of(node.op);
    if (operands.empty()) return add(node.dtype, Literal{value_of_nothing(op, node.dtype)});
    const AxisSet axes = region().axes_of(use.folded);
    if (axes == 0) return operands[0];
    if (class_of(node.op) == OpClass::Reduction) {
      return add(node.dtype, Reduction{op, operands[0], axes});
    }
    if (use.present.always()) return add(node.dtype, Scan{op, operands[0], axes});
    const NodeId identity = add(node.dtype, Literal{identity_of(op, node.dtype)});
    return add(node.dtype, Scan{op, choose(use.present, operands[0], identity), axes});
  }

  NodeId zero(DType dtype) { return add(dtype, Literal{Scalar::from_int(dtype, 0)}); }

  NodeId choose(const Guard& guard, NodeId then, NodeId otherwise) {
    const NodeId test = add(DType::Bool, Test{guard});
    return add(region().nodes[then].dtype, Apply{Op::Where, {test, then, otherwise}});
  }

  // The sum of nothing is +0, whereas the identity of addition may be -0.
  static Scalar value_of_nothing(Op op, DType dtype) {
    return op == Op::Add ? Scalar::from_int(dtype, 0) : identity_of(op, dtype);
  }

  // An operand that no point wants may be anything.
  NodeId operand_of(const Node& node, const Use& use, size_t position) {
    const ValueId operand = node.operands[position];
    if (use.operands[position] != Use::kUnwanted) return node_of(operand, use.operands[position]);
    return zero(subgraph_.graph[operand].dtype);
  }

  NodeId choose_piece(const Node& concat, const Use& use) {
    const std::vector<Guard> guards = piece_guards(concat, subgraph_.sizes, use.map);
    std::optional<NodeId> chosen;
    for (size_t i = 0; i < guards.size(); ++i) {
      if (use.operands[i] == Use::kUnwanted) continue;
      const NodeId piece = operand_of(concat, use, i);
      chosen = chosen ? choose(guards[i], piece, *chosen) : piece;
    }
    return chosen ? *chosen : operand_of(concat, use, 0);
  }

  NodeId choose_arrival(const Node& put, const Use& use) {
    if (use.operands[1] == Use::kUnwanted) return operand_of(put, use, 0);
    NodeId value = operand_of(put, use, 1);
    if (combine_of(put) == Combine::Add) {
      value = add(put.dtype, Apply{Op::Add, {operand_of(put, use, 0), value}});
    }
    return use.present.always() ? value : choose(use.present, value, operand_of(put, use, 0));
  }

  const Subgraph& subgraph_;
  const Mapping& mapping_;
  std::vector<MappedLookup> waiting_;
  BoundRegion bound_;
  std::vector<NodeId> nodes_;       // for each use of each value
  std::vector<size_t> first_uses_;  // for each value, where its uses start in `nodes_`
};

// Whether nothing is stored along the folded axes, and no fold waits for another. A result and all
// that is read for it then belong to one block, and after a split to one of the last kernel's.
bool stores_only_results(const Region& region) {
  const std::vector<AxisSet> sets = region.reduced_sets();
  if (sets.size() != 1 || has_scan_along(region, sets[0]) || deepest_reduction(region) != 1) {
    return false;
  }
  const AxisSet kept = region.all_axes() & ~sets[0];
  return std::ranges::all_of(region.stores, [&](const Store& store) { return store.axes == kept; });
}

// Blocks run in any order, so an element may be overwritten only by the one point that reads it, or
// with the one result that it is read for.
bool overwrites_safely(const Region& region) {
  for (const Access* load : region.loads()) {
    for (const Store& store : region.stores) {
      if (load->tensor != store.access.tensor) continue;
      if (*load != store.access || store.combine != Combine::Replace) return false;
      if (store.axes == region.all_axes()) continue;
      if (!stores_only_results(region) || reduction_depths(region)[store.value] == 0) return false;
    }
  }
  return true;
}

}  // namespace

std::variant<BoundRegion, Refusal> build_region(const Subgraph& subgraph) {
  if (subgraph.results.empty()) return BoundRegion{};
  const std::variant<Mapping, Refusal> mapped = map_subgraph(subgraph);
  if (const auto* refusal = std::get_if<Refusal>(&mapped)) return *refusal;
  BoundRegion bound = RegionWriter(subgraph, std::get<Mapping>(mapped)).run();
  if (!parameters_fit(bound.memories.size(), bound.scalars.size())) {
    return Refusal{
        text("one kernel would pass {} tensors, counting four scalars as one", kMaxRegionTensors)};
  }
  if (std::ranges::count_if(bound.region.nodes, is_fold) > kMaxRegionFolds) {
    return Refusal{text("one kernel would pass {} reductions and scans", kMaxRegionFolds)};
  }
  if (!overwrites_safely(bound.region)) {
    return Refusal{"a tensor is updated in place and also read at other positions"};
  }
  if (subgraph.batch_invariant) {
    if (auto refusal = fix_order(subgraph, std::get<Mapping>(mapped), bound.region))
      return *refusal;
  }
  order_axes(bound.region);
  return bound;
}

}  // namespace wf
