#include "core/partition/pinning.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/partition/splitting.h"
#include "core/schedule/fixed_schedule.h"
#include "core/schedule/rings.h"

namespace wf {
namespace {

// A key that only some kernels have a use for.
struct OptionalKey {
  std::string_view name;
  std::string_view scope;
  bool (*is_pinned)(const Pins&);
  bool (*is_used)(const Schedule&);
};

template <auto kPin, auto kField>
constexpr OptionalKey optional_key(std::string_view name, std::string_view scope) {
  return {name, scope, [](const Pins& pins) { return (pins.*kPin).has_value(); },
          [](const Schedule& schedule) { return (schedule.*kField).has_value(); }};
}

constexpr std::array kOptionalKeys = {
    optional_key<&Pins::resident, &Schedule::resident>("resident", "the row family"),
    optional_key<&Pins::cluster, &Schedule::cluster>("cluster",
                                                     "the row, row_column and matmul families"),
    optional_key<&Pins::group, &Schedule::group>("group", "the column and row_column families"),
    optional_key<&Pins::split, &Schedule::split>(
        "split",
        "reductions that neither nest, scan nor finish a split, outside the general family"),
    optional_key<&Pins::tile, &Schedule::tile>("tile", "the matmul family"),
    optional_key<&Pins::realign, &Schedule::realign>(
        "realign", "the pointwise, row, column and row_column families"),
    optional_key<&Pins::exchange, &Schedule::exchange>("exchange",
                                                       "kernels with a cluster above 1"),
    optional_key<&Pins::lookahead, &Schedule::lookahead>(
        "lookahead", "the row, column and row_column families, without a ring"),
    optional_key<&Pins::lookahead_cache, &Schedule::lookahead_cache>(
        "lookahead_cache", "the row_column family, with a lookahead above 0 and no ring"),
    optional_key<&Pins::ping_pong, &Schedule::ping_pong>("ping_pong", "the matmul family"),
};

Pins overlay(Pins all, const Pins& own) {
  if (own.family) all.family = own.family;
  if (own.threads) all.threads = own.threads;
  if (own.vector) all.vector = own.vector;
  if (own.unroll) all.unroll = own.unroll;
  if (own.resident) all.resident = own.resident;
  if (own.cluster) all.cluster = own.cluster;
  if (own.group) all.group = own.group;
  if (own.split) all.split = own.split;
  if (own.tile) all.tile = own.tile;
  if (own.realign) all.realign = own.realign;
  if (own.exchange) all.exchange = own.exchange;
  if (own.launch) all.launch = own.launch;
  if (own.lookahead) all.lookahead = own.lookahead;
  if (own.lookahead_cache) all.lookahead_cache = own.lookahead_cache;
  if (own.ping_pong) all.ping_pong = own.ping_pong;
  // A kernel that asks for no ring takes none of the keys that would describe one.
  if (own.ring.buffering == Buffering::None) all.ring = {};
  for_each_ring_key(
      [](std::string_view, auto& general, const auto& special) {
        if (special) general = special;
      },
      all.ring, own.ring);
  return all;
}

// Those that bear on what a kernel computes and in what order, as `launch` does not.
std::vector<std::string> shaping_words(Pins pins) {
  pins.launch.reset();
  return words_of(pins);
}

[[noreturn]] void refuse_key(const OptionalKey& key, std::string_view kernel, Family family) {
  fail(ErrorCode::Schedule, "schedule: {} applies to {}, and {} is {}", key.name, key.scope, kernel,
       name_of(family));
}

[[noreturn]] void refuse_ring(std::string_view kernel, std::string_view reason) {
  fail(ErrorCode::Schedule, "schedule: {} cannot be buffered: {}", kernel, reason);
}

std::string_view first_of(size_t kernels) {
  return kernels == 1 ? "the kernel" : "the first of the kernels";
}

class Scheduler {
 public:
  Scheduler(Tasks& tasks, const Target& target, const PlanPins& pins)
      : tasks_(tasks), target_(target), pins_(pins) {}

