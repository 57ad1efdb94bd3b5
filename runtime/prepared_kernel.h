// A kernel that was compiled ahead of its calls.
#pragma once

#include <string>

#include "runtime/bytes.h"
#include "runtime/open.h"

namespace wf {

struct PreparedKernel {
  // Its parameters, with what it assumes of them, and the expressions for its launch. Beside an
  // image, its body holds only the register counts that loading must check.
  Kernel kernel;
  std::string key;     // its schedule and canonical region
  std::string image;   // machine code; empty for a device on the host, which takes the body
  std::string digest;  // of the image, if there is one
};

PreparedKernel prepare_kernel(const Step& step, const Destination& destination);

// For a kernel with an image.
void write_kernel(ByteWriter& writer, const PreparedKernel& prepared);
PreparedKernel read_kernel(ByteReader& reader);

}  // namespace wf
