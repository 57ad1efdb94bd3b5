#include "core/region/mapping.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/error.h"
#include "core/region/indexing.h"
#include "core/region/placing.h"
#include "core/region/walk_back.h"
#include "core/text.h"

namespace wf {
namespace {

// Splitting stops here, which leaves room in an AxisSet for the axes that reductions add.
constexpr size_t kMaxRefinedAxes = 24;
constexpr size_t kMaxAxes = 48;
constexpr size_t kUsualValues = 16;
// Up to this many points, work that is repeated costs less than another launch.
constexpr int64_t kFewPoints = 1 << 16;

// The largest result gives the first axes. Reshapes split them, and a reduction that finds none
// free adds its own.
class Mapper {
 public:
  explicit Mapper(const Subgraph& subgraph)
      : subgraph_(subgraph), graph_(subgraph.graph), sizes_(subgraph.sizes) {}

  std::variant<Mapping, Refusal> run() {
    collect_values();
    if (refusal_) return *refusal_;
    const std::vector<Result>& results = subgraph_.results;
    std::vector<size_t> order(results.size());
    std::iota(order.begin(), order.end(), 0);
    // A check of indices follows the work that uses them, however many they are.
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) {
      return std::tuple(results[i].combine != Combine::Mark, count_of(stored_value(results[i])),
                        results[i].value);
    });

    anchor_.shape = sizes_.shapes[stored_value(results[order[0]])];
    for (const int64_t size : anchor_.shape) {
      anchor_.coordinates.push_back(size == 1 ? 0 : append_axis(size));
    }
    mapping_.stores.resize(results.size());
    for (const size_t i : order) {
      if (refusal_) return *refusal_;
      const std::optional<IndexMap> map =
          i == order[0] ? IndexMap{anchor_.coordinates, {}}
                        : place(subgraph_, mapping_, anchor_, stored_value(results[i]));
      if (!map) return Refusal{"their shapes have no common iteration space"};
      mapping_.stores[i] = add_store(results[i], *map);
      expand_all();
    }
    if (subgraph_.divisible && !refusal_) refuse_repeated_work();
    if (refusal_) return *refusal_;
    return std::move(mapping_);
  }

 private:
  int64_t count_of(ValueId value) const { return element_count(sizes_.shapes[value]); }

  ValueId stored_value(const Result& result) const {
    return result.scatters ? graph_[result.value].operands[1] : result.value;
  }

  void refuse(std::string reason) {
    if (!refusal_) refusal_ = Refusal{std::move(reason)};
  }

  void refuse_size() { refuse(text("one kernel would pass {} operations", kMaxRegionNodes)); }

  // A reduction that adds its own axis multiplies the points of every result beside it. A scan
  // confines them all to the few blocks that it can use.
  void refuse_repeated_work() {
    const int64_t points = points_along(~AxisSet{0});
    if (points <= kFewPoints) return;
    int64_t largest = 0;
    for (const MappedStore& store : mapping_.stores)
      largest = std::max(largest, count_of(store.value));
    for (const auto& [value, source, uses] : mapping_.values) {
      if (uses.empty() || !std::holds_alternative<Computed>(source)) continue;
      const OpClass op_class = class_of(graph_[value].op);
      if (op_class == OpClass::Reduction) {
        largest = std::max(largest, count_of(graph_[value].operands[0]));
      } else if (op_class == OpClass::Scan && points / 2 > count_of(value)) {
        refuse(text("{} would hold up {} elements for its own {}", origin_of(value), points,
                    count_of(value)));
      }
    }
    if (points / 2 > largest) {
      refuse(
          text("one kernel would visit {} points, and no value has more than {}", points, largest));
    }
  }

  void collect_values() {
    std::vector<ValueId> roots;
    for (const Result& result : subgraph_.results) {
      const std::span<const ValueId> needed = result.scatters
                                                  ? data_operands(graph_[result.value]).subspan(1)
                                                  : std::span(&result.value, 1);
      roots.insert(roots.end(), needed.begin(), needed.end());
    }
    mapping_.values.reserve(kUsualValues);
    walk_back(graph_, std::move(roots), [&](ValueId value) {
      if (refusal_ || count_of(value) == 0) return false;
      if (mapping_.values.size() > kMaxRegionNodes) refuse_size();
      mapping_.values.push_back({value, subgraph_.source_of(value)});
      return std::holds_alternative<Computed>(mapping_.values.back().source);
    });
    std::ranges::reverse(mapping_.values);
  }

