// What searches have chosen, in the process and in the disk cache.
#pragma once

#include <optional>
#include <string>

#include "runtime/device.h"
#include "runtime/tune_candidates.h"

namespace wf {

struct Verdict {
  TunedPins pins;
  std::string obstacle;  // what kept the search from running, if anything did
};

// The place of one call's verdict. Devices of one description share it.
class TuneCacheEntry {
 public:
  // That the process keeps. Past this many the oldest goes, and is then looked for on disk.
  static constexpr size_t kMaxVerdicts = 65536;

  TuneCacheEntry(const Device& device, const Candidates& candidates);

  std::optional<Verdict> find_in_process() const;
  // The first verdict stands, so that the call's bits do not change. Returns that one.
  Verdict settle(const Verdict& verdict) const;

  // Another release may have written them, so the scheduler may refuse them.
  std::optional<TunedPins> find_on_disk() const;
  void store_on_disk(const TunedPins& pins) const;

 private:
  std::string key_;
};

}  // namespace wf
