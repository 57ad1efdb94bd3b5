// The part of a schedule that steers circular buffering, and of the pins for it.
#pragma once

#include <optional>
#include <vector>

#include "core/kernel/buffering.h"

namespace wf {

constexpr int kFewestStages = 2;
constexpr int kMaxStages = 32;
constexpr int kMaxComputeGroups = 2;
// What a thread's registers can be set to.
constexpr int kFewestRegisters = 24;
constexpr int kMostRegisters = 256;
constexpr int kRegisterStep = 8;

// In a schedule, each has a value if the kernel has a use for it.
struct RingKeys {
  std::optional<Buffering> buffering;
  std::optional<LoadKind> load;
  std::optional<int> stages;
  std::optional<int> prefetch;  // a negative one counts back from `stages`
  std::optional<bool> cache_in_registers;
  std::optional<Tail> tail;
  std::optional<SlotRelease> slot_release;
  std::optional<std::vector<int>> issuers;
  std::optional<ThreadAxis> specialize_on;
  std::optional<RegisterCounts> registers;
  std::optional<int> compute_groups;
  std::optional<int> blocks;  // the most that are launched; the code does not depend on it

  bool is_buffered() const { return buffering.value_or(Buffering::None) != Buffering::None; }
  bool is_specialized() const { return buffering == Buffering::WarpSpecialized; }
  int groups() const { return compute_groups.value_or(1); }
};

// Calls `visit` with each key's name, and its field in each of `keys`.
template <typename Visit, typename... Keys>
void for_each_ring_key(Visit visit, Keys&... keys) {
  visit("buffering", keys.buffering...);
  visit("load", keys.load...);
  visit("stages", keys.stages...);
  visit("prefetch", keys.prefetch...);
  visit("cache_in_registers", keys.cache_in_registers...);
  visit("tail", keys.tail...);
  visit("slot_release", keys.slot_release...);
  visit("issuers", keys.issuers...);
  visit("specialize_on", keys.specialize_on...);
  visit("registers", keys.registers...);
  visit("compute_groups", keys.compute_groups...);
  visit("blocks", keys.blocks...);
}

}  // namespace wf
