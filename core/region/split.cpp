#include "core/region/split.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "core/region/axis_order.h"
#include "core/region/dependence.h"
#include "core/region/moments.h"
#include "core/region/prune.h"

namespace wf {
namespace {

// Parts of the fastest axis, and arrays in scratch, start at multiples of the longest vector.
constexpr int64_t kLongestVector = 16;

int64_t whole_vectors(int64_t count) { return ceil_div(count, kLongestVector) * kLongestVector; }

struct Cut {
  size_t axis;
  int64_t chunk;  // the length of a part
};

// The slowest axis that is long enough, which keeps a part's elements together, or else the
// longest.
Cut choose_cut(const Region& region, AxisSet axes, int64_t parts) {
  const auto extent = [&](size_t axis) { return region.axes[axis].extent.constant(); };
  size_t best = std::countr_zero(axes);
  for (size_t axis = best; axis < region.axes.size() && extent(best) < 2 * parts; ++axis) {
    if (axes & axis_bit(axis) && extent(axis) > extent(best)) best = axis;
  }
  const int64_t chunk = std::max<int64_t>(ceil_div(extent(best), parts), 2);
  // Which axis is the fastest may change with the batch, and a fixed order must not.
  const bool aligns = axis_bit(best) == region.fastest_axis() || region.order != FoldOrder::Free;
  return {best, aligns ? whole_vectors(chunk) : chunk};
}

template <typename Value>
NodeId add(Region& region, DType dtype, Value value) {
  region.nodes.push_back({dtype, std::move(value)});
  return static_cast<NodeId>(region.nodes.size()) - 1;
}

MomentWriter writer_into(Region& region, const Moment& moment, DType dtype) {
  return {moment, dtype, [&region, dtype](const std::variant<Literal, Apply>& value) {
            return std::visit([&](const auto& kind) { return add(region, dtype, kind); }, value);
          }};
}

// A copy of a region without its stores, in which `change` may add other nodes in place of each. It
// gets the node's old number, and the node with its new operands.
class Rewrite {
 public:
  explicit Rewrite(const Region& original) : region(original), original_(original) {
    region.nodes.clear();
    region.stores.clear();
  }

  void run(const std::function<NodeId(NodeId, RegionNode)>& change) {
    for (RegionNode node : original_.nodes) {
      rename_operands(node, renamed_);
      renamed_.push_back(change(static_cast<NodeId>(renamed_.size()), std::move(node)));
    }
    for (Lookup& lookup : region.lookups) lookup.node = renamed_[lookup.node];
  }

  NodeId operator[](NodeId old) const { return renamed_[old]; }
  NodeId keep(RegionNode node) { return add(region, node.dtype, std::move(node.value)); }

  void keep(Store store) {
    store.value = renamed_[store.value];
    region.stores.push_back(std::move(store));
  }

  Region region;

 private:
  const Region& original_;
  std::vector<NodeId> renamed_;
};

class Splitter {
 public:
  Splitter(BoundRegion whole, Split split)
      : whole_(std::move(whole)),
        region_(whole_.region),
        of_products_(split.of_products),
        takes_turns_(split.takes_turns) {
    add_part_axis(split);
    axes_ = node_axes(region_);
    for (NodeId id = 0; id < std::ssize(region_.nodes); ++id) stages_.push_back(stage_of(id));
    deal_out_stores();
  }

  SplitRegion run(const std::function<int(DType, int64_t)>& allocate) {
    Region partial = fold_each_part();
    const std::vector<NodeId> handed_on = needed_by_rest();
    Region finish = fold_the_parts(handed_on);
    for (const Scratch& scratch : scratches_) {
      region_.tensors.push_back({scratch.dtype, Tensor::kMostAlignment});
      whole_.memories.push_back(allocate(scratch.dtype, scratch.count));
    }
    SplitRegion result{bind(std::move(partial)), bind(std::move(finish))};
    if (stores_.contains(Stage::Rest)) {
      result.rest = bind(go_over_again());
      order_axes(result.rest->region);
    }
    return result;
  }

