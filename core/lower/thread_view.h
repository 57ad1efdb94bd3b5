// A tile as one thread sees it.
#pragma once

#include "core/kernel/kernel.h"

namespace wf {

// The threads that execute a tile statement together: a block, or one of its roles.
struct Team {
  Index member;  // a variable that numbers them
  Index rank;    // of their block in its cluster
  int size() const { return static_cast<int>(member.range().high) + 1; }
};
inline Team whole_block(const Kernel& kernel) { return {kernel.thread(), kernel.rank()}; }
inline Team role_team(const Kernel& kernel, int size) {
  return {Index::counter("member", size), kernel.rank()};
}
// Those of `computing` threads that take one tile. Under ping-pong, `own_group` says which they
// are.
inline Team compute_team(const Kernel& kernel, int computing) {
  return role_team(kernel, kernel.roles.ping_pong ? computing / 2 : computing);
}
inline Index own_group() { return Index::counter("group", 2); }

Layout registers_of(const Layout& layout);

// Of a lane, warp or block digit.
Index value_of(const Team& team, const Digit& digit);

// Each axis of the tile and each such digit, from the thread, the block and the register digits.
Substitution coordinates_of(const Team& team, const Layout& layout);

// The threads of a team that hold the same elements as this one.
struct Replicas {
  int64_t count = 1;
  Index number;  // of this thread among them
  Guard is_first;
};
Replicas replicas_of(const Team& team, const Layout& layout);

// Unrolled loops over every register digit.
Block for_each_register(const Layout& layout, Block body);

}  // namespace wf
