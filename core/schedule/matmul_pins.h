// The pins that the matmul family cannot take, whatever its tile.
#pragma once

#include <optional>

#include "core/schedule/matmul_cost.h"
#include "core/schedule/schedule.h"

namespace wf {

constexpr int kFragmentVector = 2;  // a thread's sums lie in pairs

// Throws for the first of them, with the rule that it breaks.
void check_matmul_pins(const Pins& pins, const MatmulProblem& problem);

// The compute groups that `threads` or `compute_groups` asks for.
std::optional<int> pinned_groups(const Pins& pins);

}  // namespace wf
