#pragma once

#include "runtime/device.h"

namespace wf {

// What the devices that run on the host share. A call has finished when it returns, so there is
// nothing for a stream to order.
class HostDevice : public Device {
 public:
  Place place() const override { return {Place::kHost, 0}; }

  void* allocate(size_t bytes) override;
  void release(void* memory) noexcept override;

  void upload(void* to, const void* from, size_t bytes, Stream stream) override;
  void download(void* to, const void* from, size_t bytes, Stream stream) override;
  void copy(void* to, const void* from, size_t bytes, Stream stream) override;

  Stream create_stream() override { return nullptr; }
  void destroy_stream(Stream /*stream*/) noexcept override {}
  void synchronize(Stream /*stream*/) override {}
  std::unique_ptr<Timer> create_timer() override;

  FaultWords& fault_words(Stream stream) override;
  void poll(Stream /*stream*/) override {}
};

}  // namespace wf
