#pragma once

#include <optional>

#include "core/kernel/buffering.h"
#include "core/schedule/tiling.h"

namespace wf {

// The box that one block's tile of `access` is, if the address rises evenly along each span.
std::optional<Window> window_of(const Region& region, const Tiling& tiling, const Access& access);

}  // namespace wf
