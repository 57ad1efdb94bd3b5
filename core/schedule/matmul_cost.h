// How long a product takes on a Hopper card, roughly, for each way to cut it up.
#pragma once

#include <cstdint>

#include "core/schedule/schedule.h"
#include "core/schedule/target.h"

namespace wf {

struct MatmulProblem {
  int64_t rows, columns, depth, planes;
  int products;
  int row_factors, column_factors;  // the different ones
  int element_bytes;
  int64_t operations;     // of the epilogue, for each result
  bool by_warps = false;  // which load their own factors, and use mma.sync
};

struct MatmulCut {
  MatmulTile tile;
  int cluster = 1;
  int parts = 1;  // of the depth
  bool ping_pong = false;
};

// The bytes of one step's factors.
int64_t slot_bytes(const MatmulProblem& problem, const MatmulTile& tile);

double matmul_nanoseconds(const MatmulProblem& problem, const MatmulCut& cut, const Target& target);

}  // namespace wf
