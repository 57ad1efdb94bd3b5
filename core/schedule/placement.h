// Where a region's indices and nodes lie in a tiling.
#pragma once

#include <cstdint>
#include <vector>

#include "core/region/moments.h"
#include "core/schedule/tiling.h"

namespace wf {

// Bit i stands for the i-th axis of the tiling's layout.
using TileAxes = uint32_t;

class Placement {
 public:
  struct Traits {
    TileAxes axes = 0;  // that the node varies along
    // How many of each kind lie on the way to it, one after another.
    int pass = 0;                  // folds along the loop
    int phase = 0;                 // since then, reductions within a tile
    int round = 0;                 // lookups and scans, which need whole tiles of what they read
    std::optional<Moment> moment;  // that it is, if the pass that finds its centre can make it too
  };

  Placement(const Region& region, const Tiling& tiling);

  const Traits& operator[](NodeId id) const { return traits_[id]; }

  // In terms of the tiling. A guard also keeps within the region, along its own axes and `also`.
  Index place(const Index& index) const { return substitute(index, tiling_.coordinates); }
  Guard place(const Guard& guard, AxisSet also = 0) const;
  Access place(const Access& access) const;
  // With a guard that lets each point of the store's axes through once.
  Access place(const Store& store) const;

  // The axes that a placed access varies along, by itself or through its lookups.
  TileAxes axes_of(const Access& placed) const;
  TileAxes axes_covering(AxisSet set) const;
  Layout layout_of(TileAxes axes) const;
  Layout layout_of_node(NodeId id) const { return layout_of(traits_[id].axes); }
  int64_t registers_of(NodeId id) const { return layout_of_node(id).count(Unit::Register); }

 private:
  TileAxes axes_of(const Guard& guard, const Index& index = 0) const;
  Traits traits_of(NodeId id) const;
  void follow_loop(NodeId id, Traits& traits) const;

  const Region& region_;
  const Tiling& tiling_;
  std::vector<Index> tile_axes_;
  std::vector<AxisSet> node_axes_;  // if there is a loop
  std::vector<Traits> traits_;
};

}  // namespace wf
