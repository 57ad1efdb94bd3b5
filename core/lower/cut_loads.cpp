#include "core/lower/blocks.h"
#include "core/lower/passes.h"
#include "core/match.h"

namespace wf {
namespace {

// Whether it only fills registers from global memory, at addresses that no register gives.
bool only_loads(const Kernel& kernel, const Statement& outer) {
  return !any_statement({outer}, [&](const Statement& statement) {
    return !match(
        statement.kind(), [](const For& loop) { return loop.unrolled; },
        [&](const Move& move) { return kernel.buffers[move.from].space == Space::Global; },
        [](const If&) { return true; }, [](const LetIndex&) { return true; },
        [](const Clear&) { return true; }, [](const auto&) { return false; });
  });
}

// Zeroes the registers that `loads` would fill.
Block clearing(Block loads) {
  change_each(loads, [](Statement& statement) {
    if (const auto* move = std::get_if<Move>(&statement.kind())) {
      statement = Clear{move->to, move->to_index, move->count};
    }
  });
  return loads;
}

// Takes out of `loads` those of cut vectors, which are what an If loads otherwise.
Block take_cut(Block& loads) {
  Block cut;
  for (Statement& statement : loads) {
    match(
        statement.kind(), [&](const LetIndex& let) { cut.emplace_back(let); },
        [&](For& loop) {
          Block body = take_cut(loop.body);
          if (has_statement<Move>(body))
            cut.emplace_back(For{loop.variable, loop.extent, true, std::move(body)});
        },
        [&](If& branch) {
          if (!has_statement<Move>(branch.otherwise)) return;
          cut.emplace_back(
              If{branch.guard, {}, std::exchange(branch.otherwise, clearing(branch.then))});
        },
        [](const auto&) {});
  }
  return cut;
}

void defer(const Kernel& kernel, Block& block) {
  Block loads;
  const auto flush = [&] {
    Block cut = take_cut(loads);
    append(block, std::exchange(loads, {}));
    append(block, std::move(cut));
  };
  for (Statement& statement : std::exchange(block, {})) {
    if (!inner_blocks(statement).empty() && only_loads(kernel, statement)) {
      loads.push_back(std::move(statement));
      continue;
    }
    flush();
    const auto* loop = std::get_if<For>(&statement.kind());
    if (loop == nullptr || !loop->unrolled) {
      for (Block* inner : inner_blocks(statement)) defer(kernel, *inner);
    }
    block.push_back(std::move(statement));
  }
  flush();
}

}  // namespace

Kernel defer_cut_loads(Kernel kernel) {
  if (kernel.is_realigned) defer(kernel, kernel.body);
  return kernel;
}

}  // namespace wf
