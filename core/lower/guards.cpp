#include "core/lower/guards.h"

namespace wf {
namespace {

std::optional<Index> bound_over(const Index& index, const Index& counter, bool upper);

// Of an atom that mentions the counter.
std::optional<Index> bound_over(const Atom& atom, const Index& counter, bool upper) {
  if (atom.kind == Atom::Kind::Variable) return upper ? counter.range().high : 0;
  std::vector<Index> operands = atom.operands;
  if (atom.kind != Atom::Kind::Product && operands[1].mentions(counter)) return std::nullopt;
  if (atom.kind == Atom::Kind::Remainder) return upper ? operands[1] - 1 : 0;
  // A quotient grows with its dividend, and a product with each factor unless one is negative.
  for (Index& operand : operands) {
    const std::optional<Index> bound = bound_over(operand, counter, upper);
    if (!bound || (atom.kind == Atom::Kind::Product && operand.range().low < 0))
      return std::nullopt;
    operand = *bound;
  }
  return rebuild(atom, operands);
}

// No value of `counter` takes the index past this, upwards or downwards.
std::optional<Index> bound_over(const Index& index, const Index& counter, bool upper) {
  Index bound = index.constant();
  for (const Term& term : index.terms()) {
    std::optional<Index> value(term.atom);
    if (value->mentions(counter))
      value = bound_over(*term.atom, counter, upper == (term.coefficient > 0));
    if (!value) return std::nullopt;
    bound = bound + *value * term.coefficient;
  }
  return bound;
}

}  // namespace

std::optional<Guard> throughout(const Guard& guard, const Index& counter) {
  Guard all;
  for (const Index& negative : guard.negatives()) {
    const std::optional<Index> highest = bound_over(negative, counter, true);
    if (!highest) return std::nullopt;
    all = all & Guard::less(*highest, 0);
  }
  return all;
}

std::optional<Guard> throughout_all(const Guard& guard, const std::vector<Index>& counters) {
  std::optional<Guard> all = guard;
  for (const Index& counter : counters) {
    if (all) all = throughout(*all, counter);
  }
  return all;
}

Guard anywhere(const Guard& guard, const Index& counter) {
  return transform(guard, [&](const Index& negative) {
    const int64_t slope = negative.coefficient(counter);
    if ((negative - counter * slope).mentions(counter)) return Index(-1);
    return substitute(negative, {{counter, slope < 0 ? counter.range().high : 0}});
  });
}

bool drop_comparisons(Guard& guard, const std::function<bool(const Index& negative)>& is_needless) {
  const Guard before = guard;
  guard = transform(
      before, [&](const Index& negative) { return is_needless(negative) ? Index(-1) : negative; });
  return guard != before;
}

}  // namespace wf
