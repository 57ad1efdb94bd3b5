// Type promotion: PyTorch's, and the array API standard's for the wide unsigned integers.
#pragma once

#include "core/graph/expansion.h"

namespace wf {

// The dtypes of weak values.
inline bool is_number_dtype(DType dtype) {
  return dtype == DType::Bool || dtype == DType::I64 || dtype == DType::F64;
}

// Whether an elementwise primitive gives bool, whatever its operands' dtype.
inline bool is_test(Op op) {
  return info_of(op).typing == Typing::Compare || info_of(op).typing == Typing::Predicate;
}

// That of a sum or a product of many: integers and bool widen to 64 bits.
inline DType total_dtype(DType dtype) {
  return is_float(dtype) || dtype == DType::U64 ? dtype : DType::I64;
}

// The dtype in which `values` meet, under the rule that `typing` names. It is the op's result
// dtype too, unless that is bool.
DType promote(const Expansion& ex, std::span<const ValueId> values, Typing typing);

// Takes x to the dtype that arithmetic on `promoted` is done in. A tensor is rounded to `promoted`
// on the way, as in PyTorch, and a number is not.
ValueId to_compute(Expansion& ex, ValueId x, DType promoted);

}  // namespace wf
