// A region as the matmul family sees it: products of matrices that lie in memory as they are.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "core/region/region.h"

namespace wf {

struct Contraction {
  struct Factor {
    NodeId load;
    bool is_transposed;  // it is dense along its side, and not along the depth
  };
  struct Product {
    NodeId sum;
    Factor a;  // along the rows
    Factor b;  // along the columns
  };

  // One axis each. If the first store is dense along one side, that is the columns.
  AxisSet rows;
  AxisSet columns;
  AxisSet depth;
  AxisSet planes;  // all the others, each point of which has products of its own
  std::vector<Product> products;
  int element_bytes;     // of every factor
  bool has_maps = true;  // whether the copy engine can load every factor

  // How many different ones the products have on that side.
  int count_factors(Factor Product::* side) const;
  bool has_transposed(Factor Product::* side) const;
  // With the rows as the columns, and the columns as the rows.
  Contraction turned() const;
};

// Registers. Of fp8, each step's sums are held beside the totals.
inline int words_for_each_sum(int element_bytes) {
  return element_bytes == 1 || element_bytes == 8 ? 2 : 1;
}

// Or why the region is none. A canonical region gives the same answer as the one that it came from,
// if its facts have vectors of 16 bytes along the depth.
std::variant<Contraction, std::string> contraction_of(const Region& region);

}  // namespace wf
