// The thread statements for loads that land in shared memory later, and for waiting on them.
// Indices and counts are in elements.
#pragma once

#include <optional>
#include <vector>

#include "core/kernel/buffer.h"

namespace wf {

// Mbarriers -----------------------------------------------------------------------------------

// A phase completes, and the next begins, when all its arrivals and expected bytes have come.
struct Mbarrier {
  BufferId buffer;
  Index index;
};

// Begins phase 0. Other threads may use it after a barrier, and the copy engine after a ProxyFence.
struct InitMbarrier {
  Mbarrier mbarrier;
  int arrivals;  // in each phase
};

// Lets every thread of the cluster use the mbarriers that this one has initialised, once the
// Rendezvous that follows has ended.
struct PublishMbarriers {};

// Arrives after the thread's accesses so far, or else whenever its AsyncMoves so far have landed.
struct Arrive {
  enum class After { Accesses, AsyncMoves };
  Mbarrier mbarrier;
  After after = After::Accesses;
  std::optional<Index> peer;  // the rank whose mbarrier it is, if that may be another block's
};

// Adds to the bytes that the current phase waits for.
struct ExpectBytes {
  Mbarrier mbarrier;
  Index bytes;
};

// Waits while the current phase has this parity, so 1 passes at once in phase 0. What came before
// the completed phase's arrivals, and the bytes that it counted, are then in order.
struct AwaitPhase {
  Mbarrier mbarrier;
  Index parity;            // 0 or 1
  bool for_peers = false;  // whether other blocks' stores count towards it
};

// Each thread's own loads (cp.async) -----------------------------------------------------------

constexpr int kSmallestAsyncBytes = 4;

// Starts to move 4, 8 or 16 bytes from global to shared memory. Both ends are aligned to that.
struct AsyncMove {
  BufferId to;
  Index to_index;
  BufferId from;
  Index from_index;
  int count;
};

// Makes a group, which may be empty, of the thread's AsyncMoves that are in none yet.
struct CommitMoves {};

// Waits for all the thread's groups but the latest `pending`.
struct AwaitMoves {
  int pending;
};

// The copy engine's loads (TMA), from sm_90 on --------------------------------------------------

constexpr int kBulkAlignment = 16;  // bytes
constexpr int kBoxAlignment = 128;  // bytes, in shared memory
constexpr int kMaxBoxEdge = 256;    // elements
constexpr int kMaxTensorMapRank = 5;

// The engine is not ordered with threads' own accesses to shared memory, unless one of these lies
// on the way from the access to the start of the load.
struct ProxyFence {};

// Starts to move a run of elements from global to shared memory, whose bytes count towards the
// mbarrier. Both ends and the size, which is not 0, are multiples of kBulkAlignment.
struct BulkMove {
  BufferId to;
  Index to_index;
  BufferId from;
  Index from_index;
  Index count;
  Mbarrier mbarrier;
};

// Part of a global buffer, as the engine sees it. The indices are in terms of the kernel's sizes.
// The first element's address, each later stride and the box's first edge are multiples of
// kBulkAlignment bytes.
struct TensorMap {
  struct Dimension {
    Index extent;
    Index stride;  // positive, and 1 for the first
    int box;       // the edge of what one load takes
    bool operator==(const Dimension&) const = default;
  };
  BufferId tensor;
  Index offset;
  std::vector<Dimension> dimensions;  // fastest first
  bool is_swizzled = false;           // in shared memory; the box's first edge is then one line
  bool operator==(const TensorMap&) const = default;
};

// Starts to move one box of a tensor map to shared memory, where it lies densely. What is past an
// extent is not read, and gives zeros. The whole box's bytes count towards the mbarrier.
struct TensorMove {
  BufferId to;
  Index to_index;
  int map;
  std::vector<Index> origin;  // for each dimension; none is negative
  Mbarrier mbarrier;
  bool to_cluster = false;  // it goes to every block, and counts towards that mbarrier of each
};

// The copy engine's stores ----------------------------------------------------------------------

// Starts to move one box from shared memory to a tensor map. What is past an extent is left out.
struct TensorStore {
  int map;
  std::vector<Index> origin;
  BufferId from;
  Index from_index;
};

// Makes a group of the thread's TensorStores that are in none yet.
struct CommitStores {};

// Waits until all the thread's groups but the latest `pending` have read their shared memory.
struct AwaitStores {
  int pending;
};

}  // namespace wf
