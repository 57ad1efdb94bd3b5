#pragma once

#include <cstddef>
#include <functional>

namespace wf {

// Runs tasks 0 to count - 1 on this thread and up to one more for each other core.
void in_parallel(size_t count, const std::function<void(size_t)>& task);

}  // namespace wf