 private:
  // The first region that can compute a node or make a store.
  enum class Stage { Partial, Finish, Rest };

  // The arrays of one dtype that one stage writes, which share a tensor.
  struct Scratch {
    Stage stage;
    DType dtype;
    int64_t count;
  };

  // The part goes before all the split axes, so those that were the fastest still are.
  void add_part_axis(Split split) {
    cut_ = choose_cut(region_, split.axes, split.parts);
    const size_t place = split.parts_lead ? 0 : std::countr_zero(split.axes);
    std::vector<size_t> order(region_.axes.size());
    std::iota(order.begin(), order.end(), 0);
    order.insert(order.begin() + static_cast<ptrdiff_t>(place), region_.axes.size());
    // The cut axis may itself count the parts of an earlier split.
    const std::string name = region_.axes[cut_.axis].variable.name() + "_part";
    region_.axes.push_back({Index::counter(name, split.parts), split.parts});
    rearrange_axes(region_, order);
    part_ = axis_bit(place);
    split_ = split.axes << 1;
    ++cut_.axis;
  }

  const Reduction* split_reduction(NodeId id) const {
    const auto* reduction = std::get_if<Reduction>(&region_.nodes[id].value);
    return reduction != nullptr && reduction->axes & split_ ? reduction : nullptr;
  }

  Stage latest(const std::vector<NodeId>& nodes) const {
    Stage stage = Stage::Partial;
    for (const NodeId id : nodes) stage = std::max(stage, stages_[id]);
    return stage;
  }

  // A moment that the first pass can make.
  std::optional<Moment> early_moment(NodeId id) const {
    const std::optional<Moment> moment = moment_of(region_, axes_, id);
    const bool early = moment && stages_[moment->centre] == Stage::Finish &&
                       latest({moment->x, moment->mask.value_or(moment->x)}) == Stage::Partial;
    return early ? moment : std::nullopt;
  }

  Stage stage_of(NodeId id) const {
    const Stage stage = latest(region_.needs_of(region_.nodes[id]));
    if (split_reduction(id) != nullptr) {
      return stage == Stage::Partial || early_moment(id) ? Stage::Finish : Stage::Rest;
    }
    return stage == Stage::Finish && axes_[id] & split_ ? Stage::Rest : stage;
  }

  void deal_out_stores() {
    for (const Store& store : region_.stores) {
      const Stage stage = latest(needs_of(region_, store));
      stores_[stage == Stage::Finish && store.axes & split_ ? Stage::Rest : stage].push_back(store);
    }
    if (!stores_.contains(Stage::Rest)) return;
    // A tensor that is updated in place keeps its old values until nothing can want them.
    for (const Store& store : std::exchange(stores_[Stage::Partial], {})) {
      stores_[region_.reads(store.access.tensor) ? Stage::Rest : Stage::Partial].push_back(store);
    }
  }

  // Stores a node in a dense array of its own, and returns the load that reads it back.
  Load hand_on(Region& region, Stage stage, NodeId value, AxisSet axes) {
    const DType dtype = region.nodes[value].dtype;
    auto scratch = std::ranges::find_if(scratches_, [&](const Scratch& other) {
      return other.stage == stage && other.dtype == dtype;
    });
    if (scratch == scratches_.end()) scratch = scratches_.insert(scratch, {stage, dtype, 0});
    Index address = 0;
    for (const Axis& axis : region.axes_in(axes)) address = address * axis.extent + axis.variable;
    const auto tensor =
        static_cast<int>(std::ssize(region_.tensors) + (scratch - scratches_.begin()));
    const Access access{tensor, address + scratch->count};
    scratch->count += whole_vectors(region.points(axes).constant());
    region.stores.push_back({access, value, axes});
    return {access};
  }

