// Turns a kernel's tensor map and a launch's numbers into the parameter that the copy engine reads.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/kernel/kernel.h"
#include "runtime/cuda/driver.h"

namespace wf {

class TensorMapEncoder {
 public:
  TensorMapEncoder(const Kernel& kernel, const TensorMap& map);

  // How many of a launch's arguments are this map's `numbers_of`.
  size_t number_count() const { return 1 + 2 * rank_; }

  // Its numbers begin at `arguments[first]`. It needs a current context, and allocates nothing.
  void encode(const cu::Driver& api, std::span<const uint64_t> arguments, size_t first,
              cu::EncodedMap& encoded) const;

 private:
  BufferId tensor_;
  uint64_t element_bytes_;
  size_t rank_;
  bool is_swizzled_;
  std::array<uint32_t, kMaxTensorMapRank> box_ = {};
};

}  // namespace wf
