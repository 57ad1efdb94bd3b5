// Everything about a call that follows from its shapes and layouts. Making it compiles nothing.
#pragma once

#include <optional>

#include "core/partition/partition.h"
#include "runtime/footprint.h"
#include "runtime/host_scalars.h"
#include "runtime/open.h"
#include "runtime/signature.h"

namespace wf {

struct PreparedKernel;

struct Plan {
  Partition partition;
  HostScalars scalars;  // has a slot for each of the steps' scalars, and each host check
  Footprints footprints;
  std::vector<const PreparedKernel*> kernels;  // for each step, if it was made ahead
};

struct CheckedCall {
  std::vector<Shape> input_shapes;
  Sizes sizes;
  CallLayout layout;
  Footprints footprints;
};

// Checks all but the tensors' places and addresses. No `outputs` stands for dense, aligned ones.
CheckedCall check_call(const Graph& graph, const Signature& signature,
                       const Destination& destination, TensorViews inputs,
                       std::optional<TensorViews> outputs);

Plan make_plan(const Graph& graph, const PlanPins& pins, const Target& target, CheckedCall call);

std::vector<Shape> output_shapes(const Graph& graph, const Sizes& sizes);

// What a step passes to its kernel besides pointers and scalars.
struct Geometry {
  int64_t blocks = 0;
  int64_t points = 0;
  // The sizes, the divisors' reciprocals, and then `numbers_of` each tensor map.
  std::vector<uint64_t> arguments;
};

Geometry geometry_of(const Step& step, const Kernel& kernel);

}  // namespace wf
