// A matrix product is the Sum of a Multiply whose factors are each broadcast along an axis of the
// other, whatever op it came from. It does far more work than it moves bytes, so the bytes alone
// would misjudge what to fuse with it.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/region/build.h"

namespace wf {

struct Product {
  int64_t multiplications;
  // Where its computed factors and its narrowed result are best stored, if they are stored.
  std::vector<ValueId> cuts;
  // Those of the cuts that its own kernel must load, and not compute.
  std::vector<ValueId> loaded;
};

using Products = std::map<ValueId, Product>;  // by the Sum

Products find_products(const Graph& graph, const Sizes& sizes);

// A region with a product may hold only an elementwise epilogue, the factors that are not
// `loaded`, and a second product that shares a factor with the first and meets it in the epilogue.
std::optional<Refusal> refuse_beside_products(const Products& products, const BoundRegion& bound);

}  // namespace wf
