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
        holders_(values_.size()),
        uses_(program.storage.size()) {}

  void forget() {
    std::ranges::fill(written_, 0);
    std::ranges::fill(holders_, nullptr);
    std::ranges::fill(uses_, Use{});
    groups_ = awaited_groups_ = 0;
  }

  void claim(const Storage& storage, int lane) {
    const int64_t start = lane * program_.registers + storage.first_register;
    holders_[start] = storage.buffer;
    std::fill_n(written_.begin() + start, storage.buffer->size, 0);
  }

  // The elements, for the caller to read or write, once the request has passed its checks.
  std::span<uint64_t> access(const Request& request) {
    if (program_.has_warp_agents) {
      Use& use = use_of(request);
      if (use.group > awaited_groups_) {
        fault(program_, request.site,
              "busy total: " + describe(request) + ", and no wait for its products comes before");
      }
      use.needs_fence = true;
    }
    return elements(request);
  }

  // Likewise for the tensor cores, which keep the buffer until their group has been waited for.
  std::span<uint64_t> accumulate(const Request& request) {
    Use& use = use_of(request);
    if (use.needs_fence) {
      fault(program_, request.site,
            "busy total: " + describe(request) + ", with no fence since the thread's own access");
    }
    use.group = groups_ + 1;
    return elements(request);
  }
  void fence_mmas() {
    for (Use& use : uses_) use.needs_fence = false;
  }
  void commit_mmas() { ++groups_; }
  void await_mmas(int pending) { awaited_groups_ = std::max(awaited_groups_, groups_ - pending); }

 private:
  struct Use {
    bool needs_fence = false;
    int64_t group = 0;  // of the last GroupMma that adds to it, from 1
  };

  Use& use_of(const Request& request) { return uses_[&request.storage - program_.storage.data()]; }

  std::span<uint64_t> elements(const Request& request) {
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

  const Program& program_;
  std::vector<uint64_t> values_;
  std::vector<uint16_t> written_;  // not bytes, whose stores the compiler assumes alias everything
  std::vector<const Buffer*> holders_;  // at the first element of each storage
  std::vector<Use> uses_;               // for each buffer
  int64_t groups_ = 0;
  int64_t awaited_groups_ = 0;
};

}  // namespace wf::sim
