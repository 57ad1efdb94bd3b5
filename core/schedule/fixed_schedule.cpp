#include "core/schedule/fixed_schedule.h"

#include <algorithm>
#include <numeric>

#include "core/region/dependence.h"
#include "core/schedule/measures.h"
#include "core/schedule/rows.h"
#include "core/schedule/vectors.h"

namespace wf {
namespace {

// A fold of more terms than `longest` is cut into parts of about `part`, whatever the batch.
struct Lengths {
  int64_t longest;
  int64_t part;
};
constexpr Lengths kLanesLengths = {128 << 10, 32 << 10};  // for a block
constexpr Lengths kSerialLengths = {256, 128};            // for a thread

// On a GPU. A row of up to one step stays in registers, and a longer one takes a loop.
constexpr int kLongestVector = 8;
constexpr int kRowThreads = 512;
constexpr int kRowUnroll = 4;
constexpr int64_t kStepElements = int64_t{kLongestVector} * kRowThreads * kRowUnroll;
constexpr int kFewestThreads = 128;
constexpr int kSerialUnroll = 8;
constexpr int kMostSerialVector = 4;  // a step's terms are in registers all at once

// A CPU folds a tile by halves if no other axis has lanes, and else in turn. For two terms that is
// the same.
constexpr int kCpuSerialUnroll = 2;

int64_t length_of(const Region& region) { return count_points(region, folded_axes(region)); }

Pins pins_for_cpu(const Region& region) {
  if (region.order == FoldOrder::Products) return {};  // a tile's depth follows from the length
  if (region.order == FoldOrder::Serial) return {.unroll = kCpuSerialUnroll};
  const int vector = covering(length_of(region), kMaxLanes);
  return {.vector = vector, .unroll = covering(ceil_div(length_of(region), vector), kRowUnroll)};
}

Pins pins_for_rows(const Region& region) {
  const auto vector = static_cast<int>(std::gcd(length_of(region), kLongestVector));
  if (length_of(region) > kStepElements) {
    // These do not cover the row. Whether it is then stashed or read again changes no bit.
    return {.threads = {{kRowThreads, 1, 1}}, .vector = vector, .unroll = kRowUnroll, .cluster = 1};
  }
  const Arrangement row =
      Rows(region, {folded_axes(region)}).best(vector, 1, kRowUnroll, {}).value();
  return {.threads = block_for(static_cast<int>(row.width), kFewestThreads, {}),
          .vector = vector,
          .unroll = row.vectors * rows_for_each_thread(row, kRowUnroll),
          .resident = Resident::Registers,
          .cluster = 1};
}

}  // namespace

std::optional<Family> fixed_family(const Region& region, const Target& target) {
  const auto takes = [&](Family family) {
    return !rules_of(family, target).decline(region, target);
  };
  if (!takes(Family::General)) return std::nullopt;
  // The CPU's row family declines a short row only because it is slow at it.
  if (region.order == FoldOrder::Lanes) return Family::Row;
  if (!target.is_cpu()) return Family::General;
  if (region.order == FoldOrder::Serial) {
    return takes(Family::Column) ? Family::Column : Family::General;
  }
  return takes(Family::Matmul) ? std::optional(Family::Matmul) : std::nullopt;
}

std::optional<Split> fixed_split(const Region& region) {
  const AxisSet folded = folded_axes(region);
  if (region.order == FoldOrder::Products || has_scan_along(region, folded)) return std::nullopt;
  const auto [longest, part] = region.order == FoldOrder::Lanes ? kLanesLengths : kSerialLengths;
  if (length_of(region) <= longest) return std::nullopt;
  const int64_t parts = std::min<int64_t>(ceil_div(length_of(region), part), kMaxSplit);
  return Split{folded, useful_parts(region, folded, parts)};
}

Pins fixed_pins(const Region& region, const Target& target) {
  if (target.is_cpu()) return pins_for_cpu(region);
  if (region.order == FoldOrder::Lanes) return pins_for_rows(region);
  const int vector = choose_vector(region, region.all_axes() & ~folded_axes(region), {});
  return {.vector = std::min(vector, kMostSerialVector), .unroll = kSerialUnroll};
}

}  // namespace wf
