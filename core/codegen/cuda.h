#pragma once

#include <string>

#include "core/kernel/kernel.h"

namespace wf {

// CUDA C++ for a thread-level kernel: the parts of the prelude that it uses, then one
// `extern "C"` function. It includes no header. Compile it with --fmad=false.
std::string print_cuda(const Kernel& kernel);

}  // namespace wf