  // The partial region --------------------------------------------------------------------------

  Region fold_each_part() {
    const Region parted = with_parts();
    Rewrite partial(parted);
    Region& region = partial.region;
    const NodeId within = add(region, DType::Bool, Test{within_});
    partial.run([&](NodeId id, RegionNode node) {
      if (stages_[id] != Stage::Finish || !split_reduction(id))
        return partial.keep(std::move(node));
      const auto [op, operand, axes] = std::get<Reduction>(node.value);
      const DType dtype = node.dtype;
      std::optional<NodeId> mask = within_.always() ? std::nullopt : std::optional(within);
      const auto fold = [&, axes = axes](Op with, NodeId value) {
        if (mask) value = masked(region, *mask, with, value, dtype);
        return add(region, dtype, Reduction{with, value, axes});
      };
      const auto save = [&](NodeId value, AxisSet kept) {
        saved_[id].push_back(hand_on(region, Stage::Partial, value, kept | part_));
        return value;
      };
      const std::optional<Moment> moment = early_moment(id);
      if (!moment) return save(fold(op, operand), axes_[id]);

      if (moment->mask) {
        const NodeId own = partial[*moment->mask];
        mask = mask ? add(region, DType::Bool, Apply{Op::BitwiseAnd, {*mask, own}}) : own;
      }
      const MomentWriter writer = writer_into(region, *moment, dtype);
      const NodeId x = partial[moment->x];
      const NodeId count = fold(Op::Add, add(region, dtype, Literal{Scalar::from_int(dtype, 1)}));
      const NodeId centre = writer.own_centre(fold(moment->leader(), x), count);
      const NodeId sum = save(fold(Op::Add, writer.term(x, centre)), axes_[id]);
      save(centre, axes_[id]);
      if (moment->needs_count()) save(count, moment->mask ? axes_[*moment->mask] & ~axes : 0);
      return sum;
    });
    for (const Store& store : parted.stores) partial.keep(store);
    return std::move(partial.region);
  }

  // A term that changes no fold `with` that op where the mask is false.
  NodeId masked(Region& region, NodeId mask, Op with, NodeId term, DType dtype) const {
    const NodeId identity = add(region, dtype, Literal{identity_of(with, dtype)});
    const auto or_identity = [&](NodeId value) {
      return add(region, dtype, Apply{Op::Where, {mask, value, identity}});
    };
    if (!of_products_) return or_identity(term);
    Apply product = std::get<Apply>(region.nodes[term].value);
    for (NodeId& factor : product.operands) factor = or_identity(factor);
    return add(region, dtype, std::move(product));
  }

  // The region and its first stores, with the cut axis running through one part.
  Region with_parts() {
    Region region = region_;
    region.stores = stores_[Stage::Partial];
    const AxisSet cut = axis_bit(cut_.axis);
    const Axis whole =
        std::exchange(region.axes[cut_.axis], {Index::counter("within", cut_.chunk), cut_.chunk});
    const Axis part = region.axes_in(part_)[0];
    const Index& within = region.axes[cut_.axis].variable;
    const Index position =
        takes_turns_ ? within * part.extent + part.variable : part.variable * cut_.chunk + within;
    within_ = Guard::less(position, whole.extent);

    // Ranges proved things of the whole axis, which the last part may pass the end of.
    transform_indices(region, [&](const Index& index) {
      return substitute(index, {{whole.variable, position}});
    });
    for (Lookup& lookup : region.lookups) lookup.axes |= lookup.axes & cut ? part_ : 0;
    for (size_t id = 0; id < region.nodes.size(); ++id) {
      auto* load = std::get_if<Load>(&region.nodes[id].value);
      if (load != nullptr && axes_[id] & cut) load->access.guard = within_ & load->access.guard;
    }
    for (Store& store : region.stores) {
      if ((store.axes & cut) == 0) continue;
      store.access.guard = within_ & store.access.guard;
      store.axes |= part_;
    }
    return region;
  }

