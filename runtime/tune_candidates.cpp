#include "runtime/tune_candidates.h"

#include <algorithm>
#include <sstream>

#include "core/error.h"
#include "core/lower/lower.h"

namespace wf {
namespace {

// Reads "KEY=VALUE KEY=VALUE". Of two values for a key, the later one counts.
PinWords read_words(const std::string& line) {
  PinWords pins;
  std::istringstream words(line);
  for (std::string word; words >> word;) {
    const size_t equals = word.find('=');
    pins[word.substr(0, equals)] = word.substr(equals + 1);
  }
  return pins;
}

std::string line_of(const Pins& pins) { return join(words_of(pins), " ", std::identity()); }

std::string describe(const ArgumentLayout& layout) {
  return text("{} {} {} {}", name_of(layout.dtype), list_text(layout.strides), layout.alignment,
              layout.on_host);
}

}  // namespace

std::string to_string(const TunedPins& pins) {
  std::vector<std::string> words;
  for (const auto& [kernel, own] : pins) {
    for (const auto& [key, value] : own)
      words.push_back(text("schedule.{}.{}={}", kernel, key, value));
  }
  return join(words, " ", std::identity());
}

Candidates::Candidates(const Graph& graph, const PlanPins& pins, const Target& target,
                       CheckedCall call)
    : graph_(graph), pins_(pins), target_(target), call_(std::move(call)), heuristic_(plan({})) {}

int64_t Candidates::most_scratch_bytes() const {
  return heuristic_.plan.partition.scratch_bytes + kExtraScratchBytes;
}

// It names the heuristic's kernels and not the graph, so a release that plans otherwise misses.
std::string Candidates::identity() const {
  std::string pins = text("{} {}", pins_.batch_invariant, line_of(pins_.all));
  for (const auto& [kernel, own] : pins_.kernels) pins += text(", {}: {}", kernel, line_of(own));
  return text("{}\n{}\n{}\n{}\n{}", pins, join(call_.input_shapes, " ", list_text),
              join(call_.layout.inputs, ", ", describe), join(call_.layout.outputs, ", ", describe),
              heuristic_.launches);
}

std::optional<Candidate> Candidates::with(const TunedPins& pins) const try {
  Candidate candidate = plan(pins);
  const bool fits = candidate.plan.partition.scratch_bytes <= most_scratch_bytes();
  if (!fits || !keeps_users_pins(candidate)) return std::nullopt;
  return candidate;
} catch (const Error&) {
  return std::nullopt;
}

std::vector<TunedPins> Candidates::around(const Candidate& centre, int kernel) const {
  PinWords taken = users_pins(kernel);
  // Any key of a ring settles whether there is one.
  for_each_ring_key([&](std::string_view key) {
    if (taken.contains(std::string(key))) taken.try_emplace("buffering");
  });
  const auto is_taken = [&](const auto& pin) { return taken.contains(pin.first); };

  std::vector<TunedPins> all;
  const Schedule& schedule = centre.plan.partition.steps[kernel].schedule;
  for (const PinWords& change : neighbours_of(schedule, target_)) {
    if (std::ranges::any_of(change, is_taken)) continue;
    PinWords& own = all.emplace_back(centre.pins)[kernel];
    for (const auto& [key, value] : change) own[key] = value;
  }
  return all;
}

Candidate Candidates::plan(const TunedPins& tuned) const {
  PlanPins pins = pins_;
  for (const auto& [kernel, own] : tuned) {
    for (const auto& [key, value] : own) set_pin(pins.kernels[kernel], key, value);
  }
  Candidate candidate{tuned, make_plan(graph_, pins, target_, call_)};
  for (const Step& step : candidate.plan.partition.steps) {
    candidate.launches +=
        text("{}\n{}\n", kernel_key(step.region, step.schedule, target_), list_text(step.sizes));
  }
  return candidate;
}

PinWords Candidates::users_pins(int kernel) const {
  const auto own = pins_.kernels.find(kernel);
  return read_words(line_of(pins_.all) + ' ' +
                    (own == pins_.kernels.end() ? "" : line_of(own->second)));
}

// The scheduler honours each pin where it lands. But a split that comes or goes gives the later
// kernels other numbers, and a pin for all kernels passes over one that has no more use for it.
bool Candidates::keeps_users_pins(const Candidate& candidate) const {
  const std::vector<Step>& before = heuristic_.plan.partition.steps;
  const std::vector<Step>& after = candidate.plan.partition.steps;
  if (before.size() != after.size()) {
    return pins_.kernels.empty() || candidate.pins.empty() ||
           pins_.kernels.rbegin()->first <= candidate.pins.begin()->first;
  }
  for (int kernel = 0; kernel < std::ssize(before); ++kernel) {
    PinWords was = read_words(to_string(before[kernel].schedule));
    PinWords is = read_words(to_string(after[kernel].schedule));
    for (const auto& [key, value] : users_pins(kernel)) {
      if (was[key] == value && is[key] != value) return false;
    }
  }
  return true;
}

}  // namespace wf
