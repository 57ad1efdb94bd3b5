#include "core/partition/chains.h"

#include <algorithm>

#include "core/region/walk_back.h"

namespace wf {
namespace {

// Fewer slots are left to be fused by pairs, which weighs each of them.
constexpr size_t kShortestChain = 8;

// For each value, the last held value that reads or recomputes it. It is past the end of the graph
// if any other slot does.
std::vector<ValueId> find_last_uses(const Tasks& tasks) {
  const Graph& graph = tasks.graph();
  std::vector<ValueId> last_uses(graph.size());
  for (int slot = 0; slot < tasks.size(); ++slot) {
    const Slot& own = tasks[slot];
    const bool is_intermediate =
        own.memory.kind == Memory::Kind::Scratch && tasks.holder(own.value) == slot;
    if (!is_intermediate) last_uses[own.value] = graph.size();
  }
  for (ValueId value = graph.size() - 1; value >= 0; --value) {
    const ValueId until = tasks.holder(value) ? value : last_uses[value];
    for (const ValueId operand : data_operands(graph[value])) {
      last_uses[operand] = std::max(last_uses[operand], until);
    }
  }
  return last_uses;
}

class ChainFinder {
 public:
  explicit ChainFinder(const Tasks& tasks)
      : tasks_(tasks),
        graph_(tasks.graph()),
        last_uses_(find_last_uses(tasks)),
        counted_from_(graph_.size(), -1) {}

  std::map<int, std::vector<int>> run() {
    for (ValueId first = 0; first < graph_.size();) first = look_from(first);
    return std::move(chains_);
  }

 private:
  // The least that a region takes. A value that it needs under several maps takes more.
  struct Demand {
    int nodes = 0;
    int tensors = 1;  // the result
    int scalars = 0;
    int folds = 0;
    bool fits() const {
      return nodes <= kMaxRegionNodes && folds <= kMaxRegionFolds &&
             parameters_fit(tensors, scalars);
    }
  };

  // Keeps the longest chain that starts here, if there is one, and gives the place to look next.
  ValueId look_from(ValueId first) {
    Demand demand;
    std::vector<int> slots;
    size_t length = 0;
    ValueId open_until = first;
    ValueId value = first;
    for (; value < graph_.size(); ++value) {
      const std::optional<int> slot = tasks_.holder(value);
      if (!slot || tasks_.is_input(*slot)) continue;
      if (tasks_.products().contains(value)) break;
      count(value, first, demand);
      if (!demand.fits() || tasks_[*slot].predecessor || tasks_[*slot].successor) break;
      slots.push_back(*slot);
      if (open_until <= value) length = slots.size();
      open_until = std::max(open_until, last_uses_[value]);
      if (open_until == graph_.size()) break;
    }
    if (length < kShortestChain) return value + 1;
    slots.resize(length);
    const int last = slots.back();
    std::ranges::sort(slots);
    chains_[last] = std::move(slots);
    return tasks_[last].value + 1;
  }

  // Adds what computing `root` takes, beyond what the run from `first` has already.
  void count(ValueId root, ValueId first, Demand& demand) {
    demand.folds += folds(graph_[root]) ? 1 : 0;
    walk_back(graph_, {root}, [&](ValueId value) {
      if (std::exchange(counted_from_[value], first) == first) return false;
      const bool is_scalar = tasks_.is_on_host(value) && graph_[value].op != Op::Constant;
      const bool is_tensor = value != root && tasks_.holder(value);
      ++demand.nodes;
      demand.scalars += is_scalar ? 1 : 0;
      demand.tensors += is_tensor ? 1 : 0;
      return !is_scalar && !is_tensor;
    });
  }

  const Tasks& tasks_;
  const Graph& graph_;
  // For each value.
  std::vector<ValueId> last_uses_;
  std::vector<ValueId> counted_from_;  // the start of the last run that needed it
  std::map<int, std::vector<int>> chains_;
};

}  // namespace

std::map<int, std::vector<int>> find_chains(const Tasks& tasks) {
  if (tasks.graph().size() <= kMaxRegionNodes) return {};
  return ChainFinder(tasks).run();
}

}  // namespace wf
