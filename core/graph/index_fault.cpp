#include "core/graph/index_fault.h"

#include <algorithm>
#include <limits>

#include "core/error.h"

namespace wf {
namespace {

constexpr int64_t kSaturated = std::numeric_limits<int32_t>::max();

std::string saturated_text(int64_t number) {
  return text("{}{}", number, std::abs(number) == kSaturated ? " (or beyond)" : "");
}

}  // namespace

uint64_t index_fault(int64_t index, int64_t size, int64_t reach) {
  const __int128 first = index < 0 ? __int128{index} + size : index;
  const bool starts_inside = first >= 0 && first < size;
  if (reach == 0 || (starts_inside && first + reach <= size && first + reach >= -1)) return 0;
  // The size is stored plus one, so that no record is 0.
  return static_cast<uint64_t>(std::clamp(index, -kSaturated, kSaturated)) << 32 |
         static_cast<uint64_t>(std::min(size, kSaturated) + 1);
}

void raise_if_fault(Op origin, uint64_t record) {
  if (record == 0) return;
  const int64_t index = static_cast<int32_t>(record >> 32);
  const int64_t size = int64_t{static_cast<uint32_t>(record)} - 1;
  const bool starts_inside = index >= -size && index < size && size < kSaturated;
  fail(ErrorCode::Index,
       "{}: {} {} {} an axis of size {}; correct it, or set out_of_range to clamp or ignore",
       name_of(origin), starts_inside ? "the slice from index" : "index", saturated_text(index),
       starts_inside ? "runs off" : "is out of range for", saturated_text(size));
}

}  // namespace wf
