// Decides which plan a call gets under tune=true: the one that an earlier search chose, or the one
// that a search chooses now, or the heuristic's if no search can run.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "runtime/launcher.h"
#include "runtime/tune_cache.h"
#include "runtime/tune_candidates.h"

namespace wf {

// What to do when the stream is being captured, or memory is short.
enum class IfHindered { KeepDefault, Fail };

class Tuner {
 public:
  // It keeps the references.
  Tuner(const Candidates& candidates, Device& device);

  // The plan that the call would run if it made no search, and a line on where that comes from.
  std::pair<Plan, std::string> known() const;

  // Its kernels are loaded into `kernels`, and those of the losers are not.
  std::shared_ptr<Launcher> choose(const Signature& signature, const Call& call,
                                   const RunOptions& options, IfHindered hindered,
                                   KernelSet& kernels);

 private:
  std::optional<Verdict> recall();
  Verdict decide(const Signature& signature, const Call& call, const RunOptions& options,
                 IfHindered hindered);
  void report(const TuneObserver& observer, std::string_view news);

  const Candidates& candidates_;
  Device& device_;
  TuneCacheEntry entry_;
  KernelSet tried_;
  TuneProgress progress_;
};

}  // namespace wf
