#include "core/lower/lower.h"

#include <array>

#include "core/error.h"
#include "core/kernel/verify.h"
#include "core/lower/passes.h"
#include "core/schedule/family.h"
#include "core/schedule/rings.h"
#include "core/text.h"

namespace wf {
namespace {

enum class Machine { Any, Gpu, Cpu };

struct Pass {
  std::string_view name;
  Kernel (*run)(Kernel);
  Machine machine;
};

constexpr std::array kPasses = {
    Pass{"exchange", exchange_between_warps, Machine::Gpu},
    Pass{"count", count_exchanges, Machine::Gpu},
    Pass{"buffering", insert_circular_buffers, Machine::Gpu},
    Pass{"synchronise", synchronise, Machine::Gpu},
    Pass{"roles", assign_roles, Machine::Gpu},
    Pass{"lookahead", look_ahead, Machine::Gpu},
    Pass{"stores", stage_stores, Machine::Gpu},
    Pass{"edges", separate_whole_tiles, Machine::Cpu},
    Pass{"steps", separate_whole_steps, Machine::Gpu},
    Pass{"distribute", distribute, Machine::Any},
    Pass{"comparisons", narrow_comparisons, Machine::Gpu},
    Pass{"peel", peel_edges, Machine::Gpu},
    Pass{"defer", defer_cut_loads, Machine::Gpu},
    Pass{"positions", split_positions, Machine::Gpu},
    Pass{"storage", assign_storage, Machine::Gpu},
    Pass{"tidy", tidy, Machine::Any},
};

}  // namespace

Kernel lower(std::string name, const Region& region, const Schedule& schedule, const Target& target,
             const PassObserver& observer) {
  const FamilyRules& rules = rules_of(schedule.family, target);
  Kernel kernel = rules.program(region, schedule);
  kernel.name = std::move(name);
  kernel.block_shape = schedule.threads;
  if (schedule.ring.is_buffered()) {
    kernel.resident_blocks = resident_blocks(region, target, schedule);
  } else if (rules.resident != nullptr && target.capability < 100) {
    // The families' counts of registers are too low for later compilers, which would spill.
    kernel.resident_blocks = rules.resident(region, target, schedule);
  }
  kernel.lookahead = schedule.lookahead.value_or(0);
  kernel.lookahead_cache = schedule.lookahead_cache.value_or(CacheLevel::L2);
  kernel.is_realigned = schedule.realign.value_or(Realign::None) != Realign::None;
  kernel.counts_exchanges = schedule.exchange == Exchange::Mbarrier;
  kernel.launch = schedule.launch;
  kernel.most_shared_bytes = target.shared_bytes;
  kernel.roles = role_plan_of(schedule);
  kernel = lower(std::move(kernel), observer);
  if (kernel.shared_bytes > target.shared_bytes) {
    fail(ErrorCode::Schedule,
         "schedule: {} needs {} bytes of shared memory, and a block of {} may have {}; try fewer "
         "threads or stages, or a smaller unroll",
         to_string(schedule), kernel.shared_bytes, target.architecture, target.shared_bytes);
  }
  return kernel;
}

Kernel lower(Kernel kernel, const PassObserver& observer) {
  verify(kernel, Level::Tile);
  if (observer) observer("tiles", kernel);
  const Machine machine = kernel.is_for_cpu() ? Machine::Cpu : Machine::Gpu;
  for (const Pass& pass : kPasses) {
    if (pass.machine != Machine::Any && pass.machine != machine) continue;
    kernel = pass.run(std::move(kernel));
    if (observer) observer(pass.name, kernel);
  }
  verify(kernel, Level::Thread);
  return kernel;
}

std::string kernel_key(const Region& region, Schedule schedule, const Target& target) {
  schedule.split.reset();
  schedule.ring.blocks.reset();
  if (!schedule.ring.is_buffered()) schedule.ring = {};
  return text("{} {}\n{}", target.architecture, to_string(schedule), to_string(region));
}

}  // namespace wf
