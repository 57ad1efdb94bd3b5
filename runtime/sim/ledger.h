// Finds races where an Ordering says what is in order. An mbarrier may order some readers of a
// place and not others, so every reader is kept, where a Shadow keeps two.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/sim/history.h"
#include "runtime/sim/ordering.h"

namespace wf::sim {

class Ledger {
 public:
  struct Conflict {
    Site other;
    bool was_read;
    bool lacks_only_fence;
  };

  // Each cluster has shared memory of its own, so there the accesses of earlier ones do not count.
  Ledger(uintptr_t begin, uintptr_t end, int granule_bytes, Space space, const Ordering& ordering);

  const Site& last_write(uintptr_t address) { return entries_[granule(address)].write; }

  // Returns the access that `now` conflicts with, or else records it.
  std::optional<Conflict> add(uintptr_t address, int bytes, Direction direction, const Site& now);

 private:
  using Link = uint32_t;  // a position in `nodes_`
  static constexpr Link kEnd = 0;

  // The lanes that made an access together, with the site that lane 0 would have had.
  struct Node {
    Site base;
    uint32_t lanes;
    Link next;
  };

  struct Entry {
    Site write;
    Link reads = kEnd;  // since that write
    Link atomics = kEnd;
  };

  size_t granule(uintptr_t address) const { return (address >> shift_) - first_; }
  bool counts(const Site& site) const {
    return site.exists() && (space_ == Space::Global || site.time >= ordering_.cluster_start());
  }
  template <typename IsClosed>
  std::optional<Conflict> find_open(const Entry& entry, Direction direction, IsClosed closed) const;
  void push(Link& list, const Site& now);
  void drop_superseded(Link newest);
  void drop_first(Link& list);
  void drop_all(Link& list);

  const Ordering& ordering_;
  Space space_;
  int shift_;
  uintptr_t first_;
  Paged<Entry> entries_;
  std::vector<Node> nodes_;
  Link unused_ = kEnd;
};

}  // namespace wf::sim
