#include "runtime/options.h"

#include <algorithm>
#include <vector>

#include "core/error.h"
#include "runtime/decimal.h"

namespace wf {
namespace {

constexpr std::string_view kSchedulePrefix = "schedule.";

std::vector<OptionKey> list_keys() {
  std::vector<OptionKey> keys = {
      {"math",
       "fast (the default) lets float32 exp, division and rsqrt use approximate instructions; "
       "precise does not."},
      {"compile",
       "on_demand (the default) lets a call compile the kernels that it lacks; under never it runs "
       "only what has been prepared."},
      {"batch_invariant",
       "true fixes the order of each float sum by its length, so that a row's bits do not depend "
       "on the batch; false is the default."},
      {"tune",
       "true lets the first call with new shapes time schedules near the default, and keep the "
       "fastest for later calls and processes; false is the default."}};
  for (const ScheduleKey& key : schedule_keys()) {
    keys.push_back({text("{}{}", kSchedulePrefix, key.name), std::string(key.help)});
  }
  keys.push_back(
      {"sim.seed", "Seeds the order in which sim runs warps: a whole number, 0 by default."});
  return keys;
}

Math parse_math(std::string_view value) {
  if (value == "fast") return Math::Fast;
  if (value == "precise") return Math::Precise;
  fail(ErrorCode::Argument, "options: math cannot be {}; the values are fast, precise",
       quote(value));
}

bool parse_compile(std::string_view value) {
  if (value == "on_demand" || value == "never") return value == "on_demand";
  fail(ErrorCode::Argument, "options: compile cannot be {}; the values are on_demand, never",
       quote(value));
}

bool parse_flag(std::string_view key, std::string_view value) {
  if (value == "true" || value == "false") return value == "true";
  fail(ErrorCode::Argument, "options: {} cannot be {}; the values are true, false", key,
       quote(value));
}

uint64_t parse_seed(std::string_view value) {
  if (const auto seed = parse_decimal<uint64_t>(value)) return *seed;
  fail(ErrorCode::Argument, "options: sim.seed cannot be {}; it is a whole number from 0 to {}",
       quote(value), UINT64_MAX);
}

bool is_schedule_key(std::string_view name) {
  return std::ranges::any_of(schedule_keys(),
                             [&](const ScheduleKey& key) { return key.name == name; });
}

// `path` is "KEY" or "N.KEY". Returns whether it is.
bool set_schedule(PlanPins& pins, std::string_view path, std::string_view value) {
  if (is_schedule_key(path)) {
    set_pin(pins.all, path, value);
    return true;
  }
  const size_t dot = path.find('.');
  if (dot == std::string_view::npos) return false;
  const auto kernel = parse_decimal<int>(path.substr(0, dot));
  const std::string_view key = path.substr(dot + 1);
  if (!kernel || !is_schedule_key(key)) return false;
  set_pin(pins.kernels[*kernel], key, value);
  return true;
}

}  // namespace

std::span<const OptionKey> option_keys() {
  // Never destroyed: callers may keep the strings, and use them while the process exits.
  static const auto* const keys = new std::vector<OptionKey>(list_keys());
  return *keys;
}

// The binding stops compiling when a field is added, so that none is left out.
std::vector<std::string> settings_of(const Options& options) {
  const auto& [math, pins, sim_seed, calls_compile, tune] = options;
  std::vector<std::string> settings = {text("math={}", math == Math::Fast ? "fast" : "precise"),
                                       text("sim.seed={}", sim_seed)};
  if (!calls_compile) settings.emplace_back("compile=never");
  if (pins.batch_invariant) settings.emplace_back("batch_invariant=true");
  if (tune) settings.emplace_back("tune=true");
  for (const std::string& word : words_of(pins.all))
    settings.push_back(text("{}{}", kSchedulePrefix, word));
  for (const auto& [kernel, own] : pins.kernels) {
    for (const std::string& word : words_of(own))
      settings.push_back(text("{}{}.{}", kSchedulePrefix, kernel, word));
  }
  return settings;
}

void set_option(Options& options, std::string_view key, std::string_view value) {
  Options changed = options;
  if (key == "math") {
    changed.math = parse_math(value);
  } else if (key == "compile") {
    changed.calls_compile = parse_compile(value);
  } else if (key == "batch_invariant") {
    changed.pins.batch_invariant = parse_flag(key, value);
  } else if (key == "tune") {
    changed.tune = parse_flag(key, value);
  } else if (key == "sim.seed") {
    changed.sim_seed = parse_seed(value);
  } else if (!key.starts_with(kSchedulePrefix) ||
             !set_schedule(changed.pins, key.substr(kSchedulePrefix.size()), value)) {
    fail(ErrorCode::Argument,
         "options: unknown key {}; the keys are {}, and schedule.N.KEY for kernel N alone",
         quote(key), join(option_keys(), ", ", [](const OptionKey& known) { return known.name; }));
  }
  options = std::move(changed);
}

}  // namespace wf
