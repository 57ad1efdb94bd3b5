// From part of a graph to a region.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "core/graph/sizes.h"
#include "core/region/region.h"

namespace wf {

// A value's elements in memory. The caller numbers the pieces of memory as it likes, and likewise
// the contents, of which a piece may hold one after another.
struct Storage {
  int memory;
  int contents;
  Tensor tensor;
  std::vector<int64_t> strides;
};

struct Result {
  ValueId value;
  const Storage* storage;
  // The value is a Put, and the storage holds its x, so only its values are stored.
  bool scatters = false;
  Combine combine = Combine::Replace;
};

// Where a region gets a value from.
struct Computed {};
struct FromHost {};
using Source = std::variant<Computed, FromHost, const Storage*>;

struct Subgraph {
  const Graph& graph;
  const Sizes& sizes;
  std::vector<Result> results;  // each has something to store
  std::function<Source(ValueId)> source_of;
  bool divisible;  // whether smaller regions could do the work instead
  bool batch_invariant = false;
};

struct BoundRegion {
  Region region;
  std::vector<int> memories;     // for each tensor
  std::vector<int> reads;        // the contents that it loads
  std::vector<ValueId> scalars;  // for each scalar
  std::vector<ValueId> values;   // that it computes, in order
};

// Why the results cannot share a launch.
struct Refusal {
  std::string reason;
};

// A region past either limit is refused: NVRTC's time grows with the nodes, and a kernel's
// parameters must fit in 4 KB.
constexpr int kMaxRegionNodes = 1024;
constexpr int kMaxRegionTensors = 64;
// So is one with more reductions and scans: each takes registers and shared memory, and each pass
// of a loop computes again what earlier ones did.
constexpr int kMaxRegionFolds = 32;
constexpr bool parameters_fit(size_t tensors, size_t scalars) {
  return tensors + scalars / 4 <= kMaxRegionTensors;
}

// An indivisible subgraph, which has one result and no reduction, scan or stored Put on the way to
// it, is never refused within the limits.
std::variant<BoundRegion, Refusal> build_region(const Subgraph& subgraph);

}  // namespace wf
