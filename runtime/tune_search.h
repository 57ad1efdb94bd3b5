// A short climb from the heuristic's plan, one kernel at a time. A candidate replaces the best so
// far only by beating it again and again, so noise leaves the default in place.
#pragma once

#include <functional>

#include "runtime/launcher.h"
#include "runtime/tune_candidates.h"

namespace wf {

constexpr int kMostCandidates = 48;

struct Standing {
  TunedPins pins;  // of the best so far
  int tried = 0;
  double default_seconds = 0;
  double best_seconds = 0;
};

// Runs a loaded plan once, and gives its time.
using Stopwatch = std::function<double(const Launcher&)>;

// The candidates' kernels go into `kernels`. `report` is called once the default has been timed and
// after each candidate, and may throw.
Standing search(const Candidates& candidates, Device& device, KernelSet& kernels,
                const Stopwatch& stopwatch, const std::function<void(const Standing&)>& report);

}  // namespace wf
