// Keeps a kernel with many transcendental functions quick to compile.
#pragma once

#include <string>

#include "core/kernel/kernel.h"

namespace wf {

// CUDA source that turns the kernel's math library functions into calls, if its unrolled loops hold
// so many copies of them that ptxas would take minutes. Otherwise it is empty. No bit changes.
std::string outline_library_calls(const Kernel& kernel);

}  // namespace wf
