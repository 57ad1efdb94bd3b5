#include "runtime/cuda/stream_faults.h"

#include <memory>
#include <ranges>
#include <utility>

#include "runtime/cuda/driver.h"

namespace wf {
namespace {

// Null is another name for the legacy stream, and the per-thread handle names many streams.
uintptr_t handle_of(cu::Stream stream) {
  thread_local const char this_thread = 0;
  const auto handle = reinterpret_cast<uintptr_t>(stream);
  if (handle == cu::kStreamPerThread) return reinterpret_cast<uintptr_t>(&this_thread);
  return stream == nullptr ? cu::kStreamLegacy : handle;
}

// With unified addressing, which every supported GPU has, kernels use the host's address.
FaultWords* allocate_words(size_t count, cu::Context context) {
  const cu::ContextScope api(context);
  const cu::RelaxedCapture relaxed;
  void* memory = nullptr;
  api->MemHostAlloc(&memory, count * sizeof(FaultWords), cu::kHostAllocDeviceMap);
  auto* words = static_cast<FaultWords*>(memory);
  std::uninitialized_default_construct_n(words, count);
  return words;
}

}  // namespace

FaultWords& StreamFaults::words_of(cu::Stream stream, cu::Context context) {
  cu::check_not_forked();
  const uintptr_t handle = handle_of(stream);
  const cu::StreamId id = id_of(stream, context);
  std::optional<size_t> slot = find(handle);
  if (!slot || owners_[*slot].id != id) slot = settle(handle, id, context);
  std::atomic<uint64_t>& last_use = owners_[*slot].last_use;
  if (const uint64_t now = claims_; last_use != now) last_use = now;
  return words_[*slot];
}

void StreamFaults::report(cu::Stream stream, cu::Context context) {
  cu::check_not_forked();
  const std::optional<size_t> slot = find(handle_of(stream));
  if (slot && words_[*slot].any()) words_of(stream, context).report();
}

void StreamFaults::forget(cu::Stream stream) {
  const std::lock_guard lock(mutex_);
  if (const std::optional<size_t> slot = find(handle_of(stream))) handles_[*slot] = kNoHandle;
}

// Asking for the id of a stream that is being captured would spoil the capture.
cu::StreamId StreamFaults::id_of(cu::Stream stream, cu::Context context) {
  if (handle_of(stream) == cu::kStreamLegacy) return 0;  // never captured and never destroyed
  const cu::ContextScope api(context);
  int status = cu::kCaptureStatusNone;
  api->StreamIsCapturing(stream, &status);
  if (status != cu::kCaptureStatusNone) return kUnknownId;
  const cu::RelaxedCapture relaxed;
  cu::StreamId id = 0;
  api->StreamGetId(stream, &id);
  return id;
}

std::optional<size_t> StreamFaults::find(uintptr_t handle) const {
  for (size_t slot = 0, used = used_; slot < used; ++slot) {
    if (handles_[slot] == handle) return slot;
  }
  return std::nullopt;
}

// Without an id the handle must be trusted, so the words that a capture uses go to the next stream
// that comes with its handle.
size_t StreamFaults::settle(uintptr_t handle, cu::StreamId id, cu::Context context) {
  const std::lock_guard lock(mutex_);
  std::optional<size_t> slot = find(handle);
  if (slot && id != kUnknownId && owners_[*slot].id != kUnknownId && owners_[*slot].id != id) {
    handles_[*std::exchange(slot, std::nullopt)] = kNoHandle;
  }
  if (!slot) slot = claim(handle, context);
  owners_[*slot].captured |= id == kUnknownId;
  owners_[*slot].id = id;
  return *slot;
}

size_t StreamFaults::claim(uintptr_t handle, cu::Context context) {
  if (words_ == nullptr) words_ = allocate_words(kMaxStreams, context);
  const size_t slot = used_ < kMaxStreams ? used_.load() : least_needed();
  words_[slot].clear();
  owners_[slot].id = kUnknownId;
  owners_[slot].last_use = ++claims_;
  owners_[slot].captured = false;
  handles_[slot] = handle;
  if (slot == used_) ++used_;
  return slot;
}

// Words that a graph may store to, or that hold an error for someone, go last.
size_t StreamFaults::least_needed() const {
  return std::ranges::min(std::views::iota(size_t{0}, kMaxStreams), {}, [&](size_t slot) {
    const bool awaited = handles_[slot] != kNoHandle && words_[slot].any();
    return std::pair(owners_[slot].captured || awaited, owners_[slot].last_use.load());
  });
}

}  // namespace wf
