// How the tile of a streamed load lies in a ring's slot, and the loads that put it there.
#pragma once

#include <optional>

#include "core/kernel/kernel.h"
#include "core/lower/thread_view.h"

namespace wf {

// One step's load, and the slot that it goes to.
struct SlotLoad {
  Copy copy;  // from global memory to its tile
  BufferId ring;
  Index start;  // of the slot
};

// A dense slot holds a block's share of the tile in the order of its digits, and any thread may
// fill it. This is an element's place there.
Index dense_place(const Layout& tile);
int64_t dense_size(const Layout& tile);

// A load in terms of the axes of a dense slot, fastest first.
struct DenseView {
  std::vector<Index> axes;
  Substitution from_tile;  // leads from the tile's axes to these
  Index address;
  Guard guard;
};
DenseView dense_view(const Kernel& kernel, const Copy& copy);

// In a private slot each thread keeps its own registers, cut into vectors: the first of every
// thread, then the second. This is the place of a thread's register.
Index private_place(const Buffer& tile, const Team& team, const Index& number);

// Each thread's own cp.async loads. What is too narrow for them it loads and stores at once.
struct ThreadLoads {
  Block block;
  bool any_async = false;
  bool any_plain = false;
};
// Of the team's own elements, to a private slot.
ThreadLoads async_loads_to_private(const Kernel& kernel, const SlotLoad& load, const Team& team);
// Of a dense slot, by a team that need not be the tile's. They are plain loads unless `async`.
ThreadLoads loads_to_dense(Kernel& kernel, const SlotLoad& load, const Team& team, bool async);
// Of a SharedMatrix, with zeros past the window's extents.
ThreadLoads loads_to_matrix(Kernel& kernel, const SlotLoad& load, const Team& team);

// One thread's instructions to the copy engine for a dense slot, with the bytes that they bring.
// There are none if the hardware's rules cannot be proved to hold.
std::optional<Block> bulk_loads(Kernel& kernel, const SlotLoad& load, const Mbarrier& full);
std::optional<Block> tensor_loads(Kernel& kernel, const SlotLoad& load, const Mbarrier& full);
// Likewise for a SharedMatrix. If a cluster shares it, each block loads some lines for them all.
Block matrix_loads(Kernel& kernel, const SlotLoad& load, const Mbarrier& full);

// The swizzled map whose boxes are so many lines of the window, if the hardware's rules hold.
std::optional<TensorMap> map_of_lines(const Kernel& kernel, BufferId tensor, const Window& window,
                                      int lines);
// The coordinates of the window's first element in its map.
std::vector<Index> corner_of(const Window& window);

}  // namespace wf
