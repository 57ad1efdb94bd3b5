#include "core/kernel/verify_async.h"

namespace wf {
namespace {

constexpr int kMaxArrivals = (1 << 20) - 1;
constexpr int kDescriptorReach = 1 << 18;  // bytes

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
  } else if (map.is_swizzled && bytes != kLineBytes) {
    at.reject("a swizzled box of {} has a first edge of {} bytes, not {}", tensor.name, bytes,
              kLineBytes);
  }
}

// Of a TensorMove or a TensorStore.
void check_box(const VerifyContext& at, const auto& move, BufferId id, const Index& index) {
  if (!has_position(at.kernel().tensor_maps, move.map)) at.reject("there is no map {}", move.map);
  const TensorMap& map = at.kernel().tensor_maps[move.map];
  const Buffer& shared = at.buffer_in(Space::Shared, id);
  at.expect_dtype(at.buffer(map.tensor).name, at.buffer(map.tensor).dtype, shared.dtype);
  at.expect_aligned(shared, map.is_swizzled ? kSwizzleBytes : kBoxAlignment);
  if (map.is_swizzled != shared.is_swizzled) {
    at.reject("only one of the map and {} is swizzled", shared.name);
  }
  if (move.origin.size() != map.dimensions.size()) {
    at.reject("it gives {} coordinates for {} dimensions", move.origin.size(),
              map.dimensions.size());
  }
  for (const Index& coordinate : move.origin) at.use(coordinate);
  at.use(index);
}

void check_pending(const VerifyContext& at, int pending) {
  if (pending < 0) at.reject("{} groups cannot be pending", pending);
}

const Buffer& swizzled(const VerifyContext& at, BufferId id) {
  const Buffer& buffer = at.buffer_in(Space::Shared, id);
  if (!buffer.is_swizzled) at.reject("{} is not swizzled", buffer.name);
  return buffer;
}

void check_totals(const VerifyContext& at, const std::vector<BufferId>& totals) {
  for (const BufferId id : totals) at.expect_dtype("a total", at.registers(id).dtype, DType::F32);
}

// Factors of 8 bits may differ in their dtypes.
void check_factors(const VerifyContext& at, DType a, DType b, int fewest_bytes) {
  if (!is_float(a) || !is_float(b) || size_of(a) < fewest_bytes || size_of(a) > 2 ||
      (size_of(a) == 1 ? size_of(b) != 1 : a != b)) {
    at.reject("it cannot multiply {} and {}", name_of(a), name_of(b));
  }
}

void check_product(const VerifyContext& at, const std::vector<BufferId>& totals, BufferId a,
                   BufferId b) {
  if (totals.empty()) at.reject("it has no total");
  check_totals(at, totals);
  check_factors(at, swizzled(at, a).dtype, swizzled(at, b).dtype, 1);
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
  if (!copy.streams && at.buffer(copy.to).space != Space::Global) {
    at.reject("it has a window, but does not stream");
  }
  at.use(copy.window->offset);
  at.use(copy.window->guard);
  for (const Window::Dimension& dimension : copy.window->dimensions) {
    for (const Index& index : {dimension.extent, dimension.stride, dimension.origin}) at.use(index);
  }
}

void check_matrix_load(const VerifyContext& at, const Copy& copy) {
  if (!copy.window || copy.window->dimensions.size() < 2 || !copy.guard.always()) {
    at.reject("a matrix takes only a whole window of two dimensions or more");
  }
  if (copy.to_cluster) at.expect_cluster();
  at.expect_dtype("the tensor", at.buffer(copy.from).dtype, swizzled(at, copy.to).dtype);
  at.use(copy.address);
  check_streaming(at, copy);
}

void check_async(const VerifyContext& at, const SharedMma& mma) {
  if (const DType dtype = swizzled(at, mma.a).dtype; size_of(dtype) <= 2) {
    check_product(at, mma.totals, mma.a, mma.b);
  } else {
    if (!mma.by_warps || !is_float(dtype)) at.reject("it cannot multiply {}", name_of(dtype));
    at.expect_dtype("a factor", swizzled(at, mma.b).dtype, dtype);
    for (const BufferId id : mma.totals) at.expect_dtype("a total", at.registers(id).dtype, dtype);
  }
  const std::optional<SharedMatrix>& a = at.buffer(mma.a).matrix;
  const std::optional<SharedMatrix>& b = at.buffer(mma.b).matrix;
  if (!a || !b || a->depth != b->depth) at.reject("its factors are not matrices of one depth");
  for (const BufferId id : mma.totals) {
    const Layout& layout = at.buffer(id).layout;
    if (layout.size() / layout.count(Unit::Block) * std::ssize(mma.totals) !=
        int64_t{a->side} * b->side) {
      at.reject("{} is not its share of {} by {} sums", at.buffer(id).name, a->side, b->side);
    }
  }
  at.use(mma.a_start);
  at.use(mma.b_start);
}

