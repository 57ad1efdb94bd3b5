// Keeps down the kernels that a layer compiles as its count of rows changes from call to call.
#pragma once

#include <vector>

#include "core/schedule/matmul_cost.h"

namespace wf {

// The cheapest cut for `problem` on a shortlist of `cuts` that takes at most `kernels` kernels. The
// list does not depend on problem.rows. Cuts that differ in their parts alone share a kernel if
// both are split, and all that are split share one more, which finishes them.
MatmulCut cheapest_on_shortlist(const MatmulProblem& problem, const std::vector<MatmulCut>& cuts,
                                int kernels, const Target& target);

}  // namespace wf
