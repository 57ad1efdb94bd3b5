#include <algorithm>

#include "core/lower/passes.h"
#include "core/match.h"
#include "core/position_in.h"
#include "core/text.h"

namespace wf {
namespace {

class Hoister {
 public:
  explicit Hoister(Kernel& kernel) : kernel_(kernel) {}

  // `variable` is the one that the block brings into scope, if it is a loop's.
  void rewrite(Block& block, const std::optional<Index>& variable = {}) {
    scopes_.push_back({&block});
    if (variable) scopes_.back().variables.push_back(*variable);
    for (Statement& statement : std::exchange(block, {})) {
      rewrite(statement);
      block.push_back(std::move(statement));
    }
    scopes_.pop_back();
  }

 private:
  struct Scope {
    Block* block;  // as far as it has been rewritten
    std::vector<Index> variables;
    Substitution named;  // from a quotient to the variable that holds it
  };

  void rewrite(Statement& statement) {
    const auto change = [&](Guard& guard) {
      guard = transform(guard, [&](const Index& index) { return hoist(index); });
    };
    match(
        statement.kind(),
        [&](For& loop) {
          loop.extent = hoist(loop.extent);
          rewrite(loop.body, loop.variable);
        },
        [&](If& branch) {
          change(branch.guard);
          rewrite(branch.then);
          rewrite(branch.otherwise);
        },
        [&](Move& move) {
          Index& address =
              kernel_.buffers[move.to].space == Space::Registers ? move.from_index : move.to_index;
          address = hoist(address);
        },
        [&](Let& let) {
          if (auto* test = std::get_if<Test>(&let.value)) change(test->guard);
          if (auto* value = std::get_if<IndexValue>(&let.value)) value->index = hoist(value->index);
        },
        [&](Prefetch& prefetch) { prefetch.index = hoist(prefetch.index); },
        [&](AsyncMove& move) { move.from_index = hoist(move.from_index); },
        [&](BulkMove& move) { move.from_index = hoist(move.from_index); },
        [&](TensorMove& move) {
          for (Index& coordinate : move.origin) coordinate = hoist(coordinate);
        },
        [&](TensorStore& store) {
          for (Index& coordinate : store.origin) coordinate = hoist(coordinate);
        },
        [&](LetIndex& let) {
          let.value = hoist(let.value);
          scopes_.back().variables.push_back(let.variable);
        },
        [&](LetLeast& let) {
          for (Index& value : let.values) value = hoist(value);
          scopes_.back().variables.push_back(let.variable);
        },
        [&](LetLookup& let) { scopes_.back().variables.push_back(let.variable); },
        [&](auto&) {
          for (Block* inner : inner_blocks(statement)) rewrite(*inner);
        });
  }

  Index hoist(const Index& index) {
    Index sum = index.constant();
    for (const Term& term : index.terms()) sum = sum + hoist(term.atom) * term.coefficient;
    return sum;
  }

  Index hoist(const std::shared_ptr<const Atom>& atom) {
    if (atom->kind == Atom::Kind::Variable) return Index(atom);
    // Division by a constant is cheap, and reads best where it stands.
    const bool divides = atom->kind != Atom::Kind::Product;
    if (divides && !atom->operands[1].is_constant()) {
      const Index dividend = hoist(atom->operands[0]);
      Index quotient = name_quotient(dividend, atom->operands[1]);
      if (atom->kind == Atom::Kind::Quotient) return quotient;
      return name("r", dividend - quotient * hoist(atom->operands[1]), atom->range);
    }
    std::vector<Index> operands;
    for (const Index& operand : atom->operands) operands.push_back(hoist(operand));
    return rebuild(*atom, operands);
  }

  Index name_quotient(const Index& dividend, const Index& divisor) {
    const Index quotient = dividend / divisor;
    if (kernel_.index_dtype != DType::I32 || dividend.range().low < 0) {
      return name("q", dividend / hoist(divisor), quotient.range());
    }
    const int position = position_in(kernel_.divisors, divisor);
    return name("q", quotient, quotient.range(),
                [&](const Index& variable) { return LetQuotient{variable, dividend, position}; });
  }

  Index name(std::string_view prefix, const Index& value, Range range) {
    return name(prefix, value, range,
                [&](const Index& variable) { return LetIndex{variable, value}; });
  }

  template <typename Define>
  Index name(std::string_view prefix, const Index& value, Range range, Define define) {
    Scope& scope = outermost_scope_for(value);
    const auto found = std::ranges::find(scope.named, value, &Substitution::value_type::first);
    if (found != scope.named.end()) return found->second;
    Index variable = Index::variable(text("{}{}", prefix, names_++), range);
    scope.block->emplace_back(define(variable));
    scope.variables.push_back(variable);
    scope.named.emplace_back(value, variable);
    return variable;
  }

  Scope& outermost_scope_for(const Index& value) {
    for (size_t i = scopes_.size(); i-- > 1;) {
      const auto mentioned = [&](const Index& variable) { return value.mentions(variable); };
      if (std::ranges::any_of(scopes_[i].variables, mentioned)) return scopes_[i];
    }
    return scopes_.front();
  }

  Kernel& kernel_;
  std::vector<Scope> scopes_;
  int names_ = 0;
};

}  // namespace

Kernel tidy(Kernel kernel) {
  Hoister(kernel).rewrite(kernel.body);
  return kernel;
}

}  // namespace wf
