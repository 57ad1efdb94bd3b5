// Where a thread is, and the errors that say so.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/sim/program.h"

namespace wf::sim {

// Counts through a launch, one for each cluster that starts, each barrier or phase that completes,
// and each release by a warp.
using Time = uint32_t;

// One thread's execution of one statement.
struct Site {
  static constexpr int32_t kNobody = -1;
  int32_t block = kNobody;
  int16_t thread = 0;
  int16_t agent = 0;  // who makes the access, as an Ordering numbers them: mostly the thread
  int32_t statement = 0;
  Time time = 0;  // when its warp started, or last passed a barrier or released

  bool exists() const { return block != kNobody; }
  bool operator==(const Site&) const = default;
};

// "block 3, thread 40 at `barrier`"
std::string describe(const Program& program, const Site& site);

// These throw a Fault error: about a launch as a whole, or about what one thread did.
[[noreturn]] void fault(const Program& program, std::string_view problem);
[[noreturn]] void fault(const Program& program, const Site& site, std::string_view problem);

}  // namespace wf::sim
