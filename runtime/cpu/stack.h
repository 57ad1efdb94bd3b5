#pragma once

#include <cstddef>

namespace wf::cpu {

// Whether the caller may put this much more on its stack. A Java thread has 1 MB in all, and one of
// musl's 128 KB. A coroutine's stack has no known bounds, and is taken to have room for little.
bool stack_has_room(size_t bytes);

}  // namespace wf::cpu
