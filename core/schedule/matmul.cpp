// The matmul family: products of floats, on the tensor cores if they are narrow, and whatever
// follows from them element by element.
#include <algorithm>
#include <array>
#include <bit>

#include "core/error.h"
#include "core/region/dependence.h"
#include "core/schedule/contraction.h"
#include "core/schedule/family.h"
#include "core/schedule/matmul_cost.h"
#include "core/schedule/matmul_pins.h"
#include "core/schedule/matmul_program.h"
#include "core/schedule/matmul_registers.h"
#include "core/schedule/matmul_shortlist.h"
#include "core/schedule/measures.h"
#include "core/schedule/rings.h"

namespace wf {
namespace {

// Below this many results in a plane, the smallest tile would be nearly all padding.
constexpr int64_t kFewestResults = 128;
// Without the tensor cores, a tile's padding takes real time.
constexpr int64_t kShortestWideSide = 16;
// A tensor map's coordinates have 32 bits, and the last tile may hang over.
constexpr int64_t kLongestAxis = (int64_t{1} << 31) - (1 << 16);
constexpr int kMostSums = 128;  // for each thread
// The epilogue is unrolled over a thread's sums, and NVRTC's time grows with its operations.
constexpr int64_t kMostUnrolled = 8192;
constexpr RegisterCounts kSharedRegisters = {40, 232};
constexpr int kMostDefaultStages = 16;
// Of shared memory: for mbarriers, and for the panels that each compute warp is storing.
constexpr int64_t kMbarrierBytes = 1 << 10;
constexpr int64_t kStagedBytes = 4 << 10;
// Split parts are whole vectors of any dtype.
constexpr int kPartMultiple = 16;
constexpr int kMostDefaultParts = 32;
// That a layer compiles for all counts of rows, with those of other families for the fewest.
constexpr int kMostKernels = 8;
// Of one result's factors. A single row that is any deeper may be split.
constexpr int64_t kMostUnsplitBytes = 64 << 10;

// A shorter epilogue gains less from ping-pong than its smaller tile loses.
constexpr int kFewestOperationsToHide = 8;

// For factors of 16 bits, the largest first.
constexpr std::array kGroupTiles = {MatmulTile{128, 256, 64}, MatmulTile{128, 192, 64},
                                    MatmulTile{128, 128, 64}, MatmulTile{64, 128, 64},
                                    MatmulTile{64, 64, 128},  MatmulTile{32, 64, 128},
                                    MatmulTile{16, 64, 128}};
// For a pair of products whose epilogue has no room beside the sums of 128 columns.
constexpr MatmulTile kNarrowPairTile = {128, 64, 64};
// Each warp loads all the columns, so these are tall.
constexpr std::array kWarpTiles = {MatmulTile{256, 128, 64}, MatmulTile{128, 128, 64},
                                   MatmulTile{128, 64, 64}, MatmulTile{64, 64, 64},
                                   MatmulTile{64, 32, 64}};

// Whether warp groups can multiply, from slots that the copy engine fills.
bool suits_groups(const Contraction& whole, const Target& target) {
  const bool has_transposed = whole.has_transposed(&Contraction::Product::a) ||
                              whole.has_transposed(&Contraction::Product::b);
  return target.architecture == "sm_90a" && whole.has_maps && whole.element_bytes <= 2 &&
         (whole.element_bytes == 2 || !has_transposed);
}

MatmulProblem problem_of(const Region& region, const Contraction& whole) {
  const std::vector<AxisSet> axes = node_axes(region);
  int64_t operations = 0;
  for (size_t id = 0; id < axes.size(); ++id) {
    const bool is_applied = std::holds_alternative<Apply>(region.nodes[id].value);
    operations += is_applied && (axes[id] & whole.depth) == 0 ? 1 : 0;
  }
  return {count_points(region, whole.rows),
          count_points(region, whole.columns),
          count_points(region, whole.depth),
          count_points(region, whole.planes),
          static_cast<int>(whole.products.size()),
          whole.count_factors(&Contraction::Product::a),
          whole.count_factors(&Contraction::Product::b),
          whole.element_bytes,
          operations};
}

std::optional<std::string> why_too_small(const MatmulProblem& problem) {
  if (problem.rows * problem.columns < kFewestResults) {
    return text("a product has fewer than {} results", kFewestResults);
  }
  if (problem.element_bytes > 2 && std::min(problem.rows, problem.columns) < kShortestWideSide) {
    return text("a product of float32 or float64 has a side below {}", kShortestWideSide);
  }
  return std::nullopt;
}

std::optional<std::string> decline(const Region& region, const Target& target) {
  const auto found = contraction_of(region);
  if (const auto* reason = std::get_if<std::string>(&found)) return *reason;
  const auto& whole = std::get<Contraction>(found);
  if (whole.element_bytes == 1 && !suits_groups(whole, target)) {
    return "fp8 needs sm_90a, and factors that are dense along the depth, with bases and strides "
           "that are multiples of 16 bytes";
  }
  if (auto reason = why_too_small(problem_of(region, whole))) return reason;
  const auto is_too_long = [](const Axis& axis) { return axis.extent.constant() > kLongestAxis; };
  if (std::ranges::any_of(region.axes, is_too_long)) return "an axis is too long for a tensor map";
  return std::nullopt;
}

class Chooser {
 public:
  Chooser(const Region& region, const Target& target, const Pins& pins)
      : region_(region),
        target_(target),
        pins_(pins),
        whole_(std::get<Contraction>(contraction_of(region))),
        problem_(problem_of(region, whole_)) {
    problem_.by_warps = !suits_groups(whole_, target) || pins.ring.load == LoadKind::CpAsync;
    check_matmul_pins(pins, problem_);
  }

