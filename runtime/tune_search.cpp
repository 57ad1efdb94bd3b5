#include "runtime/tune_search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "core/error.h"
#include "runtime/in_parallel.h"

namespace wf {
namespace {

// Steps that a kernel may take from the heuristic's schedule.
constexpr int kMostRounds = 3;
// Of timed runs. After this no further candidate is started.
constexpr double kMostSeconds = 10;

// A duel is pairs of samples. Between equals, chance alone loses so few in 0.4% of duels.
constexpr int kPairs = 21;
constexpr int kMostLosses = 4;
// The median pair must show this gain too. A kernel with a smaller share of the bytes is left
// alone.
constexpr double kLeastGain = 0.03;

// A sample is the quickest of enough runs to fill this time, since noise only ever adds.
constexpr double kSampleSeconds = 500e-6;
constexpr int kMostRunsInSample = 16;

struct Contender {
  Candidate candidate;
  std::unique_ptr<Launcher> launcher;  // null if its kernels could not be built
};

// Whatever keeps one candidate from running is no reason to fail a call that the default can serve.
bool succeeds(const std::function<void()>& attempt) try {
  attempt();
  return true;
} catch (const Error&) {
  return false;
}

class Search {
 public:
  Search(const Candidates& candidates, Device& device, KernelSet& kernels,
         const Stopwatch& stopwatch, const std::function<void(const Standing&)>& report)
      : candidates_(candidates),
        device_(device),
        kernels_(kernels),
        stopwatch_(stopwatch),
        report_(report),
        best_{candidates.heuristic(), load(candidates.heuristic())},
        seen_{candidates.heuristic().launches} {}

  Standing run() {
    time_default();
    // In launch order, since a kernel's pins may change the numbers of the later ones.
    const double all_bytes = bytes_from(0);
    for (int kernel = 0; kernel < std::ssize(steps()) && has_time(); ++kernel) {
      const double bytes = steps()[kernel].bytes;
      if (bytes <= kLeastGain * all_bytes) continue;
      const double share = (kMostCandidates - standing_.tried) * (bytes / bytes_from(kernel));
      climb(kernel, standing_.tried + static_cast<int>(std::ceil(share)));
    }
    return standing_;
  }

 private:
  const std::vector<Step>& steps() const { return best_.candidate.plan.partition.steps; }
  bool has_time() const { return spent_seconds_ < kMostSeconds; }

  double bytes_from(size_t first) const {
    double bytes = 0;
    for (const Step& step : std::span(steps()).subspan(first)) bytes += step.bytes;
    return bytes;
  }

  std::unique_ptr<Launcher> load(const Candidate& candidate) const {
    auto launcher = std::make_unique<Launcher>(candidate.plan, device_);
    launcher->load(kernels_);
    return launcher;
  }

  // The first run pays for page faults and for waking threads.
  void time_default() {
    time(*best_.launcher);
    const double runs = std::ceil(kSampleSeconds / time(*best_.launcher));
    runs_in_sample_ = static_cast<int>(std::clamp<double>(runs, 1, kMostRunsInSample));
    standing_.default_seconds = standing_.best_seconds = sample(*best_.launcher);
    report_(standing_);
  }

  void climb(int kernel, int most_tried) {
    for (int round = 0; round < kMostRounds && has_time(); ++round) {
      bool moved = false;
      for (Contender& contender : contenders(kernel, most_tried - standing_.tried)) {
        if (!has_time()) return;
        moved |= challenge(std::move(contender));
        ++standing_.tried;
        report_(standing_);
      }
      if (!moved) return;
    }
  }

  // All are compiled before any is timed, so that no compiler competes with a run.
  std::vector<Contender> contenders(int kernel, int most) {
    std::vector<Contender> all;
    for (const TunedPins& pins : candidates_.around(best_.candidate, kernel)) {
      if (std::ssize(all) >= most) break;
      std::optional<Candidate> candidate = candidates_.with(pins);
      if (candidate && seen_.insert(candidate->launches).second)
        all.push_back({std::move(*candidate)});
    }
    in_parallel(all.size(),
                [&](size_t i) { succeeds([&] { all[i].launcher = load(all[i].candidate); }); });
    return all;
  }

  // Returns whether it is now the best.
  bool challenge(Contender contender) {
    // The driver may yet refuse the launch. A failure that lasts comes out of the next run.
    if (!contender.launcher || !succeeds([&] { time(*contender.launcher); })) return false;
    const std::optional<double> ratio = duel(*contender.launcher);
    if (!ratio) return false;
    best_ = std::move(contender);
    standing_.pins = best_.candidate.pins;
    standing_.best_seconds *= *ratio;
    return true;
  }

  // The challenger's time over the best one's, if it wins. They take turns to go first, so that a
  // drifting clock rate favours neither.
  std::optional<double> duel(const Launcher& challenger) {
    std::vector<double> ratios;
    for (int pair = 0, losses = 0; pair < kPairs; ++pair) {
      const bool leads = pair % 2 == 0;
      const double first = sample(leads ? challenger : *best_.launcher);
      const double second = sample(leads ? *best_.launcher : challenger);
      ratios.push_back(leads ? first / second : second / first);
      if (ratios.back() >= 1 && ++losses > kMostLosses) return std::nullopt;
    }
    std::ranges::sort(ratios);
    const double median = ratios[kPairs / 2];
    return median <= 1 - kLeastGain ? std::optional(median) : std::nullopt;
  }

  double sample(const Launcher& launcher) {
    double least = time(launcher);
    for (int run = 1; run < runs_in_sample_; ++run) least = std::min(least, time(launcher));
    return least;
  }

  // Never 0, which a coarse timer may give.
  double time(const Launcher& launcher) {
    const double seconds = std::max(stopwatch_(launcher), std::numeric_limits<double>::epsilon());
    spent_seconds_ += seconds;
    return seconds;
  }

  const Candidates& candidates_;
  Device& device_;
  KernelSet& kernels_;
  const Stopwatch& stopwatch_;
  const std::function<void(const Standing&)>& report_;
  Contender best_;
  std::set<std::string> seen_;
  Standing standing_;
  int runs_in_sample_ = 1;
  double spent_seconds_ = 0;
};

}  // namespace

Standing search(const Candidates& candidates, Device& device, KernelSet& kernels,
                const Stopwatch& stopwatch, const std::function<void(const Standing&)>& report) {
  return Search(candidates, device, kernels, stopwatch, report).run();
}

}  // namespace wf
