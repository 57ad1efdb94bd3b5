// Launches a buffered kernel, with its sizes and tensor maps, on dense tensors given as words.
#pragma once

#include <memory>
#include <vector>

#include "runtime/plan.h"
#include "runtime/sim/device.h"

namespace wf {

using Words = std::vector<uint32_t>;

// No two neighbours, and no two tiles, are alike.
inline Words scrambled(int64_t count, uint32_t salt) {
  Words words(count);
  for (uint32_t i = 0; i < words.size(); ++i) words[i] = (i + salt) * (i + 7) * 2654435761U >> 8;
  return words;
}

class RingLauncher {
 public:
  explicit RingLauncher(Kernel kernel, Device& device = sim_device())
      : kernel_(std::move(kernel)), device_(device), executable_(device.build(kernel_)) {}

  // The last tensor, as the launch leaves it.
  Words run(const std::vector<int64_t>& sizes, std::vector<Words> tensors, uint64_t seed) const {
    const auto release = [this](void* memory) { device_.release(memory); };
    std::vector<std::unique_ptr<void, decltype(release)>> memories;
    std::vector<uint64_t> arguments;
    std::vector<Memory> shapes;
    for (const Words& tensor : tensors) {
      void* memory = memories.emplace_back(device_.allocate(bytes_of(tensor)), release).get();
      device_.upload(memory, tensor.data(), bytes_of(tensor), nullptr);
      arguments.push_back(reinterpret_cast<uintptr_t>(memory));
      const auto count =
          static_cast<int64_t>(bytes_of(tensor)) / size_of(kernel_.buffers[shapes.size()].dtype);
      shapes.push_back({Memory::Kind::Input, std::ssize(shapes), {count}, {1}});
    }
    const Geometry geometry = geometry_of({.sizes = sizes}, kernel_);
    arguments.insert(arguments.end(), geometry.arguments.begin(), geometry.arguments.end());
    executable_->launch({geometry.blocks, arguments, shapes, nullptr, seed});
    Words& result = tensors.back();
    device_.download(result.data(), memories.back().get(), bytes_of(result), nullptr);
    return result;
  }

 private:
  static size_t bytes_of(const Words& tensor) { return tensor.size() * sizeof(uint32_t); }

  Kernel kernel_;
  Device& device_;
  std::shared_ptr<const Executable> executable_;
};

}  // namespace wf
