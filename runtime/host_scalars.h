// The numbers that the host computes for a launch, from sizes and from scalar inputs in its memory.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/graph/sizes.h"
#include "core/partition/partition.h"
#include "runtime/bytes.h"
#include "runtime/dlpack.h"

namespace wf {

// A flat list of ops over numbered slots, made once for a plan. What follows from sizes alone is in
// its slot from the start.
class HostScalars {
 public:
  // Each of `wanted` must follow, by elementwise ops, from `sizes.known` and inputs on the host.
  HostScalars(const Graph& graph, const Sizes& sizes, std::span<const ArgumentLayout> inputs,
              std::span<const ValueId> wanted);

  // What was written serves inputs of any dtypes, if the same ones are on the host.
  HostScalars(ByteReader& reader, std::span<const ArgumentLayout> inputs);
  void write(ByteWriter& writer) const;

  size_t slot_count() const { return values_.size(); }
  size_t slot_of(ValueId value) const;

  // It allocates nothing.
  void compute(TensorViews inputs, std::span<Scalar> slots) const;

 private:
  static constexpr size_t kMaxArity = 3;

  struct Fetch {
    size_t slot;
    size_t input;
    DType passed_as;
  };

  struct Operation {
    size_t slot;
    Op op;
    size_t arity;
    std::array<size_t, kMaxArity> operands;
  };

  std::vector<ValueId> values_;  // for each slot, ascending
  std::vector<Scalar> initial_;  // for each slot: its dtype, and its value if that is known
  std::vector<Fetch> fetches_;
  std::vector<Operation> operations_;
};

// What a number of a graph, finished or not, would be in a call with these inputs.
Scalar evaluate_number(const Graph& graph, ValueId number, TensorViews inputs);

}  // namespace wf
