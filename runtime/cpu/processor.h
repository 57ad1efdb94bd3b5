// What kind of processor this is.
#pragma once

#include <string>

namespace wf::cpu {

// "AMD EPYC 7763 64-Core Processor", or the architecture where the processor gives no name.
std::string processor_name();

// Its model and features: all that -march=native lets a kernel depend on. The same on every core.
std::string processor_identity();

}  // namespace wf::cpu
