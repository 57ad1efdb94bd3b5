// The passes from tile level to thread level. lower.cpp runs them in this order. Those up to
// `distribute` see tile statements, among which they may put thread statements.
#pragma once

#include "core/kernel/kernel.h"

namespace wf {

// Splits each fold across warps or blocks in two: within each warp, and then, after one exchange
// through shared memory, within a warp again. A prefix along either gets the same exchange.
// Afterwards nothing folds across a warp.
Kernel exchange_between_warps(Kernel kernel);

// If the kernel asks for it, has each block of a cluster wait on an mbarrier for the bytes that the
// others push to it. Unlike the cluster's barrier, that does not wait for earlier stores to global
// memory, and a loop needs it once in each step where it needs the barrier twice.
Kernel count_exchanges(Kernel kernel);

// Overlaps each marked loop's streamed loads with its compute, by giving them a ring of slots. A
// pipelined loop loads ahead of itself. A warp-specialized one is copied into an async role, which
// does the loading. Inner loops come first, and their slots and phases carry on across outer ones.
Kernel insert_circular_buffers(Kernel kernel);

// Puts a barrier wherever a shared tile is read after a write, or written after any access, and
// before a thread overwrites a global element that its replicas load. It spans the cluster if the
// hazard does. No block stores to another before that has started, or after it may have exited.
Kernel synchronise(Kernel kernel);

// In a kernel with roles, adds the async group to the block and numbers each role's threads.
// Compute threads get named barriers, and registers are shared out. It alone knows of x, y and z.
Kernel assign_roles(Kernel kernel);

// If the kernel asks for it, has each tile ask a cache for the loads of a later one: a later step
// of its loop, or else a later block. That keeps memory busy while a block computes, as a ring
// does, but takes little shared memory or none, and suits any alignment.
Kernel look_ahead(Kernel kernel);

// Hands the tensor cores' 16-bit fragments to the copy engine, whose stores run on behind the next
// tile's products. Each warp has slots of its own, as many as shared memory has room for.
Kernel stage_stores(Kernel kernel);

// Gives a CPU's tiles that touch no edge their own copy of the statements, with no test for one.
// The C++ compiler can keep such a tile in registers from its load to its store.
Kernel separate_whole_tiles(Kernel kernel);

// Likewise gives the steps of a GPU's loop that need no mask their own copy of its body. Usually
// only the last step is ragged, and its masks would cost every step a third of its instructions.
Kernel separate_whole_steps(Kernel kernel);

// Turns tile statements into each thread's own loops, guards, vector moves and shuffles.
Kernel distribute(Kernel kernel);

// Where a thread compares a run of positions with one number, as a one-hot row does with its label,
// takes the run's start from the number once. Each element then needs one instruction, not four.
Kernel narrow_comparisons(Kernel kernel);

// If a kernel is realigned, or knows how short its rows may be, keeps the tests for edges off the
// common path. An unrolled loop is cut into the runs over which ranges prove the same tests.
Kernel peel_edges(Kernel kernel);

// In a realigned kernel, loads the vectors that an edge cuts after all the whole ones near them. To
// pack a cut one's elements a warp must wait for them, and would start no other load until then.
Kernel defer_cut_loads(Kernel kernel);

// In a kernel that draws random bits, writes each position as a group and a place in it that is
// constant once loops are unrolled. The CUDA compiler then runs Philox once for the whole group.
Kernel split_positions(Kernel kernel);

// Gives each buffer the alignment that its widest access needs. Buffers whose lives do not meet
// then share storage, whatever their dtypes: registers always, and shared memory where a barrier
// already lies between the lives. A narrow tile that moves only by elements is left loose, unless
// it is large and must wait packed: to pack an element a warp must wait for its load.
Kernel assign_storage(Kernel kernel);

// Names each division by a run-time size, as far out as it can go. With 32-bit indices and a
// dividend that is never negative, it multiplies by a reciprocal.
Kernel tidy(Kernel kernel);

}  // namespace wf
