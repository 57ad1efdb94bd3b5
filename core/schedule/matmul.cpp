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
#include "core/schedule/matmul_program.h"
#include "core/schedule/rings.h"

namespace wf {
namespace {

constexpr int kFragmentVector = 2;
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
// A split also costs the host a launch, scratch memory and two more kernels to compile.
constexpr double kGainWorthSplitting = 1.7;

// A shorter epilogue gains less from ping-pong than its smaller tile loses.
constexpr int kFewestOperationsToHide = 8;

// For factors of 16 bits, the largest first. They are few, so that a size which changes from call
// to call compiles few kernels.
constexpr std::array kGroupTiles = {MatmulTile{128, 256, 64}, MatmulTile{128, 192, 64},
                                    MatmulTile{128, 128, 64}, MatmulTile{64, 128, 64},
                                    MatmulTile{64, 64, 128},  MatmulTile{32, 64, 128},
                                    MatmulTile{16, 64, 128}};
// Each warp loads all the columns, so these are tall.
constexpr std::array kWarpTiles = {MatmulTile{256, 128, 64}, MatmulTile{128, 128, 64},
                                   MatmulTile{128, 64, 64}, MatmulTile{64, 64, 64},
                                   MatmulTile{64, 32, 64}};

// Whether warp groups can multiply, from slots that the copy engine fills.
bool suits_groups(const Contraction& whole, const Target& target) {
  const auto is_transposed = [](const Contraction::Product& product) {
    return product.a.is_transposed || product.b.is_transposed;
  };
  return target.architecture == "sm_90a" && whole.has_maps && whole.element_bytes <= 2 &&
         (whole.element_bytes == 2 || std::ranges::none_of(whole.products, is_transposed));
}

MatmulProblem problem_of(const Region& region, const Contraction& whole) {
  const auto points = [&](AxisSet axes) { return region.points(axes).constant(); };
  const std::vector<AxisSet> axes = node_axes(region);
  int64_t operations = 0;
  for (size_t id = 0; id < axes.size(); ++id) {
    const bool is_applied = std::holds_alternative<Apply>(region.nodes[id].value);
    operations += is_applied && (axes[id] & whole.depth) == 0 ? 1 : 0;
  }
  return {points(whole.rows),
          points(whole.columns),
          points(whole.depth),
          points(whole.planes),
          static_cast<int>(whole.products.size()),
          whole.count_factors(&Contraction::Product::a),
          whole.count_factors(&Contraction::Product::b),
          whole.element_bytes,
          operations};
}

std::optional<std::string> decline(const Region& region, const Target& target) {
  const auto found = contraction_of(region);
  if (const auto* reason = std::get_if<std::string>(&found)) return *reason;
  const auto& whole = std::get<Contraction>(found);
  if (whole.element_bytes == 1 && !suits_groups(whole, target)) {
    return "fp8 needs sm_90a, and factors that are dense along the depth, with bases and strides "
           "that are multiples of 16 bytes";
  }
  const MatmulProblem problem = problem_of(region, whole);
  if (problem.rows * problem.columns < kFewestResults) {
    return text("a product has fewer than {} results", kFewestResults);
  }
  if (whole.element_bytes > 2 && std::min(problem.rows, problem.columns) < kShortestWideSide) {
    return text("a product of float32 or float64 has a side below {}", kShortestWideSide);
  }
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
    check_pins();
    if (problem_.by_warps) check_pins_for_warps();
  }

  // The cheapest that keeps to the pins and to the hardware's rules.
  MatmulCut best_cut(int parts) const {
    std::vector<MatmulCut> cuts;
    std::optional<std::string> broken;
    for (const MatmulTile& tile : tiles()) {
      const MatmulCut cut{tile, pins_.cluster.value_or(1), parts, pins_.ping_pong == true};
      if (std::optional<std::string> rule = broken_rule(cut)) {
        if (!broken || !is_turned(tile)) broken = std::move(rule);
        continue;
      }
      std::erase_if(cuts, [&](const MatmulCut& larger) { return is_slow_to_compile(larger); });
      cuts.push_back(cut);
      const MatmulCut in_turn{tile, cut.cluster, parts, true};
      if (may_choose_ping_pong() && tile.rows > kMmaRows && !broken_rule(in_turn))
        cuts.push_back(in_turn);
    }
    if (cuts.empty()) fail(ErrorCode::Schedule, "schedule: {}", *broken);
    return std::ranges::min(cuts, {}, [&](const MatmulCut& cut) { return cost(cut); });
  }

