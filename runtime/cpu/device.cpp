#include "runtime/cpu/device.h"

#include "core/codegen/cpu.h"
#include "core/error.h"
#include "runtime/cpu/compiler.h"
#include "runtime/cpu/executable.h"
#include "runtime/cpu/processor.h"
#include "runtime/cpu/scratch.h"
#include "runtime/cpu/thread_count.h"
#include "runtime/host/device.h"

namespace wf::cpu {
namespace {

constexpr size_t kIdleScratchBytes = size_t{256} << 20;

class CpuDevice final : public HostDevice {
 public:
  std::string name() const override { return "cpu"; }
  std::string description() const override {
    const int threads = thread_count();
    return text("{}, {} thread{}", processor_name(), threads, threads == 1 ? "" : "s");
  }
  const Target& target() const override { return target_; }
  bool can_tune() const override { return true; }

  std::shared_ptr<const Executable> build(const Kernel& kernel) override {
    return load_executable(kernel, compile_shared_object(print_cpu(kernel)));
  }

  void* allocate_scratch(size_t bytes, Stream /*stream*/) override { return scratch_.take(bytes); }
  void release_scratch(void* memory, Stream /*stream*/) noexcept override {
    scratch_.give_back(memory);
  }

 private:
  Target target_ = cpu_target();
  ScratchPool scratch_{*this, kIdleScratchBytes};
};

}  // namespace
}  // namespace wf::cpu

namespace wf {

Device& cpu_device() {
  // Never destroyed: a handle may be released while the process exits.
  static auto* const device = new cpu::CpuDevice;
  return *device;
}

}  // namespace wf
