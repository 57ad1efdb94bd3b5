#include "core/kernel/verify_async.h"

namespace wf {
namespace {

constexpr int kMaxArrivals = (1 << 20) - 1;
constexpr int kLastBarrierId = 15;  // 0 is the block's own

// A range may be wider than the values that occur, so only one that misses altogether is wrong.
void use_within(const VerifyContext& at, std::string_view what, const Index& index, Range allowed) {
  at.use(index);
  if (index.range().high < allowed.low || index.range().low > allowed.high) {
    at.reject("{} is {}, and not from {} to {}", what, to_string(index), allowed.low, allowed.high);
  }
}

// Of an AsyncMove or a BulkMove.
void check_ends(const VerifyContext& at, const auto& move, int64_t alignment) {
  const Buffer& to = at.buffer_in(Space::Shared, move.to);
  const Buffer& from = at.buffer_in(Space::Global, move.from);
  at.expect_dtype(from.name, from.dtype, to.dtype);
  at.expect_aligned(to, alignment);
  at.expect_aligned(from, alignment);
  at.use(move.to_index);
  at.use(move.from_index);
}

void check_tensor_map(const VerifyContext& at, const TensorMap& map) {
  const Buffer& tensor = at.buffer_in(Space::Global, map.tensor);
  if (alignment_of(tensor) < kBulkAlignment) {
    at.reject("a map needs alignment {}, but {} is aligned to {}", kBulkAlignment, tensor.name,
              alignment_of(tensor));
  }
  if (map.dimensions.empty() || map.dimensions.size() > kMaxTensorMapRank) {
    at.reject("a map of {} has {} dimensions, and not from 1 to {}", tensor.name,
              map.dimensions.size(), kMaxTensorMapRank);
  }
  for (const Index& number : numbers_of(map)) at.use(number);
  for (const TensorMap::Dimension& dimension : map.dimensions) {
    if (dimension.box < 1 || dimension.box > kMaxBoxEdge) {
      at.reject("a box of {} has the edge {}, and not one from 1 to {}", tensor.name, dimension.box,
                kMaxBoxEdge);
    }
  }
  const TensorMap::Dimension& first = map.dimensions.front();
  if (first.stride != 1) {
    at.reject("a map of {} has the first stride {}, not 1", tensor.name, to_string(first.stride));
  }
  if (const int bytes = first.box * size_of(tensor.dtype); bytes % kBulkAlignment != 0) {
    at.reject("a box of {} has a first edge of {} bytes, which is no multiple of {}", tensor.name,
              bytes, kBulkAlignment);
  }
}

}  // namespace

void check_tensor_maps(const VerifyContext& at) {
  for (const TensorMap& map : at.kernel().tensor_maps) check_tensor_map(at, map);
}

void check_ring(const VerifyContext& at, const RingPlan& ring) {
  if (ring.prefetch < 0 || ring.prefetch >= ring.stages) {
    at.reject("a ring of {} stages cannot load {} steps ahead", ring.stages, ring.prefetch);
  }
}

void check_streaming(const VerifyContext& at, const Copy& copy) {
  if (copy.streams && (at.buffer(copy.from).space != Space::Global || !copy.bindings.empty())) {
    at.reject("only a load from global memory without bindings can stream");
  }
  if (!copy.window) return;
  if (!copy.streams) at.reject("it has a window, but does not stream");
  at.use(copy.window->offset);
  at.use(copy.window->guard);
  for (const Window::Dimension& dimension : copy.window->dimensions) {
    for (const Index& index : {dimension.extent, dimension.stride, dimension.origin}) at.use(index);
  }
}

void check_async(const VerifyContext& at, const InitMbarrier& init) {
  at.use(init.mbarrier);
  use_within(at, "the count of arrivals", init.arrivals, {1, kMaxArrivals});
}

void check_async(const VerifyContext& at, const Arrive& arrive) { at.use(arrive.mbarrier); }

void check_async(const VerifyContext& at, const ExpectBytes& expect) {
  at.use(expect.mbarrier);
  at.use(expect.bytes);
}

void check_async(const VerifyContext& at, const AwaitPhase& await) {
  at.use(await.mbarrier);
  use_within(at, "the parity", await.parity, {0, 1});
}

void check_async(const VerifyContext& at, const AsyncMove& move) {
  const int64_t bytes = int64_t{move.count} * size_of(at.buffer(move.to).dtype);
  if (bytes != 4 && bytes != 8 && bytes != 16) at.reject("{} bytes are not 4, 8 or 16", bytes);
  check_ends(at, move, bytes);
}

void check_async(const VerifyContext& at, const AwaitMoves& await) {
  if (await.pending < 0) at.reject("{} groups cannot be pending", await.pending);
}

void check_async(const VerifyContext& at, const BulkMove& move) {
  check_ends(at, move, kBulkAlignment);
  at.use(move.count);
  at.use(move.mbarrier);
}

void check_async(const VerifyContext& at, const TensorMove& move) {
  if (!has_position(at.kernel().tensor_maps, move.map)) at.reject("there is no map {}", move.map);
  const TensorMap& map = at.kernel().tensor_maps[move.map];
  const Buffer& to = at.buffer_in(Space::Shared, move.to);
  at.expect_dtype(at.buffer(map.tensor).name, at.buffer(map.tensor).dtype, to.dtype);
  at.expect_aligned(to, kBoxAlignment);
  if (move.origin.size() != map.dimensions.size()) {
    at.reject("it gives {} coordinates for {} dimensions", move.origin.size(),
              map.dimensions.size());
  }
  for (const Index& coordinate : move.origin) at.use(coordinate);
  at.use(move.to_index);
  at.use(move.mbarrier);
}

void check_async(const VerifyContext& at, const NamedBarrier& barrier) {
  use_within(at, "the id", barrier.id, {1, kLastBarrierId});
  if (barrier.threads <= 0 || barrier.threads % kWarpSize != 0) {
    at.reject("{} threads are not whole warps", barrier.threads);
  }
}

void check_async(const VerifyContext& at, const SetRegisters& set) {
  if (at.kernel().launch_registers == 0) at.reject("the kernel has no launch_registers");
  if (!is_register_count(set.count)) at.reject("{} {}", set.count, kNoRegisterCount);
}

}  // namespace wf