  Axis new_axis(int64_t extent) { return {Index::counter(text("x{}", names_++), extent), extent}; }

  Index append_axis(int64_t extent) {
    return mapping_.axes.emplace_back(new_axis(extent)).variable;
  }

  MappedStore add_store(const Result& result, const IndexMap& map) {
    const ValueId value = stored_value(result);
    return {value, add_use(value, map),
            result.scatters ? destination_map(graph_[result.value], sizes_, map, look_up_) : map};
  }

  int add_use(ValueId value, IndexMap map) {
    if (map.guard.never()) return Use::kUnwanted;
    MappedValue& mapped = mapping_.values[mapping_.position_of(value)];
    if (std::holds_alternative<FromHost>(mapped.source) || graph_[value].op == Op::Constant) {
      map.guard = {};
    }
    const bool reduces = std::holds_alternative<Computed>(mapped.source) &&
                         class_of(graph_[value].op) == OpClass::Reduction;
    if (reduces) map.guard = guard_along(map.guard, mapping_.axes_of(map.coordinates), value);

    const auto found = std::ranges::find(mapped.uses, map, &Use::map);
    if (found != mapped.uses.end()) return static_cast<int>(found - mapped.uses.begin());
    if (reduces && !mapped.uses.empty()) {
      refuse(text("the result of {} is read at two different positions", origin_of(value)));
    }
    if (++use_count_ > kMaxRegionNodes) refuse_size();
    mapped.uses.push_back({.map = std::move(map)});
    return static_cast<int>(mapped.uses.size()) - 1;
  }

  Index look_up(ValueId value, const IndexMap& map, Range range) {
    if (const std::optional<Scalar>& known = sizes_.known[value]) {
      return std::clamp(known->as_int(), range.low, range.high);
    }
    const int use = range.low == range.high ? Use::kUnwanted : add_use(value, map);
    if (use == Use::kUnwanted) return range.low;
    const int64_t scale =
        std::gcd(std::gcd(range.low, range.high), proved_divisor(graph_, sizes_, value));
    range = {range.low / scale, range.high / scale};
    for (const MappedLookup& lookup : mapping_.lookups) {
      if (lookup.value == value && lookup.use == use && lookup.scale == scale &&
          lookup.variable.range() == range) {
        return lookup.variable * scale;
      }
    }
    // What is loaded under a guard varies with the guard.
    const IndexMap& used = mapping_.use_of(value, use).map;
    const AxisSet axes =
        mapping_.axes_of(used.coordinates) | mapping_.axes_of(used.guard.negatives());
    const Index variable = Index::variable(text("l{}", mapping_.lookups.size()), range);
    mapping_.lookups.push_back({variable, value, use, scale, position_along(axes)});
    return variable * scale;
  }

  // Counts through some of the axes in row-major order.
  Index position_along(AxisSet axes) const {
    Index position = 0;
    for (size_t i = 0; i < mapping_.axes.size(); ++i) {
      const Axis& axis = mapping_.axes[i];
      if (axes & axis_bit(i)) position = position * axis.extent + axis.variable;
    }
    return position;
  }

  int64_t points_along(AxisSet axes) const { return position_along(axes).range().high + 1; }

  std::string_view origin_of(ValueId value) const { return name_of(graph_[value].origin); }

  // A fold is computed whole, wherever along the other axes its result is wanted.
  Guard guard_along(const Guard& guard, AxisSet kept_axes, ValueId fold) {
    Guard kept;
    for (const Index& negative : guard.negatives()) {
      const AxisSet axes = mapping_.axes_of(negative);
      if ((axes & ~kept_axes) == 0) {
        kept = kept & Guard::less(negative, 0);
      } else if (axes & kept_axes) {
        refuse(text("a concatenation cuts across the axes of {}", origin_of(fold)));
      }
    }
    return kept;
  }

  void expand_all() {
    for (auto& [value, source, uses] : mapping_.values | std::views::reverse) {
      if (!std::holds_alternative<Computed>(source)) continue;
      for (Use& use : uses) {
        if (refusal_) return;
        if (!std::exchange(use.expanded, true)) expand(value, use);
      }
    }
  }

