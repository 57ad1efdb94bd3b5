// Cuts a graph into as few kernels as it can, for one call's sizes and memory layouts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/graph/sizes.h"
#include "core/region/region.h"
#include "core/schedule/schedule.h"
#include "core/schedule/target.h"

namespace wf {

// How the caller keeps one input or output.
struct ArgumentLayout {
  DType dtype = DType::F32;      // a scalar input's may differ from the one it was declared with
  std::vector<int64_t> strides;  // in elements; may be zero or negative
  int alignment = 16;            // of element 0, in bytes: from the element's size up to 16
  bool on_host = false;          // a scalar input that is read at launch and passed by value
};

struct CallLayout {
  std::vector<ArgumentLayout> inputs;   // one that the graph updates overlaps nothing else
  std::vector<ArgumentLayout> outputs;  // they overlap neither each other nor an input
};

// The memory behind one of a kernel's tensors.
struct Memory {
  // A Fault is one of the int64 words in which kernels report bad indices (see index_fault.h).
  enum class Kind { Input, Output, Scratch, Fault };
  Kind kind;
  int64_t position;  // among the inputs, outputs or fault words, or a byte offset into the scratch
  Shape shape;
  std::vector<int64_t> strides;
};

// A value of the graph that a launch leaves in memory.
struct Stored {
  ValueId value;
  Memory::Kind kind;
  int64_t position;                   // as in Memory, but of no meaning for scratch
  std::optional<ValueId> overwriter;  // the Put that lands on it later
};

// What a launch does of the graph, for explanations. Where a split makes several launches of one,
// the first speaks for all, and the others have none.
struct Portion {
  std::vector<ValueId> computed;  // in order
  std::vector<Stored> stored;
};

// One launch. The region, the schedule and the Target decide the kernel; the rest are its
// arguments.
struct Step {
  Region region;  // canonical
  Schedule schedule;
  std::string name;  // a C identifier that says what the kernel does
  std::vector<Memory> tensors;
  // Graph values of rank 0 that follow, by elementwise ops, from `Sizes::known` and host inputs.
  std::vector<ValueId> scalars;
  std::vector<int64_t> sizes;  // the region's, and then a buffered kernel's `Tiling::grid`
  int64_t bytes = 0;           // read and written
  std::string reason;  // why it is not part of another kernel; empty if there is nothing to say
  Portion portion;
};

constexpr int64_t kScratchAlignment = 256;

struct Partition {
  std::vector<Step> steps;  // in launch order; none if every output is empty
  int64_t scratch_bytes = 0;
  std::vector<Check> host_checks;  // whose records are scalars like a step's; kernels make the rest
};

Partition partition(const Graph& graph, const Sizes& sizes, const CallLayout& call,
                    const Target& target, const PlanPins& pins);

}  // namespace wf
