#pragma once

#include <memory>
#include <string_view>

#include "runtime/device.h"

namespace wf::cpu {

// `object` is a shared object with the function that `print_cpu` describes for this kernel.
std::shared_ptr<const Executable> load_executable(const Kernel& kernel, std::string_view object);

}  // namespace wf::cpu
