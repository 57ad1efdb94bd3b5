// What one thread asks of a buffer, and the checks that registers and shared memory have in common.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/sim/fault.h"

namespace wf::sim {

// The last two are atomic. A Mark only writes, and a Combine also reads.
enum class Direction { Read, Write, Mark, Combine };

struct Request {
  Site site;
  Direction direction;
  const Storage& storage;
  int64_t index;
  int count;  // elements

  int bytes() const { return count * storage.element_bytes; }
};

// Where the byte at this offset into a block's shared memory lies, in a swizzled buffer.
constexpr int64_t swizzled(int64_t offset) {
  return offset ^ (offset / kLineBytes % kSwizzleLines * kMaxAccessBytes);
}

// Likewise for an element. One that is out of bounds stays so.
inline int64_t swizzled(const Storage& storage, int64_t index) {
  if (!storage.buffer->is_swizzled || index < 0 || index >= storage.buffer->size) return index;
  const int64_t start = storage.buffer->offset;
  return (swizzled(start + index * storage.element_bytes) - start) / storage.element_bytes;
}

// "reads x0[8..15]"
std::string describe(const Request& request);

[[noreturn]] void fault_out_of_bounds(const Program& program, const Request& request);
[[noreturn]] void fault_unwritten(const Program& program, const Request& request);
// `holder` is the buffer that has the storage now, or null.
[[noreturn]] void fault_displaced(const Program& program, const Request& request,
                                  const Buffer* holder);

// These two are for buffers whose size and place the kernel declares: not global ones.
inline void check_bounds(const Program& program, const Request& request) {
  if (request.index < 0 || request.index > request.storage.buffer->size - request.count) {
    fault_out_of_bounds(program, request);
  }
}
void check_alignment(const Program& program, const Request& request, int needed);

}  // namespace wf::sim
