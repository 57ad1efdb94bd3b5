#pragma once

#include <memory>
#include <string>

#include "runtime/cuda/api.h"
#include "runtime/device.h"

namespace wf {

// Throws if no launch could pass the kernel its parameters. It comes before compiling, since NVRTC
// may refuse such a kernel less clearly.
void check_parameters(const Kernel& kernel);

// Loads what NVRTC made of `kernel` into `context`. Its parameters have been checked.
std::shared_ptr<const Executable> load_executable(const Kernel& kernel, const std::string& image,
                                                  cu::Context context);

}  // namespace wf
