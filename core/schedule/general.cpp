// The general family: a thread for each result, looping over whatever is reduced. It takes any
// single op at any shape and stride, so that every other family may decline.
#include "core/schedule/family.h"
#include "core/schedule/measures.h"
#include "core/schedule/tile_program.h"
#include "core/schedule/vectors.h"

namespace wf {
namespace {

constexpr int kThreads = 128;
// Independent partial results, which keep loads in flight and long sums accurate.
constexpr int kUnroll = 8;

std::optional<std::string> decline(const Region& region, const Target& /*target*/) {
  if (region.reduced_sets().size() <= 1) return std::nullopt;
  return "its reductions fold different axes";
}

Choice choose(const Region& region, const Target& /*target*/, const Pins& pins) {
  const AxisSet folded = folded_axes(region);
  const Schedule schedule{
      .family = Family::General,
      .threads = pins.threads.value_or(BlockShape{kThreads, 1, 1}),
      .vector = choose_vector(region, region.all_axes() & ~folded, pins.vector.value_or(1)),
      .unroll = pins.unroll.value_or(folded == 0 ? 1 : kUnroll)};
  return {schedule, {schedule.vector}};
}

Kernel program(const Region& region, const Schedule& schedule) {
  const AxisSet folded = folded_axes(region);
  const Share kept{schedule.vector, thread_count(schedule.threads),
                   folded == 0 ? schedule.unroll : 1};
  return tile_program(
      region, Tiling(region, {{region.all_axes() & ~folded, "item", kept, Walk::Blocks},
                              {folded, "part", {.registers = schedule.unroll}, Walk::Loop}}));
}

}  // namespace

const FamilyRules kGeneralFamily = {decline, choose, program};

}  // namespace wf
