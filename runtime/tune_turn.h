#pragma once

#include <mutex>

#include "runtime/device.h"

namespace wf {

// The right to search on a device, for as long as this lives. Two searches at once would spoil each
// other's times. A forked child does not wait for the searches of its parent's other threads.
class TuneTurn {
 public:
  // Throws if this thread has a turn already.
  explicit TuneTurn(const Device& device);
  ~TuneTurn();
  TuneTurn(const TuneTurn&) = delete;
  TuneTurn& operator=(const TuneTurn&) = delete;

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace wf
