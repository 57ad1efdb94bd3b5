// Brings loads into the L1 cache before they are due. No prefetch instruction does that: on an H100
// `prefetch.global.L1` gains nothing over the L2's. But an asynchronous move of one word passes
// through the cache and leaves its whole sector there, and no register waits for it.
#pragma once

#include <optional>

#include "core/kernel/kernel.h"

namespace wf {

// Moves one word of each sector that the block will load `ahead` steps after `step`, to shared
// memory that nothing reads. There are none if the load has no aligned words of its own, if its
// elements lie so far apart that the words would take as much room as the tile, or if the kernel
// writes the tensor.
std::optional<Block> warming_moves(Kernel& kernel, const Copy& load, const Index& step,
                                   int64_t ahead);

// Makes one group of a step's moves, and first waits for the last group that went to the same
// place. The kernel must wait for all groups before it ends.
Block in_turn(Block moves);

}  // namespace wf
