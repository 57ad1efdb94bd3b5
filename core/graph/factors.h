// The Multiply in a matmul or a linear broadcasts as any other does, except along the contracted
// axis, and its errors give the shapes that the user passed.
//
// matmul's shapes             the Multiply's operands
// [..., m, k], [..., k, n]    [..., m, k, 1], [..., 1, k, n]
// [..., m, k], [k]            [..., m, k, 1], [k, 1]
// [k], [..., k, n]            [k, 1], [..., n, k, 1]
// [k], [k]                    [k], [k]
//
// The ranks tell the rows apart. A linear is a matmul by the transposed weight.
#pragma once

#include "core/graph/graph.h"

namespace wf {

inline bool multiplies_factors(const Node& node) {
  return node.op == Op::Multiply && (node.origin == Op::Matmul || node.origin == Op::Linear);
}

// Takes the shapes of the Multiply's operands. Text can give it some that are not in the table,
// and those pass.
void check_factors(Op origin, Shape a, Shape b);

}  // namespace wf
