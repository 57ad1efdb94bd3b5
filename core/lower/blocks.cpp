#include "core/lower/blocks.h"

#include <algorithm>
#include <utility>

namespace wf {
namespace {

void change_each_let(Block& block, std::vector<Index>& unrolled, const LetChange& change) {
  for (Statement& statement : std::exchange(block, {})) {
    const auto* loop = std::get_if<For>(&statement.kind());
    const bool is_unrolled = loop != nullptr && loop->unrolled;
    if (is_unrolled) unrolled.push_back(loop->variable);
    for (Block* inner : inner_blocks(statement)) change_each_let(*inner, unrolled, change);
    if (is_unrolled) unrolled.pop_back();
    if (auto* let = std::get_if<Let>(&statement.kind())) change(*let, block, unrolled);
    block.push_back(std::move(statement));
  }
}

}  // namespace

void append(Block& block, Block more) { std::ranges::move(more, std::back_inserter(block)); }

Block only_if(const Guard& guard, Block then, Block otherwise) {
  if (guard.always()) return then;
  if (guard.never()) return otherwise;
  return {If{guard, std::move(then), std::move(otherwise)}};
}

Block repeat(const Index& variable, Block body) {
  return {For{variable, variable.range().high + 1, true, std::move(body)}};
}

bool is_rolled_loop(const Statement& statement) {
  const auto* loop = std::get_if<For>(&statement.kind());
  return loop != nullptr && !loop->unrolled;
}

Roles* roles_of(Kernel& kernel) {
  return kernel.body.empty() ? nullptr : std::get_if<Roles>(&kernel.body.back().kind());
}

void for_each_within(const Statement& outer, const std::function<void(const Statement&)>& visit) {
  visit(outer);
  for (const Block* inner : inner_blocks(outer)) for_each_statement(*inner, visit);
}

void change_each(Block& block, const std::function<void(Statement&)>& change) {
  for (Statement& statement : block) {
    for (Block* inner : inner_blocks(statement)) change_each(*inner, change);
    change(statement);
  }
}

void change_each_let(Block& block, const LetChange& change) {
  std::vector<Index> unrolled;
  change_each_let(block, unrolled, change);
}

}  // namespace wf
