#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/kernel_set.h"
#include "runtime/plan.h"
#include "runtime/system/brief_mutex.h"
#include "runtime/tune_progress.h"

namespace wf {

struct RunOptions {
  Stream stream = nullptr;
  void* scratch = nullptr;  // null takes it from the device's pool
  size_t scratch_bytes = 0;
  TuneObserver observer;  // of a search, if the call makes one
};

// Runs a plan on the device that it was made for.
class Launcher {
 public:
  Launcher(Plan plan, Device& device) : plan_(std::move(plan)), device_(device) {}

  const Plan& plan() const { return plan_; }

  // Finds or compiles the kernels, if that has not been done. `kernels` must outlive the launcher.
  void load(KernelSet& kernels);

  // For a loaded plan, and a call with its key. It takes no lock, and for ordinary numbers of
  // arguments it allocates nothing on the host.
  void run(const Signature& signature, const Call& call, const RunOptions& options,
           uint64_t seed) const;

  // Throws what `run` would for the call's addresses and for its indices on the host.
  void check(const Signature& signature, const Call& call) const;
  // As `run`, with no checks, and of one kernel `only` if that is given. Bad indices go to
  // `faults`, which only the device need reach.
  void rehearse(const Call& call, Stream stream, void* scratch, const FaultWords* faults,
                std::optional<size_t> only = {}) const;

 private:
  struct LoadedStep {
    const Step* step;
    const Executable* executable;
    std::vector<size_t> scalar_slots;
    Geometry geometry;
  };

  // Throws for a bad index that the host can see, or that an earlier call on the stream has met.
  // Returns the words for those that this call's kernels find, if they look for any.
  FaultWords* check_indices(std::span<const Scalar> scalars, Stream stream) const;
  void check_host_indices(std::span<const Scalar> scalars) const;
  void enqueue(std::span<const LoadedStep> steps, const Call& call, std::span<const Scalar> scalars,
               const void* scratch, const FaultWords* faults, Stream stream, uint64_t seed) const;

  Plan plan_;
  Device& device_;
  std::mutex& publishing_ = brief_mutex();
  std::atomic<bool> loaded_ = false;
  std::vector<LoadedStep> steps_;
  bool kernels_check_ = false;
  bool checks_ = false;  // the kernels or the host
};

}  // namespace wf
