#include <algorithm>
#include <set>

#include "core/lower/blocks.h"
#include "core/lower/guards.h"
#include "core/lower/passes.h"
#include "core/match.h"

namespace wf {
namespace {

bool is_folded(const Kernel& kernel, const Index& axis) {
  const auto shrinks = [&](BufferId from, BufferId to) {
    return kernel.buffers[to].layout.extent(axis) < kernel.buffers[from].layout.extent(axis);
  };
  return any_statement(kernel.body, [&](const Statement& statement) {
    return match(
        statement.kind(),
        [&](const Reduce& reduce) {
          return std::ranges::any_of(reduce.folds,
                                     [&](const Fold& fold) { return shrinks(fold.from, fold.to); });
        },
        [&](const Prefix& prefix) { return shrinks(prefix.from, prefix.total); },
        [](const Mma&) { return true; }, [](const auto&) { return false; });
  });
}

// The tests for the edges that no fold crosses. What is computed past those is never used.
std::vector<Index> idle_edges(const Kernel& kernel) {
  std::vector<Index> negatives;
  for (const Kernel::Edge& edge : kernel.edges) {
    const auto is_crossed = [&](const Index& axis) { return is_folded(kernel, axis); };
    if (edge.axes.empty() || std::ranges::any_of(edge.axes, is_crossed)) continue;
    std::ranges::copy(edge.inside.negatives(), std::back_inserter(negatives));
  }
  return negatives;
}

// Drops from a loop's statements the comparisons that only some of its steps fail.
class Unmasker {
 public:
  Unmasker(const Kernel& kernel, Index step)
      : kernel_(kernel), step_(std::move(step)), idle_edges_(idle_edges(kernel)) {}

  void rewrite(Statement& statement) {
    if (auto* copy = std::get_if<Copy>(&statement.kind())) {
      drop(copy->guard, tile_of(kernel_, *copy));
    }
    if (auto* map = std::get_if<Map>(&statement.kind()); map && map->bindings.empty()) {
      rewrite(*map);
    }
  }

  bool has_dropped_masks() const { return has_dropped_masks_; }
  // Whether all that were dropped hold in this step. A whole cluster gets the same answer.
  const Guard& is_whole() const { return is_whole_; }

 private:
  void rewrite(Map& map) {
    const auto is_idle = [&](const Index& test) { return std::ranges::count(idle_edges_, test); };
    for (Let& let : map.body) {
      if (auto* test = std::get_if<Test>(&let.value); test && drop(test->guard, map.tile)) {
        has_dropped_masks_ = true;
        if (std::ranges::all_of(test->guard.negatives(), is_idle)) test->guard = {};
      }
      const auto* element = std::get_if<TileElement>(&let.value);
      if (element != nullptr && all_true_.contains(element->tile)) let.value = Test{};
    }
    const auto* result = std::get_if<Test>(&map.body.back().value);
    if (result != nullptr && result->guard.always()) all_true_.insert(map.tile);
  }

  bool drop(Guard& guard, BufferId tile) {
    return drop_comparisons(guard, [&](const Index& negative) {
      const std::optional<Guard> always = for_whole_tile(negative, kernel_.buffers[tile].layout);
      if (!always || always->never()) return false;
      is_whole_ = is_whole_ & *always;
      return true;
    });
  }

  std::optional<Guard> for_whole_tile(const Index& negative, const Layout& layout) const {
    const auto has_digit = [&](const Digit& digit) { return negative.mentions(digit.variable); };
    if (!negative.mentions(step_) || std::ranges::any_of(layout.digits, has_digit)) {
      return std::nullopt;
    }
    return throughout_all(Guard::less(negative, 0), layout.axes());
  }

  const Kernel& kernel_;
  Index step_;
  std::vector<Index> idle_edges_;
  Guard is_whole_;
  bool has_dropped_masks_ = false;
  std::set<BufferId> all_true_;  // tiles of masks, which are packed and so hidden from the compiler
};

// Its guards stay in any case, and a second copy of them is slow to compile.
bool is_indexed(const Statement& statement) {
  const auto* copy = std::get_if<Copy>(&statement.kind());
  return copy != nullptr && !copy->bindings.empty();
}

void rewrite(const Kernel& kernel, Block& block) {
  for (Statement& statement : block) {
    for (Block* inner : inner_blocks(statement)) rewrite(kernel, *inner);
    if (!is_rolled_loop(statement)) continue;
    For& loop = std::get<For>(statement.kind());
    if (any_statement(loop.body, is_rolled_loop) || any_statement(loop.body, is_indexed)) continue;
    Unmasker unmasker(kernel, loop.variable);
    Block whole = loop.body;
    for (Statement& each : whole) unmasker.rewrite(each);
    if (unmasker.has_dropped_masks()) {
      loop.body = only_if(unmasker.is_whole(), std::move(whole), std::move(loop.body));
    }
  }
}

}  // namespace

Kernel separate_whole_steps(Kernel kernel) {
  rewrite(kernel, kernel.body);
  return kernel;
}

}  // namespace wf
