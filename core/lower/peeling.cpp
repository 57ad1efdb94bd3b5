#include <algorithm>
#include <map>

#include "core/lower/blocks.h"
#include "core/lower/passes.h"
#include "core/match.h"

namespace wf {
namespace {

const Guard* guard_of(const Statement& statement) {
  if (const auto* branch = std::get_if<If>(&statement.kind())) return &branch->guard;
  const auto* let = std::get_if<Let>(&statement.kind());
  const auto* test = let ? std::get_if<Test>(&let->value) : nullptr;
  return test ? &test->guard : nullptr;
}

// The comparisons in a loop that depend on its variable, each as an index that must be negative.
std::vector<Index> tests_of(const For& loop) {
  std::vector<Index> tests;
  for_each_statement(loop.body, [&](const Statement& statement) {
    const Guard* guard = guard_of(statement);
    if (guard == nullptr) return;
    std::ranges::copy_if(guard->negatives(), std::back_inserter(tests),
                         [&](const Index& test) { return test.mentions(loop.variable); });
  });
  return tests;
}

// For each test, whether it always holds at this step, and whether it never does.
std::vector<bool> outcomes_at(const std::vector<Index>& tests, const Index& variable,
                              int64_t step) {
  std::vector<bool> outcomes;
  for (const Index& test : tests) {
    const Guard guard = Guard::less(substitute(test, {{variable, step}}), 0);
    outcomes.insert(outcomes.end(), {guard.always(), guard.never()});
  }
  return outcomes;
}

class Peeler {
 public:
  explicit Peeler(LocalId first_free) : next_local_(first_free) {}

  // The moves that an If makes otherwise are rare, and stay as they are.
  void rewrite(Block& block) {
    for (Statement& statement : std::exchange(block, {})) {
      auto* loop = std::get_if<For>(&statement.kind());
      if (loop != nullptr && loop->unrolled) {
        append(block, rewrite(std::move(*loop)));
        continue;
      }
      if (loop != nullptr) rewrite(loop->body);
      if (auto* branch = std::get_if<If>(&statement.kind())) {
        rewrite(branch->then);
        if (has_statement<Let>(branch->otherwise)) rewrite(branch->otherwise);
      }
      if (auto* roles = std::get_if<Roles>(&statement.kind())) rewrite(roles->compute);
      block.push_back(std::move(statement));
    }
  }

 private:
  Block rewrite(For loop) {
    const std::vector<Index> tests = tests_of(loop);
    const auto strides = [&](const Index& test) {
      return std::abs(test.coefficient(loop.variable)) > 1;
    };
    if (std::ranges::any_of(tests, strides)) return in_runs(loop, tests);
    rewrite(loop.body);
    return {std::move(loop)};
  }

  Block in_runs(const For& loop, const std::vector<Index>& tests) {
    const Index& variable = loop.variable;
    const int64_t extent = loop.extent.constant();
    Block block;
    for (int64_t first = 0, end = 1; first < extent; first = end++) {
      const std::vector<bool> outcomes = outcomes_at(tests, variable, first);
      while (end < extent && outcomes_at(tests, variable, end) == outcomes) ++end;
      const Substitution within = {{variable, Index::variable(variable.name(), {first, end - 1})}};
      Block body = copy(loop.body, within);
      rewrite(body);
      const Index step = Index::counter(variable.name() + (first == 0 ? "" : "_on"), end - first);
      if (first > 0) body.insert(body.begin(), LetIndex{variable, step + first});
      append(block, repeat(step, std::move(body)));
    }
    return block;
  }

  // A copy with locals of its own, and without the branches that its new guards decide.
  Block copy(const Block& block, const Substitution& change) {
    Block result;
    for (Statement statement : block) {
      if (const auto* branch = std::get_if<If>(&statement.kind())) {
        Block then = copy(branch->then, change);
        append(result, only_if(substitute(branch->guard, change), std::move(then),
                               copy(branch->otherwise, change)));
        continue;
      }
      match(
          statement.kind(), [&](For& loop) { loop.body = copy(loop.body, change); },
          [&](Let& let) { renew(let, change); }, [&](Write& write) { rename(write.value); },
          [&](LetLookup& let) { rename(let.value); }, [](auto&) {});
      result.push_back(std::move(statement));
    }
    return result;
  }

  void renew(Let& let, const Substitution& change) {
    match(
        let.value, [&](Test& test) { test.guard = substitute(test.guard, change); },
        [&](Apply& apply) {
          for (LocalId& operand : apply.operands) rename(operand);
        },
        [&](Shuffle& shuffle) { rename(shuffle.value); }, [](auto&) {});
    renamed_[let.local] = next_local_;
    let.local = next_local_++;
  }

  // A local that is defined outside the copy keeps its number.
  void rename(LocalId& local) const {
    if (const auto found = renamed_.find(local); found != renamed_.end()) local = found->second;
  }

  LocalId next_local_;
  std::map<LocalId, LocalId> renamed_;  // by the latest copy of each
};

}  // namespace

Kernel peel_edges(Kernel kernel) {
  const auto is_never_short = [](const Index& size) { return size.range().low > 1; };
  if (kernel.is_realigned || std::ranges::any_of(kernel.sizes, is_never_short)) {
    Peeler(first_free_local(kernel.body)).rewrite(kernel.body);
  }
  return kernel;
}

}  // namespace wf
