// The rules for / and %. They matter because reshapes and thread numbering are made of them, and
// nearly all of them cancel. No rule makes a dividend larger, because a kernel's index width is
// chosen before its threads' positions are substituted.
#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/index/algebra.h"

namespace wf {
namespace {

// term / divisor, where the divisor is a constant or a single term and leaves no remainder.
std::optional<Index> divide_exactly(const Term& term, const Index& divisor) {
  if (divisor.is_constant()) {
    if (term.coefficient % divisor.constant() != 0) return std::nullopt;
    return Index::sum({{term.coefficient / divisor.constant(), term.atom}});
  }
  const Term& monomial = divisor.terms()[0];
  if (divisor.terms().size() > 1 || divisor.constant() != 0) return std::nullopt;
  if (term.coefficient % monomial.coefficient != 0) return std::nullopt;
  std::vector<Index> factors = factors_of(term);
  for (const Index& factor : factors_of(monomial)) {
    const auto found = std::ranges::find(factors, factor);
    if (found == factors.end()) return std::nullopt;
    factors.erase(found);
  }
  return product(factors) * (term.coefficient / monomial.coefficient);
}

// dividend == whole * divisor + rest
struct Parts {
  Index whole;
  Index rest;
};

Parts take_multiples(const Index& dividend, const Index& divisor) {
  Index whole = 0;
  std::vector<Term> rest;
  rest.reserve(dividend.terms().size());
  for (const Term& term : dividend.terms()) {
    if (const std::optional<Index> share = divide_exactly(term, divisor)) {
      whole = whole + *share;
    } else {
      rest.push_back(term);
    }
  }
  // Taking from the constant could make the rest negative, as in 9 - i, and C divides those
  // wrongly.
  const bool has_negative =
      std::ranges::any_of(rest, [](const Term& t) { return t.coefficient < 0; });
  int64_t constant = dividend.constant();
  if (divisor.is_constant() && !has_negative) {
    whole = whole + floor_div(constant, divisor.constant());
    constant = floor_mod(constant, divisor.constant());
  }
  return {whole, Index::sum(std::move(rest), constant)};
}

Range quotient_range(Range dividend, Range divisor) {
  const auto bound = [](int64_t a, int64_t b) {
    return std::abs(a) == Range::kUnbounded ? a : floor_div(a, b);
  };
  return {bound(dividend.low, dividend.low < 0 ? divisor.low : divisor.high),
          bound(dividend.high, dividend.high < 0 ? divisor.high : divisor.low)};
}

Range divisor_range(const Index& divisor) {
  Range range = divisor.range();
  if (range.high < 1) fail(ErrorCode::Internal, "index: division by {}", to_string(divisor));
  range.low = std::max<int64_t>(range.low, 1);
  return range;
}

// a / b, if b provably divides a.
std::optional<Index> exact_ratio(const Index& a, const Index& b) {
  const Parts parts = take_multiples(a, b);
  return parts.rest == 0 ? std::optional(parts.whole) : std::nullopt;
}

bool contains(const Index& sum, const Index& part) {
  return !part.is_constant() && std::ranges::all_of(part.terms(), [&](const Term& term) {
    return sum.coefficient(Index(term.atom)) == term.coefficient;
  });
}

// Adds in one step, since a partial sum could be rejoined in another way.
Index replace(const Index& sum, std::initializer_list<Index> removed, const Index& added) {
  std::vector<Term> terms(sum.terms().begin(), sum.terms().end());
  int64_t constant = sum.constant() + added.constant();
  for (const Index& part : removed) {
    for (const Term& term : part.terms()) terms.push_back({-term.coefficient, term.atom});
    constant -= part.constant();
  }
  terms.insert(terms.end(), added.terms().begin(), added.terms().end());
  return Index::sum(std::move(terms), constant);
}

// A term seen as scale * (dividend % divisor).
struct ScaledRemainder {
  Index term;
  Index scale;
  Index dividend;
  Index divisor;
};

std::vector<ScaledRemainder> remainders_in(const Index& sum) {
  const auto is_remainder = [](const Index& factor) {
    return factor.as_atom()->kind == Atom::Kind::Remainder;
  };
  std::vector<ScaledRemainder> found;
  for (const Term& term : sum.terms()) {
    const Atom::Kind kind = term.atom->kind;
    if (kind != Atom::Kind::Remainder && kind != Atom::Kind::Product) continue;
    std::vector<Index> factors = factors_of(term);
    const auto remainder = std::ranges::find_if(factors, is_remainder);
    if (remainder == factors.end()) continue;
    const std::vector<Index> operands = remainder->as_atom()->operands;
    factors.erase(remainder);
    found.push_back(
        {Index::sum({term}), product(factors) * term.coefficient, operands[0], operands[1]});
  }
  return found;
}

}  // namespace

std::optional<Digits> split_digits(const Index& index, int64_t multiple) {
  std::vector<Term> terms(index.terms().begin(), index.terms().end());
  std::ranges::sort(terms, std::greater(), [](const Term& t) { return std::abs(t.coefficient); });
  int64_t unit = multiple;
  for (const Term& largest : terms) {
    unit = std::gcd(unit, largest.coefficient);
    if (unit == 1) break;
    std::vector<Term> high;
    std::vector<Term> low;
    for (const Term& term : terms) {
      if (term.coefficient % unit == 0) {
        high.push_back({term.coefficient / unit, term.atom});
      } else {
        low.push_back(term);
      }
    }
    const Index rest = Index::sum(std::move(low), index.constant());
    const Range carry = quotient_range(rest.range(), {unit, unit});
    if (carry.low == carry.high) {
      return Digits{unit, Index::sum(std::move(high), carry.low), rest - carry.low * unit};
    }
  }
  return std::nullopt;
}

std::optional<Index> rejoin_division(const Index& sum) {
  if (sum.terms().size() < 2) return std::nullopt;
  const std::vector<ScaledRemainder> remainders = remainders_in(sum);
  for (const ScaledRemainder& low : remainders) {
    const Index quotient = low.dividend / low.divisor;
    const Index step = low.scale * low.divisor;
    // x % a + a * (x / a) == x
    if (const Index high = step * quotient; contains(sum, high)) {
      return replace(sum, {low.term, high}, low.scale * low.dividend);
    }
    // x % a + a * (x / a % b) == x % (a * b)
    for (const ScaledRemainder& high : remainders) {
      if (high.scale != step || high.dividend != quotient) continue;
      const Index remainder = low.dividend % (low.divisor * high.divisor);
      if (remainder.terms().size() > 1) continue;
      return replace(sum, {low.term, high.term}, low.scale * remainder);
    }
  }
  return std::nullopt;
}

Index without_remainders(const Index& index, int64_t modulus) {
  for (const ScaledRemainder& remainder : remainders_in(index)) {
    const int64_t scale = std::gcd(remainder.scale.divisor(), modulus);
    if (remainder.divisor.divisor() % (modulus / scale) != 0) continue;
    return without_remainders(index - remainder.term, modulus) +
           without_remainders(remainder.scale * remainder.dividend, modulus);
  }
  return index;
}

Index operator/(const Index& dividend, const Index& divisor) {
  if (divisor == 1) return dividend;
  const Range divisors = divisor_range(divisor);
  const auto [whole, rest] = take_multiples(dividend, divisor);
  const Range range = quotient_range(rest.range(), divisors);
  if (range.low == range.high) return whole + range.low;

  // (g * x + y) / (g * a) == x / a, for 0 <= y < g
  if (const std::optional<Digits> digits = split_digits(rest, divisor.divisor())) {
    return whole + digits->high / (divisor / digits->unit);
  }
  // x / a / b == x / (a * b)
  if (const Atom* inner = rest.as_atom(); inner && inner->kind == Atom::Kind::Quotient) {
    return whole + inner->operands[0] / (inner->operands[1] * divisor);
  }
  // x % (a * b) / a == x / a % b
  if (const Atom* inner = rest.as_atom(); inner && inner->kind == Atom::Kind::Remainder) {
    if (const std::optional<Index> b = exact_ratio(inner->operands[1], divisor)) {
      return whole + inner->operands[0] / divisor % *b;
    }
  }
  return whole + make_atom(Atom::Kind::Quotient, {rest, divisor}, range);
}

Index operator%(const Index& dividend, const Index& divisor) {
  if (divisor == 1) return 0;
  const Range divisors = divisor_range(divisor);
  const Index rest = take_multiples(dividend, divisor).rest;
  const Range quotients = quotient_range(rest.range(), divisors);
  if (quotients.low == quotients.high) return rest - divisor * quotients.low;

  // (g * x + y) % (g * a) == g * (x % a) + y, for 0 <= y < g
  if (const std::optional<Digits> digits = split_digits(rest, divisor.divisor())) {
    return digits->high % (divisor / digits->unit) * digits->unit + digits->low;
  }
  // x % (a * b) % a == x % a
  if (const Atom* inner = rest.as_atom(); inner && inner->kind == Atom::Kind::Remainder) {
    if (exact_ratio(inner->operands[1], divisor)) return inner->operands[0] % divisor;
  }
  Range range{0, divisors.high == Range::kUnbounded ? divisors.high : divisors.high - 1};
  if (rest.range().low >= 0) range.high = std::min(range.high, rest.range().high);
  return make_atom(Atom::Kind::Remainder, {rest, divisor}, range);
}

}  // namespace wf
