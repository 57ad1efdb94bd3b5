// The memory in which kernels report bad indices. A kernel may store to it while the host reads.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>

#include "core/graph/index_fault.h"

namespace wf {

// One cache line, so that a fault on one stream does not slow the host's look at another's words.
class alignas(64) FaultWords {
 public:
  uintptr_t address_of(int64_t word) const { return reinterpret_cast<uintptr_t>(&records_[word]); }

  bool any() const {
    return std::ranges::any_of(records_, [](const auto& record) { return record != 0; });
  }

  void clear() {
    for (auto& record : records_) record = 0;
  }

  // Throws the error for one of the records, if there are any, and forgets them all.
  void report() {
    for (int word = 0; word < kFaultWords; ++word) {
      const uint64_t record = records_[word] == 0 ? 0 : records_[word].exchange(0);
      if (record == 0) continue;
      clear();
      raise_if_fault(op_of_fault_word(word), record);
    }
  }

 private:
  std::array<std::atomic<uint64_t>, kFaultWords> records_ = {};
};

}  // namespace wf
