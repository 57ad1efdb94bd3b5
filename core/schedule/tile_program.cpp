#include "core/schedule/tile_program.h"

#include <algorithm>
#include <map>

#include "core/error.h"
#include "core/match.h"
#include "core/region/dependence.h"
#include "core/schedule/carry_over.h"
#include "core/schedule/placement.h"
#include "core/schedule/tile_folds.h"
#include "core/schedule/tile_memory.h"
#include "core/schedule/walk_nodes.h"

namespace wf {
namespace {

// Later tiles stay in registers, or a chain of norms would take time with the square of its length.
constexpr int kMostPhasesToRepeat = 4;
constexpr int kMostEarlyBytes = 32;  // of a weight, for each thread

Kernel declare_parameters(const Region& region, const Tiling& tiling) {
  Kernel kernel{
      .scalars = region.scalars, .sizes = region.sizes, .index_dtype = region.index_dtype};
  kernel.points = region.points(region.all_axes());
  kernel.blocks = tiling.blocks;
  kernel.cluster = tiling.cluster;
  for (const Tiling::Placed& span : tiling.spans) {
    if (!span.inside.always()) kernel.edges.push_back({span.inside, span.tile_axes});
  }
  for (int i = 0; i < std::ssize(region.tensors); ++i) {
    const bool stored = std::ranges::any_of(
        region.stores, [&](const Store& store) { return store.access.tensor == i; });
    kernel.add_buffer({.name = stored ? "out" : "in",
                       .dtype = region.tensors[i].dtype,
                       .space = Space::Global,
                       .alignment = region.tensors[i].alignment});
  }
  if (region.anchor) {
    const int tensor = region.anchor->tensor;
    const Index lead = lead_of(region, tensor, static_cast<int>(tiling.spans[0].share.vector));
    if (lead != 0) kernel.buffers[tensor].lead = lead;
  }
  return kernel;
}

// Each block takes its tiles in a loop, which has the ring unless there are loops inside it.
void make_persistent(Kernel& kernel, const Tiling& tiling) {
  kernel.sizes.push_back(Tiling::grid());
  kernel.most_blocks = Tiling::grid() * tiling.cluster;
  For turns{tiling.turns->variable, tiling.turns->extent, false, std::exchange(kernel.body, {})};
  if (!tiling.loop) turns.ring = tiling.ring;
  kernel.body.emplace_back(std::move(turns));
}

class TileWriter {
 public:
  TileWriter(const Region& region, const Tiling& tiling, std::span<const NodeId> stashed)
      : region_(region),
        tiling_(tiling),
        placed_(region, tiling),
        builder_(declare_parameters(region, tiling)),
        tiles_(region.nodes.size(), kNoTile),
        memory_(region, tiling, placed_, builder_, stashed) {}

  Kernel run() {
    for (const auto& [pass, work] : deal_out_work()) {
      run_phases(work.once);
      if (!work.looped.stores.empty() || !work.looped.folds.empty()) run_loop(work.looped);
    }
    return finish();
  }

  Kernel run_after(const FoldWriter& write_folds) {
    for (const auto& [id, tile] : write_folds(builder_)) tiles_[id] = tile;
    memory_.give_stores_windows();
    Work work;
    for (const Store& store : region_.stores) work.stores.push_back(&store);
    run_phases(work);
    return finish();
  }

 private:
  Kernel finish() {
    if (tiling_.turns) make_persistent(builder_.kernel(), tiling_);
    return std::move(builder_.kernel());
  }

  // What one tile must give: stores, and a step of each fold along the loop.
  struct Work {
    std::vector<const Store*> stores;
    std::vector<NodeId> folds;
  };

  // It ends with reductions that fold within the tile.
  struct Phase {
    Work work;
    std::vector<NodeId> reductions;
  };

  struct Pass {
    Work once;
    Work looped;
  };

  template <typename Kind>
  const Kind* node_as(NodeId id) const {
    return std::get_if<Kind>(&region_.nodes[id].value);
  }

  DType dtype_of(NodeId id) const { return region_.nodes[id].dtype; }

  int latest(const std::vector<NodeId>& nodes, int Placement::Traits::* time) const {
    int when = 0;
    for (const NodeId id : nodes) when = std::max(when, placed_[id].*time);
    return when;
  }

  // A tensor that is updated in place keeps its old values until nothing can want them.
  bool waits(const Store& store) const { return region_.reads(store.access.tensor); }

  // Passes ------------------------------------------------------------------------------------

