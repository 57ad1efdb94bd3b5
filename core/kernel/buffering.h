// What a tile-level kernel says about circular buffering, for lowering to carry out.
#pragma once

#include <optional>
#include <vector>

#include "core/index/guard.h"

namespace wf {

constexpr int kWarpGroupSize = 128;  // threads

enum class Buffering { None, Pipelined, WarpSpecialized };
enum class LoadKind { Plain, CpAsync, Bulk, Tma };
enum class Tail { Epilogue, Predicated };
enum class SlotRelease { BlockSync, Mbarrier };
enum class ThreadAxis { X, Y, Z };

constexpr bool uses_engine(LoadKind load) { return load >= LoadKind::Bulk; }

// How a loop's streamed loads run ahead of it.
struct RingPlan {
  Buffering buffering = Buffering::None;
  LoadKind load = LoadKind::Plain;
  int stages = 2;
  int prefetch = 1;  // steps, from 0 to stages - 1
  bool cache_in_registers = false;
  Tail tail = Tail::Epilogue;                         // if it is pipelined
  SlotRelease slot_release = SlotRelease::BlockSync;  // if so, and the engine loads
  std::vector<int> issuers = {0};  // the warps among which the engine's loads are dealt out
};

// For each thread of a role.
struct RegisterCounts {
  int async;
  int compute;
};

// How a block is shared out, if any loop is warp-specialized.
struct RolePlan {
  ThreadAxis axis = ThreadAxis::X;  // that grows by the async group
  std::optional<RegisterCounts> registers;
  int compute_groups = 1;  // equal runs of whole warps
  bool ping_pong = false;  // two such groups take the steps of the outermost loop in turn
};

// A tile as a box in an array with strides. All but the origins are in terms of the sizes.
struct Window {
  struct Dimension {
    Index extent;
    Index stride;
    Index origin;
    int64_t edge;  // of the tile, whose axes run through the dimensions in order
  };
  Index offset;
  std::vector<Dimension> dimensions;  // fastest first
  Guard guard;                        // what the load asks beyond the extents
};

}  // namespace wf
