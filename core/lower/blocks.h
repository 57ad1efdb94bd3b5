// How the passes build blocks, and find their way through them.
#pragma once

#include <functional>
#include <vector>

#include "core/kernel/kernel.h"

namespace wf {

void append(Block& block, Block more);

// An If, unless ranges decide the guard.
Block only_if(const Guard& guard, Block then, Block otherwise = {});

// An unrolled loop over the variable's range.
Block repeat(const Index& variable, Block body);

bool is_rolled_loop(const Statement& statement);

// The kernel's last statement, if it is that.
Roles* roles_of(Kernel& kernel);

// Calls `visit` on `outer`, and then on every statement inside it.
void for_each_within(const Statement& outer, const std::function<void(const Statement&)>& visit);

// Calls `change` on every statement, inner ones first.
void change_each(Block& block, const std::function<void(Statement&)>& change);

// Calls `change` on every Let statement. What it appends to `before` comes before that Let.
// `unrolled` has the variables of the unrolled loops around it, outermost first.
using LetChange = std::function<void(Let&, Block& before, const std::vector<Index>& unrolled)>;
void change_each_let(Block& block, const LetChange& change);

}  // namespace wf
