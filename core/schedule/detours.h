// Lets a tensor move in another layout than the one that computes, by way of shared memory.
#pragma once

#include <functional>
#include <optional>

#include "core/kernel/kernel.h"

namespace wf {

struct Detour {
  // In terms of the axes of `layout`, in which the tensor moves.
  Layout layout;
  Index address;
  Guard guard;
  Index place;  // in a shared array of the layout's size
  // The same place in terms of the computing tile's axes, for the elements that have one.
  Index own_place;
  Guard has_place;
  Guard is_filled;  // whether the computing tile has an element for `place`
};

// `detour_for` is asked about each load and store of global memory that has no bindings. The kernel
// has no loop. Loads that stand together are all under way before the first waits for its data.
void add_detours(Kernel& kernel,
                 const std::function<std::optional<Detour>(const Copy&)>& detour_for);

}  // namespace wf
