#include <algorithm>

#include "core/lower/blocks.h"
#include "core/lower/guards.h"
#include "core/lower/passes.h"

namespace wf {
namespace {

// The guards of a tile statement itself.
std::vector<Guard*> guards_of(Statement& statement) {
  std::vector<Guard*> guards;
  if (auto* copy = std::get_if<Copy>(&statement.kind())) guards.push_back(&copy->guard);
  if (auto* map = std::get_if<Map>(&statement.kind())) {
    for (Let& let : map->body) {
      if (auto* test = std::get_if<Test>(&let.value)) guards.push_back(&test->guard);
    }
  }
  return guards;
}

// Holds if the edge lets every element of the tile through.
Guard clears(const Kernel::Edge& edge) {
  Substitution last;
  for (const Index& axis : edge.axes) last.emplace_back(axis, axis.range().high);
  return substitute(edge.inside, last);
}

// `run` has no loop.
Block both_ways(const Kernel& kernel, Block run) {
  Block whole = run;
  Guard is_whole;
  for (const Kernel::Edge& edge : kernel.edges) {
    const auto is_its_test = [&](const Index& negative) {
      return std::ranges::count(edge.inside.negatives(), negative) > 0;
    };
    for (Statement& statement : whole) {
      for (Guard* guard : guards_of(statement)) {
        if (drop_comparisons(*guard, is_its_test)) is_whole = is_whole & clears(edge);
      }
    }
  }
  return only_if(is_whole, std::move(whole), std::move(run));
}

Block rewrite(const Kernel& kernel, Block block) {
  Block result;
  Block run;
  for (Statement& statement : block) {
    auto* loop = std::get_if<For>(&statement.kind());
    if (loop != nullptr) {
      append(result, both_ways(kernel, std::exchange(run, {})));
      loop->body = rewrite(kernel, std::move(loop->body));
    }
    (loop != nullptr ? result : run).push_back(std::move(statement));
  }
  append(result, both_ways(kernel, std::move(run)));
  return result;
}

}  // namespace

Kernel separate_whole_tiles(Kernel kernel) {
  kernel.body = rewrite(kernel, std::exchange(kernel.body, {}));
  return kernel;
}

}  // namespace wf
