// The plans and kernels for ranges of sizes, made ahead of the calls.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/plan.h"
#include "runtime/prepared_kernel.h"

namespace wf {

constexpr int64_t kMaxPreparedShapes = 1 << 20;

struct SizeRange {
  int64_t first;
  int64_t last;
  int64_t step = 1;
  bool operator==(const SizeRange&) const = default;
};

// The calls to prepare for.
struct Coverage {
  struct Input {
    DType dtype;
    bool on_host;  // a scalar that the host passes by value
    Shape shape;   // a size of -1 - k stands for any of range k
    bool operator==(const Input&) const = default;
  };
  std::vector<Input> inputs;
  std::vector<SizeRange> ranges;
  bool operator==(const Coverage&) const = default;
};

// Checks the descriptions, of which no address or stride is read.
Coverage coverage_of(const Signature& signature, const Destination& destination, TensorViews inputs,
                     std::vector<SizeRange> ranges);

// "(float32[8, 512], a number on the host)"
std::string describe_inputs(const CheckedCall& call);

// What a catalogue is made from.
struct Source {
  const Graph& graph;
  const Signature& signature;
  const PlanPins& pins;
};

// It does not change once it is made.
class Catalogue {
 public:
  // Plans every shape, and compiles the kernels in parallel.
  Catalogue(const Source& source, Destination destination, Coverage coverage);

  // The kernels of `sim` have no machine code, and that of `cpu` is for one processor alone, so
  // neither are saved, and reading makes them again.
  Catalogue(const Source& source, ByteReader& reader);
  void write(ByteWriter& writer) const;

  // Whether the device can run its kernels.
  bool serves(const Device& device) const;
  bool is_for_cpu() const { return destination_.target.is_cpu(); }
  std::span<const PreparedKernel> kernels() const { return kernels_; }
  bool has(const Destination& destination, const Coverage& coverage) const;
  // "NVRTC 13.0", or nothing for a device on the host.
  const std::string& compiler() const { return compiler_; }
  // "sm_90a with (float32[1..4096, 512], a number on the host)"
  std::string describe() const;

  // Nothing unless the call's shapes were prepared, and either its tensors lie as the kernels
  // assume or it `may_stage` them. The plan points into the catalogue.
  std::optional<Plan> find(const Signature& signature, const CheckedCall& call,
                           bool may_stage) const;

 private:
  void build(const Source& source);

  Destination destination_;
  Coverage coverage_;
  std::string compiler_;
  std::vector<PreparedKernel> kernels_;
  std::map<std::string, std::string> plans_;       // records, by the inputs' shapes
  std::map<std::pair<size_t, int>, int> copiers_;  // kernels, by rank and element size
};

}  // namespace wf
