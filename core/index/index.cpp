// Sums and products in normal form, and what can be asked of them.
#include "core/index/index.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/index/algebra.h"

namespace wf {
namespace {

constexpr int64_t kUnbounded = Range::kUnbounded;

int64_t saturate(__int128 value) {
  return static_cast<int64_t>(std::clamp<__int128>(value, -kUnbounded, kUnbounded));
}

// Terms are ordered by hash, so it must not change from run to run.
uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
  return hash ^ (hash >> 29);
}

Index product_of(const Term& a, const Term& b) {
  std::vector<Index> factors = factors_of(a);
  for (Index& factor : factors_of(b)) factors.push_back(std::move(factor));
  std::ranges::sort(factors, {}, [](const Index& factor) { return factor.as_atom()->hash; });
  const Range range = a.atom->range * b.atom->range;
  return make_atom(Atom::Kind::Product, std::move(factors), range) *
         (a.coefficient * b.coefficient);
}

void append_scaled(std::vector<Term>& terms, const Index& index, int64_t scale) {
  if (scale == 0) return;
  for (const Term& term : index.terms()) terms.push_back({term.coefficient * scale, term.atom});
}

bool mentions_atom(const Index& index, const Atom& variable) {
  return std::ranges::any_of(index.terms(), [&](const Term& term) {
    return same(*term.atom, variable) ||
           std::ranges::any_of(term.atom->operands,
                               [&](const Index& inner) { return mentions_atom(inner, variable); });
  });
}

// Nothing if the substitution leaves the atom as it is.
std::optional<Index> substitute_atom(const Atom& atom, const Substitution& substitution) {
  if (atom.kind == Atom::Kind::Variable) {
    for (const auto& [variable, replacement] : substitution) {
      if (same(*variable.as_atom(), atom)) return replacement;
    }
    return std::nullopt;
  }
  std::vector<Index> operands;
  operands.reserve(atom.operands.size());
  for (const Index& operand : atom.operands) operands.push_back(substitute(operand, substitution));
  if (operands == atom.operands) return std::nullopt;
  return rebuild(atom, operands);
}

}  // namespace

Range operator+(Range a, Range b) {
  const bool no_low = a.low == -kUnbounded || b.low == -kUnbounded;
  const bool no_high = a.high == kUnbounded || b.high == kUnbounded;
  return {no_low ? -kUnbounded : saturate(__int128{a.low} + b.low),
          no_high ? kUnbounded : saturate(__int128{a.high} + b.high)};
}

Range operator*(Range a, Range b) {
  const auto [low, high] = std::minmax({__int128{a.low} * b.low, __int128{a.low} * b.high,
                                        __int128{a.high} * b.low, __int128{a.high} * b.high});
  return {saturate(low), saturate(high)};
}

Index make_atom(Atom::Kind kind, std::vector<Index> operands, Range range) {
  auto hash = static_cast<uint64_t>(kind);
  for (const Index& operand : operands) hash = mix(hash, operand.hash());
  return Index(std::make_shared<const Atom>(Atom{kind, {}, std::move(operands), range, hash}));
}

bool same(const Atom& a, const Atom& b) {
  return &a == &b ||
         (a.hash == b.hash && a.kind == b.kind && a.name == b.name && a.operands == b.operands);
}

std::vector<Index> factors_of(const Term& term) {
  if (term.atom->kind == Atom::Kind::Product) return term.atom->operands;
  return {Index(term.atom)};
}

Index::Index(std::shared_ptr<const Atom> atom)
    : constant_(0),
      terms_(std::make_shared<const std::vector<Term>>(1, Term{1, std::move(atom)})) {}

Index Index::variable(std::string name, Range range) {
  uint64_t hash = name.size();
  for (const char c : name) hash = mix(hash, static_cast<unsigned char>(c));
  return Index(
      std::make_shared<const Atom>(Atom{Atom::Kind::Variable, std::move(name), {}, range, hash}));
}

Index Index::sum(std::vector<Term> terms, int64_t constant) {
  std::ranges::sort(terms, {}, [](const Term& term) { return term.atom->hash; });
  for (size_t i = 1; i < terms.size(); ++i) {
    if (same(*terms[i].atom, *terms[i - 1].atom)) {
      terms[i].coefficient += std::exchange(terms[i - 1].coefficient, 0);
    }
  }
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });

  Index result(constant);
  if (terms.empty()) return result;
  result.terms_ = std::make_shared<const std::vector<Term>>(std::move(terms));
  return rejoin_division(result).value_or(std::move(result));
}

Index Index::with_constant(int64_t constant) const {
  Index result = *this;
  result.constant_ = constant;
  return result;
}

const Atom* Index::as_atom() const {
  const bool alone = constant_ == 0 && terms().size() == 1 && terms()[0].coefficient == 1;
  return alone ? terms()[0].atom.get() : nullptr;
}

