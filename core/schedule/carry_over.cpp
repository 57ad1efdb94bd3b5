#include "core/schedule/carry_over.h"

#include <algorithm>
#include <functional>

#include "core/schedule/walk_nodes.h"

namespace wf {
namespace {

// Norm backward carries two floats in place of three halves, and saves a fifth of its instructions.
constexpr double kMostGrowth = 4.0 / 3;
constexpr int64_t kMostCarriedBytes = 256;  // for each thread
// For a block. A ring needs registers of its own, and with more it spills.
constexpr int64_t kMostBytesBesideRing = 96 << 10;

// The first nodes at which `stops` holds, on the ways back from `nodes`.
std::vector<NodeId> first_behind(const Region& region, const std::vector<NodeId>& nodes,
                                 const std::function<bool(NodeId)>& stops) {
  std::vector<NodeId> found;
  walk_nodes_back(region, nodes, [&](NodeId id) {
    if (!stops(id)) return true;
    found.push_back(id);
    return false;
  });
  return found;
}

}  // namespace

std::vector<NodeId> worth_carrying(const Region& region, const Tiling& tiling,
                                   const Placement& placed, const NodeTiles& tiles,
                                   const std::vector<NodeId>& computed,
                                   const std::vector<NodeId>& later) {
  const auto is_held = [&](NodeId id) {
    const RegionNode& node = region.nodes[id];
    const bool is_load = std::holds_alternative<Load>(node.value);
    return tiles[id] != kNoTile || is_fold(node) ||
           (is_load && std::ranges::binary_search(computed, id));
  };
  // A cast is as well made again, from what takes no more room.
  const auto is_candidate = [&](NodeId id) {
    const auto* apply = std::get_if<Apply>(&region.nodes[id].value);
    return apply != nullptr && apply->op != Op::Cast && std::ranges::binary_search(computed, id);
  };
  const auto bytes_of = [&](const std::vector<NodeId>& nodes) {
    int64_t bytes = 0;
    for (const NodeId id : nodes) {
      const int64_t count = placed.registers_of(id);
      bytes += count > 1 ? count * size_of(region.nodes[id].dtype) : 0;
    }
    return bytes;
  };
  const std::vector<NodeId> held = first_behind(region, later, is_held);
  std::vector<NodeId> carried =
      first_behind(region, later, [&](NodeId id) { return is_held(id) || is_candidate(id); });

  // The CUDA compiler makes its own choice unless something is kept packed.
  const auto is_narrow = [&](NodeId id) { return size_of(region.nodes[id].dtype) < 4; };
  const int64_t bytes = bytes_of(carried);
  const bool has_room =
      bytes <= kMostCarriedBytes &&
      (!tiling.ring || bytes * tiling.threads / tiling.cluster <= kMostBytesBesideRing);
  const bool fits =
      bytes <= bytes_of(held) ||
      (has_room && static_cast<double>(bytes) <= kMostGrowth * static_cast<double>(bytes_of(held)));
  if (!fits || std::ranges::none_of(held, is_narrow)) return {};
  std::erase_if(carried, is_held);
  return carried;
}

}  // namespace wf
