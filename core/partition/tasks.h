// The finest partition: which values go to memory if no two kernels are fused.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "core/partition/landings.h"
#include "core/partition/partition.h"
#include "core/partition/products.h"
#include "core/region/build.h"
#include "core/schedule/target.h"

namespace wf {

// A value in memory: an input, an output, an intermediate, an input's new contents or a check's
// record. Slots that share a piece of memory hold it one after another.
struct Slot {
  enum class Fill {
    Given,    // by the caller
    Whole,    // every element is stored
    Update,   // likewise, over an input
    Scatter,  // a Put's values are stored over its predecessor
    Report,   // whatever is not 0 is stored, all in one word
  };

  ValueId value;
  Fill fill;
  Memory memory;
  Storage storage;  // its `contents` is this slot's number, and its `memory` that of some slot
  std::optional<int> predecessor;  // the slot that it overwrites
  std::optional<int> successor;
  std::optional<int> staging;  // of an Update: where its value waits for the input's readers
};

class Tasks {
 public:
  // Slots for the inputs, the outputs, the updates, the checks and the Puts that must be stored.
  Tasks(const Graph& graph, const Sizes& sizes, const CallLayout& call, bool batch_invariant);

  // Adds intermediates, until each slot can be filled by a region that is never refused.
  void cut(const Target& target);
  // Adds an intermediate that is no value of the graph.
  int add_array(DType dtype, int64_t count);

  const Graph& graph() const { return graph_; }
  const Products& products() const { return products_; }
  bool is_on_host(ValueId value) const { return on_host_[value]; }
  std::optional<int> holder(ValueId value) const { return holder_[value]; }

  const Slot& operator[](int slot) const { return slots_[slot]; }
  int size() const { return static_cast<int>(slots_.size()); }
  // The slots of the outputs, updates and checks that have elements.
  const std::vector<int>& results() const { return results_; }
  const std::vector<Check>& host_checks() const { return host_checks_; }
  bool is_input(int slot) const { return slots_[slot].fill == Slot::Fill::Given; }
  // Rises along some order in which the slots can be filled one by one.
  int64_t rank(int slot) const;
  int64_t bytes(int slot) const;
  int64_t bytes_written(int slot) const;
  // The bytes that a launch moves of a slot: all of them, or `more` after `so_far`. They stop at
  // the slot's size, and far enough below 2^63 to be summed.
  int64_t traffic(int slot) const;
  int64_t traffic(int slot, int64_t so_far, int64_t more) const;

  // A region that fills `results`. It loads what other slots hold, except those that `computes`.
  std::variant<BoundRegion, Refusal> build(const std::vector<int>& results,
                                           const std::function<bool(int)>& computes,
                                           bool divisible) const;

 private:
  bool is_empty(ValueId value) const { return element_count(sizes_.shapes[value]) == 0; }
  int add_slot(ValueId value, Slot::Fill fill, Memory::Kind kind, int64_t position,
               const ArgumentLayout& layout);
  int add_intermediate(ValueId value);
  int add_beside(int slot, ValueId value, Slot::Fill fill);
  void link(int predecessor, int successor);
  void add_checks();
  void add_scatters();

  const Graph& graph_;
  const Sizes& sizes_;
  bool batch_invariant_;
  Products products_;
  std::deque<Slot> slots_;
  std::vector<int> results_;
  std::vector<Check> host_checks_;
  // For each value.
  std::vector<Landing> landings_;
  std::vector<bool> on_host_;
  std::vector<std::optional<int>> holder_;  // the slot from which others load it
};

}  // namespace wf