  // The other two -------------------------------------------------------------------------------

  // The finishing region's nodes that the rest reads.
  std::vector<NodeId> needed_by_rest() const {
    std::vector<NodeId> needed;
    if (!stores_.contains(Stage::Rest)) return needed;
    std::vector<bool> wanted(region_.nodes.size());
    for (const Store& store : stores_.at(Stage::Rest)) {
      for (const NodeId id : needs_of(region_, store)) wanted[id] = true;
    }
    for (auto id = static_cast<NodeId>(wanted.size()); id-- > 0;) {
      if (!wanted[id] || stages_[id] == Stage::Partial) continue;
      if (stages_[id] == Stage::Finish) {
        needed.push_back(id);
        continue;
      }
      for (const NodeId earlier : region_.needs_of(region_.nodes[id])) wanted[earlier] = true;
    }
    return needed;
  }

  Region fold_the_parts(const std::vector<NodeId>& handed_on) {
    Rewrite finish(region_);
    Region& region = finish.region;
    finish.run([&](NodeId id, RegionNode node) {
      const auto saved = saved_.find(id);
      if (saved == saved_.end()) return finish.keep(std::move(node));
      std::vector<NodeId> loads;
      for (const Load& load : saved->second) loads.push_back(add(region, node.dtype, load));
      NodeId value = loads[0];
      if (const std::optional<Moment> moment = early_moment(id)) {
        value = writer_into(region, *moment, node.dtype)
                    .moved(value, loads.back(), loads[1], finish[moment->centre]);
      }
      return add(region, node.dtype, Reduction{split_reduction(id)->op, value, part_});
    });
    for (const Store& store : stores_[Stage::Finish]) finish.keep(store);
    for (const NodeId id : handed_on) {
      results_.emplace(id, hand_on(region, Stage::Finish, finish[id], axes_[id]));
    }
    return std::move(finish.region);
  }

  Region go_over_again() const {
    Region region = region_;
    region.stores = stores_.at(Stage::Rest);
    for (const auto& [id, load] : results_) region.nodes[id].value = load;
    return region;
  }

  BoundRegion bind(Region region) const {
    BoundRegion bound{std::move(region), whole_.memories, {}, whole_.scalars, whole_.values};
    bound.region.tensors = region_.tensors;
    prune(bound);
    return bound;
  }

  BoundRegion whole_;
  Region& region_;  // with an axis for the parts, which nothing mentions
  bool of_products_;
  bool takes_turns_;
  AxisSet split_ = 0;
  AxisSet part_ = 0;
  Cut cut_ = {};
  Guard within_;  // whether a point of a part lies before the end of the cut axis
  // For each node.
  std::vector<AxisSet> axes_;
  std::vector<Stage> stages_;
  std::map<Stage, std::vector<Store>> stores_;
  std::vector<Scratch> scratches_;
  // By node: a reduction's partial results (of a moment, also their centres and counts), and the
  // finished results.
  std::map<NodeId, std::vector<Load>> saved_;
  std::map<NodeId, Load> results_;
};

}  // namespace

int useful_parts(const Region& region, AxisSet axes, int64_t wanted) {
  if (wanted <= 1) return 1;
  const auto [axis, chunk] = choose_cut(region, axes, wanted);
  return static_cast<int>(ceil_div(region.axes[axis].extent.constant(), chunk));
}

SplitRegion split_region(const BoundRegion& whole, Split split,
                         const std::function<int(DType, int64_t)>& allocate) {
  return Splitter(whole, split).run(allocate);
}

Region partial_region(const Region& whole, Split split) {
  BoundRegion unbound{whole};
  unbound.memories.resize(whole.tensors.size());
  unbound.scalars.resize(whole.scalars.size());
  return split_region(unbound, split, [](DType, int64_t) { return 0; }).partial.region;
}

}  // namespace wf
