#pragma once

#include "core/codegen/prelude.h"

namespace wf {

// The same on every machine, each of which lists it after its own opaque_half.
inline constexpr Piece kRandomBitsPiece = {"random_bits", R"(
// Philox4x32-10, which gives the words of four neighbouring positions at once.
__device__ uint32 random_bits(uint64 seed, uint64 offset, uint64 position) {
  uint32 a = position >> 2, b = position >> 34, c = offset, d = offset >> 32;
  #pragma unroll
  for (uint32 round = 0; round < 10; ++round) {
    const uint64 front = uint64(a) * 0xd2511f53, back = uint64(c) * 0xcd9e8d57;
    a = uint32(back >> 32) ^ b ^ (opaque_half(seed, false) + round * 0x9e3779b9);
    c = uint32(front >> 32) ^ d ^ (opaque_half(seed, true) + round * 0xbb67ae85);
    b = back;
    d = front;
  }
  return position & 2 ? (position & 1 ? d : c) : (position & 1 ? b : a);
})"};

}  // namespace wf