  void expand(ValueId value, Use& use) {
    const Node& node = graph_[value];
    switch (class_of(node.op)) {
      case OpClass::Leaf: return;
      case OpClass::Reduction: return expand_reduction(value, use);
      case OpClass::Scan: return expand_scan(value, use);
      case OpClass::Indexing: return expand_indexing(value, use);
      default: break;
    }
    std::vector<IndexMap> maps;
    do {
      maps = operand_maps(graph_, sizes_, value, use.map);
    } while (node.op == Op::Reshape && refine(maps[0].coordinates));
    if (node.op == Op::Reshape && subgraph_.divisible && too_intricate(maps[0].coordinates)) {
      return refuse(text("one index would pass {} divisions", kMaxDivisions));
    }
    use.operands.reserve(maps.size());
    for (size_t i = 0; i < maps.size(); ++i) {
      use.operands.push_back(add_use(node.operands[i], std::move(maps[i])));
    }
  }

  // A reduction folds over exactly the axes that its result does not vary along, so it is never
  // computed twice.
  void expand_reduction(ValueId value, Use& use) {
    const Node& node = graph_[value];
    const Shape& shape = sizes_.shapes[node.operands[0]];
    Shape reduced_shape;
    for (const int64_t axis : node.attributes) reduced_shape.push_back(shape[axis]);
    const int64_t count = element_count(reduced_shape);
    if (count == 0) return;

    if (count > 1) {
      const AxisSet kept = mapping_.axes_of(use.map.coordinates);
      const int64_t free_count = points_along(~kept);
      const bool repeats =
          mapping_.mentions_lookup(use.map.coordinates) && points_along(kept) > count_of(value);
      if (free_count == count) {
        use.folded = position_along(~kept);
      } else if (free_count > 1 || mapping_.axes.size() >= kMaxAxes) {
        return refuse(text("{} folds {} elements, and its result is used across {}",
                           origin_of(value), count, free_count));
      } else if (repeats) {
        return refuse(text("{} would be computed again for each index", origin_of(value)));
      } else {
        use.folded = append_axis(count);
      }
    }
    Coordinates inner;
    do {
      inner = reshape_coordinates({use.folded}, {count}, reduced_shape);
    } while (refine(inner));
    IndexMap map = use.map;
    for (size_t i = 0; i < inner.size(); ++i) map.coordinates[node.attributes[i]] = inner[i];
    use.operands.push_back(add_use(node.operands[0], std::move(map)));
  }

  // A scan runs along one whole axis of the region, which may start before the scan does.
  void expand_scan(ValueId value, Use& use) {
    const Node& node = graph_[value];
    const int64_t length = sizes_.shapes[value][node.attributes[0]];
    IndexMap map = use.map;
    if (length > 1) {
      Index& slot = map.coordinates[node.attributes[0]];
      const Index along = std::exchange(slot, 0);
      use.folded = along.with_constant(0);
      const AxisSet axis = mapping_.axes_of(along);
      const bool is_axis = std::ranges::count(mapping_.axes, use.folded, &Axis::variable) > 0;
      if (!is_axis || along.constant() > 0 || axis & mapping_.axes_of(map.coordinates)) {
        return refuse(text("the result of {} is not read in its own order", origin_of(value)));
      }
      slot = along;
      scanned_.push_back(use.folded);
      use.present = Guard::at_least(along, 0);
      map.guard = guard_along(map.guard, ~axis, value) & use.present & Guard::less(along, length);
    }
    use.operands.push_back(add_use(node.operands[0], std::move(map)));
  }

  void expand_indexing(ValueId value, Use& use) {
    const Node& node = graph_[value];
    const ValueId x = node.operands[0];
    if (node.op != Op::Put) {
      use.operands = {add_use(x, source_map(node, sizes_, use.map, look_up_))};
    } else if (is_invertible(node, sizes_)) {
      const auto [map, arrives] = arrival_at(node, sizes_, use.map, look_up_);
      const bool hidden = arrives.always() && combine_of(node) == Combine::Replace;
      use.present = arrives;
      use.operands = {hidden ? Use::kUnwanted : add_use(x, use.map),
                      arrives.never() ? Use::kUnwanted : add_use(node.operands[1], map)};
    } else {
      refuse(text("the result of {} is complete only when its kernel ends", origin_of(value)));
    }
  }

