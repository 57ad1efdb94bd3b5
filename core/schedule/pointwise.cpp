// The pointwise family: no reduction, so the whole region is one flat span. If a table is shared
// by many rows, as the angles of RoPE are by the heads, a thread unrolls over those rows and loads
// the table once.
#include <algorithm>

#include "core/schedule/family.h"
#include "core/schedule/measures.h"
#include "core/schedule/rings.h"
#include "core/schedule/tile_program.h"
#include "core/schedule/vectors.h"

namespace wf {
namespace {

// On an H100, 128 to 512 threads with 16 to 32 bytes of loads each all run at copy speed. With 128
// bytes each they are 4% slower.
constexpr int kThreads = 128;
constexpr int kLoadBytes = 32;
// A gather waits twice. Within rows it takes 1.50 x copy with 20 bytes, 1.37 with 40 and 1.21
// with 80.
constexpr int kGatherBytes = 96;
constexpr int kMostUnroll = 8;
// RoPE takes 1.30 x copy with one row, 1.04 with two, 1.05 with four and 1.09 with eight.
constexpr int kRowsForEachTable = 2;
constexpr int kMostRowShare = 4;  // of the bytes that stream
// Below this many blocks for each multiprocessor, more threads beat more work for each.
constexpr int kBlocksToUnroll = 16;
// Persistent blocks are few, so each takes more at a time.
constexpr int kBufferedThreads = 256;
constexpr int kBufferedLoadBytes = 64;

std::optional<std::string> decline(const Region& region, const Target& /*target*/) {
  if (region.reduced_sets().empty()) return std::nullopt;
  return "it has a reduction or a scan";
}

// The axes along which some table repeats. A single row, such as a bias, stays in the L1 cache, and
// counts only with many others, as in a batch norm.
AxisSet repeating_axes(const Region& region) {
  int streamed_bytes = 0;
  int row_bytes = 0;
  for (const Access* load : region.loads()) {
    const AxisSet axes = region.axes_of(load->address);
    if (axes == region.all_axes()) {
      streamed_bytes += element_bytes(region, *load);
    } else if (axes == region.fastest_axis()) {
      row_bytes += element_bytes(region, *load);
    } else if (axes & region.fastest_axis()) {
      return region.all_axes() & ~axes;
    }
  }
  const bool has_many_rows = streamed_bytes > 0 && row_bytes > kMostRowShare * streamed_bytes;
  return has_many_rows ? region.all_axes() & ~region.fastest_axis() : 0;
}

AxisSet repeating_axes(const Region& region, const Schedule& schedule) {
  return schedule.realign == Realign::Flat ? 0 : repeating_axes(region);
}

// Unasked, flat vectors do not take the place of a shared table.
Leeway leeway_of(const Region& region, const Pins& pins) {
  const bool may_flatten = pins.realign || repeating_axes(region) == 0;
  return {may_flatten ? region.all_axes() : 0, region.axes.size() == 1};
}

int unroll_for_loads(const Region& region, int vector, int wanted_bytes) {
  const int bytes = vector * point_bytes(region, streamed_loads(region));
  const bool gathers = std::ranges::count(region.lookups, region.all_axes(), &Lookup::axes) > 0;
  return std::clamp((gathers ? kGatherBytes : wanted_bytes) / std::max(bytes, vector), 1,
                    kMostUnroll);
}

int choose_unroll(const Region& region, const Target& target, const Schedule& schedule,
                  bool buffered) {
  const int64_t points = count_points(region);
  const int64_t sweep = int64_t{thread_count(schedule.threads)} * schedule.vector;
  int unroll =
      unroll_for_loads(region, schedule.vector, buffered ? kBufferedLoadBytes : kLoadBytes);
  if (const AxisSet repeating = repeating_axes(region, schedule)) {
    const int64_t rows = count_points(region, repeating);
    if (points / rows < sweep) return 1;
    unroll = static_cast<int>(std::min<int64_t>(rows, std::max(unroll, kRowsForEachTable)));
  }
  return points / sweep / unroll < int64_t{kBlocksToUnroll} * target.multiprocessors ? 1 : unroll;
}

Choice choose(const Region& region, const Target& target, const Pins& pins) {
  const bool buffered = pins.ring.is_buffered();
  const Vectors vectors = choose_vectors(region, region.all_axes(), leeway_of(region, pins), pins);
  Schedule schedule{
      .family = Family::Pointwise,
      .threads = pins.threads.value_or(BlockShape{buffered ? kBufferedThreads : kThreads, 1, 1}),
      .vector = vectors.width,
      .realign = vectors.realign};
  schedule.unroll = pins.unroll.value_or(choose_unroll(region, target, schedule, buffered));
  return {schedule, vectors.add_to({schedule.vector})};
}

std::vector<Span> spans_of(const Region& region, const Schedule& schedule) {
  const AxisSet rows = schedule.unroll > 1 ? repeating_axes(region, schedule) : 0;
  const Share items{schedule.vector, thread_count(schedule.threads),
                    rows == 0 ? schedule.unroll : 1};
  return {{region.all_axes() & ~rows, "item", items, Walk::Blocks},
          {rows, "row", {.registers = rows == 0 ? 1 : schedule.unroll}, Walk::Blocks}};
}

Kernel program(const Region& region, const Schedule& schedule) {
  return tile_program(region, Tiling(region, spans_of(region, schedule), ring_plan_of(schedule)));
}

}  // namespace

const FamilyRules kPointwiseFamily = {
    .decline = decline, .choose = choose, .program = program, .spans = spans_of};

}  // namespace wf
