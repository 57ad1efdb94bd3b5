#include "core/schedule/matmul_pins.h"

#include "core/error.h"

namespace wf {
namespace {

void check_for_any_form(const Pins& pins, const MatmulProblem& problem) {
  const auto expect = [](bool holds, const Pins& given, std::string_view instead) {
    if (holds) return;
    fail(ErrorCode::Schedule,
         "schedule: the matmul family cannot take {}; try {}, or pin only other kernels, by "
         "their numbers",
         words_of(given)[0], instead);
  };
  const RingKeys& ring = pins.ring;
  expect(pins.vector.value_or(kFragmentVector) == kFragmentVector, {.vector = pins.vector},
         "vector=2");
  expect(pins.unroll.value_or(1) == 1, {.unroll = pins.unroll}, "unroll=1");
  expect(ring.buffering != Buffering::None, {.ring = {.buffering = ring.buffering}},
         "buffering=pipelined");
  const bool may_copy = ring.load == LoadKind::CpAsync && problem.element_bytes > 1;
  expect(may_copy || ring.load.value_or(LoadKind::Tma) == LoadKind::Tma,
         {.ring = {.load = ring.load}},
         problem.by_warps && problem.element_bytes > 1 ? "load=cp_async" : "load=tma");
  expect(ring.cache_in_registers != true, {.ring = {.cache_in_registers = true}},
         "cache_in_registers=false");
  expect(ring.specialize_on.value_or(ThreadAxis::X) == ThreadAxis::X,
         {.ring = {.specialize_on = ring.specialize_on}}, "specialize_on=x");
  const int threads = pins.threads ? (*pins.threads)[0] : 0;
  expect(
      !pins.threads || (threads == thread_count(*pins.threads) && threads % kWarpGroupSize == 0 &&
                        threads <= kMaxComputeGroups * kWarpGroupSize),
      {.threads = pins.threads}, "threads=128 or 256");
  if (pins.threads && ring.compute_groups && threads != ring.groups() * kWarpGroupSize) {
    fail(ErrorCode::Schedule, "schedule: a product's compute_groups={} have {} threads, not {}",
         ring.groups(), ring.groups() * kWarpGroupSize, threads);
  }
  if (pins.ping_pong == true &&
      (ring.buffering == Buffering::Pipelined || pinned_groups(pins) == 1)) {
    fail(ErrorCode::Schedule,
         "schedule: ping_pong applies only with buffering=warp_specialized and compute_groups=2");
  }
  if (pins.cluster > 1 && ring.slot_release == SlotRelease::BlockSync) {
    fail(ErrorCode::Schedule,
         "schedule: the blocks of a cluster fill each other's slots; try slot_release=mbarrier");
  }
}

void check_for_warps(const Pins& pins) {
  const RingKeys& ring = pins.ring;
  if (ring.load != LoadKind::Tma && !ring.is_specialized() && !ring.slot_release && !ring.issuers &&
      pins.cluster.value_or(1) == 1 && pins.ping_pong != true) {
    return;
  }
  fail(ErrorCode::Schedule,
       "schedule: a product has roles, issuers, mbarriers and clusters only with load=tma. That "
       "needs sm_90a, and narrow factors with a base and up to four strides that are positive "
       "multiples of 16 bytes; try load=cp_async, buffering=pipelined");
}

}  // namespace

void check_matmul_pins(const Pins& pins, const MatmulProblem& problem) {
  check_for_any_form(pins, problem);
  if (problem.by_warps) check_for_warps(pins);
}

std::optional<int> pinned_groups(const Pins& pins) {
  return pins.threads ? thread_count(*pins.threads) / kWarpGroupSize : pins.ring.compute_groups;
}

}  // namespace wf
