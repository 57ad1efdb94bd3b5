#include "core/partition/tasks.h"

#include <algorithm>

#include "core/graph/index_fault.h"
#include "core/partition/cuts.h"

namespace wf {

using Fill = Slot::Fill;

Tasks::Tasks(const Graph& graph, const Sizes& sizes, const CallLayout& call, bool batch_invariant)
    : graph_(graph),
      sizes_(sizes),
      batch_invariant_(batch_invariant),
      products_(find_products(graph, sizes)),
      landings_(choose_landings(graph, sizes)),
      on_host_(graph.size()),
      holder_(graph.size()) {
  for (int i = 0; i < std::ssize(graph.inputs); ++i) {
    const ValueId value = graph.inputs[i].value;
    on_host_[value] = call.inputs[i].on_host;
    if (on_host_[value]) continue;
    holder_[value] = add_slot(value, Fill::Given, Memory::Kind::Input, i, call.inputs[i]);
  }
  for (ValueId value = 0; value < graph.size(); ++value) {
    const bool follows = class_of(graph[value].op) == OpClass::Elementwise &&
                         std::ranges::all_of(graph[value].operands,
                                             [&](ValueId operand) { return on_host_[operand]; });
    if (follows || sizes.known[value]) on_host_[value] = true;
  }
  for (int i = 0; i < std::ssize(graph.outputs); ++i) {
    const ValueId value = graph.outputs[i].value;
    if (is_empty(value)) continue;
    results_.push_back(add_slot(value, Fill::Whole, Memory::Kind::Output, i, call.outputs[i]));
  }
  for (const auto& [input, value] : graph.updates) {
    if (is_empty(value)) continue;
    const int old = *holder_[graph.inputs[input].value];
    link(old, results_.emplace_back(add_beside(old, value, Fill::Update)));
  }
  add_scatters();
  add_checks();
}

int Tasks::add_slot(ValueId value, Fill fill, Memory::Kind kind, int64_t position,
                    const ArgumentLayout& layout) {
  const int slot = size();
  slots_.push_back({value,
                    fill,
                    {kind, position, sizes_.shapes[value], layout.strides},
                    {slot, slot, {layout.dtype, layout.alignment}, layout.strides}});
  return slot;
}

int Tasks::add_intermediate(ValueId value) {
  return add_slot(value, Fill::Whole, Memory::Kind::Scratch, 0,
                  {graph_[value].dtype, dense_strides(sizes_.shapes[value])});
}

int Tasks::add_array(DType dtype, int64_t count) {
  const int slot = size();
  slots_.push_back({.value = -1,
                    .fill = Fill::Whole,
                    .memory = {Memory::Kind::Scratch, 0, {count}, {1}},
                    .storage = {slot, slot, {dtype, kScratchAlignment}, {1}}});
  return slot;
}

// In the same memory.
int Tasks::add_beside(int slot, ValueId value, Fill fill) {
  slots_.push_back({value, fill, slots_[slot].memory, slots_[slot].storage});
  return slots_.back().storage.contents = size() - 1;
}

void Tasks::link(int predecessor, int successor) {
  slots_[predecessor].successor = successor;
  slots_[successor].predecessor = predecessor;
}

void Tasks::add_checks() {
  for (const Check& check : graph_.checks) {
    if (is_empty(check.record) || sizes_.known[check.record]) continue;
    if (on_host_[check.record]) {
      host_checks_.push_back(check);
      continue;
    }
    const std::vector<int64_t> no_strides(sizes_.shapes[check.record].size());
    const int slot =
        add_slot(check.record, Fill::Report, Memory::Kind::Fault, fault_word_of(check.origin),
                 {DType::I64, no_strides, sizeof(int64_t)});
    slots_[slot].memory.shape = slots_[slot].memory.strides = {};
    results_.push_back(slot);
  }
}

// A chain of Puts lives in the memory in which its last one is wanted.
void Tasks::add_scatters() {
  for (const int slot : results_) {
    const ValueId value = slots_[slot].value;
    if (landings_[value] == Landing::None) continue;
    if (slots_[slot].fill == Fill::Whole) {
      if (!holder_[value]) holder_[value] = slot;
      continue;
    }
    ValueId base = value;
    while (landings_[base] == Landing::InPlace) base = graph_[base].operands[0];
    if (base == slots_[*slots_[slot].predecessor].value) holder_[value] = slot;
  }
  for (ValueId value = graph_.size() - 1; value >= 0; --value) {
    if (landings_[value] == Landing::None) continue;
    if (!holder_[value]) holder_[value] = add_intermediate(value);
    const int slot = *holder_[value];
    const ValueId base = graph_[value].operands[0];
    slots_[slot].fill = Fill::Scatter;
    if (landings_[value] == Landing::OnCopy) {
      link(add_beside(slot, base, Fill::Whole), slot);
    } else if (graph_[base].op != Op::Empty) {
      if (graph_[base].op == Op::Put) holder_[base] = add_beside(slot, base, Fill::Scatter);
      link(*holder_[base], slot);
    }
  }
}

void Tasks::cut(const Target& target) {
  const std::vector<bool> cuts =
      choose_cuts(graph_, sizes_, on_host_, landings_, products_, target);
  for (const int slot : results_) {
    const ValueId value = slots_[slot].value;
    if (cuts[value] && !holder_[value] && slots_[slot].fill == Fill::Whole) holder_[value] = slot;
  }
  for (ValueId value = 0; value < graph_.size(); ++value) {
    if (cuts[value] && !holder_[value]) holder_[value] = add_intermediate(value);
  }
  // An update on its own reads no input, so updates can always come last, in any order.
  for (const int slot : results_) {
    const ValueId value = slots_[slot].value;
    if (slots_[slot].fill != Fill::Update) continue;
    slots_[slot].staging = cuts[value] ? *holder_[value] : add_intermediate(value);
  }
}

// Among the slots of one value its holder comes first. A copy comes just before its Put.
int64_t Tasks::rank(int slot) const {
  const Slot& own = slots_[slot];
  enum Turn { kCopy, kHolder, kOther, kTurns };
  const auto at = [&](int64_t value, Turn turn) { return (value * kTurns + turn) * size() + slot; };
  if (own.fill == Fill::Update) return at(graph_.size(), kOther);
  if (own.fill == Fill::Whole && own.successor) return at(slots_[*own.successor].value, kCopy);
  return at(own.value, holder_[own.value] == slot ? kHolder : kOther);
}

int64_t Tasks::bytes(int slot) const {
  return element_count(slots_[slot].memory.shape) * size_of(slots_[slot].storage.tensor.dtype);
}

int64_t Tasks::traffic(int slot) const { return std::min(bytes(slot), int64_t{1} << 50); }

int64_t Tasks::traffic(int slot, int64_t so_far, int64_t more) const {
  return so_far + std::min(more, traffic(slot) - so_far);
}

int64_t Tasks::bytes_written(int slot) const {
  if (slots_[slot].fill == Fill::Report) return 0;
  if (slots_[slot].fill != Fill::Scatter) return bytes(slot);
  const Node& put = graph_[slots_[slot].value];
  return element_count(sizes_.shapes[put.operands[1]]) * size_of(put.dtype);
}

std::variant<BoundRegion, Refusal> Tasks::build(const std::vector<int>& results,
                                                const std::function<bool(int)>& computes,
                                                bool divisible) const {
  std::vector<const Slot*> staged;  // the updates whose values wait in memory
  for (const int result : results) {
    const Slot& own = slots_[result];
    if (own.staging && !computes(*own.staging)) staged.push_back(&own);
  }
  const auto source_of = [&](ValueId value) -> Source {
    if (graph_[value].op == Op::Constant) return Computed{};
    if (on_host_[value]) return FromHost{};
    std::optional<int> slot = holder_[value];
    for (const Slot* update : staged) {
      if (update->value == value) slot = update->staging;
    }
    if (!slot || computes(*slot)) return Computed{};
    return &slots_[*slot].storage;
  };
  Subgraph subgraph{graph_, sizes_, {}, source_of, divisible, batch_invariant_};
  for (const int slot : results) {
    const Slot& own = slots_[slot];
    Result result{own.value, &own.storage, own.fill == Fill::Scatter};
    if (result.scatters && bytes_written(slot) == 0) continue;
    if (result.scatters) result.combine = combine_of(graph_[own.value]);
    if (own.fill == Fill::Report) result.combine = Combine::Mark;
    subgraph.results.push_back(result);
  }
  return build_region(subgraph);
}

}  // namespace wf
