// Finds races from who accessed what, so that the order in which warps ran does not matter.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/sim/access.h"

namespace wf::sim {

// Which earlier accesses come before one that is made now. Within a block only program order and
// barriers order two accesses, and sharing a warp does not.
struct Order {
  // The accesses of other blocks that count as finished: those from `begin` and before `end`.
  Time begin = 0;
  Time end = 0;

  bool is_open(const Site& earlier, const Site& now) const {
    if (!earlier.exists()) return false;
    if (earlier.block != now.block) return earlier.time < begin || earlier.time >= end;
    return earlier.time == now.time && earlier.thread != now.thread;
  }
};

// Any number of accesses that do not race with each other, such as reads. Two stand for them all:
// nothing is ordered after both unless it is ordered after all.
struct Crowd {
  Site first;
  Site second;

  bool has(const Site* site) const { return site == &first || site == &second; }

  const Site* open_to(const Site& now, Order order) const {
    if (order.is_open(first, now)) return &first;
    return order.is_open(second, now) ? &second : nullptr;
  }

  // A pair from two blocks is kept, since a block's barrier would close any other.
  void add(const Site& now, Order order) {
    if (!order.is_open(first, now)) {
      first = now;
    } else if (second.block == first.block || !order.is_open(second, now)) {
      second = now;
    }
  }
};

// The plain accesses to one place in memory that a later one could race with.
struct History {
  Site write;
  Crowd reads;
};

// A T for each of many positions, made a page at a time on first use, since a tensor with large
// strides spans far more memory than it has.
template <typename T>
class Paged {
 public:
  explicit Paged(size_t size) : pages_(size / kPageSize + 1) {}

  T& operator[](size_t position) {
    std::unique_ptr<Page>& page = pages_[position / kPageSize];
    if (!page) page = std::make_unique<Page>();
    return (*page)[position % kPageSize];
  }

  // Null if nothing on its page has been used.
  const T* find(size_t position) const {
    const std::unique_ptr<Page>& page = pages_[position / kPageSize];
    return page ? &(*page)[position % kPageSize] : nullptr;
  }

 private:
  static constexpr size_t kPageSize = 1024;
  using Page = std::array<T, kPageSize>;

  std::vector<std::unique_ptr<Page>> pages_;
};

// The accesses to each granule in a range of addresses.
class Shadow {
 public:
  Shadow(uintptr_t begin, uintptr_t end, int granule_bytes)
      : shift_(std::countr_zero(static_cast<unsigned>(granule_bytes))),
        first_(begin >> shift_),
        histories_(granule(end)),
        atomics_(granule(end)) {}

  int granule_bytes() const { return 1 << shift_; }
  const History& at(uintptr_t address) { return histories_[granule(address)]; }

  // Returns the access that `now` races with, or else records it and returns null.
  const Site* add(uintptr_t address, Direction direction, const Site& now, Order order) {
    const size_t place = granule(address);
    History& history = histories_[place];
    if (order.is_open(history.write, now)) return &history.write;
    if (direction != Direction::Read) {
      if (const Site* read = history.reads.open_to(now, order)) return read;
    }
    if (direction == Direction::Mark || direction == Direction::Combine) {
      atomics_[place].add(now, order);
      return nullptr;
    }
    if (const Crowd* atomics = atomics_.find(place)) {
      if (const Site* atomic = atomics->open_to(now, order)) return atomic;
    }
    if (direction == Direction::Read) {
      history.reads.add(now, order);
    } else {
      history.write = now;
    }
    return nullptr;
  }

 private:
  size_t granule(uintptr_t address) const { return (address >> shift_) - first_; }

  int shift_;
  uintptr_t first_;
  Paged<History> histories_;
  Paged<Crowd> atomics_;  // apart, because few places ever have any
};

}  // namespace wf::sim
