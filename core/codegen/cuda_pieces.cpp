// The part of the prelude that uses the GPU's own instructions.
//
// The spelling of conversions and of Registers decides what ptxas makes of them. A float is
// narrowed by the two-element cvt with a zero beside it, because the one-element cvt to bfloat16
// becomes F2F, which has a fraction of the rate. Halves are joined by `mov.b32 {a, b}`, because
// ptxas then merges two such conversions and the join into one F2FP, which it does not do for
// shifts and masks. Words are walked by index: NVRTC does not unroll a range-for over claimed
// storage in time, and leaves it in local memory.
#include "core/codegen/prelude.h"
#include "core/codegen/random_piece.h"

namespace wf {
namespace {

constexpr Piece kPieces[] = {
    {"Registers", R"(
// Elements packed in 32-bit words. They stay in registers as long as every index is a constant.
// A U that is wider than T stands for several elements.
template <typename T, int N>
struct Registers {
  uint32 words[(N * sizeof(T) + 3) / 4] = {};

  template <typename U = T>
  __device__ __forceinline__ U get(int i) const {
    const int byte = i * sizeof(T);
    uint32 parts[(sizeof(U) + 3) / 4];
    #pragma unroll
    for (int k = 0; 4 * k < sizeof(U); ++k) parts[k] = words[byte / 4 + k] >> byte % 4 * 8;
    U value;
    memcpy(&value, parts, sizeof(U));
    return value;
  }

  template <typename U>
  __device__ __forceinline__ void set(int i, U value) {
    const int byte = i * sizeof(T);
    uint32* word = &words[byte / 4];
    uint32 parts[(sizeof(U) + 3) / 4] = {};
    memcpy(parts, &value, sizeof(U));
    if constexpr (sizeof(U) == 1) {
      *word = __byte_perm(*word, parts[0], 0x3210 + ((4 - byte % 4) << byte % 4 * 4));
    } else if constexpr (sizeof(U) == 2) {
      uint16 low, high;
      asm("mov.b32 {%0, %1}, %2;" : "=h"(low), "=h"(high) : "r"(*word));
      if (byte % 4 == 0) low = parts[0];
      else high = parts[0];
      asm("mov.b32 %0, {%1, %2};" : "=r"(*word) : "h"(low), "h"(high));
    } else {
      #pragma unroll
      for (int k = 0; 4 * k < sizeof(U); ++k) word[k] = parts[k];
    }
  }
};)"},

    {"Loose", R"(
// Elements that have a register each.
template <typename T, int N>
struct Loose {
  T elements[N] = {};
  __device__ __forceinline__ T get(int i) const { return elements[i]; }
  __device__ __forceinline__ void set(int i, T value) { elements[i] = value; }
};)"},

    {"Storage", R"(
template <int Bytes, int Alignment>
struct alignas(Alignment < 4 ? 4 : Alignment) Storage {
  uint32 words[(Bytes + 3) / 4];
};)"},

    {"claim", R"(
// Starts from zeros, so that setting half a word does not keep the last holder's values alive.
template <typename T, int N, typename AnyStorage>
__device__ __forceinline__ Registers<T, N>& claim(AnyStorage& storage) {
  return *new (&storage) Registers<T, N>;
})"},

    {"keep_packed", R"(
// Copies each word to itself, so that the compiler drops what it has unpacked. An empty asm would
// not do: it leaves nothing in the PTX, and ptxas would find the earlier values again.
template <typename T, int N>
__device__ __forceinline__ void keep_packed(Registers<T, N>& buffer) {
  #pragma unroll
  for (int k = 0; 4 * k < N * sizeof(T); ++k) {
    asm volatile("prmt.b32 %0, %0, 0, 0x3210;" : "+r"(buffer.words[k]));
  }
})"},

    {"prefetch", R"(
__device__ __forceinline__ void prefetch(const void* element) {
  asm volatile("prefetch.global.L2 [%0];" :: "l"(element));
})"},

    {"shuffle_xor", R"(
template <typename T>
__device__ T shuffle_xor(T value, int mask) {
  uint32 words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
  for (uint32& word : words) word = __shfl_xor_sync(0xffffffff, word, mask);
  memcpy(&value, words, sizeof(T));
  return value;
})"},

    // Clusters. These barriers are `.aligned`: a warp's lanes must reach them together.

    {"cluster_arrive", R"(
__device__ void cluster_arrive() { asm volatile("barrier.cluster.arrive.relaxed.aligned;"); })"},

    {"cluster_wait", R"(
__device__ void cluster_wait() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); })"},

