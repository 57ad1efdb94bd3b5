// The kernel families. Each is chosen by the structure of a region, and may decline it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/kernel/kernel.h"
#include "core/region/facts.h"
#include "core/region/split.h"
#include "core/schedule/schedule.h"
#include "core/schedule/target.h"
#include "core/schedule/tiling.h"

namespace wf {

// That keep a multiprocessor's loads in flight, without rings.
constexpr int kBlocksForEachMultiprocessor = 4;

struct Choice {
  Schedule schedule;
  Facts facts;
};

// What a kernel keeps from one step of its loop to the next, besides its rings.
struct Carried {
  int64_t shared_bytes = 0;  // for each block
  int words = 0;             // registers for each thread
  int rings = 1;             // one for each pass that loads
};

struct FamilyRules {
  // Why it cannot run the region, if it cannot.
  std::optional<std::string> (*decline)(const Region& region, const Target& target);
  // The heuristic. It honours every pin that the family has a use for, or throws. Rings are
  // filled in afterwards (see rings.h).
  Choice (*choose)(const Region& region, const Target& target, const Pins& pins);
  // The tile-level kernel for a canonical region. That has variables for sizes, as may the region
  // that `spans`, `carried` and `resident` get. For the other rules every size is a constant.
  Kernel (*program)(const Region& region, const Schedule& schedule);
  // How the region's reductions are best spread over blocks, if they can be. One part is no split.
  // `choose` then gets the partial region, with the number of parts as a pin.
  std::optional<Split> (*split)(const Region& region, const Target& target,
                                const Pins& pins) = nullptr;
  // Those of its tiling, if its loads can be buffered, and what takes room beside their rings.
  std::vector<Span> (*spans)(const Region& region, const Schedule& schedule) = nullptr;
  Carried (*carried)(const Region& region, const Schedule& schedule) = nullptr;
  // Whether it would have too few loads in flight without a ring.
  bool (*starves)(const Region& region, const Target& target, const Schedule& schedule) = nullptr;
  // The blocks that must fit on a multiprocessor without a ring, or 0 to leave that to ptxas.
  int (*resident)(const Region& region, const Target& target, const Schedule& schedule) = nullptr;
  // Whether `choose` fills in the keys of its ring too. Its block then fills a multiprocessor.
  bool chooses_ring = false;
  // Adds pins for what must be chosen with the whole region in view. `split` and `choose` get them.
  Pins (*settle)(const Region& region, const Target& target, const Pins& pins) = nullptr;
  // For the kernel that finishes a split, unless it has pins of its own.
  Pins (*finishing_pins)() = nullptr;
};

extern const FamilyRules kPointwiseFamily;
extern const FamilyRules kTransposeFamily;
extern const FamilyRules kRowFamily;
extern const FamilyRules kColumnFamily;
extern const FamilyRules kRowColumnFamily;
extern const FamilyRules kGeneralFamily;
extern const FamilyRules kMatmulFamily;

extern const FamilyRules kCpuPointwiseFamily;
extern const FamilyRules kCpuTransposeFamily;
extern const FamilyRules kCpuRowFamily;
extern const FamilyRules kCpuColumnFamily;
extern const FamilyRules kCpuGeneralFamily;
extern const FamilyRules kCpuMatmulFamily;

// A family that the target lacks declines every region.
const FamilyRules& rules_of(Family family, const Target& target);
const FamilyRules& gpu_rules_of(Family family);

// Throws for a pin that no kernel of the target could take.
void check_keys(const Pins& pins, const Target& target);

// The fastest family that takes the region.
std::optional<Family> best_family(const Region& region, const Target& target);

// The axis along which a tensor runs that strides along the region's fastest, if there is one.
std::optional<size_t> turned_axis(const Region& region);

// The pinned cluster, which the target must allow, or else `fallback`.
int choose_cluster(const Target& target, const Pins& pins, int fallback);

// For a kernel with clusters: mbarriers, if the folds allow them and the barrier is not pinned.
Exchange choose_exchange(const Region& region, const Pins& pins);

// The parts to cut `axes` into, so that a kernel which has `blocks` without them comes to `each`
// for every multiprocessor. It is 1 unless that gains more than a second launch costs.
int choose_parts(const Region& region, AxisSet axes, int64_t blocks, const Target& target,
                 int each = kBlocksForEachMultiprocessor);

// The split of `axes` into parts that take turns, if that gives the family wider vectors. It starts
// from the fewest that do, and `count_parts` is asked how far to cut up each of those.
std::optional<Split> split_in_phases(const FamilyRules& rules, const Region& region, AxisSet axes,
                                     const Target& target, const Pins& pins,
                                     int (*count_parts)(const Region&, const Target&, const Pins&));

}  // namespace wf
