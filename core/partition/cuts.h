#pragma once

#include <vector>

#include "core/partition/landings.h"
#include "core/partition/products.h"
#include "core/schedule/target.h"

namespace wf {

// For each value, whether those who use it should start from its copy in memory: folds, stored
// Puts, what would otherwise read memory after a Put has changed it, values that cost more to
// recompute than to store, those that matrix products ask for, and enough others to keep every
// region small. It errs towards cutting, because fusion removes the cuts that turn out not to pay.
std::vector<bool> choose_cuts(const Graph& graph, const Sizes& sizes,
                              const std::vector<bool>& on_host,
                              const std::vector<Landing>& landings, const Products& products,
                              const Target& target);

}  // namespace wf