  std::map<int, Pass> deal_out_work() const {
    std::map<int, Pass> passes;
    const auto pass_of = [&](const Store& store) {
      return latest(needs_of(region_, store), &Placement::Traits::pass);
    };
    int last_loop = 0;
    for (NodeId id = 0; id < std::ssize(region_.nodes); ++id) {
      const Reduction* reduction = node_as<Reduction>(id);
      if (reduction == nullptr || !tiling_.loops_over(reduction->axes)) continue;
      passes[placed_[id].pass - 1].looped.folds.push_back(id);
      last_loop = std::max(last_loop, placed_[id].pass - 1);
    }
    for (const Store& store : region_.stores) {
      if (tiling_.loops_over(store.axes)) last_loop = std::max(last_loop, pass_of(store));
    }
    for (const Store& store : region_.stores) {
      Pass& pass = passes[std::max(waits(store) ? last_loop : 0, pass_of(store))];
      (tiling_.loops_over(store.axes) ? pass.looped : pass.once).stores.push_back(&store);
    }
    return passes;
  }

  void run_loop(const Work& work) {
    const NodeTiles outside = tiles_;
    builder_.open_loop(
        {.variable = tiling_.loop->variable, .extent = tiling_.loop->extent, .ring = tiling_.ring});
    run_phases(work);
    memory_.stash(tiles_);
    builder_.close_loop();
    tiles_ = outside;

    std::map<NodeId, BufferId> totals;
    for (const auto& [id, fold] : std::exchange(running_folds_, {})) totals[id] = fold.total();
    reduce(totals);
    for (const auto& [id, moment] : std::exchange(running_moments_, {})) {
      const NodeId centre = placed_[id].moment->centre;
      compute({centre});
      reduce({{id, moment.about(tiles_[centre])}});
    }
  }

  // What each step of a fold along the loop reads.
  std::vector<NodeId> inputs_of(NodeId fold) const {
    const std::optional<Moment>& moment = placed_[fold].moment;
    const NodeId operand = node_as<Reduction>(fold)->operand;
    if (tiling_.multiplies) return node_as<Apply>(operand)->operands;
    if (!moment) return {operand};
    return moment->mask ? std::vector{moment->x, *moment->mask} : std::vector{moment->x};
  }

  void take_step(NodeId id) {
    const auto& [op, operand, axes] = *node_as<Reduction>(id);
    const FoldShape shape = shape_of(id, axes);
    const std::optional<Moment>& moment = placed_[id].moment;
    if (!moment) {
      const RunningFold& fold = running_folds_.try_emplace(id, builder_, shape, op).first->second;
      if (!tiling_.multiplies) return fold.take(tiles_[operand]);
      std::vector<BufferId> factors;
      for (const NodeId each : inputs_of(id)) {
        factors.push_back(masked(builder_, shape_of(each, axes), op, tiles_[each]));
      }
      return fold.take_products(factors[0], factors[1]);
    }
    const std::optional<NodeId> mask = moment->mask;
    running_moments_
        .try_emplace(id, builder_, shape, *moment, mask ? placed_.layout_of_node(*mask) : Layout{})
        .first->second.take(tiles_[moment->x], mask ? std::optional(tiles_[*mask]) : std::nullopt);
  }

  // Phases ------------------------------------------------------------------------------------

  std::vector<NodeId> wanted_by(const Work& work) const {
    std::vector<NodeId> wanted;
    for (const Store* store : work.stores) {
      std::ranges::copy(needs_of(region_, *store), std::back_inserter(wanted));
    }
    for (const NodeId id : work.folds) std::ranges::copy(inputs_of(id), std::back_inserter(wanted));
    return wanted;
  }

  void run_phases(const Work& work) {
    constexpr auto kPhase = &Placement::Traits::phase;
    const std::vector<NodeId> wanted = wanted_by(work);
    const int last = latest(wanted, kPhase);
    std::vector<Phase> phases(last + 1);
    for (const Store* store : work.stores) {
      const int phase = waits(*store) ? last : latest(needs_of(region_, *store), kPhase);
      phases[phase].work.stores.push_back(store);
    }
    for (const NodeId id : work.folds)
      phases[latest(inputs_of(id), kPhase)].work.folds.push_back(id);
    const std::vector<NodeId> needed = missing(wanted);
    for (const NodeId id : needed) {
      if (node_as<Reduction>(id)) phases[placed_[id].phase - 1].reductions.push_back(id);
    }
    load_early(needed);
    for (int phase = 0; phase <= last; ++phase) {
      const bool may_carry = phase < std::min(last, kMostPhasesToRepeat) && !tiling_.is_for_cpu();
      run_phase(phases[phase],
                may_carry ? to_carry(std::span(phases).subspan(phase)) : std::vector<NodeId>());
    }
  }

