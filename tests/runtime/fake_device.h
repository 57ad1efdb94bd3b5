#pragma once

#include <atomic>
#include <functional>
#include <map>

#include "runtime/device.h"
#include "runtime/fault_words.h"

namespace wf {

// A GPU that runs nothing and has no memory, and tells a test what was asked of it. Each has a name
// of its own, so it starts with no kernels in the process's cache.
class FakeDevice final : public Device {
 public:
  std::function<void(const Kernel&)> on_build = [](const Kernel&) {};
  std::function<void(const Launch&)> on_launch = [](const Launch&) {};
  std::atomic<int> builds = 0;
  std::atomic<int> scratch_in_use = 0;
  std::map<Stream, FaultWords> faults;

  std::string name() const override { return "fake:" + std::to_string(number_); }
  std::string description() const override { return name(); }
  Place place() const override { return {Place::kCuda, 0}; }
  const Target& target() const override { return target_; }

  std::shared_ptr<const Executable> build(const Kernel& kernel) override {
    on_build(kernel);
    ++builds;
    return std::make_shared<Reporter>(on_launch);
  }

  void* allocate(size_t) override { return nullptr; }
  void release(void*) noexcept override {}
  void* allocate_scratch(size_t, Stream) override {
    ++scratch_in_use;
    return this;
  }
  void release_scratch(void*, Stream) noexcept override { --scratch_in_use; }
  void upload(void*, const void*, size_t, Stream) override {}
  void download(void*, const void*, size_t, Stream) override {}
  void copy(void*, const void*, size_t, Stream) override {}
  Stream create_stream() override { return nullptr; }
  void destroy_stream(Stream) noexcept override {}
  void synchronize(Stream) override {}
  std::unique_ptr<Timer> create_timer() override { return nullptr; }
  FaultWords& fault_words(Stream stream) override { return faults[stream]; }
  void poll(Stream stream) override { faults[stream].report(); }

 private:
  struct Reporter : Executable {
    explicit Reporter(const std::function<void(const Launch&)>& observer) : report(observer) {}
    void launch(const Launch& launch) const override { report(launch); }
    const std::function<void(const Launch&)>& report;
  };

  static inline int count_ = 0;
  int number_ = count_++;
  Target target_ = named_target("sm_90a");
};

}  // namespace wf
