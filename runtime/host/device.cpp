#include "runtime/host/device.h"

#include <sys/mman.h>

#include <chrono>
#include <cstring>
#include <new>

#include "core/error.h"
#include "runtime/fault_words.h"

namespace wf {
namespace {

constexpr std::align_val_t kAlignment{kScratchAlignment};
constexpr size_t kHugePageBytes = size_t{2} << 20;

class HostTimer final : public Timer {
 public:
  void start(Stream /*stream*/) override { start_ = Clock::now(); }
  void stop(Stream /*stream*/) override { stop_ = Clock::now(); }
  double seconds() override { return std::chrono::duration<double>(stop_ - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_;
  Clock::time_point stop_;
};

// For those that lie wholly inside. One fault then does the work of 512.
void ask_for_huge_pages(void* memory, size_t bytes) {
  if (std::align(kHugePageBytes, kHugePageBytes, memory, bytes) != nullptr)
    madvise(memory, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
}

}  // namespace

void* HostDevice::allocate(size_t bytes) {
  // Rounding a size near SIZE_MAX up to the alignment would wrap.
  void* memory = bytes > PTRDIFF_MAX ? nullptr : operator new(bytes, kAlignment, std::nothrow);
  if (memory == nullptr)
    fail(ErrorCode::OutOfMemory, "{}: cannot allocate {} bytes", name(), bytes);
  ask_for_huge_pages(memory, bytes);
  return memory;
}

void HostDevice::release(void* memory) noexcept { operator delete(memory, kAlignment); }

void HostDevice::upload(void* to, const void* from, size_t bytes, Stream /*stream*/) {
  if (bytes != 0) std::memmove(to, from, bytes);
}

void HostDevice::download(void* to, const void* from, size_t bytes, Stream /*stream*/) {
  if (bytes != 0) std::memmove(to, from, bytes);
}

void HostDevice::copy(void* to, const void* from, size_t bytes, Stream stream) {
  upload(to, from, bytes, stream);
}

std::unique_ptr<Timer> HostDevice::create_timer() { return std::make_unique<HostTimer>(); }

// A thread makes one call at a time. Its last may have stopped before it looked at the words.
FaultWords& HostDevice::fault_words(Stream /*stream*/) {
  thread_local FaultWords words;
  words.clear();
  return words;
}

}  // namespace wf
