// Gives each stream of one GPU its own fault words, in pinned memory that the host can read at any
// time.
//
// Callers make and destroy streams without telling us, and the driver reuses their handles. So a
// stream is found by its handle, and told from an earlier one with that handle by its id. The words
// are never freed, because a kernel in flight or a captured graph may hold their address.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "runtime/cuda/api.h"
#include "runtime/fault_words.h"

namespace wf {

class StreamFaults {
 public:
  // Past this many, a new stream takes the words of the one that has been idle for longest.
  static constexpr size_t kMaxStreams = 1024;

  // The stream must belong to `context`. These are legal under capture, and take no lock for a
  // stream that they have seen, except once at the start and at the end of a capture.
  FaultWords& words_of(cu::Stream stream, cu::Context context);
  void report(cu::Stream stream, cu::Context context);

  // For a stream that is about to be destroyed.
  void forget(cu::Stream stream);

 private:
  static constexpr uintptr_t kNoHandle = 0;
  static constexpr cu::StreamId kUnknownId = ~cu::StreamId{0};

  struct Owner {
    std::atomic<cu::StreamId> id = kUnknownId;
    std::atomic<uint64_t> last_use = 0;  // by the count of claims
    bool captured = false;
  };

  static cu::StreamId id_of(cu::Stream stream, cu::Context context);
  std::optional<size_t> find(uintptr_t handle) const;
  size_t settle(uintptr_t handle, cu::StreamId id, cu::Context context);
  size_t claim(uintptr_t handle, cu::Context context);
  size_t least_needed() const;

  std::mutex mutex_;  // held to change anything but a `last_use`
  std::atomic<size_t> used_ = 0;
  std::atomic<uint64_t> claims_ = 0;
  std::array<std::atomic<uintptr_t>, kMaxStreams> handles_ = {};  // apart, for a quick search
  std::array<Owner, kMaxStreams> owners_;
  FaultWords* words_ = nullptr;
};

}  // namespace wf
