// Remembers which bytes of scratch memory have been written, from one launch to the next.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <vector>

#include "runtime/system/brief_mutex.h"

namespace wf::sim {

// What fresh memory holds. In every float dtype, it is a NaN.
constexpr int kPoisonByte = 0xff;

// One allocation. It belongs to one call, so it needs no lock.
class Scratch {
 public:
  Scratch(uintptr_t begin, size_t bytes) : begin_(begin), written_(bytes) {}

  bool covers(uintptr_t address, size_t bytes) const {
    return address >= begin_ && address + bytes <= begin_ + written_.size();
  }
  // Of a range that it covers.
  bool is_written(uintptr_t address, size_t bytes) const;
  void mark_written(uintptr_t address, size_t bytes);

 private:
  uintptr_t begin_;
  std::vector<uint8_t> written_;
};

// The live allocations. Any thread may use it.
class ScratchTable {
 public:
  void add(uintptr_t begin, size_t bytes);
  void remove(uintptr_t begin);
  // The allocation that holds this byte, or null.
  Scratch* find(uintptr_t address);

 private:
  std::mutex& mutex_ = brief_mutex();
  std::map<uintptr_t, Scratch> allocations_;
};

}  // namespace wf::sim
