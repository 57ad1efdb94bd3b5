// The part of the CUDA prelude for loads that land later, and for the roles that share a block.
//
// Whatever orders memory, or writes it behind the compiler's back, clobbers "memory". Spaces are
// spelt `.shared` where sm_80 has the instruction.
#include "core/codegen/prelude.h"

namespace wf {
namespace {

constexpr Piece kPieces[] = {
    {"shared_address", R"(
__device__ __forceinline__ uint32 shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
})"},

    // Mbarriers. An arrival releases and a wait acquires, within the block.

    {"mbarrier_init", R"(
__device__ __forceinline__ void mbarrier_init(int64* barrier, uint32 arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;"
               :: "r"(shared_address(barrier)), "r"(arrivals) : "memory");
})"},

    {"mbarrier_arrive", R"(
__device__ __forceinline__ void mbarrier_arrive(int64* barrier) {
  asm volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }"
               :: "r"(shared_address(barrier)) : "memory");
})"},

    {"mbarrier_arrive_after_moves", R"(
// With .noinc this is one of the arrivals that the mbarrier was initialised to expect.
__device__ __forceinline__ void mbarrier_arrive_after_moves(int64* barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];"
               :: "r"(shared_address(barrier)) : "memory");
})"},

    {"mbarrier_expect_bytes", R"(
__device__ __forceinline__ void mbarrier_expect_bytes(int64* barrier, uint32 bytes) {
  asm volatile("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [%0], %1;"
               :: "r"(shared_address(barrier)), "r"(bytes) : "memory");
})"},

    {"mbarrier_await", R"(
// try_wait may sleep, but gives up after a time.
__device__ __forceinline__ void mbarrier_await(int64* barrier, uint32 parity) {
  uint32 passed;
  do {
    asm volatile("{ .reg .pred p; "
#if __CUDA_ARCH__ >= 900
                 "mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; "
#else
                 "mbarrier.test_wait.parity.shared.b64 p, [%1], %2; "
#endif
                 "selp.u32 %0, 1, 0, p; }"
                 : "=r"(passed) : "r"(shared_address(barrier)), "r"(parity) : "memory");
  } while (!passed);
})"},

    // Mbarriers that the other blocks of a cluster store towards.

    {"publish_mbarriers", R"(
// This makes a relaxed arrival at the cluster's barrier release their initialisation, and no more.
__device__ __forceinline__ void publish_mbarriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
})"},

    {"push_to_peer", R"(
// Starts a store to another block's shared memory, whose bytes count towards its own `barrier`.
template <typename T>
__device__ __forceinline__ void push_to_peer(const void* own, uint32 rank, T value, int64* barrier) {
  const uint32 to = peer_address(own, rank), counter = peer_address(barrier, rank);
  uint32 w[4] = {};
  memcpy(w, &value, sizeof(T));
  if constexpr (sizeof(T) == 4) {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %2, [%1];"
                 :: "r"(to), "r"(counter), "r"(w[0]) : "memory");
  } else if constexpr (sizeof(T) == 8) {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 "
                 "[%0], {%2, %3}, [%1];"
                 :: "r"(to), "r"(counter), "r"(w[0]), "r"(w[1]) : "memory");
  } else {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 "
                 "[%0], {%2, %3, %4, %5}, [%1];"
                 :: "r"(to), "r"(counter), "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]) : "memory");
  }
})"},

    {"mbarrier_arrive_at_peer", R"(
// It tells the peer that this block has read something, and brings it no data.
__device__ __forceinline__ void mbarrier_arrive_at_peer(int64* barrier, uint32 rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];"
               :: "r"(peer_address(barrier, rank)) : "memory");
})"},

    {"mbarrier_await_peers", R"(
// An acquire of all memory empties the L1 cache, and peers push only to shared memory.
__device__ __forceinline__ void mbarrier_await_peers(int64* barrier, uint32 parity) {
  uint32 passed;
  do {
    asm volatile("{ .reg .pred p; "
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
                 "mbarrier.try_wait.parity.relaxed.cluster.shared::cta.b64 p, [%1], %2; "
                 "fence.acquire.sync_restrict::shared::cluster.cluster; "
#else
                 "mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], %2; "
#endif
                 "selp.u32 %0, 1, 0, p; }"
                 : "=r"(passed) : "r"(shared_address(barrier)), "r"(parity) : "memory");
  } while (!passed);
})"},

    // Each thread's own loads.

    {"async_move", R"(
// Only 16 bytes may go past the L1 cache.
template <int Bytes>
__device__ __forceinline__ void async_move(void* to, const void* from) {
  if constexpr (Bytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 :: "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;"
                 :: "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)), "n"(Bytes)
                 : "memory");
  }
})"},

    {"commit_moves", R"(
__device__ __forceinline__ void commit_moves() {
  asm volatile("cp.async.commit_group;" ::: "memory");
})"},

    {"await_moves", R"(
template <int Pending>
__device__ __forceinline__ void await_moves() {
  asm volatile("cp.async.wait_group %0;" :: "n"(Pending) : "memory");
})"},

    // The copy engine's loads. A block's own shared addresses are also addresses in its cluster,
    // and only later versions of PTX take .shared::cta for their destination.

    {"proxy_fence", R"(
// Orders both data and mbarriers in shared memory with the copy engine, if there is one.
__device__ __forceinline__ void proxy_fence() {
#if __CUDA_ARCH__ >= 900
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
})"},

    {"bulk_move", R"(
template <typename T>
__device__ __forceinline__ void bulk_move(T* to, const T* from, uint32 count, int64* barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
               "[%0], [%1], %2, [%3];"
               :: "r"(shared_address(to)), "l"(__cvta_generic_to_global(from)),
                  "r"(count * uint32(sizeof(T))), "r"(shared_address(barrier)) : "memory");
})"},

    {"TensorMap", R"(
struct alignas(64) TensorMap { uint64 opaque[16]; };)"},

    {"prefetch_map", R"(
__device__ __forceinline__ void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" :: "l"(&map));
})"},

    {"tensor_move", R"(
// The engine reads the map from the kernel's parameters, by its generic address.
template <typename... Origin>
__device__ __forceinline__ void tensor_move(void* to, const TensorMap& map, int64* barrier,
                                            Origin... origin) {
  const int32 at[5] = {int32(origin)...};
#define WF_TENSOR_MOVE(rank, coordinates)                                                      \
  if constexpr (sizeof...(origin) == rank)                                                     \
    asm volatile("cp.async.bulk.tensor." #rank "d.shared::cluster.global.tile"                 \
                 ".mbarrier::complete_tx::bytes [%0], [%1, {" coordinates "}], [%2];"          \
                 :: "r"(shared_address(to)), "l"(&map), "r"(shared_address(barrier)),          \
                    "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]) : "memory")
  WF_TENSOR_MOVE(1, "%3");
  WF_TENSOR_MOVE(2, "%3, %4");
  WF_TENSOR_MOVE(3, "%3, %4, %5");
  WF_TENSOR_MOVE(4, "%3, %4, %5, %6");
  WF_TENSOR_MOVE(5, "%3, %4, %5, %6, %7");
})"},

    {"tensor_move_to_cluster", R"(
template <int Blocks, typename... Origin>
__device__ __forceinline__ void tensor_move_to_cluster(void* to, const TensorMap& map,
                                                       int64* barrier, Origin... origin) {
  const int32 at[5] = {int32(origin)...};
#define WF_TENSOR_MULTICAST(rank, coordinates)                                                 \
  if constexpr (sizeof...(origin) == rank)                                                     \
    asm volatile("cp.async.bulk.tensor." #rank "d.shared::cluster.global.tile"                 \
                 ".mbarrier::complete_tx::bytes.multicast::cluster "                           \
                 "[%0], [%1, {" coordinates "}], [%2], %3;"                                    \
                 :: "r"(shared_address(to)), "l"(&map), "r"(shared_address(barrier)),          \
                    "h"(uint16((1 << Blocks) - 1)),                                            \
                    "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]) : "memory")
  WF_TENSOR_MULTICAST(1, "%4");
  WF_TENSOR_MULTICAST(2, "%4, %5");
  WF_TENSOR_MULTICAST(3, "%4, %5, %6");
  WF_TENSOR_MULTICAST(4, "%4, %5, %6, %7");
  WF_TENSOR_MULTICAST(5, "%4, %5, %6, %7, %8");
})"},

    // The copy engine's stores.

    {"tensor_store", R"(
template <typename... Origin>
__device__ __forceinline__ void tensor_store(const TensorMap& map, const void* from,
                                             Origin... origin) {
  const int32 at[5] = {int32(origin)...};
#define WF_TENSOR_STORE(rank, coordinates)                                                     \
  if constexpr (sizeof...(origin) == rank)                                                     \
    asm volatile("cp.async.bulk.tensor." #rank "d.global.shared::cta.tile.bulk_group "         \
                 "[%0, {" coordinates "}], [%1];"                                              \
                 :: "l"(&map), "r"(shared_address(from)),                                      \
                    "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]) : "memory")
  WF_TENSOR_STORE(1, "%2");
  WF_TENSOR_STORE(2, "%2, %3");
  WF_TENSOR_STORE(3, "%2, %3, %4");
  WF_TENSOR_STORE(4, "%2, %3, %4, %5");
  WF_TENSOR_STORE(5, "%2, %3, %4, %5, %6");
})"},

    {"commit_stores", R"(
__device__ __forceinline__ void commit_stores() {
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
})"},

    {"await_stores", R"(
template <int Pending>
__device__ __forceinline__ void await_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(Pending) : "memory");
})"},

    // Roles.

    {"named_barrier", R"(
// The id lies from First to Last. Given one in a register, ptxas would reserve all 16 barriers,
// which leaves room for 4 blocks on a multiprocessor, and on some for 1.
template <int Threads, int First, int Last = First>
__device__ __forceinline__ void named_barrier(int id = First) {
  if constexpr (First < Last) {
    if (id != First) return named_barrier<Threads, First + 1, Last>(id);
  }
  asm volatile("barrier.sync %0, %1;" :: "n"(First), "n"(Threads) : "memory");
})"},

    {"elect_one", R"(
__device__ __forceinline__ bool elect_one() {
  uint32 chosen;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(chosen));
  return chosen;
})"},

    {"raise_registers", R"(
template <int Count>
__device__ __forceinline__ void raise_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(Count) : "memory");
})"},

    {"lower_registers", R"(
template <int Count>
__device__ __forceinline__ void lower_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(Count) : "memory");
})"},
};

}  // namespace

std::span<const Piece> async_pieces() { return kPieces; }

}  // namespace wf
