// Breaks the protocol of a real kernel, one statement at a time. `sim` must say how.
#pragma once

#include <algorithm>
#include <sstream>

#include "tests/core/planned.h"
#include "tests/runtime/ring_launch.h"
#include "tests/runtime/tile_kernel.h"

namespace wf {

// Replaces each statement of that kind by what `change` returns, if anything. Counts those.
template <typename Kind, typename Change>
int replace(Block& block, const Change& change) {
  int count = 0;
  for (Statement& statement : std::exchange(block, {})) {
    for (Block* inner : inner_blocks(statement)) count += replace<Kind>(*inner, change);
    const auto* found = std::get_if<Kind>(&statement.kind());
    const std::optional<Block> others = found != nullptr ? change(*found) : std::optional<Block>();
    count += others ? 1 : 0;
    for (const Statement& each : others.value_or(Block{statement})) block.push_back(each);
  }
  return count;
}

inline std::optional<Block> if_so(bool wanted, Block block) {
  return wanted ? std::optional(std::move(block)) : std::nullopt;
}

// It is right until it is changed.
class MutatedKernel {
 public:
  template <typename Kind, typename Change>
  void change(Block& block, const Change& change) const {
    EXPECT_GT(replace<Kind>(block, change), 0) << pins_ << " has no such statement";
  }

  template <typename Kind>
  void drop(Block& block) const {
    change<Kind>(block, [](const Kind&) { return Block{}; });
  }

  bool is(const Mbarrier& mbarrier, std::string_view name) const {
    return kernel.buffers[mbarrier.buffer].name.starts_with(name);
  }

  Roles& roles() { return std::get<Roles>(kernel.body.back().kind()); }

  // A broken protocol may show in several ways, and the order of the warps decides which is first.
  void expect_fault(const std::vector<std::string>& any_of) const {
    for (int seed = 0; seed < kSeeds; ++seed) {
      const std::string said =
          complaint_of([&] { RingLauncher(kernel).run(sizes_, tensors_, seed); });
      const auto is_said = [&](const std::string& part) { return said.find(part) != said.npos; };
      EXPECT_TRUE(std::ranges::any_of(any_of, is_said))
          << pins_ << ", seed " << seed << ": " << (said.empty() ? "no fault" : said);
    }
  }

  Kernel kernel;

 protected:
  explicit MutatedKernel(std::string pins) : pins_(std::move(pins)) {}

  // Its own pins override `defaults`.
  void pin(Planned& g, const std::string& defaults) const {
    std::istringstream words(defaults + " " + pins_);
    for (std::string key, value; std::getline(words >> std::ws, key, '=') && words >> value;) {
      set_pin(g.pins.all, key, value);
    }
  }

  // Takes the result's kernel, which must be right. Its last tensor is the result.
  void adopt(const Planned& g, ValueId result, std::vector<Words> tensors, const Words& expected) {
    const Step step = g.plan({result}).steps.at(0);
    kernel = lower(step.name, step.region, step.schedule, g.target);
    sizes_ = step.sizes;
    tensors_ = std::move(tensors);
    for (int seed = 0; seed < kSeeds; ++seed) {
      EXPECT_TRUE(RingLauncher(kernel).run(sizes_, tensors_, seed) == expected) << pins_;
    }
  }

 private:
  static constexpr int kSeeds = 6;

  std::string pins_;
  std::vector<int64_t> sizes_;
  std::vector<Words> tensors_;
};

}  // namespace wf
