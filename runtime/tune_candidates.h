// The plans that a search may choose among for one call: the heuristic's, with pins added.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/schedule/neighbours.h"
#include "runtime/plan.h"

namespace wf {

// What a search adds to the user's pins, by kernel.
using TunedPins = std::map<int, PinWords>;

// "schedule.0.unroll=2 schedule.1.vector=4"
std::string to_string(const TunedPins& pins);

struct Candidate {
  TunedPins pins;
  Plan plan;
  std::string launches;  // equal for plans that run the same kernels with the same sizes
};

class Candidates {
 public:
  // How much more scratch memory than the heuristic's a candidate may need. A caller who brings
  // their own must be able to size it before the search.
  static constexpr int64_t kExtraScratchBytes = int64_t{16} << 20;

  // It keeps the references, and throws if the user's own pins are refused.
  Candidates(const Graph& graph, const PlanPins& pins, const Target& target, CheckedCall call);

  const CheckedCall& call() const { return call_; }
  const Candidate& heuristic() const { return heuristic_; }
  int64_t most_scratch_bytes() const;

  // All that decides which candidates there are, and what each has to do.
  std::string identity() const;

  // None if the scheduler refuses it, or it would undo a pin of the user's.
  std::optional<Candidate> with(const TunedPins& pins) const;

  // The pins that lie a step from `centre` in that kernel, and change no key of the user's.
  std::vector<TunedPins> around(const Candidate& centre, int kernel) const;

 private:
  Candidate plan(const TunedPins& tuned) const;
  PinWords users_pins(int kernel) const;
  bool keeps_users_pins(const Candidate& candidate) const;

  const Graph& graph_;
  const PlanPins& pins_;
  const Target& target_;
  CheckedCall call_;
  Candidate heuristic_;
};

}  // namespace wf
