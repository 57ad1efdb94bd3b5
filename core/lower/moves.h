#pragma once

#include "core/lower/thread_view.h"

namespace wf {

// One thread's part of a Copy, in vectors as wide as its address proves. `lookups` define the bound
// variables for one element, and `coordinates` lead to those and to the tile's axes.
Block moves_of(const Kernel& kernel, const Team& team, const Copy& copy,
               const Substitution& coordinates, Block lookups);

// Whether any variable that the Copy binds varies along the digit, which then has no vectors.
bool binds_along(const Kernel& kernel, const Copy& copy, const Digit& digit);

}  // namespace wf
