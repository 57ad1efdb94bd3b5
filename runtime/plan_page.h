#pragma once

#include <string>

#include "runtime/explanation.h"

namespace wf {

// One element that holds its own style and no script, so it suits a notebook as well as a file. It
// takes its colours from the page round it. It compiles the kernels, to count their registers.
std::string to_html(const Explanation& explanation);

}  // namespace wf
