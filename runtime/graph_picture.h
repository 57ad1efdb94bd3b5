// The graph as a plan runs it: a row for each op, in launch order, between the inputs and outputs.
// A value's edges run down a lane of their own, so no two ops overlap however large the graph is.
#pragma once

#include <string>
#include <vector>

#include "core/partition/partition.h"
#include "runtime/signature.h"

namespace wf {

struct GraphPicture {
  // Kernels that would start past this are left out.
  static constexpr size_t kMostRows = 2000;

  struct Row {
    std::string label;  // "input 0 ("x")", "divide(_, 4096)"
    std::string type;
    std::string origin;            // the composite that it is part of, if any
    std::vector<size_t> operands;  // earlier rows
    size_t lane = 0;
  };

  // Round the rows that one kernel computes, or the kernels of one split.
  struct Outline {
    size_t first_kernel = 0;
    size_t end_kernel = 0;
    size_t first_row = 0;
    size_t end_row = 0;
  };

  GraphPicture() = default;
  GraphPicture(const Graph& graph, const Signature& signature, const Sizes& sizes,
               const Partition& partition);

  std::vector<Row> rows;
  std::vector<Outline> outlines;
  size_t lanes = 0;
};

}  // namespace wf
