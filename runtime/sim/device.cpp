#include "runtime/sim/device.h"

#include <cstring>

#include "core/error.h"
#include "core/schedule/schedule.h"
#include "runtime/host/device.h"
#include "runtime/sim/program.h"
#include "runtime/sim/scheduler.h"
#include "runtime/sim/scratch.h"

namespace wf::sim {
namespace {

uintptr_t address_of(const void* memory) { return reinterpret_cast<uintptr_t>(memory); }

class SimExecutable final : public Executable {
 public:
  SimExecutable(const Kernel& kernel, ScratchTable& scratch)
      : program_(translate(kernel)), scratch_(scratch) {}

  void launch(const Launch& launch) const override { run(program_, launch, scratch_); }

 private:
  Program program_;
  ScratchTable& scratch_;
};

class SimDevice final : public HostDevice {
 public:
  std::string name() const override { return "sim"; }
  std::string description() const override {
    return text("simulator of {} on host memory", target_.architecture);
  }
  const Target& target() const override { return target_; }

  std::shared_ptr<const Executable> build(const Kernel& kernel) override {
    if (kernel.threads() > kMaxThreads) {
      fail(ErrorCode::Limit, "kernel {} has {} threads, and a block may have at most {}",
           kernel.name, kernel.threads(), kMaxThreads);
    }
    if (kernel.shared_bytes > target_.shared_bytes) {
      fail(ErrorCode::Limit, "kernel {} needs {} bytes of shared memory, and {} gives a block {}",
           kernel.name, kernel.shared_bytes, target_.architecture, target_.shared_bytes);
    }
    if (kernel.cluster > target_.max_cluster) {
      fail(ErrorCode::Limit, "kernel {} has clusters of {} blocks, and {} allows at most {}",
           kernel.name, kernel.cluster, target_.architecture, target_.max_cluster);
    }
    return std::make_shared<SimExecutable>(kernel, scratch_);
  }

  void* allocate_scratch(size_t bytes, Stream /*stream*/) override {
    void* memory = allocate(bytes);
    try {
      scratch_.add(address_of(memory), bytes);
    } catch (...) {
      release(memory);
      throw;
    }
    return std::memset(memory, kPoisonByte, bytes);
  }

  void release_scratch(void* memory, Stream /*stream*/) noexcept override {
    scratch_.remove(address_of(memory));
    release(memory);
  }

  void upload(void* to, const void* from, size_t bytes, Stream stream) override {
    HostDevice::upload(to, from, bytes, stream);
    Scratch* scratch = scratch_.find(address_of(to));
    if (scratch != nullptr) scratch->mark_written(address_of(to), bytes);
  }

 private:
  Target target_ = named_target("sm_90a");
  ScratchTable scratch_;
};

}  // namespace
}  // namespace wf::sim

namespace wf {

Device& sim_device() {
  // Never destroyed: a handle may be released while the process exits.
  static auto* const device = new sim::SimDevice;
  return *device;
}

}  // namespace wf
