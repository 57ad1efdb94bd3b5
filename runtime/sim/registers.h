#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/sim/access.h"

namespace wf::sim {

// The register buffers of one warp's threads, with each element in the low bytes of a word.
class Registers {
 public:
  explicit Registers(const Program& program)
      : program_(program),
        values_(program.registers * kWarpSize),
        written_(values_.size()),
        holders_(values_.size()) {}

  void forget() {
    std::ranges::fill(written_, 0);
    std::ranges::fill(holders_, nullptr);
  }

  void claim(const Storage& storage, int lane) {
    const int64_t start = lane * program_.registers + storage.first_register;
    holders_[start] = storage.buffer;
    std::fill_n(written_.begin() + start, storage.buffer->size, 0);
  }

  // The elements, for the caller to read or write, once the request has passed its checks.
  std::span<uint64_t> access(const Request& request) {
    check_bounds(program_, request);
    const int64_t start = (request.site.thread & (kWarpSize - 1)) * program_.registers +
                          request.storage.first_register;
    if (request.storage.buffer->storage && holders_[start] != request.storage.buffer) {
      fault_displaced(program_, request, holders_[start]);
    }
    const int64_t first = start + request.index;
    for (int64_t i = first; i < first + request.count; ++i) {
      if (request.direction == Direction::Write) {
        written_[i] = 1;
      } else if (written_[i] == 0) {
        fault_unwritten(program_, request);
      }
    }
    return std::span(values_).subspan(first, request.count);
  }

 private:
  const Program& program_;
  std::vector<uint64_t> values_;
  std::vector<uint16_t> written_;  // not bytes, whose stores the compiler assumes alias everything
  std::vector<const Buffer*> holders_;  // at the first element of each storage
};

}  // namespace wf::sim
