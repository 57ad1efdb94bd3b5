#include "runtime/cuda/tensor_map.h"

#include <bit>

#include "core/error.h"

namespace wf {
namespace {

// The driver would take 2^32, but a load's coordinates are signed and have 32 bits.
constexpr uint64_t kMaxExtent = uint64_t{1} << 31;
constexpr uint64_t kStrideBytesLimit = uint64_t{1} << 40;

constexpr std::array<uint32_t, kMaxTensorMapRank> kEveryElement = {1, 1, 1, 1, 1};

// Unsigned, so that the engine changes no bit.
int element_type(uint64_t bytes) {
  switch (bytes) {
    case 1: return cu::kMapUint8;
    case 2: return cu::kMapUint16;
    case 4: return cu::kMapUint32;
    default: return cu::kMapUint64;
  }
}

}  // namespace

TensorMapEncoder::TensorMapEncoder(const Kernel& kernel, const TensorMap& map)
    : tensor_(map.tensor),
      element_bytes_(size_of(kernel.buffers[map.tensor].dtype)),
      rank_(map.dimensions.size()),
      is_swizzled_(map.is_swizzled) {
  for (size_t i = 0; i < rank_; ++i) box_.at(i) = map.dimensions[i].box;
}

void TensorMapEncoder::encode(const cu::Driver& api, std::span<const uint64_t> arguments,
                              size_t first, cu::EncodedMap& encoded) const {
  const std::span<const uint64_t> numbers = arguments.subspan(first, number_count());
  std::array<uint64_t, kMaxTensorMapRank> extents = {};
  std::array<uint64_t, kMaxTensorMapRank> strides = {element_bytes_};
  for (size_t i = 0; i < rank_; ++i) {
    extents[i] = numbers[1 + 2 * i];
    if (extents[i] == 0 || extents[i] > kMaxExtent) {
      fail(ErrorCode::Limit, "cuda: a tensor map has the extent {}, and may have from 1 to {}",
           static_cast<int64_t>(extents[i]), kMaxExtent);
    }
    if (i == 0) continue;
    // A lone element's stride may be anything, but the driver checks it like any other.
    const auto span = static_cast<int64_t>(extents[i - 1] * strides[i - 1]);
    strides[i] = extents[i] == 1 ? ceil_div(span, kBulkAlignment) * kBulkAlignment
                                 : numbers[2 + 2 * i] * element_bytes_;
    if (strides[i] >= kStrideBytesLimit) {
      fail(ErrorCode::Limit, "cuda: a tensor map has a stride of {} bytes, and needs one below {}",
           static_cast<int64_t>(strides[i]), kStrideBytesLimit);
    }
  }
  const uint64_t address = arguments[tensor_] + numbers[0] * element_bytes_;
  // The first stride is implied. A swizzled box is one line wide, and the next takes the line
  // after.
  api.TensorMapEncodeTiled(
      &encoded, element_type(element_bytes_), rank_, std::bit_cast<void*>(address), extents.data(),
      &strides[1], box_.data(), kEveryElement.data(), cu::kMapNoInterleave,
      is_swizzled_ ? cu::kMapSwizzle128Bytes : cu::kMapNoSwizzle,
      is_swizzled_ ? cu::kMapPromote256Bytes : cu::kMapPromote128Bytes, cu::kMapFillWithZeros);
}

}  // namespace wf
