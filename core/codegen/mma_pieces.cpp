#include "core/codegen/mma_pieces.h"

#include "core/kernel/tensor_cores.h"
#include "core/text.h"

namespace wf {
namespace {

constexpr Piece kPieces[] = {
    {"matrix_descriptor", R"(
// The address and both offsets count 16 bytes. The top bits ask for the swizzle of 128 bytes.
template <int LeadingBytes, int StrideBytes>
__device__ __forceinline__ uint64 matrix_descriptor(const void* base, uint32 bytes) {
  const uint32 low = (shared_address(base) >> 4 & 0x3fff) + (bytes >> 4) + (LeadingBytes << 12);
  return uint64(StrideBytes >> 4 | 1 << 30) << 32 | low;
})"},

    {"as_floats", R"(
template <int N>
__device__ __forceinline__ float* as_floats(Registers<float, N>& total) {
  return (float*)total.words;
})"},

    {"hold_in_place", R"(
// The compiler does not know that the tensor cores use these registers between their instructions.
template <int N>
__device__ __forceinline__ void hold_in_place(Registers<float, N>& total) {
  #pragma unroll
  for (int k = 0; k < N; ++k) asm volatile("" : "+f"(as_floats(total)[k]) :: "memory");
})"},

    {"fence_mmas", R"(
__device__ __forceinline__ void fence_mmas() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
})"},

    {"commit_mmas", R"(
__device__ __forceinline__ void commit_mmas() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
})"},

    {"await_mmas", R"(
template <int Pending>
__device__ __forceinline__ void await_mmas() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(Pending) : "memory");
})"},

    {"swizzled", R"(
// Where an element lies, in a buffer that starts at a multiple of 1024 bytes.
template <typename T>
__device__ __forceinline__ T& swizzled(T* buffer, uint32 index) {
  const uint32 byte = index * sizeof(T);
  return *(T*)((uint8*)buffer + (byte ^ (byte >> 3 & 0x70)));
})"},

    {"load_fragments", R"(
template <bool Transposed>
__device__ __forceinline__ uint4 load_fragments(const void* row) {
  uint4 v;
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"(shared_address(row)) : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"(shared_address(row)) : "memory");
  }
  return v;
})"},

    {"warp_mma", R"(
template <bool IsFloat16>
__device__ __forceinline__ void warp_mma(float* d, uint4 a, uint2 b) {
#define WF_WARP_MMA(type)                                                                      \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                  \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"               \
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                \
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))
  if constexpr (IsFloat16) WF_WARP_MMA("f16");
  else WF_WARP_MMA("bf16");
})"},

    {"store_fragments", R"(
__device__ __forceinline__ void store_fragments(void* row, uint4 pairs) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
               :: "r"(shared_address(row)),
                  "r"(pairs.x), "r"(pairs.y), "r"(pairs.z), "r"(pairs.w) : "memory");
})"},
};

constexpr int kOperandsInLine = 8;

std::string_view type_in_ptx(DType dtype) {
  switch (dtype) {
    case DType::F16: return "f16";
    case DType::BF16: return "bf16";
    case DType::F8E4M3: return "e4m3";
    default: return "e5m2";
  }
}

}  // namespace

std::span<const Piece> mma_pieces() { return kPieces; }

std::string name_of(const MmaShape& shape) {
  return text("group_mma_{}x{}_{}_{}", shape.totals, shape.columns / shape.totals,
              type_in_ptx(shape.a), type_in_ptx(shape.b));
}

std::string definition_of(const MmaShape& shape) {
  const int count = shape.columns / 2;
  const int each = count / shape.totals;
  std::string parameters;
  for (int i = 0; i < shape.totals; ++i) parameters += text("float* d{}, ", i);
  std::string places;
  std::string operands;
  for (int i = 0; i < count; ++i) {
    const bool breaks = i > 0 && i % kOperandsInLine == 0;
    places += text("{}%{}", breaks ? ", \"\n    \"" : i > 0 ? ", " : "", i);
    operands += text("{}\"+f\"(d{}[{}])",
                     breaks  ? ",\n      "
                     : i > 0 ? ", "
                             : "",
                     i / each, i % each);
  }
  const std::string types = text("k{}.f32.{}.{}", kMmaDepthBytes / size_of(shape.a),
                                 type_in_ptx(shape.a), type_in_ptx(shape.b));
  const std::string transposes =
      size_of(shape.a) == 2 ? text(", %{}, %{}", count + 2, count + 3) : "";
  return text(R"(
template <int TransposedA, int TransposedB>
__device__ __forceinline__ void {0}({1}uint64 a, uint64 b) {{
  asm volatile("wgmma.mma_async.sync.aligned.m64n{2}{3} {{"
    "{4}}}, %{6}, %{7}, 1, 1, 1{8};"
    : {5}
    : "l"(a), "l"(b), "n"(TransposedA), "n"(TransposedB) : "memory");
}})",
              name_of(shape), parameters, shape.columns, types, places, operands, count, count + 1,
              transposes);
}

}  // namespace wf
