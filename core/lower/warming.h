// Brings loads into the L1 cache before they are due. No prefetch instruction does that: on an H100
// `prefetch.global.L1` gains nothing over the L2's. But an asynchronous move of one word passes
// through the cache and leaves its whole sector there, and no register waits for it.
#pragma once

#include <optional>

#include "core/kernel/kernel.h"

namespace wf {

// How far apart along `axis` a load may be touched, without missing a sector. It is 1 unless the
// axis has a constant stride.
int64_t coordinates_in_sector(const Index& address, const Index& axis, DType dtype);

// Moves one word of each sector that the block will load `ahead` steps after `step`, to a shared
// buffer that it adds and nothing reads. There are none if the load has no aligned words of its
// own, if the kernel writes the tensor, or if the buffer would be as large as the tile or not fit.
std::optional<Block> warming_moves(Kernel& kernel, const Copy& load, const Index& step,
                                   int64_t ahead);

// Makes one group of a step's moves, and first waits for the last group that went to the same
// place. The kernel must wait for all groups before it ends.
Block as_one_group(Block moves);

}  // namespace wf
