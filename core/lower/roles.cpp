#include <algorithm>

#include "core/error.h"
#include "core/lower/blocks.h"
#include "core/lower/passes.h"
#include "core/lower/thread_view.h"
#include "core/schedule/schedule.h"

namespace wf {
namespace {

constexpr std::string_view kAxisNames = "xyz";
constexpr int kRegisterFile = 65536;
// A thread is launched with at most 255, in steps of 8.
constexpr int kMostLaunchRegisters = 248;
constexpr int kComputeBarrier = 1;  // those of the compute groups follow it

// In the launched block, runs of compute threads and of async threads take turns.
struct Padding {
  BlockShape shape;
  int compute_run;
  int async_run;

  bool fills(int unit) const { return compute_run % unit == 0 && async_run % unit == 0; }
};

// The block with one async group more along the axis, or the rule that forbids it.
std::variant<Padding, std::string> pad(BlockShape shape, size_t axis) {
  const int across = thread_count(shape) / shape[axis];
  if (kWarpGroupSize % across != 0) {
    return text("the product of the block's other two extents must divide {}, and it is {}",
                kWarpGroupSize, across);
  }
  int before = 1;
  for (size_t i = 0; i < axis; ++i) before *= shape[i];
  const int own = std::exchange(shape[axis], shape[axis] + kWarpGroupSize / across);
  if (shape[2] > kMaxBlockDepth) return text("z would pass {}", kMaxBlockDepth);
  return Padding{shape, before * own, before * (shape[axis] - own)};
}

bool needs_whole_warps(const Kernel& kernel, const Block& compute) {
  const auto lanes = [&](BufferId tile) { return kernel.buffers[tile].layout.count(Unit::Lane); };
  bool needs = false;
  for_each_statement(compute, [&](const Statement& statement) {
    const auto& kind = statement.kind();
    needs = needs || std::holds_alternative<Barrier>(kind);
    if (const auto* prefix = std::get_if<Prefix>(&kind)) {
      needs = needs || lanes(prefix->to) > lanes(prefix->total);
    } else if (const auto* reduce = std::get_if<Reduce>(&kind)) {
      for (const Fold& fold : reduce->folds) needs = needs || lanes(fold.from) > lanes(fold.to);
    }
  });
  return needs;
}

// How the block grows along an axis, or the rule that forbids it.
std::variant<Padding, std::string> try_axis(const Kernel& kernel, const Roles& roles, size_t axis) {
  std::variant<Padding, std::string> padded = pad(kernel.block_shape, axis);
  const auto* padding = std::get_if<Padding>(&padded);
  if (padding == nullptr) return padded;
  if (kernel.roles.registers && !padding->fills(kWarpGroupSize)) {
    return text(
        "registers needs each role to be whole groups of {} consecutive threads, and they "
        "take turns in runs of {} and {}",
        kWarpGroupSize, padding->compute_run, padding->async_run);
  }
  if (!padding->fills(kWarpSize) && needs_whole_warps(kernel, roles.compute)) {
    return text(
        "the roles would share warps, in runs of {} and {} threads, and this kernel's "
        "shuffles and barriers take whole warps",
        padding->compute_run, padding->async_run);
  }
  return padded;
}

Padding padding_of(const Kernel& kernel, const Roles& roles) {
  if (kernel.threads() + kWarpGroupSize > kMaxThreads) {
    fail(ErrorCode::Schedule,
         "schedule: {} compute threads and {} async ones are more than the {} of a block; try "
         "threads=512",
         kernel.threads(), kWarpGroupSize, kMaxThreads);
  }
  const auto axis = static_cast<size_t>(kernel.roles.axis);
  const std::variant<Padding, std::string> padded = try_axis(kernel, roles, axis);
  if (const auto* padding = std::get_if<Padding>(&padded)) return *padding;

  std::string remedy =
      text("threads={} with specialize_on=x",
           std::max(kWarpGroupSize, kernel.threads() / kWarpGroupSize * kWarpGroupSize));
  for (size_t other = 0; other < kAxisNames.size(); ++other) {
    if (std::holds_alternative<Padding>(try_axis(kernel, roles, other))) {
      remedy = text("specialize_on={}", kAxisNames[other]);
    }
  }
  const auto [x, y, z] = kernel.block_shape;
  fail(ErrorCode::Schedule,
       "schedule: specialize_on={} cannot pad threads=({}, {}, {}): {}; try {}", kAxisNames[axis],
       x, y, z, std::get<std::string>(padded), remedy);
}

// The count that every thread starts with. ptxas checks none of this, and a block that asks for
// more than it was launched with waits for ever.
int launch_registers(RegisterCounts counts, int computing) {
  const int threads = computing + kWarpGroupSize;
  const int most =
      std::min(kRegisterFile / threads / kRegisterStep * kRegisterStep, kMostLaunchRegisters);
  const auto needed = [&](RegisterCounts each) {
    return each.async * kWarpGroupSize + each.compute * computing;
  };
  // With one compute group the registers never run out, so it needs no more than it starts with.
  const int launched = computing == kWarpGroupSize ? std::min(most, counts.compute) : most;
  if (counts.async <= launched && launched <= counts.compute &&
      needed(counts) <= launched * threads) {
    return launched;
  }
  constexpr int kLoaderRegisters = 40;
  const int left = (most * threads - kLoaderRegisters * kWarpGroupSize) / computing;
  const std::string remedy = text("try ({}, {})", kLoaderRegisters,
                                  std::min(left / kRegisterStep * kRegisterStep, kMostRegisters));
  if (counts.async > launched || counts.compute < launched) {
    fail(ErrorCode::Schedule,
         "schedule: registers=({}, {}) must lie on either side of the {} that each of {} + {} "
         "threads is launched with; {}",
         counts.async, counts.compute, launched, kWarpGroupSize, computing, remedy);
  }
  fail(ErrorCode::Schedule,
       "schedule: registers=({}, {}) needs {} registers for {} + {} threads, and the block is "
       "launched with {}; {}",
       counts.async, counts.compute, needed(counts), kWarpGroupSize, computing, launched * threads,
       remedy);
}

void name_barriers(Block& compute, const Team& team, int groups) {
  const int each = team.size() / groups;
  change_each(compute, [&](Statement& statement) {
    const auto* barrier = std::get_if<Barrier>(&statement.kind());
    if (barrier == nullptr) return;
    statement = barrier->scope == Barrier::Scope::Group
                    ? NamedBarrier{team.member / each + (kComputeBarrier + 1), each}
                    : NamedBarrier{kComputeBarrier, team.size()};
  });
}

// `elect.sync` would wait for the lanes of the other role.
void elect_by_number(Block& block, const Team& team) {
  change_each(block, [&](Statement& statement) {
    auto* elect = std::get_if<Elect>(&statement.kind());
    if (elect == nullptr) return;
    statement = If{Guard::less(team.member % kWarpSize, 1), std::move(elect->body)};
  });
}

}  // namespace

Kernel assign_roles(Kernel kernel) {
  Roles* roles = roles_of(kernel);
  if (roles == nullptr) return kernel;
  const Padding padding = padding_of(kernel, *roles);
  const int computing = kernel.threads();
  const Team compute = compute_team(kernel, computing);
  const Team async = role_team(kernel, kWarpGroupSize);
  const Index unpadded = kernel.thread();
  kernel.block_shape = padding.shape;
  for (Statement& statement : kernel.body) {
    auto* setup = std::get_if<If>(&statement.kind());
    if (setup != nullptr) setup->guard = substitute(setup->guard, {{unpadded, kernel.thread()}});
  }

  name_barriers(roles->compute, compute, kernel.roles.compute_groups);
  if (!padding.fills(kWarpSize)) {
    elect_by_number(roles->async, async);
    elect_by_number(roles->compute, compute);
  }
  const int period = padding.compute_run + padding.async_run;
  const Index turn = kernel.thread() / period;
  const Index within = kernel.thread() % period;
  roles->is_async = Guard::at_least(within, padding.compute_run);
  roles->async.insert(
      roles->async.begin(),
      LetIndex{async.member, turn * padding.async_run + within - padding.compute_run});
  const Index number = turn * padding.compute_run + within;
  const Block numbering = kernel.roles.ping_pong
                              ? Block{LetIndex{compute.member, number % compute.size()},
                                      LetIndex{own_group(), number / compute.size()}}
                              : Block{LetIndex{compute.member, number}};
  roles->compute.insert(roles->compute.begin(), numbering.begin(), numbering.end());

  if (const std::optional<RegisterCounts> counts = kernel.roles.registers) {
    kernel.launch_registers = launch_registers(*counts, computing);
    roles->async.insert(roles->async.begin(), SetRegisters{counts->async});
    roles->compute.insert(roles->compute.begin(), SetRegisters{counts->compute});
  }
  return kernel;
}

}  // namespace wf
