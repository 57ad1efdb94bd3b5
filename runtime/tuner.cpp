#include "runtime/tuner.h"

#include <algorithm>

#include "core/error.h"
#include "runtime/catalogue.h"
#include "runtime/quantities.h"
#include "runtime/rehearsal.h"
#include "runtime/tune_search.h"
#include "runtime/tune_turn.h"

namespace wf {
namespace {

bool is_empty(const Candidates& candidates) {
  return candidates.heuristic().plan.partition.steps.empty();
}

std::string describe(const Verdict& verdict) {
  if (!verdict.obstacle.empty()) return "not tuned, because " + verdict.obstacle;
  if (verdict.pins.empty()) return "tuned, and the default stays";
  return "tuned to " + to_string(verdict.pins);
}

}  // namespace

Tuner::Tuner(const Candidates& candidates, Device& device)
    : candidates_(candidates),
      device_(device),
      entry_(device, candidates),
      progress_{.limit = kMostCandidates} {}

std::pair<Plan, std::string> Tuner::known() const {
  if (is_empty(candidates_)) return {candidates_.heuristic().plan, ""};
  std::optional<Verdict> verdict = entry_.find_in_process();
  if (!verdict) {
    if (auto pins = entry_.find_on_disk()) verdict = {std::move(*pins)};
  }
  if (auto chosen = verdict ? candidates_.with(verdict->pins) : std::nullopt)
    return {std::move(chosen->plan), describe(*verdict)};
  return {candidates_.heuristic().plan, "not tuned yet; the first call searches from this plan"};
}

std::shared_ptr<Launcher> Tuner::choose(const Signature& signature, const Call& call,
                                        const RunOptions& options, IfHindered hindered,
                                        KernelSet& kernels) {
  std::optional<Verdict> verdict = is_empty(candidates_) ? Verdict{} : recall();
  if (!verdict) {
    const TuneTurn turn(device_);
    verdict = recall();
    if (!verdict) verdict = decide(signature, call, options, hindered);
  }
  // A graph with the same kernels may have chosen pins that take too much scratch in this one.
  Candidate chosen = candidates_.with(verdict->pins).value_or(candidates_.heuristic());
  auto launcher = std::make_shared<Launcher>(std::move(chosen.plan), device_);
  launcher->load(kernels);
  return launcher;
}

// Pins from the disk count only once their kernels have been built.
std::optional<Verdict> Tuner::recall() {
  if (auto verdict = entry_.find_in_process()) return verdict;
  const std::optional<TunedPins> pins = entry_.find_on_disk();
  std::optional<Candidate> chosen = pins ? candidates_.with(*pins) : std::nullopt;
  if (!chosen) return std::nullopt;
  try {
    Launcher(std::move(chosen->plan), device_).load(tried_);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::OutOfMemory) throw;
    return std::nullopt;
  }
  return entry_.settle({*pins});
}

Verdict Tuner::decide(const Signature& signature, const Call& call, const RunOptions& options,
                      IfHindered hindered) {
  const Plan& plan = candidates_.heuristic().plan;
  Launcher(plan, device_).check(signature, call);

  const auto keep_default = [&](ErrorCode code, const std::string& obstacle) {
    if (hindered == IfHindered::Fail) fail(code, "tune: cannot search, because {}", obstacle);
    return entry_.settle({.obstacle = obstacle});
  };
  const auto measure = [&] {
    report(options.observer, "starting");
    Rehearsal rehearsal(device_, options.stream, signature, call, plan,
                        candidates_.most_scratch_bytes());
    const auto stopwatch = [&](const Launcher& launcher) { return rehearsal.seconds(launcher); };
    return search(candidates_, device_, tried_, stopwatch, [&](const Standing& standing) {
      progress_.tried = standing.tried;
      progress_.default_seconds = standing.default_seconds;
      progress_.best_seconds = standing.best_seconds;
      report(options.observer, text("up to {} more", kMostCandidates - standing.tried));
    });
  };

  std::optional<Verdict> verdict;
  if (device_.is_capturing(options.stream)) {
    verdict = keep_default(ErrorCode::Argument,
                           "the stream was being captured; make one call before the capture");
  } else {
    try {
      const TunedPins pins = measure().pins;
      // Another process may have finished first. To follow it gives both the same bits.
      verdict = recall();
      if (!verdict) {
        verdict = entry_.settle({pins});
        entry_.store_on_disk(verdict->pins);
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::OutOfMemory) throw;
      verdict = keep_default(error.code(), text("memory was short ({})", error.what()));
    }
  }
  progress_.finished = true;
  report(options.observer, describe(*verdict));
  return *verdict;
}

void Tuner::report(const TuneObserver& observer, std::string_view news) {
  if (!observer) return;
  const std::vector<Step>& steps = candidates_.heuristic().plan.partition.steps;
  const std::string& name = std::ranges::max_element(steps, {}, &Step::bytes)->name;
  progress_.message =
      text("{}{} on {}: ", name, describe_inputs(candidates_.call()), device_.name());
  if (progress_.default_seconds > 0) {
    progress_.message += text("{} -> {} after {} candidates; ", duration(progress_.default_seconds),
                              duration(progress_.best_seconds), progress_.tried);
  }
  progress_.message += news;
  if (observer(progress_)) return;
  fail(ErrorCode::Cancelled, "tune: the progress callback cancelled the call, which ran nothing");
}

}  // namespace wf
