#include "runtime/cpu/stack.h"

#include <pthread.h>

#include <cstdint>

namespace wf::cpu {
namespace {

// As much as a function of the C library may take without asking.
constexpr size_t kSmallBytes = size_t{16} << 10;
// For spills, libm, a signal's handler, and the guard pages that a JVM keeps inside the stack.
constexpr size_t kReserveBytes = size_t{128} << 10;

struct Bounds {
  uintptr_t low = 0;
  size_t bytes = 0;
};

Bounds find_bounds() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* low = nullptr;
  size_t bytes = 0;
  pthread_attr_getstack(&attributes, &low, &bytes);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<uintptr_t>(low), bytes};
}

}  // namespace

bool stack_has_room(size_t bytes) {
  if (bytes <= kSmallBytes) return true;
  thread_local const Bounds bounds = find_bounds();
  const size_t left = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - bounds.low;
  return left <= bounds.bytes && bytes + kReserveBytes <= left;
}

}  // namespace wf::cpu
