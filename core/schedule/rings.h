// Circular buffering, as far as it is the same for every family.
#pragma once

#include <optional>
#include <string>

#include "core/schedule/family.h"

namespace wf {

// Registers that a thread needs besides those for its tiles and totals.
constexpr int kWorkingWords = 40;

// The pinned stages, or else the fewest that the pinned prefetch allows.
int fewest_stages(const RingKeys& pins);

// Whether any of these pins calls for a ring.
bool asks_for_ring(const RingKeys& pins);

// Why a kernel cannot be buffered as the pins ask, if they ask and it cannot.
std::optional<std::string> why_unbuffered(Family family, const Region& region, const Target& target,
                                          const Pins& pins);

// The family's choice, with its rings. Pins for which `why_unbuffered` has a reason are left out.
Choice choose_schedule(Family family, const Region& region, const Target& target, Pins pins);

// Of a buffered kernel: how many blocks a multiprocessor holds. The compiler is held to it, and
// the region may be canonical.
int resident_blocks(const Region& region, const Target& target, const Schedule& schedule);

// As many persistent blocks as the card runs at once, in whole clusters.
int persistent_blocks(const Target& target, int cluster, int resident);

// The least shared memory that the pinned rings take, if each step has that many points.
int64_t least_ring_bytes(const Region& region, const RingKeys& pins, int64_t points);

// The most threads that may compute, which leaves room for the async group if there is one.
int most_compute_threads(const RingKeys& keys);

// What the schedule asks of lowering.
std::optional<RingPlan> ring_plan_of(const Schedule& schedule);
RolePlan role_plan_of(const Schedule& schedule);

}  // namespace wf
