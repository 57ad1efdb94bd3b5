// Whether a product's epilogue fits in a thread's registers beside the sums. It is an estimate,
// since only ptxas knows.
#pragma once

#include <set>

#include "core/kernel/kernel.h"
#include "core/schedule/contraction.h"
#include "core/schedule/schedule.h"

namespace wf {

struct EpilogueRoom {
  bool fits;
  std::set<int> early_tensors;  // whose loads have room to arrive while the sums are made
};

// The warp groups that compute.
struct MatmulCrew {
  int groups;
  bool ping_pong;
  bool by_warps;  // they load the factors too

  int threads_for_tile() const { return (ping_pong ? 1 : groups) * kWarpGroupSize; }
};

EpilogueRoom epilogue_room(const Region& region, const Contraction& whole, const MatmulTile& tile,
                           const MatmulCrew& crew);

}  // namespace wf