  // With the tile, ping-pong and the split. If the split is pinned, the tile is left for its parts.
  Pins settled() const {
    if (pins_.split > 1) return pins_;
    std::vector<MatmulCut> cuts = whole_cuts();
    if (!pins_.split) std::ranges::copy(split_cuts(cuts), std::back_inserter(cuts));
    const MatmulCut cut =
        cheapest_on_shortlist(problem_, cuts, kMostKernels - kernels_of_other_families(), target_);
    Pins pins = pins_;
    pins.tile = cut.tile;
    pins.ping_pong = cut.ping_pong;
    pins.split = cut.parts;
    return pins;
  }

  Split split() const {
    const int parts = pins_.split.value_or(1);
    if (parts > 1 && (!has_equal(parts) || decline(partial_of(parts), target_))) {
      fail(ErrorCode::Schedule,
           "schedule: split={} must cut a product's depth of {} into equal multiples of {}, and "
           "takes one of a factor's {} axes; try split=1",
           parts, problem_.depth, kPartMultiple, kMaxTensorMapRank);
    }
    return split_into(parts);
  }

  Choice choose() const {
    const MatmulCut cut = cheapest_on_shortlist(problem_, whole_cuts(), kMostKernels, target_);
    const bool has_transposed_rows = whole_.has_transposed(&Contraction::Product::a);
    const int64_t steps = ceil_div(problem_.rows, cut.tile.rows) *
                          ceil_div(problem_.columns, cut.tile.columns) *
                          ceil_div(problem_.depth, cut.tile.depth) * problem_.planes;
    return {{.family = Family::Matmul,
             .threads = {groups_of(cut) * kWarpGroupSize, 1, 1},
             .vector = kFragmentVector,
             .cluster = cut.cluster,
             .tile = cut.tile,
             .ring = ring_of(cut),
             .ping_pong = cut.ping_pong},
            {.vector = kBulkAlignment / problem_.element_bytes,
             .also_along = whole_.depth | whole_.columns | (has_transposed_rows ? whole_.rows : 0),
             .grain = count_points(region_) / steps,
             // A part's strides follow from the counts of rows and of parts.
             .shares_numbers = pins_.split.value_or(1) == 1}};
  }

 private:
  // Those without a split that keep to the pins and to the hardware's rules.
  std::vector<MatmulCut> whole_cuts() const {
    std::vector<MatmulCut> cuts;
    std::optional<std::string> broken;
    for (const MatmulTile& tile : tiles()) {
      const MatmulCut cut{tile, pins_.cluster.value_or(1), 1, pins_.ping_pong == true};
      if (std::optional<std::string> rule = broken_rule(cut)) {
        if (!broken || !is_turned(tile)) broken = std::move(rule);
        continue;
      }
      // The last tile for any count of rows stays, whether or not it is too large.
      if (!is_turned(tile))
        std::erase_if(cuts, [&](const MatmulCut& larger) { return is_too_large(larger); });
      cuts.push_back(cut);
      const MatmulCut in_turn{tile, cut.cluster, 1, true};
      if (may_choose_ping_pong() && tile.rows > kMmaRows && !broken_rule(in_turn) &&
          !is_too_large(in_turn))
        cuts.push_back(in_turn);
    }
    if (cuts.empty()) fail(ErrorCode::Schedule, "schedule: {}", *broken);
    return cuts;
  }

