#include "runtime/kernel_set.h"

#include <algorithm>

#include "core/lower/lower.h"
#include "runtime/in_parallel.h"
#include "runtime/stats.h"
#include "runtime/step_kernel.h"

namespace wf {

std::vector<const CompiledKernel*> KernelSet::load(std::span<const Step> steps, Device& device) {
  std::vector<std::string> keys;
  for (const Step& step : steps)
    keys.push_back(kernel_key(step.region, step.schedule, device.target()));
  return hold(keys, device, [&](size_t i) {
    CompiledKernel compiled = {kernel_of(steps[i], device.target())};
    compiled.executable = device.build(compiled.kernel);
    ++stats().compiles;
    return compiled;
  });
}

// Another release may have made other code for the same region and schedule.
std::vector<const CompiledKernel*> KernelSet::load(std::span<const PreparedKernel* const> prepared,
                                                   Device& device) {
  std::vector<std::string> keys;
  for (const PreparedKernel* kernel : prepared) keys.push_back(kernel->key + kernel->digest);
  return hold(keys, device, [&](size_t i) {
    return CompiledKernel{prepared[i]->kernel,
                          device.load(prepared[i]->kernel, prepared[i]->image)};
  });
}

std::vector<const CompiledKernel*> KernelSet::hold(
    std::span<const std::string> keys, const Device& device,
    const std::function<CompiledKernel(size_t)>& make) {
  std::vector<std::shared_ptr<KernelSlot>> slots;
  std::vector<size_t> missing;
  for (const std::string& key : keys) {
    auto slot = kernel_cache().hold(device.name() + '\n' + key);
    if (!slot->built() && std::ranges::find(slots, slot) == slots.end()) {
      missing.push_back(slots.size());
    }
    slots.push_back(std::move(slot));
  }
  in_parallel(missing.size(), [&](size_t i) {
    slots[missing[i]]->build([&] {
      CompiledKernel compiled = make(missing[i]);
      compiled.kernel.body = Block();
      return compiled;
    });
  });

  std::vector<const CompiledKernel*> kernels;
  const std::lock_guard lock(mutex_);
  for (const auto& slot : slots) {
    slots_.insert(slot);
    kernels.push_back(&slot->compiled());
  }
  return kernels;
}

}  // namespace wf
