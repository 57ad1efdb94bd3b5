// Times plans on a call's own inputs, without the caller seeing any effect: all that kernels write,
// which is outputs, updated inputs, scratch and the records of bad indices, goes to stand-ins.
#pragma once

#include <memory>
#include <vector>

#include "runtime/allocation.h"
#include "runtime/launcher.h"

namespace wf {

class Rehearsal {
 public:
  // Throws an OutOfMemory error if there is no room. The stream must not be under capture.
  Rehearsal(Device& device, Stream stream, const Signature& signature, const Call& call,
            const Plan& plan, int64_t scratch_bytes);
  ~Rehearsal();
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;

  // Runs a loaded plan for this call once, and waits for it.
  double seconds(const Launcher& launcher);
  // The same for each of its kernels in turn, from an empty cache.
  std::vector<double> seconds_of_each(const Launcher& launcher);

 private:
  struct Copy {
    void* to;
    const void* from;
    size_t bytes;
  };

  void restore_updated();
  double time(const Launcher& launcher, std::optional<size_t> only);
  std::byte* allocate(size_t bytes);
  // Points the view at new memory with the same layout. The result would fill that from the old.
  Copy replace(TensorView& view, Footprint footprint);

  Device& device_;
  Stream stream_;
  std::unique_ptr<Timer> timer_;
  std::vector<Allocation> memory_;
  std::vector<TensorView> views_;  // the inputs, and then the outputs
  std::vector<const TensorView*> tensors_;
  Call call_;
  void* scratch_ = nullptr;
  const FaultWords* faults_ = nullptr;
  std::vector<Copy> restorations_;
  Copy eviction_ = {};
};

}  // namespace wf
