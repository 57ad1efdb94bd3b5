// What a user may choose about a program, by string keys and values.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/graph/simplify.h"
#include "core/schedule/schedule.h"

namespace wf {

struct Options {
  Math math = Math::Fast;
  PlanPins pins;
  uint64_t sim_seed = 0;
  bool calls_compile = true;
  bool tune = false;

  Contraction contraction() const {
    return pins.batch_invariant ? Contraction::Forbidden : Contraction::Allowed;
  }
};

struct OptionKey {
  std::string name;
  std::string help;
};

// Besides these, "schedule.N.KEY" pins kernel N alone.
std::span<const OptionKey> option_keys();

// "KEY=VALUE" for each key that gives these options back.
std::vector<std::string> settings_of(const Options& options);

// A call that throws leaves the options as they were.
void set_option(Options& options, std::string_view key, std::string_view value);

}  // namespace wf
