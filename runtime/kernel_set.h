#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <unordered_set>
#include <vector>

#include "runtime/kernel_cache.h"
#include "runtime/prepared_kernel.h"

namespace wf {

// The kernels that one program has used. They stay loaded while it lives, whatever becomes of its
// plans, because a captured CUDA graph may still launch them.
class KernelSet {
 public:
  // Each step's kernel. Those that the process lacks are compiled in parallel.
  std::vector<const CompiledKernel*> load(std::span<const Step> steps, Device& device);
  // These compile nothing.
  std::vector<const CompiledKernel*> load(std::span<const PreparedKernel* const> prepared,
                                          Device& device);

 private:
  std::vector<const CompiledKernel*> hold(std::span<const std::string> keys, const Device& device,
                                          const std::function<CompiledKernel(size_t)>& make);

  std::mutex& mutex_ = brief_mutex();
  std::unordered_set<std::shared_ptr<KernelSlot>> slots_;
};

}  // namespace wf
