#include "core/partition/partition.h"

#include <algorithm>

#include "core/partition/pinning.h"
#include "core/partition/scratch.h"

namespace wf {
namespace {

constexpr size_t kOpsInName = 4;

// The family and the user's ops, as in "row_add_rms_norm". Casts and views say little.
std::string kernel_name(const Graph& graph, const Tasks& tasks, const Fused& launch,
                        Family family) {
  std::vector<ValueId> values = launch.bound.values;
  for (const int slot : launch.results) {
    if (tasks[slot].fill == Slot::Fill::Scatter) values.push_back(tasks[slot].value);
  }
  std::string name(name_of(family));
  std::vector<Op> named;
  for (const ValueId value : values) {
    const Node& node = graph[value];
    const OpClass op_class = class_of(node.op);
    if (node.op == Op::Constant || op_class == OpClass::View || node.op == Op::Cast) continue;
    if (named.size() == kOpsInName || std::ranges::count(named, node.origin) > 0) continue;
    named.push_back(node.origin);
    name.append("_").append(name_of(node.origin));
  }
  return named.empty() ? name + "_copy" : name;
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
    Step& step = result.steps.emplace_back(
        Step{.region = std::move(canonical.region),
             .schedule = schedule,
             .name = kernel_name(graph, tasks, launches[i], schedule.family),
             .scalars = std::move(bound.scalars),
             .sizes = std::move(canonical.sizes),
             .bytes = launches[i].bytes,
             .reason = std::move(launches[i].reason)});
    if (schedule.ring.blocks)
      step.sizes.push_back(*schedule.ring.blocks / schedule.cluster.value_or(1));
    for (const int slot : bound.memories) {
      Memory& memory = step.tensors.emplace_back(tasks[slot].memory);
      if (memory.kind == Memory::Kind::Scratch) memory.position = scratch.offsets.at(slot);
    }
  }
  return result;
}

}  // namespace wf
