#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "core/error.h"
#include "runtime/host/device.h"
#include "runtime/sim/device.h"

namespace wf {

// A GPU on host memory, whose launches take as long as a test says. Each has a name of its own, so
// it starts with no kernels in the process's cache, and unless it is given a model, no choices.
class ClockedDevice final : public HostDevice {
 public:
  std::function<double(const Kernel&)> seconds = [](const Kernel&) { return 1e-3; };
  std::function<void(const Kernel&)> on_build = [](const Kernel&) {};
  std::function<void(const Launch&)> on_launch = [](const Launch&) {};
  std::function<void(size_t bytes)> on_copy = [](size_t) {};
  std::string model = "clocked:" + std::to_string(count_++);
  bool computes = false;  // on the simulator
  bool capturing = false;
  size_t cache = 0;
  int most_allocations = INT32_MAX;

  std::atomic<int> allocations = 0;  // that have not been released
  std::atomic<int> launches = 0;
  std::atomic<int> last_threads = 0;  // in a block of the latest launch

  std::string name() const override { return name_; }
  std::string description() const override { return model; }
  const Target& target() const override { return sim_device().target(); }
  bool can_tune() const override { return true; }
  bool is_capturing(Stream) override { return capturing; }
  size_t cache_bytes() const override { return cache; }
  std::unique_ptr<Timer> create_timer() override { return std::make_unique<Stopwatch>(); }

  std::shared_ptr<const Executable> build(const Kernel& kernel) override {
    on_build(kernel);
    return std::make_shared<Timed>(*this, kernel);
  }

  void* allocate(size_t bytes) override {
    if (allocations >= most_allocations) fail(ErrorCode::OutOfMemory, "the device is full");
    ++allocations;
    return HostDevice::allocate(bytes);
  }
  void release(void* memory) noexcept override {
    --allocations;
    HostDevice::release(memory);
  }
  void* allocate_scratch(size_t bytes, Stream) override { return HostDevice::allocate(bytes); }
  void release_scratch(void* memory, Stream) noexcept override { HostDevice::release(memory); }
  void copy(void* to, const void* from, size_t bytes, Stream stream) override {
    on_copy(bytes);
    HostDevice::copy(to, from, bytes, stream);
  }

 private:
  struct Stopwatch : Timer {
    void start(Stream) override { elapsed_ = 0; }
    void stop(Stream) override { reading = elapsed_; }
    double seconds() override { return reading; }
    double reading = 0;
  };

  struct Timed : Executable {
    Timed(ClockedDevice& owner, const Kernel& built)
        : device(owner),
          kernel(built),
          real(owner.computes ? sim_device().build(built) : nullptr) {}
    void launch(const Launch& launch) const override {
      device.on_launch(launch);
      if (real) real->launch(launch);
      elapsed_ += device.seconds(kernel);
      ++device.launches;
      device.last_threads = kernel.threads();
    }
    ClockedDevice& device;
    Kernel kernel;
    std::shared_ptr<const Executable> real;
  };

  static inline int count_ = 0;
  static inline thread_local double elapsed_ = 0;
  std::string name_ = model;
};

}  // namespace wf
