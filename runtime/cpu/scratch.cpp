#include "runtime/cpu/scratch.h"

#include <algorithm>
#include <cstdint>
#include <new>

namespace wf::cpu {

ScratchPool::~ScratchPool() {
  for (const auto& slot : idle_) device_.release(slot);
}

// Those that are too small are freed on the way, so the pool comes to hold what calls need.
void* ScratchPool::take(size_t bytes) {
  for (auto& slot : idle_) {
    Header* header = slot == nullptr ? nullptr : slot.exchange(nullptr);
    if (header == nullptr) continue;
    idle_bytes_ -= header->bytes;
    if (header->bytes >= bytes) return header + 1;
    device_.release(header);
  }
  void* fresh = device_.allocate(std::min(bytes, SIZE_MAX - sizeof(Header)) + sizeof(Header));
  return new (fresh) Header{bytes} + 1;
}

void ScratchPool::give_back(void* memory) noexcept {
  Header* header = static_cast<Header*>(memory) - 1;
  const size_t bytes = header->bytes;
  if (idle_bytes_.fetch_add(bytes) + bytes <= limit_bytes_) {
    for (auto& slot : idle_) {
      if (Header* empty = nullptr; slot.compare_exchange_strong(empty, header)) return;
    }
  }
  idle_bytes_ -= bytes;
  device_.release(header);
}

}  // namespace wf::cpu
