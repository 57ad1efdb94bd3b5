#include "core/schedule/family.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/schedule/fixed_schedule.h"
#include "core/schedule/measures.h"
#include "core/schedule/vectors.h"

namespace wf {
namespace {

// A second launch takes about 2 us, in which a block on its own moves this much.
constexpr int64_t kBytesWorthSplitting = 128 << 10;
constexpr int64_t kFewestBytesInPart = 32 << 10;

std::optional<std::string> decline_all(const Region& /*region*/, const Target& target) {
  return text("{} has no such family", target.architecture);
}

constexpr FamilyRules kNoFamily = {decline_all};

struct Entry {
  Family family;
  const FamilyRules* gpu;
  const FamilyRules* cpu;
};

// The fastest first.
constexpr std::array kFamilies = {
    Entry{Family::Transpose, &kTransposeFamily, &kCpuTransposeFamily},
    Entry{Family::Pointwise, &kPointwiseFamily, &kCpuPointwiseFamily},
    Entry{Family::Matmul, &kMatmulFamily, &kCpuMatmulFamily},
    Entry{Family::Row, &kRowFamily, &kCpuRowFamily},
    Entry{Family::Column, &kColumnFamily, &kCpuColumnFamily},
    Entry{Family::RowColumn, &kRowColumnFamily, &kNoFamily},
    Entry{Family::General, &kGeneralFamily, &kCpuGeneralFamily},
};

const Entry& entry_of(Family family) {
  return *std::ranges::find(kFamilies, family, &Entry::family);
}

}  // namespace

const FamilyRules& rules_of(Family family, const Target& target) {
  return target.is_cpu() ? *entry_of(family).cpu : gpu_rules_of(family);
}

const FamilyRules& gpu_rules_of(Family family) { return *entry_of(family).gpu; }

void check_keys(const Pins& pins, const Target& target) {
  if (!target.is_cpu()) {
    if (pins.launch > LaunchKind::Ordinary && target.capability < 90) {
      fail(ErrorCode::Schedule,
           "schedule: {} needs sm_90 or later, and this is {}; try launch=ordinary",
           words_of({.launch = pins.launch})[0], target.architecture);
    }
    if (pins.vector <= kMaxAccessBytes) return;
    fail(ErrorCode::Schedule, "schedule: vector={} is for the device cpu; a GPU takes at most {}",
         *pins.vector, kMaxAccessBytes);
  }
  const std::vector<std::string> for_gpu = words_of({.threads = pins.threads,
                                                     .resident = pins.resident,
                                                     .cluster = pins.cluster,
                                                     .ring = pins.ring,
                                                     .realign = pins.realign,
                                                     .exchange = pins.exchange,
                                                     .launch = pins.launch,
                                                     .lookahead = pins.lookahead,
                                                     .lookahead_cache = pins.lookahead_cache,
                                                     .ping_pong = pins.ping_pong});
  if (for_gpu.empty()) return;
  fail(ErrorCode::Schedule,
       "schedule: {} is for a GPU, and the device is cpu; leave it out, or run the GPU's kernel on "
       "host memory with the device sim",
       for_gpu[0]);
}

std::optional<Family> best_family(const Region& region, const Target& target) {
  if (region.order != FoldOrder::Free) return fixed_family(region, target);
  for (const Entry& entry : kFamilies) {
    if (!rules_of(entry.family, target).decline(region, target)) return entry.family;
  }
  return std::nullopt;
}

int choose_cluster(const Target& target, const Pins& pins, int fallback) {
  if (pins.cluster > target.max_cluster) {
    fail(ErrorCode::Schedule,
         "schedule: cluster={} needs sm_90 or later, and this is {}; try cluster=1", *pins.cluster,
         target.architecture);
  }
  return pins.cluster.value_or(fallback);
}

Exchange choose_exchange(const Region& region, const Pins& pins) {
  if (pins.exchange == Exchange::Barrier) return Exchange::Barrier;
  for (const RegionNode& node : region.nodes) {
    if (!is_fold(node) || size_of(node.dtype) >= kSmallestAsyncBytes) continue;
    if (!pins.exchange) return Exchange::Barrier;
    fail(ErrorCode::Schedule,
         "schedule: exchange=mbarrier moves {} bytes or more, and a fold here gives {}; try "
         "exchange=barrier",
         kSmallestAsyncBytes, name_of(node.dtype));
  }
  return Exchange::Mbarrier;
}

int choose_parts(const Region& region, AxisSet axes, int64_t blocks, const Target& target,
                 int each) {
  // What is computed from no memory takes time too.
  const int bytes = std::max(point_bytes(region, streamed_loads(region)), 1);
  const int64_t elements = count_points(region) / blocks;
  if (elements <= kBytesWorthSplitting / bytes) return 1;
  const int64_t room = int64_t{each} * target.multiprocessors / blocks;
  return useful_parts(region, axes, std::min(room, elements / (kFewestBytesInPart / bytes)));
}

std::optional<Split> split_in_phases(const FamilyRules& rules, const Region& region, AxisSet axes,
                                     const Target& target, const Pins& pins,
                                     int (*count_parts)(const Region&, const Target&,
                                                        const Pins&)) {
  Split split{.axes = axes, .parts = choose_phases(region, axes, pins), .takes_turns = true};
  if (split.parts == 1) return std::nullopt;
  const Region partial = partial_region(region, split);
  if (rules.choose(partial, target, pins).schedule.realign == Realign::None) return std::nullopt;
  split.parts *= count_parts(partial, target, pins);
  return split;
}

}  // namespace wf
