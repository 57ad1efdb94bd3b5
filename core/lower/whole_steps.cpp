#include <algorithm>

#include "core/lower/moves.h"
#include "core/lower/passes.h"
#include "core/lower/thread_view.h"

namespace wf {
namespace {

// A plain sum has two, and loses by a second body: the CUDA compiler gives the masked one too few
// registers to keep its loads in flight. On an H200 that costs 0.08 to 0.4 x copy.
constexpr int kFewestMasks = 3;

// Drops from a loop's statements the comparisons that only some of its steps fail.
class Unmasker {
 public:
  Unmasker(const Kernel& kernel, Index step) : kernel_(kernel), step_(std::move(step)) {}

  void rewrite(Statement& statement) {
    if (auto* copy = std::get_if<Copy>(&statement.kind()); copy && copy->bindings.empty()) {
      drop(copy->guard, tile_of(kernel_, *copy));
    }
    if (auto* map = std::get_if<Map>(&statement.kind()); map && map->bindings.empty()) {
      for (Let& let : map->body) {
        auto* test = std::get_if<Test>(&let.value);
        if (test != nullptr && drop(test->guard, map->tile)) ++masks_;
      }
    }
  }

  int masks() const { return masks_; }
  // Whether all that were dropped hold in this step. A whole cluster gets the same answer.
  const Guard& is_whole() const { return is_whole_; }

 private:
  bool drop(Guard& guard, BufferId tile) {
    const Guard before = guard;
    guard = transform(before, [&](const Index& negative) {
      const std::optional<Guard> always = for_whole_tile(negative, kernel_.buffers[tile].layout);
      if (!always || always->never()) return negative;
      is_whole_ = is_whole_ & *always;
      return Index(-1);
    });
    return guard != before;
  }

  std::optional<Guard> for_whole_tile(const Index& negative, const Layout& layout) const {
    const auto has_digit = [&](const Digit& digit) { return negative.mentions(digit.variable); };
    if (!negative.mentions(step_) || std::ranges::any_of(layout.digits, has_digit)) {
      return std::nullopt;
    }
    std::optional<Guard> guard = Guard::less(negative, 0);
    for (const Index& axis : layout.axes()) {
      if (guard) guard = throughout(*guard, axis);
    }
    return guard;
  }

  const Kernel& kernel_;
  Index step_;
  Guard is_whole_;
  int masks_ = 0;
};

bool is_rolled_loop(const Statement& statement) {
  const auto* loop = std::get_if<For>(&statement.kind());
  return loop != nullptr && !loop->unrolled;
}

void rewrite(const Kernel& kernel, Block& block) {
  for (Statement& statement : block) {
    for (Block* inner : inner_blocks(statement)) rewrite(kernel, *inner);
    if (!is_rolled_loop(statement)) continue;
    For& loop = std::get<For>(statement.kind());
    if (any_statement(loop.body, is_rolled_loop)) continue;
    Unmasker unmasker(kernel, loop.variable);
    Block whole = loop.body;
    for (Statement& each : whole) unmasker.rewrite(each);
    if (unmasker.masks() >= kFewestMasks) {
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
