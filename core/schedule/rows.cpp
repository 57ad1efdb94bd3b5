#include "core/schedule/rows.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/schedule/measures.h"
#include "core/schedule/rings.h"

namespace wf {
namespace {

constexpr std::array kLevelNames = {"col", "group", "band"};
// Two blocks of this size can share a multiprocessor, so one loads while the other reduces. On an
// H100, softmax over 32768 elements takes 1.02 x copy with 512 threads and 1.12 with 1024.
constexpr int kMostThreads = 512;
// Lanes that lie side by side along a row, so that a warp touches runs of 256 bytes.
constexpr int kFewestLanes = 16;
// The share of a multiprocessor's registers that one row may take. The rest is for computing.
constexpr int kResidentShare = 2;
// For each halving of a run below a sector, beside 1 for a halving of the busy lanes. On an H200,
// float32 norm backward over 17 takes 1.20 x copy with 4 lanes, 1.32 with 2 and 2.01 with 16.
constexpr double kScatterCost = 0.3;

int next_width(int width) { return width + std::min(width, kWarpSize); }

}  // namespace

Rows::Rows(const Region& region, std::vector<AxisSet> sets, int slack)
    : region_(region), sets_(std::move(sets)), slack_(slack) {
  AxisSet inner = 0;
  for (const AxisSet set : sets_) {
    longest_.push_back(region.points(set & ~std::exchange(inner, set)).range().high);
  }
  longest_.front() += slack;
}

std::optional<std::string> Rows::decline(const Region& region, const std::vector<AxisSet>& sets) {
  for (const AxisSet set : sets) {
    if (!region.are_fastest(set)) return "it reduces axes that are not the fastest in memory";
  }
  if (sets.size() > kLevelNames.size()) return "its reductions nest too deeply";
  return std::nullopt;
}

// All that vary along the row stay, except weights that only the last phase reads.
int Rows::held_words(int vector) const {
  std::vector<const Access*> held;
  std::vector<bool> is_reduced(region_.nodes.size());
  for (size_t id = region_.nodes.size(); id-- > 0;) {
    const RegionNode& node = region_.nodes[id];
    if (is_reduced[id] || std::holds_alternative<Reduction>(node.value)) {
      for (const NodeId need : region_.needs_of(node)) is_reduced[need] = true;
    }
    const auto* load = std::get_if<Load>(&node.value);
    const AxisSet along = load ? region_.axes_of(load->access.address) : 0;
    const bool is_weight = (along & ~axes()) == 0;
    if (along & region_.fastest_axis() && (is_reduced[id] || !is_weight)) {
      held.push_back(&load->access);
    }
  }
  return words_per_vector(region_, held, vector);
}

// The blocks of a cluster wait for each other, so two of them should fit on a multiprocessor.
int Rows::cluster_to_hold(const Target& target, int vector, int words) const {
  const auto fits = [&](int cluster, int share) {
    return ceil_div(length(), int64_t{vector} * cluster) <= target.registers / share / words &&
           arrange(vector, kMaxThreads, cluster).vectors <= kMaxUnroll;
  };
  if (fits(1, kResidentShare)) return 1;
  for (int cluster = 2; cluster <= target.max_cluster; cluster *= 2) {
    if (fits(cluster, cluster == target.max_cluster ? kResidentShare : 2 * kResidentShare)) {
      return cluster;
    }
  }
  return 0;
}

std::optional<Arrangement> Rows::best(int vector, int cluster, int ideal, const Pins& pins,
                                      std::optional<int> sector_lanes) const {
  const int64_t vectors = ceil_div(length(), int64_t{vector} * cluster);
  const int pinned = pins.threads ? thread_count(*pins.threads) / pins.ring.groups() : 0;
  const int widest = pins.threads ? pinned : most_compute_threads(pins.ring) / pins.ring.groups();
  const int most = pins.unroll.value_or(kMaxUnroll);
  std::optional<Arrangement> best;
  double best_cost = 0;
  for (int width = sector_lanes ? 1 : kFewestLanes; width <= widest; width = next_width(width)) {
    const int64_t each = ceil_div(vectors, width);
    const bool is_thin = best && each < ideal / 2 && (!sector_lanes || width > kFewestLanes);
    if (pinned % width != 0 || each > most || is_thin) continue;
    Arrangement arrangement = arrange(vector, width, cluster);
    const int64_t held = arrangement.vectors;
    if (held > most) continue;
    const double waste = static_cast<double>(held * width) / static_cast<double>(vectors);
    int rows = rows_for_each_thread(arrangement, ideal);
    if (sector_lanes) rows = std::min(rows, vector == 1 ? kMostGroupedRows : 1);
    const auto all = static_cast<double>(held * rows);
    double cost =
        std::log2(waste) + std::abs(std::log2(all / ideal)) / 4 + (width > kMostThreads ? 0.5 : 0);
    if (width < sector_lanes && held > 1) cost += kScatterCost * std::log2(*sector_lanes / width);
    // Fewer lanes must save idle ones, and not by taking many more registers.
    if (sector_lanes && width < kMostThreads / 2 && 2 * held > 3 * ideal) cost += 1;
    if (best && cost >= best_cost) continue;
    best = std::move(arrangement);
    best_cost = cost;
  }
  return best;
}

Arrangement Rows::under(const Schedule& schedule) const {
  const int threads = thread_count(schedule.threads) / schedule.ring.groups();
  for (int width = 1; width <= threads; width = next_width(width)) {
    if (threads % width != 0) continue;
    Arrangement arrangement = arrange(schedule.vector, width, schedule.cluster.value_or(1));
    // Where `group` counts a thread's rows, `unroll` can only mean the vectors of one.
    const bool wide_enough = width >= kFewestLanes || arrangement.vectors == 1 ||
                             schedule.realign == Realign::Staged || schedule.group;
    if (wide_enough && arrangement.vectors <= schedule.unroll) return arrangement;
  }
  fail(ErrorCode::Internal, "schedule: {} cannot hold its row", to_string(schedule));
}

// A row that fills its tile is fixed too, which removes every test.
Facts Rows::facts(int vector, int64_t most) const {
  std::vector<int64_t> bounds(region_.axes.size());
  for (size_t i = 0; i < bounds.size(); ++i) {
    if (axes() & axis_bit(i)) bounds[i] = region_.axes[i].extent.constant();
  }
  if (std::has_single_bit(axes())) bounds.back() = most - slack_;
  return {vector, std::move(bounds)};
}

Facts Rows::facts(const Schedule& schedule) const {
  const Share share = under(schedule).spans[0].share;
  Facts result = facts(schedule.vector, share.elements());
  const int64_t step = share.vector * share.threads;
  result.least = std::max<int64_t>(region_.axes.back().extent.constant() / step * step, 1);
  return result;
}

void Rows::refuse_to_hold(std::string_view subject, int vector, int cluster, const Pins& pins,
                          std::string_view remedy) const {
  fail(ErrorCode::Schedule,
       "schedule: {} needs threads x unroll x vector{} to cover all {} elements of a row, and they "
       "reach at most {} x {} x {}{}; {}",
       subject, cluster > 1 ? " x cluster" : "", length(),
       (pins.threads ? thread_count(*pins.threads) : most_compute_threads(pins.ring)) /
           pins.ring.groups(),
       pins.unroll.value_or(kMaxUnroll), vector, cluster > 1 ? text(" x {}", cluster) : "", remedy);
}

Arrangement Rows::arrange(int vector, int64_t width, int cluster) const {
  Arrangement arrangement{.width = width};
  int64_t free_threads = width;
  for (size_t level = 0; level < sets_.size(); ++level) {
    const bool outermost = level + 1 == sets_.size();
    Share share{.vector = level == 0 ? vector : 1, .cluster = outermost ? cluster : 1};
    const int64_t count = ceil_div(longest_[level], share.elements());
    // An inner level takes a power of two, which leaves whole groups of lanes to the outer ones.
    const auto fitting = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
    share.threads = outermost ? free_threads : std::gcd(free_threads, fitting);
    share.registers = ceil_div(count, share.threads);
    const AxisSet axes = level == 0 ? sets_[0] : sets_[level] & ~sets_[level - 1];
    arrangement.spans.push_back({axes, kLevelNames[level], share, Walk::Whole});
    arrangement.vectors *= share.registers;
    free_threads /= share.threads;
  }
  return arrangement;
}

BlockShape block_for(int width, int fewest, const Pins& pins) {
  const int groups = pins.ring.groups();
  return {groups * width * std::max(1, std::max(fewest / groups, kWarpSize) / width), 1, 1};
}

int rows_for_each_thread(const Arrangement& arrangement, int ideal) {
  const bool is_short = arrangement.width < kWarpSize || arrangement.vectors == 1;
  return is_short ? std::max(1, ideal / static_cast<int>(arrangement.vectors)) : 1;
}

}  // namespace wf
