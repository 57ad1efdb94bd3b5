#pragma once

#include <cstddef>
#include <memory>

#include "runtime/device.h"

namespace wf {

// Uninitialised memory on a device, for as long as this lives.
class Allocation {
 public:
  Allocation(Device& device, size_t bytes) : memory_(device.allocate(bytes), {&device}) {}

  std::byte* data() const { return static_cast<std::byte*>(memory_.get()); }

 private:
  struct Release {
    Device* device;
    void operator()(void* memory) const { device->release(memory); }
  };

  std::unique_ptr<void, Release> memory_;
};

}  // namespace wf
