// How wide a thread's accesses are, and how they stay wide where rows have an odd width or base.
//
//   flat    The axes of a span are walked as one, so a vector runs on from one row into the next.
//   skew    Each row is laid over the aligned window around it, and the window's ends are masked.
//   staged  A block's rows move as one aligned run, through shared memory (see staging.h).
#pragma once

#include <optional>

#include "core/region/facts.h"
#include "core/schedule/schedule.h"

namespace wf {

// Whether `access` can move whole vectors, in as few pieces as their size allows.
bool moves_vectors(const Region& region, const Access& access, int vector);

// The vector for the span `axes`: the pinned one, or else what suits the largest access. It is 1
// unless the span holds the fastest axis.
int choose_vector(const Region& region, AxisSet axes, std::optional<int> pin);

// Whether the heuristics should look for wider vectors than the rows allow as they lie.
bool wants_realigning(const Region& region, AxisSet axes, const Pins& pins);

// What a family's tiling allows.
struct Leeway {
  AxisSet flat = 0;    // the span that has the vector, if that may run across its axes
  bool skews = false;  // whether that span can be the fastest axis alone
};

struct Vectors {
  int width = 1;  // any half of it would do as well
  Realign realign = Realign::None;
  AxisSet flat = 0;
  std::optional<Access> anchor;

  // `facts`, with what the kernel must assume to keep these vectors.
  Facts add_to(Facts facts) const;
};

// Like choose_vector, but it is flat or skewed where that is pinned, or pays.
Vectors choose_vectors(const Region& region, AxisSet axes, Leeway leeway, const Pins& pins);

// The elements that a row's window may have before the row's own.
inline int slack_of(std::optional<Realign> realign, int vector) {
  return realign == Realign::Skew ? vector - 1 : 0;
}

// Rows that are folded together must lie alike to be realigned. This gives the fewest parts with
// which those of each part would, if that is pinned or pays, and otherwise 1.
int choose_phases(const Region& region, AxisSet folded, const Pins& pins);

}  // namespace wf
