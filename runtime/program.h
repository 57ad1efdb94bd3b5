#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "runtime/catalogue.h"
#include "runtime/explanation.h"
#include "runtime/kernel_set.h"
#include "runtime/launcher.h"
#include "runtime/options.h"
#include "runtime/plan_cache.h"
#include "runtime/signature.h"
#include "runtime/tuner.h"

namespace wf {

// A finished graph, with the plans and kernels that its calls have needed. It runs on any device,
// and may be used from many threads at once. Its Internal errors carry a reproducer.
class Program {
 public:
  static constexpr size_t kMaxPlans = 1024;

  Program(const Graph& graph, const Options& options);

  // Given a device, it loads the kernels for that now, and there must be some if there are any.
  // Given none, it builds those for `cpu`, if there is a compiler.
  // `release` is the library's WF_VERSION.
  static Program load(std::string_view file, Device* device, int32_t release);
  std::string save(int32_t release) const;

  const Graph& graph() const { return original_; }
  const Signature& signature() const { return signature_; }

  // These read no data and compile nothing.
  std::vector<Shape> output_shapes(TensorViews inputs) const;
  size_t scratch_size(Device& device, const Call& call) const;
  // No `outputs` stands for dense, aligned ones.
  Explanation explain(std::string_view target, TensorViews inputs,
                      std::optional<TensorViews> outputs) const;

  void run(Device& device, const Call& call, const RunOptions& options = {}) const;
  // Loads the kernels that `run` would, unless it would search for them. It reads no data.
  void warm_up(Device& device, const Call& call) const;
  // Makes the search that `run` would, and writes none of the call's tensors.
  void tune(Device& device, const Call& call, const RunOptions& options = {}) const;
  // Times the plan that `explain` then gives, and writes none of the call's tensors.
  Explanation profile(Device& device, const Call& call, const RunOptions& options = {}) const;

  // See Coverage for the inputs' shapes.
  void prepare(std::string_view target, TensorViews inputs, std::vector<SizeRange> ranges) const;

 private:
  Program(const Graph& graph, const Options& options, ByteReader& catalogues, Device* device);

  Source source() const { return {graph_, signature_, options_.pins}; }
  std::vector<const Catalogue*> catalogues() const;
  void load_kernels(const Catalogue& catalogue, Device& device) const;
  void load_for_cpu_if_possible() const;
  void check_compiles_nothing(const Catalogue& catalogue) const;
  std::optional<Plan> prepared_plan(const Device& device, const CheckedCall& checked) const;
  // With a line on how it was tuned, under tune=true.
  std::pair<Plan, std::string> plan_to_explain(const Destination& destination,
                                               const CheckedCall& checked) const;
  // Under tune=true, `choose` gives the launcher for a call's Candidates, or null for none yet.
  std::shared_ptr<Launcher> launcher_for(Device& device, const Call& call,
                                         const auto& choose) const;
  std::shared_ptr<Launcher> loaded_launcher(Device& device, const Call& call,
                                            const RunOptions& options, IfHindered hindered) const;
  [[noreturn]] void rethrow(const Device& device, const Call& call) const;

  Options options_;
  Graph original_;  // as the user built it, for reproducers
  Graph graph_;     // simplified
  Signature signature_;
  size_t key_size_;
  std::mutex& catalogues_mutex_ = brief_mutex();
  mutable std::vector<std::unique_ptr<const Catalogue>> catalogues_;  // plans point into them
  mutable std::set<const Catalogue*> loaded_;  // those whose kernels a device has had
  mutable KernelSet kernels_;
  mutable PlanCache plans_;
};

}  // namespace wf
