#include "core/lower/thread_view.h"

#include <algorithm>
#include <map>

namespace wf {
namespace {

// How far apart in the block the threads are that a lane or warp digit tells apart.
int64_t thread_stride(const Digit& digit) {
  return digit.unit == Unit::Warp ? digit.stride * kWarpSize : digit.stride;
}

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

Layout registers_of(const Layout& layout) {
  return layout.keep([](const Digit& digit) { return digit.unit == Unit::Register; });
}

Index value_of(const Team& team, const Digit& digit) {
  if (digit.unit == Unit::Block) return team.rank;
  return team.member / thread_stride(digit) % digit.size;
}

Substitution coordinates_of(const Team& team, const Layout& layout) {
  Substitution digits;
  for (const Digit& digit : layout.digits) {
    if (digit.unit != Unit::Register) digits.emplace_back(digit.variable, value_of(team, digit));
  }
  Substitution coordinates;
  for (const Index& axis : layout.axes()) {
    coordinates.emplace_back(axis, substitute(layout.coordinate(axis), digits));
  }
  coordinates.insert(coordinates.end(), digits.begin(), digits.end());
  return coordinates;
}

Replicas replicas_of(const Team& team, const Layout& layout) {
  std::map<int64_t, int64_t> sizes = {{team.size(), 1}};  // by stride
  for (const Digit& digit : layout.digits) {
    if (digit.unit == Unit::Lane || digit.unit == Unit::Warp)
      sizes[thread_stride(digit)] = digit.size;
  }
  Replicas replicas;
  int64_t covered = 1;
  for (const auto& [stride, size] : sizes) {
    const int64_t gap = stride / covered;
    const Index missing_digit = team.member / covered % gap;
    replicas = {replicas.count * gap, replicas.number + missing_digit * replicas.count,
                replicas.is_first & Guard::less(missing_digit, 1)};
    covered = stride * size;
  }
  return replicas;
}

Block repeat(const Index& variable, Block body) {
  return {For{variable, variable.range().high + 1, true, std::move(body)}};
}

Block for_each_register(const Layout& layout, Block body) {
  for (const Digit& digit : registers_of(layout).digits) {
    body = repeat(digit.variable, std::move(body));
  }
  return body;
}

std::optional<Guard> throughout(const Guard& guard, const Index& counter) {
  Guard all;
  for (const Index& negative : guard.negatives()) {
    const std::optional<Index> highest = bound_over(negative, counter, true);
    if (!highest) return std::nullopt;
    all = all & Guard::less(*highest, 0);
  }
  return all;
}

Block only_if(const Guard& guard, Block then, Block otherwise) {
  if (guard.always()) return then;
  if (guard.never()) return otherwise;
  return {If{guard, std::move(then), std::move(otherwise)}};
}

void append(Block& block, Block more) { std::ranges::move(more, std::back_inserter(block)); }

}  // namespace wf
