#pragma once

#include <random>

#include "core/graph/builder.h"

namespace wf {

// Calls one of the builder's functions with random arguments, most of them recent values. The
// builder refuses many such calls; any error but an Internal one is ignored.
void try_random_op(GraphBuilder& g, std::mt19937& random);

}  // namespace wf
