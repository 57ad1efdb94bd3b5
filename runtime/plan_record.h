// A plan as bytes, from which it can be launched with no planning. So a saved program does not
// depend on the heuristics of the release that loads it.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "runtime/plan.h"
#include "runtime/prepared_kernel.h"

namespace wf {

// `kernels` gives each step's number among the prepared ones.
std::string record_of(const Plan& plan, std::span<const int> kernels);

// The steps have their kernels, and no region or schedule.
Plan plan_from(std::string_view record, std::span<const PreparedKernel> kernels,
               const CheckedCall& call);

}  // namespace wf
