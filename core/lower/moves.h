#pragma once

#include "core/lower/thread_view.h"

namespace wf {

// One thread's part of a Copy, in vectors as wide as its address proves. `lookups` define the bound
// variables for one element, and `coordinates` lead to those and to the tile's axes.
Block moves_of(const Kernel& kernel, const Team& team, const Copy& copy,
               const Substitution& coordinates, Block lookups);

// The end of a Copy that is in registers.
BufferId tile_of(const Kernel& kernel, const Copy& copy);

}  // namespace wf