void check_async(const VerifyContext& at, const InitMbarrier& init) {
  at.use(init.mbarrier);
  use_within(at, "the count of arrivals", init.arrivals, {1, kMaxArrivals});
}

void check_async(const VerifyContext& at, const Arrive& arrive) {
  at.use(arrive.mbarrier);
  if (!arrive.peer) return;
  at.expect_cluster();
  at.use(*arrive.peer);
  if (arrive.after != Arrive::After::Accesses) at.reject("async moves cannot arrive at a peer");
}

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
  check_pending(at, await.pending);
}

void check_async(const VerifyContext& at, const BulkMove& move) {
  check_ends(at, move, kBulkAlignment);
  at.use(move.count);
  at.use(move.mbarrier);
}

void check_async(const VerifyContext& at, const TensorMove& move) {
  check_box(at, move, move.to, move.to_index);
  at.use(move.mbarrier);
  if (move.to_cluster) at.expect_cluster();
}

void check_async(const VerifyContext& at, const TensorStore& store) {
  check_box(at, store, store.from, store.from_index);
}

void check_async(const VerifyContext& at, const AwaitStores& await) {
  check_pending(at, await.pending);
}

void check_async(const VerifyContext& at, const GroupMma& mma) {
  check_product(at, mma.totals, mma.a.buffer, mma.b.buffer);
  const int64_t step = kMmaColumnStep * std::ssize(mma.totals);
  if (mma.columns < step || mma.columns > kMaxMmaColumns || mma.columns % step != 0) {
    at.reject("{} columns are not a multiple of {} up to {}", mma.columns, step, kMaxMmaColumns);
  }
  at.use_register(mma.index);
  for (const MatrixDescriptor* factor : {&mma.a, &mma.b}) {
    at.expect_aligned(at.buffer(factor->buffer), kSwizzleBytes);
    at.use(factor->index);
    if (factor->is_transposed && size_of(at.buffer(factor->buffer).dtype) != 2) {
      at.reject("only a factor of 16 bits can be transposed");
    }
    for (const int bytes : {factor->leading_bytes, factor->stride_bytes}) {
      if (bytes < 0 || bytes >= kDescriptorReach || bytes % kSwizzleBytes != 0) {
        at.reject("{} bytes are not a multiple of {} below {}", bytes, kSwizzleBytes,
                  kDescriptorReach);
      }
    }
  }
}

void check_async(const VerifyContext& at, const FenceMmas& fence) {
  check_totals(at, fence.totals);
}

void check_async(const VerifyContext& at, const AwaitMmas& await) {
  check_pending(at, await.pending);
  check_totals(at, await.totals);
}

void check_async(const VerifyContext& at, const FragmentMove& move) {
  const bool loads = at.buffer(move.to).space == Space::Registers;
  const Buffer& shared = swizzled(at, loads ? move.from : move.to);
  at.expect_dtype(shared.name, shared.dtype, at.registers(loads ? move.to : move.from).dtype);
  if (size_of(shared.dtype) != 2) at.reject("the elements of {} are not of 16 bits", shared.name);
  if (move.transposes && !loads) at.reject("only a load transposes");
  at.expect_aligned(shared, kSwizzleBytes);
  at.use(loads ? move.from_index : move.to_index);
  at.use_register(loads ? move.to_index : move.from_index);
}

void check_async(const VerifyContext& at, const WarpMma& mma) {
  check_totals(at, {mma.total});
  check_factors(at, at.registers(mma.a).dtype, at.registers(mma.b).dtype, 2);
  for (const Index& index : {mma.index, mma.a_index, mma.b_index}) at.use_register(index);
}

void check_async(const VerifyContext& at, const NamedBarrier& barrier) {
  use_within(at, "the id", barrier.id, NamedBarrier::kIds);
  if (barrier.threads <= 0 || barrier.threads % kWarpSize != 0) {
    at.reject("{} threads are not whole warps", barrier.threads);
  }
}

void check_async(const VerifyContext& at, const SetRegisters& set) {
  if (at.kernel().launch_registers == 0) at.reject("the kernel has no launch_registers");
  if (!is_register_count(set.count)) at.reject("{} {}", set.count, kNoRegisterCount);
}

}  // namespace wf