  std::vector<NodeId> wanted_by(std::span<const Phase> phases) const {
    std::vector<NodeId> wanted;
    for (const auto& [work, reductions] : phases) {
      std::ranges::copy(wanted_by(work), std::back_inserter(wanted));
      for (const NodeId id : reductions) wanted.push_back(node_as<Reduction>(id)->operand);
    }
    return wanted;
  }

  // Whatever comes from far away is asked for before anything waits. What all tiles share is in the
  // cache, and on a GPU comes early too if it takes up few registers until its phase.
  void load_early(std::vector<NodeId> nodes) {
    const AxisSet per_tile = tiling_.stepped_axes();
    std::erase_if(nodes, [&](NodeId id) {
      const Load* load = node_as<Load>(id);
      if (load == nullptr || placed_[id].phase > 0) return true;
      const bool is_small = !tiling_.is_for_cpu() && placed_[id].round == 0 &&
                            placed_.registers_of(id) * size_of(dtype_of(id)) <= kMostEarlyBytes &&
                            !region_.anchor;
      return per_tile != 0 && (region_.axes_of(load->access.address) & per_tile) == 0 && !is_small;
    });
    compute(nodes);
  }

  // The nodes of the first phase that should wait in registers, rather than be computed again.
  std::vector<NodeId> to_carry(std::span<const Phase> phases) const {
    const std::vector<NodeId> computed = missing(wanted_by(phases.first(1)));
    return worth_carrying(region_, tiling_, placed_, tiles_, computed,
                          wanted_by(phases.subspan(1)));
  }

  void run_phase(const Phase& phase, const std::vector<NodeId>& carried) {
    const auto& [work, reductions] = phase;
    std::vector<NodeId> wanted = wanted_by(std::span(&phase, 1));
    std::ranges::copy(carried, std::back_inserter(wanted));
    compute(wanted);

    for (const Store* store : work.stores) memory_.store(*store, tiles_);
    for (const NodeId id : work.folds) take_step(id);
    std::map<NodeId, BufferId> operands;
    for (const NodeId id : reductions) {
      const auto& [op, operand, axes] = *node_as<Reduction>(id);
      operands[id] = masked(builder_, shape_of(id, axes), op, tiles_[operand]);
    }
    for (const NodeId id : std::exchange(mapped_, {})) {
      // A narrow result, such as a residual sum, takes less room than what it was made from.
      const bool kept =
          placed_[id].phase >= kMostPhasesToRepeat || std::ranges::count(carried, id) > 0 ||
          (size_of(dtype_of(id)) < 4 && std::ranges::count(work.stores, id, &Store::value) > 0);
      if (!kept && placed_.registers_of(id) == tiling_.layout.count(Unit::Register))
        tiles_[id] = kNoTile;
    }
    reduce(operands);
  }

  FoldShape shape_of(NodeId id, AxisSet axes) const {
    const TileAxes folded = placed_.axes_covering(axes);
    const Layout digits = placed_.layout_of(folded);
    const Layout serial = digits.keep([&](const Digit& digit) {
      return digit.unit == Unit::Register && !tiling_.is_simd(digit);
    });
    return {dtype_of(id), placed_.layout_of(placed_[id].axes | folded), digits, serial,
            tiling_.inside(axes)};
  }

  // Folds a tile for each reduction, all together.
  void reduce(const std::map<NodeId, BufferId>& operands) {
    Reduce all;
    for (const auto& [id, operand] : operands) {
      tiles_[id] = builder_.kernel().add_tile("folded", dtype_of(id), placed_.layout_of_node(id));
      all.folds.push_back({tiles_[id], operand, node_as<Reduction>(id)->op});
    }
    if (!all.folds.empty()) builder_.emit(std::move(all));
  }

  // Tiles for nodes ---------------------------------------------------------------------------

  // The nodes without a tile among those wanted and on the way to them, in order.
  std::vector<NodeId> missing(const std::vector<NodeId>& wanted) const {
    std::vector<NodeId> nodes;
    walk_nodes_back(region_, wanted, [&](NodeId id) {
      if (tiles_[id] != kNoTile) return false;
      nodes.push_back(id);
      return true;
    });
    std::ranges::reverse(nodes);
    return nodes;
  }

