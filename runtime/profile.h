// Times a plan and its kernels, and the copy to hold them against.
#pragma once

#include <string>
#include <vector>

#include "runtime/plan.h"

namespace wf {

// Each time is a median.
struct Profile {
  std::string device;  // its description
  double seconds = 0;  // of the whole call, in which launches may overlap
  std::vector<double> kernel_seconds;
  double copy_bandwidth = 0;  // the bytes that a large copy reads and writes in a second
};

// None of the call's tensors changes. The stream must not be under capture.
Profile profile_plan(Device& device, Stream stream, const Signature& signature, const Call& call,
                     const Plan& plan);

}  // namespace wf
