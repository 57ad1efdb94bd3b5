// The fallback of a prepared plan, for tensors with other strides or less alignment than its
// kernels assume: they are copied through dense arrays in scratch memory.
#pragma once

#include <functional>

#include "runtime/plan.h"
#include "runtime/prepared_kernel.h"

namespace wf {

// Its kernel copies a tensor of that rank, from 1, at any sizes, strides and alignment.
Step copying_step(size_t rank, int element_bytes, const Target& target);

// Whether the plan's kernels can take the call's tensors as they lie.
bool fits_layout(const Plan& plan, const CallLayout& layout);

using FindCopier = std::function<const PreparedKernel*(size_t rank, int element_bytes)>;

// Makes them fit, with steps before and after.
void stage_misfits(Plan& plan, const Signature& signature, const CallLayout& layout,
                   const FindCopier& copier_for);

}  // namespace wf