  // Gives each wanted node a tile. A round starts its loads, and ends with what later ones wait
  // for.
  void compute(const std::vector<NodeId>& wanted) {
    struct Round {
      std::vector<NodeId> started;
      std::vector<NodeId> awaited;
    };
    std::map<int, Round> rounds;
    for (const NodeId id : missing(wanted)) {
      if (node_as<Apply>(id)) continue;
      if (node_as<Load>(id) || node_as<Scan>(id)) rounds[placed_[id].round].started.push_back(id);
      for (const NodeId need : region_.needs_of(region_.nodes[id])) {
        rounds[placed_[need].round].awaited.push_back(need);
      }
    }
    for (const auto& [number, round] : rounds) {
      for (const NodeId id : round.started) {
        tiles_[id] = node_as<Load>(id) ? memory_.load(id, tiles_) : scan_tile(id);
      }
      map_tiles(round.awaited);
    }
    map_tiles(wanted);
  }

  // A node on the way gets a tile of its own if several maps need it, or it is smaller than its
  // user.
  void map_tiles(const std::vector<NodeId>& wanted) {
    std::map<NodeId, NodeId, std::greater<>> roots;  // of the Map in which each node is computed
    for (const NodeId id : wanted) roots[id] = id;
    for (auto& [id, root] : roots) {
      if (tiles_[id] != kNoTile) continue;
      if (placed_.registers_of(id) < placed_.registers_of(root)) root = id;
      for (const NodeId operand : operands_of(region_.nodes[id])) {
        if (node_as<Literal>(operand) || node_as<ScalarArgument>(operand)) continue;
        const auto [entry, added] = roots.try_emplace(operand, root);
        if (entry->second != root) entry->second = operand;
      }
    }
    std::map<NodeId, std::vector<NodeId>> bodies;
    for (auto entry = roots.rbegin(); entry != roots.rend(); ++entry) {
      if (tiles_[entry->first] == kNoTile) bodies[entry->second].push_back(entry->first);
    }
    for (const auto& [root, nodes] : bodies) {
      tiles_[root] = builder_.compute("tile", dtype_of(root), placed_.layout_of_node(root),
                                      std::bind_front(&TileWriter::write_nodes, this, nodes));
      mapped_.push_back(root);
    }
  }

  void write_nodes(const std::vector<NodeId>& nodes, MapBody& body) const {
    std::map<NodeId, LocalId> locals;
    const auto define = [&](NodeId id) {
      const LocalId local = body.let(dtype_of(id), expression_for(id, locals));
      locals[id] = local;
    };
    for (const NodeId id : nodes) {
      for (Binding& binding : bindings_of(region_.lookups_in(region_.nodes[id]), tiles_)) {
        body.bind(std::move(binding));
      }
      for (const NodeId operand : operands_of(region_.nodes[id])) {
        if (!locals.contains(operand)) define(operand);
      }
      define(id);
    }
  }

  Expression expression_for(NodeId id, const std::map<NodeId, LocalId>& locals) const {
    if (tiles_[id] != kNoTile) return TileElement{tiles_[id]};
    return match(
        region_.nodes[id].value,
        [&](const Test& test) -> Expression { return Test{placed_.place(test.guard)}; },
        [&](const IndexValue& value) -> Expression {
          return IndexValue{placed_.place(value.index)};
        },
        [&](Apply apply) -> Expression {
          for (int& operand : apply.operands) operand = locals.at(operand);
          return apply;
        },
        [](const Literal& literal) -> Expression { return literal; },
        [](const ScalarArgument& scalar) -> Expression { return scalar; },
        [&](const auto&) -> Expression { fail(ErrorCode::Internal, "%{} has no tile", id); });
  }

  BufferId scan_tile(NodeId id) {
    const auto& [op, operand, axis] = *node_as<Scan>(id);
    const FoldShape shape = shape_of(id, axis);
    // A skewed row's window has elements that come before the row's own.
    const BufferId terms =
        region_.anchor ? masked(builder_, shape, op, tiles_[operand]) : tiles_[operand];
    return scan(builder_, shape, op, terms, tiling_.loops_over(axis));
  }

  const Region& region_;
  const Tiling& tiling_;
  const Placement placed_;
  TileBuilder builder_;
  NodeTiles tiles_;
  TileMemory memory_;
  std::vector<NodeId> mapped_;  // the nodes whose tiles a Map has made in this phase
  std::map<NodeId, RunningFold> running_folds_;
  std::map<NodeId, RunningMoment> running_moments_;
};

}  // namespace

Kernel tile_program(const Region& region, const Tiling& tiling, std::span<const NodeId> stashed) {
  return TileWriter(region, tiling, stashed).run();
}

Kernel epilogue_program(const Region& region, const Tiling& tiling, const FoldWriter& write_folds) {
  return TileWriter(region, tiling, {}).run_after(write_folds);
}

}  // namespace wf
