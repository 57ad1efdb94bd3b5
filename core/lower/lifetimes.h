// When the buffers of a thread-level kernel hold values that are still wanted.
#pragma once

#include <map>
#include <set>

#include "core/kernel/kernel.h"

namespace wf {

// The first and last statements of a block that touch a buffer. A loop or a branch is one
// statement.
struct Life {
  size_t first;
  size_t last;
};
std::map<BufferId, Life> lives_in(const Block& block);

// The register buffers of which a step may read something that it has not written, such as a
// total.
std::set<BufferId> carried_by(const Kernel& kernel, const For& loop);

}  // namespace wf
