#pragma once

#include "core/graph/graph.h"

namespace wf {

enum class Math {
  Fast,     // float32 exp, division and rsqrt may use approximate instructions
  Precise,  // they may not
};

// Whether a product may join a sum as an Fma. Which ones do depends on the graph's fixed sizes, so
// graphs for two batch sizes might differ in it.
enum class Contraction { Allowed, Forbidden };

// Folds constants, merges equal nodes, applies identities that keep every bit, forms Fma and the
// fast ops, and drops what no result needs. The inputs, outputs and updates stay, in order.
// It is the only place that changes how a value is rounded, so a value has the same bits wherever
// a kernel recomputes it.
Graph simplify(const Graph& graph, Math math, Contraction contraction = Contraction::Allowed);

}  // namespace wf
