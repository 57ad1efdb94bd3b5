#include "core/partition/partition.h"

#include <algorithm>

#include "core/partition/naming.h"
#include "core/partition/pinning.h"
#include "core/partition/scratch.h"

namespace wf {
namespace {

Portion portion_of(const Tasks& tasks, const Fused& launch) {
  Portion portion{launch.bound.values};
  for (const int result : launch.results) {
    const Slot& slot = tasks[result];
    if (slot.value < 0) continue;
    if (slot.fill == Slot::Fill::Scatter && std::ranges::count(portion.computed, slot.value) == 0)
      portion.computed.push_back(slot.value);
    portion.stored.push_back({slot.value, slot.memory.kind, slot.memory.position});
    if (slot.successor) portion.stored.back().overwriter = tasks[*slot.successor].value;
  }
  return portion.stored.empty() ? Portion{} : portion;
}

}  // namespace

Partition partition(const Graph& graph, const Sizes& sizes, const CallLayout& call,
                    const Target& target, const PlanPins& pins) {
  Tasks tasks(graph, sizes, call, pins.batch_invariant);
  std::vector<Fused> launches = fuse(tasks, target);
  const std::vector<Choice> choices = choose_schedules(tasks, launches, target, pins);
  const ScratchLayout scratch = lay_out_scratch(tasks, launches);

  Partition result{.scratch_bytes = scratch.bytes, .host_checks = tasks.host_checks()};
  for (size_t i = 0; i < launches.size(); ++i) {
    BoundRegion& bound = launches[i].bound;
    const Schedule& schedule = choices[i].schedule;
    const int64_t tile = schedule.tile ? kMaxTileSide
                                       : int64_t{thread_count(schedule.threads)} * schedule.vector *
                                             schedule.unroll * schedule.cluster.value_or(1) *
                                             schedule.group.value_or(1);
    Canonical canonical = canonicalize(std::move(bound.region), choices[i].facts, tile);
    Step& step = result.steps.emplace_back(Step{.region = std::move(canonical.region),
                                                .schedule = schedule,
                                                .scalars = std::move(bound.scalars),
                                                .sizes = std::move(canonical.sizes),
                                                .bytes = launches[i].bytes,
                                                .reason = std::move(launches[i].reason),
                                                .portion = portion_of(tasks, launches[i])});
    if (schedule.ring.blocks)
      step.sizes.push_back(*schedule.ring.blocks / schedule.cluster.value_or(1));
    for (const int slot : bound.memories) {
      Memory& memory = step.tensors.emplace_back(tasks[slot].memory);
      if (memory.kind == Memory::Kind::Scratch) memory.position = scratch.offsets.at(slot);
    }
  }
  name_steps(graph, result.steps);
  return result;
}

}  // namespace wf