  // A part has no epilogue for ping-pong to hide.
  std::vector<MatmulCut> split_cuts(const std::vector<MatmulCut>& unsplit) const {
    std::vector<MatmulCut> cuts;
    if (!has_equal(2)) return cuts;
    const Region partial = partial_of(2);
    if (decline(partial, target_)) return cuts;
    // The parts' axis may be one too many for a tensor map.
    if (!problem_.by_warps && !std::get<Contraction>(contraction_of(partial)).has_maps) return cuts;
    for (MatmulCut cut : unsplit) {
      if (cut.ping_pong && !pins_.ping_pong) continue;
      for (cut.parts = 2; cut.parts <= kMostDefaultParts && has_equal(cut.parts); cut.parts *= 2) {
        cuts.push_back(cut);
      }
    }
    return cuts;
  }

  bool has_equal(int parts) const { return problem_.depth % (int64_t{parts} * kPartMultiple) == 0; }

  Split split_into(int parts) const {
    return {.axes = whole_.depth, .parts = parts, .of_products = true, .parts_lead = true};
  }

  Region partial_of(int parts) const { return partial_region(region_, split_into(parts)); }

  // They take a single row, and the few more that this family declines. A reduction that is long
  // or that goes down columns may be split.
  int kernels_of_other_families() const {
    MatmulProblem two_rows = problem_;
    two_rows.rows = 2;
    const int unsplit = why_too_small(two_rows) ? 2 : 1;
    // The splits of up to 15 rows of wide floats vary too much for any allowance to cover them.
    if (problem_.element_bytes > 2) return unsplit;
    const bool may_split =
        whole_.has_transposed(&Contraction::Product::b) ||
        problem_.depth * problem_.element_bytes * problem_.column_factors > kMostUnsplitBytes;
    return may_split ? 2 * unsplit : unsplit;
  }

  std::vector<MatmulTile> tiles() const {
    if (pins_.tile) return {*pins_.tile};
    std::vector<MatmulTile> all(kGroupTiles.begin(), kGroupTiles.end());
    if (problem_.by_warps) all.assign(kWarpTiles.begin(), kWarpTiles.end());
    if (!problem_.by_warps && problem_.products > 1) {
      const auto square = std::ranges::find(all, kNarrowPairTile.rows, &MatmulTile::columns);
      if (is_too_large({*square})) all.insert(square + 1, kNarrowPairTile);
    }
    // A step of fp8 stays one line deep, since its sum loses bits until it joins the total.
    for (MatmulTile& tile : all) {
      tile.depth =
          problem_.element_bytes == 1 ? kLineBytes : tile.depth * 2 / problem_.element_bytes;
    }
    return all;
  }

  bool may_choose_ping_pong() const {
    return !pins_.ping_pong && !problem_.by_warps && problem_.element_bytes == 2 &&
           problem_.operations >= kFewestOperationsToHide && pinned_groups(pins_) != 1 &&
           pins_.ring.buffering != Buffering::Pipelined && !pins_.ring.tail &&
           !pins_.ring.slot_release;
  }

  // For the epilogue, which would be slow to compile or would spill.
  bool is_too_large(const MatmulCut& cut) const {
    const MatmulCrew crew{groups_of(cut), cut.ping_pong, problem_.by_warps};
    const int sums = cut.tile.rows * cut.tile.columns / crew.threads_for_tile();
    return std::ssize(region_.nodes) * sums > kMostUnrolled ||
           !epilogue_room(region_, whole_, cut.tile, crew).fits;
  }

  int groups_of(const MatmulCut& cut) const {
    // A warp that loads its own fragments does better with two sets of rows than with one.
    const int rows_for_two = (problem_.by_warps ? 4 : 2) * kMmaRows;
    return pinned_groups(pins_).value_or(
        cut.ping_pong || as_multiplied(cut.tile).rows % rows_for_two == 0 ? 2 : 1);
  }

