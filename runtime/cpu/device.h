#pragma once

#include "runtime/device.h"

namespace wf {

// Builds kernels with the system's C++ compiler, and runs their blocks on a pool of threads. To
// open it needs no compiler.
Device& cpu_device();

}  // namespace wf
