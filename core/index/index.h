// Integer expressions: coordinates, addresses, extents and grid sizes.
//
// An Index is immutable and always simplified: a constant plus multiples of atoms in a fixed order.
// It knows the range of its values, and its coefficients say what divides it, so a size that is
// known to be a multiple of 8 is written 8 * n. Division rounds down and divisors are positive.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace wf {

// Inclusive. Arithmetic on ranges saturates at kUnbounded, which stands for infinity.
struct Range {
  static constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();
  int64_t low = -kUnbounded;
  int64_t high = kUnbounded;
  bool operator==(const Range&) const = default;
};

struct Atom;

struct Term {
  int64_t coefficient;
  std::shared_ptr<const Atom> atom;
};

class Index {
 public:
  Index(int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  explicit Index(std::shared_ptr<const Atom> atom);

  // Variables are told apart by name, which must be a C identifier.
  static Index variable(std::string name, Range range);
  static Index counter(std::string name, int64_t extent) {
    return variable(std::move(name), {0, extent - 1});
  }
  static Index sum(std::vector<Term> terms, int64_t constant = 0);

  int64_t constant() const { return constant_; }
  std::span<const Term> terms() const {
    return terms_ ? std::span(*terms_) : std::span<const Term>();
  }
  Index with_constant(int64_t constant) const;
  bool is_constant() const { return !terms_; }
  // The atom, if the expression is exactly one atom; otherwise null.
  const Atom* as_atom() const;
  // Of an expression that is one variable.
  const std::string& name() const;

  Range range() const;
  // The largest number that provably divides every value; 0 for the constant 0.
  int64_t divisor() const;
  uint64_t hash() const;

  bool mentions(const Index& variable) const;
  // Of the term that is this variable alone; 0 if there is none.
  int64_t coefficient(const Index& variable) const;

  bool operator==(const Index& other) const;

 private:
  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Atom {
  enum class Kind { Variable, Product, Quotient, Remainder };
  Kind kind;
  std::string name;             // Variable
  std::vector<Index> operands;  // Product: two or more atoms. Otherwise: dividend and divisor
  Range range;
  uint64_t hash;
};

Index operator+(const Index& a, const Index& b);
Index operator-(const Index& a, const Index& b);
Index operator*(const Index& a, const Index& b);
Index operator/(const Index& dividend, const Index& divisor);
Index operator%(const Index& dividend, const Index& divisor);
inline Index operator-(const Index& a) { return a * -1; }
inline Index ceil_div(const Index& a, const Index& b) { return (a + b - 1) / b; }
// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

Index product(std::span<const Index> factors);

// The same modulo `modulus`, with x for each x % a that differs from it by a multiple of that. So
// x - x % 8 becomes 0, and shows that 8 divides it.
Index without_remainders(const Index& index, int64_t modulus);

// The same operation as `atom`, which is not a variable, on other operands.
Index rebuild(const Atom& atom, std::span<const Index> operands);

// Pairs of a variable and its replacement, applied all at once.
using Substitution = std::vector<std::pair<Index, Index>>;
Index substitute(const Index& index, const Substitution& substitution);

// The value when `substitution` gives a constant for every variable.
int64_t evaluate(const Index& index, const Substitution& substitution);

// Calls `visit` on every atom, inner ones first.
void for_each_atom(const Index& index, const std::function<void(const Index&)>& visit);

// Row-major: the position of `coordinates` in a box of `extents`, and back. The outermost
// coordinate does not wrap, so a position past the end gives a coordinate past the end.
Index flatten(std::span<const Index> coordinates, std::span<const Index> extents);
std::vector<Index> unflatten(const Index& position, std::span<const Index> extents);

// A C expression. Where a dividend may be negative it calls floor_div(a, b) or floor_mod(a, b).
std::string to_string(const Index& index);

}  // namespace wf