    {"cluster_barrier", R"(
__device__ void cluster_barrier() {
  asm volatile("barrier.cluster.arrive.aligned;" ::: "memory");
  cluster_wait();
})"},

    {"peer_address", R"(
// The place in another block's shared memory that `own` is in this block's.
__device__ uint32 peer_address(const void* own, uint32 rank) {
  uint32 address = __cvta_generic_to_shared(own);
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
})"},

    {"store_to_peer", R"(
template <typename T>
__device__ void store_to_peer(const void* own, uint32 rank, T value) {
  const uint32 to = peer_address(own, rank);
  uint32 w[4] = {};
  memcpy(w, &value, sizeof(T));
  if constexpr (sizeof(T) == 1) {
    asm volatile("st.shared::cluster.b8 [%0], %1;" :: "r"(to), "r"(w[0]) : "memory");
  } else if constexpr (sizeof(T) == 2) {
    asm volatile("st.shared::cluster.b16 [%0], %1;" :: "r"(to), "r"(w[0]) : "memory");
  } else if constexpr (sizeof(T) == 4) {
    asm volatile("st.shared::cluster.b32 [%0], %1;" :: "r"(to), "r"(w[0]) : "memory");
  } else if constexpr (sizeof(T) == 8) {
    asm volatile("st.shared::cluster.v2.b32 [%0], {%1, %2};"
                 :: "r"(to), "r"(w[0]), "r"(w[1]) : "memory");
  } else {
    asm volatile("st.shared::cluster.v4.b32 [%0], {%1, %2, %3, %4};"
                 :: "r"(to), "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]) : "memory");
  }
})"},

    // Launches that overlap.

    {"await_previous_kernel", R"(
__device__ void await_previous_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); })"},

    {"let_next_kernel_start", R"(
// It takes effect once every block has come here, so the next kernel takes no block's place.
__device__ void let_next_kernel_start() { asm volatile("griddepcontrol.launch_dependents;"); })"},

    // Stores that combine.

    {"store_mark", R"(
__device__ void store_mark(int64* to, int64 value) {
  if (value != 0) *(volatile int64*)to = value;
})"},

    {"store_add", R"(
template <typename T>
__device__ void store_add(T* to, T value) { atomicAdd(to, value); }
__device__ void store_add(int64* to, int64 value) { atomicAdd((uint64*)to, uint64(value)); })"},

    {"store_max", R"(
__device__ void store_max(int64* to, int64 value) { atomicMax(to, value); })"},

    // Conversions.

    {"round_to_odd", R"(
// Rounding the result to a narrower float is the same as rounding x to it once.
__device__ float odd_of(float down, float up) { return bitcast<uint32>(down) & 1 ? down : up; }
__device__ float round_to_odd(double x) {
  return odd_of(__double2float_rd(x), __double2float_ru(x));
}
__device__ float round_to_odd(int32 x) { return odd_of(__int2float_rd(x), __int2float_ru(x)); }
__device__ float round_to_odd(uint32 x) { return odd_of(__uint2float_rd(x), __uint2float_ru(x)); }
__device__ float round_to_odd(int64 x) { return odd_of(__ll2float_rd(x), __ll2float_ru(x)); }
__device__ float round_to_odd(uint64 x) { return odd_of(__ull2float_rd(x), __ull2float_ru(x)); })"},

    {"to_bfloat16", R"(
__device__ bfloat16 to_bfloat16(float x) {
  uint32 pair;
  asm("cvt.rn.bf16x2.f32 %0, 0f00000000, %1;" : "=r"(pair) : "f"(x));
  return {uint16(pair)};
})"},

    {"from_float16", R"(
__device__ float from_float16(float16 x) {
  float y;
  asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits));
  return y;
})"},

    {"to_float16", R"(
__device__ float16 to_float16(float x) {
  uint32 pair;
  asm("cvt.rn.f16x2.f32 %0, 0f00000000, %1;" : "=r"(pair) : "f"(x));
  return {uint16(pair)};
})"},

    {"from_float8_e4m3fn", R"(
__device__ float from_float8_e4m3fn(float8_e4m3fn x) {
#if __CUDA_ARCH__ >= 890
  uint32 pair;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(uint16(x.bits)));
  return from_float16({uint16(pair)});
#else
  // Moved into a float16's fields, whose exponent has a bias that is greater by 8.
  const int magnitude = x.bits & 0x7f;
  const uint16 moved = (x.bits & 0x80) << 8 | (magnitude == 0x7f ? 0x7fff : magnitude << 7);
  return from_float16({moved}) * 256;
#endif
})"},

    {"to_float8_e4m3fn", R"(
__device__ float8_e4m3fn to_float8_e4m3fn(float x) {
#if __CUDA_ARCH__ >= 890
  uint16 pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, 0f00000000, %1;" : "=h"(pair) : "f"(x));
  return {uint8(pair)};
#else
  return {encode_float8(x, 3, -6, 0x7e)};
#endif
})"},

    {"from_float8_e5m2", R"(
__device__ float from_float8_e5m2(float8_e5m2 x) { return from_float16({uint16(x.bits << 8)}); })"},

    {"to_float8_e5m2", R"(
__device__ float8_e5m2 to_float8_e5m2(float x) {
#if __CUDA_ARCH__ >= 890
  uint16 pair;
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, 0f00000000, %1;" : "=h"(pair) : "f"(x));
  // The instruction stops at 57344, and the next code is infinity, which stands where 65536 would.
  return {uint8(pair + (fabsf(x) >= 61440))};
#else
  return {encode_float8(x, 2, -14, 0x7c)};
#endif
})"},

    // Arithmetic. Lanes that fold the same values in different orders must get the same bits.

    {"max_nan", R"(
__device__ float max_nan(float a, float b) {
  float y;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(y) : "f"(a), "f"(b));
  return y;
}
__device__ double max_nan(double a, double b) {
  if (a == b) return bitcast<double>(bitcast<uint64>(a) & bitcast<uint64>(b));  // +0 is above -0
  return a > b ? a : b > a ? b : bitcast<double>(~0ull >> 1);
})"},

    {"min_nan", R"(
__device__ float min_nan(float a, float b) {
  float y;
  asm("min.NaN.f32 %0, %1, %2;" : "=f"(y) : "f"(a), "f"(b));
  return y;
}
__device__ double min_nan(double a, double b) {
  if (a == b) return bitcast<double>(bitcast<uint64>(a) | bitcast<uint64>(b));  // -0 is below +0
  return a < b ? a : b < a ? b : bitcast<double>(~0ull >> 1);
})"},

    {"fast_exp", R"(
__device__ float fast_exp(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x * 1.442695f));
  return y;
})"},

    {"fast_divide", R"(
// The scale keeps the reciprocal normal. Both are computed once if many elements share a divisor.
__device__ float fast_divide(float a, float b) {
  const float scale = fabsf(b) > 0x1p126f ? 0x1p-2f : fabsf(b) < 0x1p-126f ? 0x1p24f : 1.0f;
  float reciprocal;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(b * scale));
  return a * scale * reciprocal;
})"},

    {"fast_rsqrt", R"(
__device__ float fast_rsqrt(float x) {
  float y;
  asm("rsqrt.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
})"},

    // Random numbers.

    {"opaque_half", R"(
// Given plain truncations of the seed, NVRTC does the rounds in 64 bits, which takes longer.
__device__ uint32 opaque_half(uint64 both, bool high) {
  return high ? __double2hiint(bitcast<double>(both)) : __double2loint(bitcast<double>(both));
})"},

    kRandomBitsPiece,
};

}  // namespace

std::span<const Piece> cuda_pieces() { return kPieces; }

}  // namespace wf
