#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "runtime/device.h"

namespace wf::cpu {

// Keeps scratch memory from one call to the next, since fresh pages cost more than the kernels
// that fill them. It takes no lock, so a fork cannot leave one held.
class ScratchPool {
 public:
  // No more than `limit_bytes` of the device's memory is kept idle.
  ScratchPool(Device& device, size_t limit_bytes) : device_(device), limit_bytes_(limit_bytes) {}
  ~ScratchPool();
  ScratchPool(const ScratchPool&) = delete;
  ScratchPool& operator=(const ScratchPool&) = delete;

  void* take(size_t bytes);
  void give_back(void* memory) noexcept;

  size_t idle_bytes() const { return idle_bytes_; }

 private:
  // It comes just before the memory that it describes.
  struct alignas(kScratchAlignment) Header {
    size_t bytes;
  };

  Device& device_;
  size_t limit_bytes_;
  std::atomic<size_t> idle_bytes_ = 0;
  std::array<std::atomic<Header*>, 16> idle_ = {};  // one for each of as many concurrent calls
};

}  // namespace wf::cpu