  std::vector<Choice> run(std::vector<Fused>& launches) {
    check_keys(pins_.all, target_);
    for (const auto& [kernel, own] : pins_.kernels) check_keys(own, target_);
    if (!launches.empty()) check_family(launches);
    for (Fused& launch : launches) {
      for (std::optional<Fused> next = std::move(launch); next;) next = schedule(std::move(*next));
    }
    launches = std::move(launches_);
    overlap_launches();
    if (!launches.empty()) check_none_dropped(launches[0]);
    return std::move(choices_);
  }

 private:
  Pins pins_for(size_t kernel) const {
    const auto found = pins_.kernels.find(static_cast<int>(kernel));
    return found == pins_.kernels.end() ? Pins{} : found->second;
  }

  // Of the kernel that is added next: its own, and those over the ones for all.
  Pins own_pins() const { return pins_for(launches_.size()); }
  Pins current_pins() const { return overlay(pins_.all, own_pins()); }

  [[noreturn]] void refuse_family(Family family, std::string_view kernel,
                                  const Fused& launch) const {
    fail(ErrorCode::Schedule, "schedule: family={} cannot run {}: {}; try family={}",
         name_of(family), kernel, *rules_of(family, target_).decline(launch.bound.region, target_),
         name_of(launch.family));
  }

  void check_family(const std::vector<Fused>& launches) const {
    const std::optional<Family> family = pins_.all.family;
    const auto declines = [&](const Fused& launch) {
      return rules_of(*family, target_).decline(launch.bound.region, target_).has_value();
    };
    if (family && std::ranges::all_of(launches, declines)) {
      refuse_family(*family, first_of(launches.size()), launches[0]);
    }
  }

  void pin_family(Fused& launch, const Pins& pins) const {
    if (!pins.family) return;
    if (!rules_of(*pins.family, target_).decline(launch.bound.region, target_)) {
      launch.family = *pins.family;
    } else if (own_pins().family) {
      refuse_family(*pins.family, text("kernel {}", launches_.size()), launch);
    }
  }

  // Returns the work that is left after a split, if there is any.
  std::optional<Fused> schedule(Fused launch) {
    if (launch.bound.region.order != FoldOrder::Free) return schedule_fixed(std::move(launch));
    Pins pins = current_pins();
    pin_family(launch, pins);
    const FamilyRules& rules = rules_of(launch.family, target_);
    if (rules.settle) pins = rules.settle(launch.bound.region, target_, pins);
    std::optional<Split> split =
        rules.split ? rules.split(launch.bound.region, target_, pins) : std::nullopt;
    if (split) split->parts = pins.split.value_or(split->parts);
    pins.split = split ? std::optional(split->parts) : std::nullopt;
    if (pins.split.value_or(1) == 1) {
      pinned_.push_back(add(std::move(launch), pins));
      return std::nullopt;
    }
    SplitLaunch pieces = split_launch(tasks_, std::move(launch), *split, target_);
    pinned_.push_back(add(std::move(pieces.partial), pins));
    if (pieces.finish) add_finish(std::move(*pieces.finish), rules);
    return std::move(pieces.rest);
  }

  // Its shape is of our own making, so of the pins for all it takes only the one for its launch.
  void add_finish(Fused finish, const FamilyRules& splitter) {
    const bool is_unshaped = shaping_words(own_pins()).empty();
    Pins pins = splitter.finishing_pins && is_unshaped ? splitter.finishing_pins() : Pins{};
    pins = overlay(pins, overlay({.launch = pins_.all.launch}, own_pins()));
    pins.split.reset();
    pin_family(finish, pins);
    add(std::move(finish), pins);
  }