const std::string& Index::name() const {
  const Atom* atom = as_atom();
  if (atom == nullptr || atom->kind != Atom::Kind::Variable) {
    fail(ErrorCode::Internal, "index: {} is not a variable", to_string(*this));
  }
  return atom->name;
}

Range Index::range() const {
  Range range{constant_, constant_};
  for (const Term& term : terms()) {
    range = range + term.atom->range * Range{term.coefficient, term.coefficient};
  }
  return range;
}

int64_t Index::divisor() const {
  int64_t divisor = std::abs(constant_);
  for (const Term& term : terms()) divisor = std::gcd(divisor, term.coefficient);
  return divisor;
}

uint64_t Index::hash() const {
  uint64_t hash = mix(1, constant_);
  for (const Term& term : terms()) hash = mix(mix(hash, term.coefficient), term.atom->hash);
  return hash;
}

bool Index::mentions(const Index& variable) const {
  return mentions_atom(*this, *variable.as_atom());
}

int64_t Index::coefficient(const Index& variable) const {
  const Atom& wanted = *variable.as_atom();
  for (const Term& term : terms()) {
    if (same(*term.atom, wanted)) return term.coefficient;
  }
  return 0;
}

bool Index::operator==(const Index& other) const {
  const auto equal = [](const Term& a, const Term& b) {
    return a.coefficient == b.coefficient && same(*a.atom, *b.atom);
  };
  return constant_ == other.constant_ &&
         (terms_ == other.terms_ || std::ranges::equal(terms(), other.terms(), equal));
}

Index operator+(const Index& a, const Index& b) {
  const int64_t constant = a.constant() + b.constant();
  if (b.is_constant()) return a.with_constant(constant);
  if (a.is_constant()) return b.with_constant(constant);
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  append_scaled(terms, a, 1);
  append_scaled(terms, b, 1);
  return Index::sum(std::move(terms), constant);
}

Index operator-(const Index& a, const Index& b) { return a + b * -1; }

Index operator*(const Index& a, const Index& b) {
  if (a.is_constant() && b.is_constant()) return a.constant() * b.constant();
  if (b == 1) return a;
  if (a == 1) return b;
  if (a == 0 || b == 0) return 0;
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  append_scaled(terms, a, b.constant());
  append_scaled(terms, b, a.constant());
  for (const Term& left : a.terms()) {
    for (const Term& right : b.terms()) append_scaled(terms, product_of(left, right), 1);
  }
  return Index::sum(std::move(terms), a.constant() * b.constant());
}

Index rebuild(const Atom& atom, std::span<const Index> operands) {
  if (atom.kind == Atom::Kind::Quotient) return operands[0] / operands[1];
  if (atom.kind == Atom::Kind::Remainder) return operands[0] % operands[1];
  return product(operands);
}

Index substitute(const Index& index, const Substitution& substitution) {
  const auto is_replaced = [&](const auto& pair) { return index.mentions(pair.first); };
  if (std::ranges::none_of(substitution, is_replaced)) return index;
  std::vector<Term> terms;
  terms.reserve(index.terms().size() + 1);
  int64_t constant = index.constant();
  bool changed = false;
  for (const Term& term : index.terms()) {
    if (const std::optional<Index> replacement = substitute_atom(*term.atom, substitution)) {
      append_scaled(terms, *replacement, term.coefficient);
      constant += replacement->constant() * term.coefficient;
      changed = true;
    } else {
      terms.push_back(term);
    }
  }
  return changed ? Index::sum(std::move(terms), constant) : index;
}

int64_t evaluate(const Index& index, const Substitution& substitution) {
  const Index value = substitute(index, substitution);
  if (!value.is_constant()) fail(ErrorCode::Internal, "index: {} has no value", to_string(value));
  return value.constant();
}

void for_each_atom(const Index& index, const std::function<void(const Index&)>& visit) {
  for (const Term& term : index.terms()) {
    for (const Index& operand : term.atom->operands) for_each_atom(operand, visit);
    visit(index.as_atom() ? index : Index(term.atom));
  }
}

Index product(std::span<const Index> factors) {
  return std::accumulate(factors.begin(), factors.end(), Index(1), std::multiplies<>());
}

Index flatten(std::span<const Index> coordinates, std::span<const Index> extents) {
  Index position = 0;
  for (size_t i = 0; i < coordinates.size(); ++i) position = position * extents[i] + coordinates[i];
  return position;
}

std::vector<Index> unflatten(const Index& position, std::span<const Index> extents) {
  std::vector<Index> coordinates(extents.size());
  Index rest = position;
  for (size_t i = extents.size(); i-- > 1;) {
    coordinates[i] = rest % extents[i];
    rest = rest / extents[i];
  }
  if (!extents.empty()) coordinates[0] = rest;
  return coordinates;
}

}  // namespace wf