  std::optional<Split> split() const {
    Split split{.axes = whole_.depth, .parts = 2, .of_products = true, .parts_lead = true};
    const auto can_cut = [&](int parts) {
      split.parts = parts;
      return problem_.depth % (int64_t{parts} * kPartMultiple) == 0 &&
             !decline(partial_region(region_, split), target_);
    };
    if (pins_.split > 1 && !can_cut(*pins_.split)) {
      fail(ErrorCode::Schedule,
           "schedule: split={} must cut a product's depth of {} into equal multiples of {}, and "
           "takes one of a factor's {} axes; try split=1",
           *pins_.split, problem_.depth, kPartMultiple, kMaxTensorMapRank);
    }
    int best = 1;
    double least = cost(best_cut(1)) / kGainWorthSplitting;
    for (int parts = 2; !pins_.split && parts <= kMostDefaultParts; parts *= 2) {
      const double taken = cost(best_cut(parts));
      if (taken >= least || !can_cut(parts)) continue;
      best = parts;
      least = taken;
    }
    split.parts = best;
    return split;
  }

  Choice choose() const {
    const MatmulCut cut = best_cut(1);
    const bool has_transposed_rows = std::ranges::any_of(
        whole_.products, [](const Contraction::Product& each) { return each.a.is_transposed; });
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
             .grain = region_.points(region_.all_axes()).constant() / steps}};
  }

 private:
  double cost(const MatmulCut& cut) const { return matmul_nanoseconds(problem_, cut, target_); }

  std::vector<MatmulTile> tiles() const {
    if (pins_.tile) return {*pins_.tile};
    std::vector<MatmulTile> all(kGroupTiles.begin(), kGroupTiles.end());
    if (problem_.by_warps) all.assign(kWarpTiles.begin(), kWarpTiles.end());
    // A step of fp8 stays one line deep, since its sum loses bits until it joins the total.
    for (MatmulTile& tile : all) {
      tile.depth =
          problem_.element_bytes == 1 ? kLineBytes : tile.depth * 2 / problem_.element_bytes;
    }
    // Turned tiles store their results one by one.
    std::erase_if(
        all, [&](const MatmulTile& tile) { return is_turned(tile) && problem_.rows > tile.rows; });
    return all;
  }

  bool may_choose_ping_pong() const {
    return !pins_.ping_pong && !problem_.by_warps && problem_.element_bytes == 2 &&
           problem_.operations >= kFewestOperationsToHide && pinned_groups() != 1 &&
           pins_.ring.buffering != Buffering::Pipelined;
  }

  bool is_slow_to_compile(const MatmulCut& cut) const {
    const int threads = (cut.ping_pong ? 1 : groups_of(cut)) * kWarpGroupSize;
    return std::ssize(region_.nodes) * cut.tile.rows * cut.tile.columns / threads > kMostUnrolled;
  }

  void check_pins() const {
    const auto expect = [](bool holds, const Pins& given, std::string_view instead) {
      if (holds) return;
      fail(ErrorCode::Schedule,
           "schedule: the matmul family cannot take {}; try {}, or pin only other kernels, by "
           "their numbers",
           words_of(given)[0], instead);
    };
    const RingKeys& ring = pins_.ring;
    expect(pins_.vector.value_or(kFragmentVector) == kFragmentVector, {.vector = pins_.vector},
           "vector=2");
    expect(pins_.unroll.value_or(1) == 1, {.unroll = pins_.unroll}, "unroll=1");
    expect(ring.buffering != Buffering::None, {.ring = {.buffering = ring.buffering}},
           "buffering=pipelined");
    const bool may_copy = ring.load == LoadKind::CpAsync && problem_.element_bytes > 1;
    expect(may_copy || ring.load.value_or(LoadKind::Tma) == LoadKind::Tma,
           {.ring = {.load = ring.load}},
           problem_.by_warps && problem_.element_bytes > 1 ? "load=cp_async" : "load=tma");
    expect(ring.cache_in_registers != true, {.ring = {.cache_in_registers = true}},
           "cache_in_registers=false");
    expect(ring.specialize_on.value_or(ThreadAxis::X) == ThreadAxis::X,
           {.ring = {.specialize_on = ring.specialize_on}}, "specialize_on=x");
    const int threads = pins_.threads ? (*pins_.threads)[0] : 0;
    expect(!pins_.threads ||
               (threads == thread_count(*pins_.threads) && threads % kWarpGroupSize == 0 &&
                threads <= kMaxComputeGroups * kWarpGroupSize),
           {.threads = pins_.threads}, "threads=128 or 256");
    if (pins_.threads && ring.compute_groups && threads != ring.groups() * kWarpGroupSize) {
      fail(ErrorCode::Schedule, "schedule: a product's compute_groups={} have {} threads, not {}",
           ring.groups(), ring.groups() * kWarpGroupSize, threads);
    }
    if (pins_.ping_pong == true &&
        (ring.buffering == Buffering::Pipelined || pinned_groups() == 1)) {
      fail(ErrorCode::Schedule,
           "schedule: ping_pong applies only with buffering=warp_specialized and compute_groups=2");
    }
    if (pins_.cluster > 1 && ring.slot_release == SlotRelease::BlockSync) {
      fail(ErrorCode::Schedule,
           "schedule: the blocks of a cluster fill each other's slots; try slot_release=mbarrier");
    }
  }

  void check_pins_for_warps() const {
    const RingKeys& ring = pins_.ring;
    if (ring.load != LoadKind::Tma && !ring.is_specialized() && !ring.slot_release &&
        !ring.issuers && pins_.cluster.value_or(1) == 1 && pins_.ping_pong != true) {
      return;
    }
    fail(ErrorCode::Schedule,
         "schedule: a product has roles, issuers, mbarriers and clusters only with load=tma. That "
         "needs sm_90a, and narrow factors with a base and up to four strides that are positive "
         "multiples of 16 bytes; try load=cp_async, buffering=pipelined");
  }

  std::optional<int> pinned_groups() const {
    return pins_.threads ? thread_count(*pins_.threads) / kWarpGroupSize
                         : pins_.ring.compute_groups;
  }

  int groups_of(const MatmulCut& cut) const {
    // A warp that loads its own fragments does better with two sets of rows than with one.
    const int rows_for_two = (problem_.by_warps ? 4 : 2) * kMmaRows;
    return pinned_groups().value_or(
        cut.ping_pong || as_multiplied(cut.tile).rows % rows_for_two == 0 ? 2 : 1);
  }

  std::optional<std::string> broken_rule(const MatmulCut& cut) const {
    const auto [rows, columns, depth] = as_multiplied(cut.tile);
    const std::string tile = words_of({.tile = cut.tile})[0] +
                             (is_turned(cut.tile) ? ", with its sides exchanged," : "");
    const int sharing = cut.ping_pong ? 1 : groups_of(cut);
    const auto is_transposed = [&](const Contraction::Product& each) {
      return (is_turned(cut.tile) ? each.a : each.b).is_transposed;
    };
    const bool may_be_narrow = std::ranges::none_of(whole_.products, is_transposed);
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
    ring.blocks = ring.blocks.value_or(
        std::max(1, multiprocessors_for(target_, cut.cluster) / cut.cluster) * cut.cluster);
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

}  // namespace

const FamilyRules kMatmulFamily = {.decline = decline,
                                   .choose = choose,
                                   .program = matmul_program,
                                   .split = split,
                                   .chooses_ring = true};

}  // namespace wf
