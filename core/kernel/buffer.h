// The arrays that a kernel works on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/graph/dtype.h"
#include "core/kernel/layout.h"

namespace wf {

constexpr int kMaxAccessBytes = 16;
constexpr int kSectorBytes = 32;  // the least that a GPU's memory moves

using BufferId = int;

enum class Space { Global, Shared, Registers };

// What keeps two threads' accesses to a shared buffer apart.
enum class Sharing {
  Block,      // barriers, which `synchronise` places
  Group,      // likewise, but each element is touched by one compute group alone
  Private,    // one thread alone touches each element, and a replica has elements of its own
  Ring,       // a protocol of its own, as of a ring, a counted exchange or staged stores
  Mbarriers,  // its int64 elements are mbarriers, which only their own statements touch
};

// A swizzled buffer is made of lines. In each, the number of a piece of 16 bytes is XORed with that
// of the line, modulo 8, so that a column of pieces covers all the banks.
constexpr int kLineBytes = 128;
constexpr int kLineElements = 64;  // of 16 bits
constexpr int kSwizzleLines = 8;
constexpr int kSwizzleBytes = kSwizzleLines * kLineBytes;

// A factor for the tensor cores, in a swizzled buffer. Its lines run along the depth, or if it is
// transposed along the side. That axis is cut into panels one line wide, which follow each other.
struct SharedMatrix {
  int side;
  int depth;
  bool is_transposed;
  int line = kLineElements;  // elements

  int lines() const { return is_transposed ? depth : side; }  // in a panel
  int64_t size() const { return int64_t{side} * depth; }
  // Before the swizzle.
  Index place(const Index& along_side, const Index& along_depth) const {
    const Index& along_line = is_transposed ? along_side : along_depth;
    const Index& across = is_transposed ? along_depth : along_side;
    return (along_line / line * lines() + across) * line + along_line % line;
  }
};

struct Buffer {
  std::string name;  // a C identifier of our own making, unique in the kernel
  DType dtype = DType::F32;
  Space space = Space::Registers;
  int64_t size = 0;    // elements (for each thread, in registers); unused for global buffers
  int alignment = 1;   // bytes: of a global buffer's element 0, or what the storage must give
  int64_t offset = 0;  // bytes into the block's shared memory
  Layout layout;       // of a register tile
  Sharing sharing = Sharing::Block;
  std::optional<int> storage;  // which of `register_storage` it claims, unless it has its own
  // Of a global buffer: a variable that holds by how many elements its element 0 lies past a
  // multiple of kMaxAccessBytes. With it, addresses may prove more than `alignment` does.
  std::optional<Index> lead;
  // Of a narrow register tile: each element has a register to itself, and it claims no storage.
  bool is_loose = false;
  bool is_swizzled = false;            // each statement gives a place as it is before the swizzle
  std::optional<SharedMatrix> matrix;  // that it holds, or that each of its slots does

  int64_t bytes() const { return size * size_of(dtype); }
};

// Registers that serve several buffers, one after another.
struct RegisterStorage {
  int64_t bytes = 0;
  int alignment = 1;
};

}  // namespace wf
