// Types, literals and elementwise primitives as C++, for any printer. The text calls the C math
// library, the portable pieces of the prelude, and pieces that each machine's prelude must define:
// from_T and to_T for each narrow float T, round_to_odd, max_nan, min_nan, random_bits and the fast
// ops.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/graph/scalar.h"

namespace wf {

struct Operand {
  std::string name;
  DType dtype;
};

std::string_view type_text(DType dtype);

// These two are initialisers for a variable of the result's type, which they may convert to.
std::string literal_text(Scalar value);
// Computes what `evaluate` does, with no undefined behaviour.
std::string primitive_text(Op op, DType result, std::span<const Operand> operands);

}  // namespace wf
