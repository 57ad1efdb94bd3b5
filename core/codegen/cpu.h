#pragma once

#include <string>

#include "core/kernel/kernel.h"

namespace wf {

// C++17 for a thread-level kernel whose blocks are one thread each: the parts of the prelude that
// it uses, then one `extern "C"` function. That takes the kernel's parameters and two more indices,
// and runs the blocks from the first of those up to the second. It includes no header, and must be
// compiled with -ffp-contract=off.
std::string print_cpu(const Kernel& kernel);

}  // namespace wf