  // As `schedule`, for a launch whose order is fixed.
  std::optional<Fused> schedule_fixed(Fused launch) {
    std::optional<Fused> rest;
    for (std::optional<Fused> next = std::move(launch); next;) {
      const std::optional<Split> split = fixed_split(next->bound.region);
      SplitLaunch pieces = split ? split_launch(tasks_, std::move(*next), *split, target_)
                                 : SplitLaunch{std::move(*next)};
      refuse_pins();
      Pins pins = fixed_pins(pieces.partial.bound.region, target_);
      if (split) pins.split = split->parts;
      pins.launch = current_pins().launch;
      add(std::move(pieces.partial), pins);
      // The folds of a finishing kernel wait for none of its own, so to split it leaves no rest.
      if (pieces.rest) rest = std::move(pieces.rest);
      next = std::move(pieces.finish);
    }
    return rest;
  }

  void refuse_pins() const {
    const std::vector<std::string> words = shaping_words(current_pins());
    if (words.empty()) return;
    fail(ErrorCode::Schedule,
         "schedule: {} cannot be pinned in kernel {}, because batch_invariant fixes the schedule "
         "of a kernel that sums or multiplies floats; pin only other kernels, by their numbers",
         words[0], launches_.size());
  }

  Schedule add(Fused launch, const Pins& pins) {
    const Region& region = launch.bound.region;
    if (const auto reason = why_unbuffered(launch.family, region, target_, own_pins())) {
      refuse_ring(text("kernel {}", launches_.size()), *reason);
    }
    Choice choice = choose_schedule(launch.family, region, target_, pins);
    choice.schedule.split = pins.split;
    choice.schedule.launch = pins.launch.value_or(LaunchKind::Ordinary);
    if (choice.schedule.cluster > 1 && launch.family != Family::Matmul)
      choice.schedule.exchange = choose_exchange(region, pins);
    for (const OptionalKey& key : kOptionalKeys) {
      if (key.is_pinned(own_pins()) && !key.is_used(choice.schedule)) {
        refuse_key(key, text("kernel {}", launches_.size()), launch.family);
      }
    }
    choices_.push_back(std::move(choice));
    launches_.push_back(std::move(launch));
    return choices_.back().schedule;
  }

  // On an H200 this takes 1.5 to 3 us from a plan of two kernels.
  void overlap_launches() {
    if (target_.is_cpu() || target_.capability < 90 || choices_.size() < 2) return;
    for (size_t kernel = 0; kernel < choices_.size(); ++kernel) {
      if (pins_.all.launch || pins_for(kernel).launch) continue;
      choices_[kernel].schedule.launch = kernel == 0 ? LaunchKind::Leading : LaunchKind::Dependent;
    }
  }

  void check_none_dropped(const Fused& first) const {
    if (!pins_.kernels.empty() && pins_.kernels.rbegin()->first >= std::ssize(choices_)) {
      fail(ErrorCode::Schedule, "schedule: there are pins for kernel {}, and the last kernel is {}",
           pins_.kernels.rbegin()->first, choices_.size() - 1);
    }
    for (const OptionalKey& key : kOptionalKeys) {
      if (key.is_pinned(pins_.all) && std::ranges::none_of(pinned_, key.is_used)) {
        refuse_key(key, first_of(choices_.size()), first.family);
      }
    }
    if (std::ranges::any_of(pinned_, [](const Schedule& own) { return own.ring.is_buffered(); }))
      return;
    if (const auto reason = why_unbuffered(first.family, first.bound.region, target_, pins_.all)) {
      refuse_ring(first_of(choices_.size()), *reason);
    }
  }

  Tasks& tasks_;
  const Target& target_;
  const PlanPins& pins_;
  std::vector<Fused> launches_;
  std::vector<Choice> choices_;
  std::vector<Schedule> pinned_;  // of the kernels that were given the pins for all
};

}  // namespace

std::vector<Choice> choose_schedules(Tasks& tasks, std::vector<Fused>& launches,
                                     const Target& target, const PlanPins& pins) {
  return Scheduler(tasks, target, pins).run(launches);
}

}  // namespace wf