  // Splits an axis so that a division in `coordinates` comes out even, if there is one.
  bool refine(const Coordinates& coordinates) {
    if (mapping_.axes.size() >= kMaxRefinedAxes) return false;
    std::optional<std::pair<size_t, int64_t>> cut;
    const auto look_at = [&](const Index& part) {
      const Atom& atom = *part.as_atom();
      if (atom.kind != Atom::Kind::Quotient && atom.kind != Atom::Kind::Remainder) return;
      const int64_t divisor = atom.operands[1].constant();
      for (size_t i = 0; i < mapping_.axes.size() && !cut; ++i) {
        const Axis& axis = mapping_.axes[i];
        const int64_t period =
            divisor / std::gcd(divisor, atom.operands[0].coefficient(axis.variable));
        const int64_t inner = std::gcd(period, axis.extent.constant());
        const bool is_scanned = std::ranges::count(scanned_, axis.variable) > 0;
        if (inner > 1 && inner < axis.extent.constant() && !is_scanned) cut = {i, inner};
      }
    };
    for (const Index& coordinate : coordinates) for_each_atom(coordinate, look_at);
    if (cut) split_axis(cut->first, cut->second);
    return cut.has_value();
  }

  void split_axis(size_t position, int64_t inner_extent) {
    const Axis whole = mapping_.axes[position];
    const Axis outer = new_axis(whole.extent.constant() / inner_extent);
    const Axis inner = new_axis(inner_extent);
    mapping_.axes[position] = inner;
    mapping_.axes.insert(mapping_.axes.begin() + static_cast<ptrdiff_t>(position), outer);

    const Substitution split = {{whole.variable, outer.variable * inner_extent + inner.variable}};
    const auto change = [&](Index& index) { index = substitute(index, split); };
    const auto change_map = [&](IndexMap& map) {
      std::ranges::for_each(map.coordinates, change);
      map.guard = substitute(map.guard, split);
    };
    std::ranges::for_each(anchor_.coordinates, change);
    for (MappedLookup& lookup : mapping_.lookups) change(lookup.along);
    for (MappedStore& store : mapping_.stores) change_map(store.destination);
    for (MappedValue& mapped : mapping_.values) {
      for (Use& use : mapped.uses) {
        change_map(use.map);
        change(use.folded);
        use.present = substitute(use.present, split);
      }
    }
  }

  const Subgraph& subgraph_;
  const Graph& graph_;
  const Sizes& sizes_;
  Mapping mapping_;
  const LookUp look_up_ = std::bind_front(&Mapper::look_up, this);
  Anchor anchor_;
  std::vector<Index> scanned_;  // the axes that must not be split
  int names_ = 0;
  int use_count_ = 0;
  std::optional<Refusal> refusal_;
};

}  // namespace

size_t Mapping::position_of(ValueId value) const {
  const auto found = std::ranges::lower_bound(values, value, {}, &MappedValue::id);
  if (found == values.end() || found->id != value) {
    fail(ErrorCode::Internal, "region: value {} is not among those collected", value);
  }
  return found - values.begin();
}

bool Mapping::mentions_lookup(const Coordinates& coordinates) const {
  return std::ranges::any_of(lookups, [&](const MappedLookup& lookup) {
    return std::ranges::any_of(coordinates,
                               [&](const Index& index) { return index.mentions(lookup.variable); });
  });
}

AxisSet Mapping::axes_of(const Index& index) const {
  AxisSet set = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (index.mentions(axes[i].variable)) set |= axis_bit(i);
  }
  for (const MappedLookup& lookup : lookups) {
    if (index.mentions(lookup.variable)) set |= axes_of(lookup.along);
  }
  return set;
}

AxisSet Mapping::axes_of(std::span<const Index> indices) const {
  AxisSet set = 0;
  for (const Index& index : indices) set |= axes_of(index);
  return set;
}

std::variant<Mapping, Refusal> map_subgraph(const Subgraph& subgraph) {
  return Mapper(subgraph).run();
}

}  // namespace wf
