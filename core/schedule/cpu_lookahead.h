#pragma once

#include <optional>

#include "core/kernel/kernel.h"
#include "core/schedule/tiling.h"

namespace wf {

// Where a CPU's later tiles will find their part of `access`, if each has its own and that lies at
// a fixed distance. The processor's own guesses fail on short runs, and on loads that the C++
// compiler has put out of order.
std::optional<Lookahead> lookahead_of(const Region& region, const Tiling& tiling,
                                      const Access& access);

}  // namespace wf
