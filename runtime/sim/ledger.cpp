#include "runtime/sim/ledger.h"

#include <bit>
#include <utility>

namespace wf::sim {
namespace {

Site shifted(Site site, int lanes) {
  site.thread = static_cast<int16_t>(site.thread + lanes);
  site.agent = static_cast<int16_t>(site.agent + lanes);
  return site;
}

}  // namespace

Ledger::Ledger(uintptr_t begin, uintptr_t end, int granule_bytes, Space space,
               const Ordering& ordering)
    : ordering_(ordering),
      space_(space),
      shift_(std::countr_zero(static_cast<unsigned>(granule_bytes))),
      first_(begin >> shift_),
      entries_(granule(end)),
      nodes_(1) {}

template <typename IsClosed>
std::optional<Ledger::Conflict> Ledger::find_open(const Entry& entry, Direction direction,
                                                  IsClosed closed) const {
  const auto search = [&](Link link, bool reads) -> std::optional<Conflict> {
    for (; link != kEnd; link = nodes_[link].next) {
      const Node& node = nodes_[link];
      if (!counts(node.base)) continue;
      for (uint32_t rest = node.lanes; rest != 0; rest &= rest - 1) {
        const Site site = shifted(node.base, std::countr_zero(rest));
        if (!closed(site)) return Conflict{site, reads, false};
      }
    }
    return std::nullopt;
  };
  if (counts(entry.write) && !closed(entry.write)) return Conflict{entry.write, false, false};
  if (direction != Direction::Read) {
    if (const std::optional<Conflict> read = search(entry.reads, true)) return read;
  }
  const bool is_atomic = direction == Direction::Mark || direction == Direction::Combine;
  return is_atomic ? std::nullopt : search(entry.atomics, false);
}

std::optional<Ledger::Conflict> Ledger::add(uintptr_t address, int bytes, Direction direction,
                                            const Site& now) {
  const auto precedes = [&](const Site& site) { return ordering_.precedes(site, now); };
  const auto is_fenced = [&](const Site& site) { return ordering_.is_fenced(site, now); };
  const size_t last = granule(address + bytes - 1);
  for (size_t place = granule(address); place <= last; ++place) {
    Entry& entry = entries_[place];
    if (const std::optional<Conflict> race = find_open(entry, direction, precedes)) return race;
    if (ordering_.is_by_proxy(now)) {
      if (const std::optional<Conflict> unfenced = find_open(entry, direction, is_fenced)) {
        return Conflict{unfenced->other, unfenced->was_read, true};
      }
    }
    if (direction == Direction::Write) {
      entry.write = now;
      drop_all(entry.reads);
      drop_all(entry.atomics);
    } else {
      push(direction == Direction::Read ? entry.reads : entry.atomics, now);
    }
  }
  return std::nullopt;
}

void Ledger::push(Link& list, const Site& now) {
  const int lane = now.thread % kWarpSize;
  const Site base = shifted(now, -lane);
  if (list != kEnd) {
    Node& newest = nodes_[list];
    if (newest.base == base) {
      newest.lanes |= uint32_t{1} << lane;
      return;
    }
    if (newest.base.time >= ordering_.cluster_start()) {
      drop_superseded(list);
    } else if (space_ == Space::Global) {
      return;  // whatever would race with this access races with that of the earlier cluster
    } else {
      drop_all(list);
    }
  }
  if (unused_ == kEnd) {
    unused_ = static_cast<Link>(nodes_.size());
    nodes_.emplace_back();
  }
  const Link link = std::exchange(unused_, nodes_[unused_].next);
  nodes_[link] = {base, uint32_t{1} << lane, list};
  list = link;
}

// What follows an agent's access follows its earlier ones too, which keeps a list short in a loop.
void Ledger::drop_superseded(Link newest) {
  const Node& later = nodes_[newest];
  for (Link* link = &nodes_[newest].next; *link != kEnd;) {
    Node& node = nodes_[*link];
    if (node.base.agent == later.base.agent && node.base.block == later.base.block) {
      node.lanes &= ~later.lanes;
    }
    if (node.lanes == 0) {
      drop_first(*link);
    } else {
      link = &node.next;
    }
  }
}

void Ledger::drop_first(Link& list) {
  const Link first = list;
  list = std::exchange(nodes_[first].next, unused_);
  unused_ = first;
}

void Ledger::drop_all(Link& list) {
  while (list != kEnd) drop_first(list);
}

}  // namespace wf::sim
