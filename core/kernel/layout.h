// Who holds which element of a register tile.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/index/index.h"

namespace wf {

constexpr int kWarpSize = 32;

enum class Unit { Register, Lane, Warp, Block };

// One digit of the coordinate along a tile axis.
struct Digit {
  Index axis;      // the variable that stands for the whole coordinate
  Index variable;  // stands for this digit, and tells it from the others
  int64_t size;
  Unit unit;
  int64_t stride;  // the digit is (lane, warp or rank / stride) % size; unused for registers

  bool operator==(const Digit&) const = default;
};

// Digits are listed fastest first, both within an axis and within a thread's registers. Threads
// that differ only in digits which the layout lacks hold replicas of the same elements.
struct Layout {
  std::vector<Digit> digits;

  // Append a slower digit to `axis`. A size of 1 adds nothing. Thread digits are handed out from
  // the fastest lane up, so the threads taken so far must always divide a warp or fill whole warps.
  void add_registers(const Index& axis, int64_t size);
  void add_threads(const Index& axis, int64_t size);
  // The block's rank in its cluster. A layout has at most one such digit, of the cluster's size.
  void add_blocks(const Index& axis, int64_t size);

  bool has(const Digit& digit) const;
  int64_t size() const;            // elements in the tile
  int64_t count(Unit unit) const;  // the product of that unit's digits
  int64_t extent(const Index& axis) const;
  std::vector<Index> axes() const;

  // In terms of the digits' variables.
  Index coordinate(const Index& axis) const;
  Index register_number() const;
  Index number() const;  // of an element among all the tile's

  template <typename Predicate>
  Layout keep(Predicate wanted) const {
    Layout kept;
    for (const Digit& digit : digits) {
      if (wanted(digit)) kept.digits.push_back(digit);
    }
    return kept;
  }

  bool operator==(const Layout&) const = default;
};

// "{v: 8 registers; col: 32 lanes, 4 warps, 4 registers}"
std::string to_string(const Layout& layout);

}  // namespace wf
