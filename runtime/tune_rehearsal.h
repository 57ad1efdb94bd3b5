// Times plans on a call's own inputs, without the caller seeing any effect: all that kernels write,
// which is outputs, updated inputs, scratch and the records of bad indices, goes to stand-ins.
#pragma once

#include <memory>
#include <vector>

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

 private:
  struct Release {
    Device* device;
    void operator()(void* memory) const { device->release(memory); }
  };

  struct Copy {
    void* to;
    const void* from;
    size_t bytes;
  };

  std::byte* allocate(size_t bytes);
  // Points the view at new memory with the same layout. The result would fill that from the old.
  Copy replace(TensorView& view, Footprint footprint);

  Device& device_;
  Stream stream_;
  std::unique_ptr<Timer> timer_;
  std::vector<std::unique_ptr<void, Release>> memory_;
  std::vector<TensorView> views_;  // the inputs, and then the outputs
  std::vector<const TensorView*> tensors_;
  Call call_;
  void* scratch_ = nullptr;
  const FaultWords* faults_ = nullptr;
  std::vector<Copy> before_each_run_;
};

}  // namespace wf