  std::optional<std::string> broken_rule(const MatmulCut& cut) const {
    const auto [rows, columns, depth] = as_multiplied(cut.tile);
    const std::string tile = words_of({.tile = cut.tile})[0] +
                             (is_turned(cut.tile) ? ", with its sides exchanged," : "");
    const int sharing = cut.ping_pong ? 1 : groups_of(cut);
    const bool may_be_narrow = !whole_.has_transposed(
        is_turned(cut.tile) ? &Contraction::Product::a : &Contraction::Product::b);
    const int line = kLineBytes / problem_.element_bytes;
    const int narrowest = !may_be_narrow      ? kLineElements
                          : problem_.by_warps ? kLineElements / 2
                                              : kMmaColumnStep;
    if (rows % (sharing * kMmaRows) != 0 || depth % line != 0 ||
        columns % (columns < kLineElements ? narrowest : kLineElements) != 0) {
      return text(
          "{} must have a multiple of {} rows, of {} columns (or {} below that) and of {} in "
          "depth; try tile=128,64,{}",
          tile, sharing * kMmaRows, kLineElements, narrowest, line, line);
    }
    const int sets = problem_.products * words_for_each_sum(problem_.element_bytes);
    if (const int sums = rows * columns * sets / (sharing * kWarpGroupSize); sums > kMostSums) {
      return text(
          "{} takes {} of a thread's registers for sums, and may take {}; try tile=64,64,{}", tile,
          sums, kMostSums, line);
    }
    if (!std::has_single_bit(static_cast<unsigned>(cut.cluster)) ||
        columns % (cut.cluster * kSwizzleLines) != 0) {
      return text(
          "cluster={} must be a power of two that leaves each block a multiple of 8 of the columns "
          "of {}; try cluster=1",
          cut.cluster, tile);
    }
    const int64_t bytes =
        fewest_stages(pins_.ring) * slot_bytes(problem_, cut.tile) + kMbarrierBytes;
    if (bytes > target_.shared_bytes) {
      return text(
          "{} stages of {} need {} bytes of shared memory, and a block may have {}; try fewer "
          "stages or a smaller tile",
          fewest_stages(pins_.ring), tile, bytes, target_.shared_bytes);
    }
    return std::nullopt;
  }

  RingKeys ring_of(const MatmulCut& cut) const {
    RingKeys ring = pins_.ring;
    const int groups = groups_of(cut);
    const int64_t staged =
        problem_.by_warps ? 0 : kStagedBytes * groups * kWarpGroupSize / kWarpSize;
    const int64_t room = target_.shared_bytes - kMbarrierBytes - staged;
    const auto fitting = static_cast<int>(room / slot_bytes(problem_, cut.tile));
    ring.stages = ring.stages.value_or(
        std::max(std::min(fitting, kMostDefaultStages), fewest_stages(pins_.ring)));
    ring.load = problem_.by_warps ? LoadKind::CpAsync : LoadKind::Tma;
    if (!ring.buffering) {
      ring.buffering = problem_.by_warps ? Buffering::Pipelined : Buffering::WarpSpecialized;
    }
    ring.cache_in_registers = false;
    if (!ring.issuers && !problem_.by_warps) ring.issuers = {0};
    ring.blocks = ring.blocks.value_or(persistent_blocks(target_, cut.cluster, 1));
    if (ring.is_specialized()) {
      ring.prefetch = ring.prefetch.value_or(*ring.stages - 1);
      ring.specialize_on = ThreadAxis::X;
      ring.compute_groups = groups;
      if (groups > 1 && !ring.registers) ring.registers = kSharedRegisters;
    } else {
      // The slot of the step before may still be being read.
      ring.prefetch = ring.prefetch.value_or(std::max(1, *ring.stages - 2));
      ring.tail = ring.tail.value_or(Tail::Predicated);
      if (!ring.slot_release && !problem_.by_warps) ring.slot_release = SlotRelease::Mbarrier;
    }
    return ring;
  }

  const Region& region_;
  const Target& target_;
  const Pins& pins_;
  const Contraction whole_;
  MatmulProblem problem_;
};

Choice choose(const Region& region, const Target& target, const Pins& pins) {
  return Chooser(region, target, pins).choose();
}

std::optional<Split> split(const Region& region, const Target& target, const Pins& pins) {
  return Chooser(region, target, pins).split();
}

Pins settle(const Region& region, const Target& target, const Pins& pins) {
  return Chooser(region, target, pins).settled();
}

// One kernel for all counts of rows and of parts, in which a thread adds up 16 bytes of sums.
Pins finishing_pins() {
  return {.threads = BlockShape{128, 1, 1}, .unroll = 8, .group = 4, .realign = Realign::None};
}

}  // namespace

const FamilyRules kMatmulFamily = {.decline = decline,
                                   .choose = choose,
                                   .program = matmul_program,
                                   .split = split,
                                   .chooses_ring = true,
                                   .settle = settle,
                                   .finishing_pins = finishing_pins};

}  // namespace wf
