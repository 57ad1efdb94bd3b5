#include "core/schedule/matmul_shortlist.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <tuple>

#include "core/schedule/matmul_program.h"

namespace wf {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
// A split also costs the host a launch and scratch memory.
constexpr double kGainWorthSplitting = 1.7;
// A turned tile stores its results one by one, so it takes more rows than it has only if the pins
// leave no other.
constexpr double kLastResort = 1000;
// The list is made for these counts of rows. Beyond them the best cut hardly changes.
constexpr int64_t kFewestRows = 8;
constexpr int64_t kMostRows = 16384;
// Each count is an eighth more than the last, so every order of magnitude weighs the same.
constexpr int kRowsGrowth = 8;
// One count that is much slower weighs more than several that are a little slower.
constexpr int kSlowdownPower = 4;

double cost_of(const MatmulProblem& problem, const MatmulCut& cut, const Target& target) {
  const bool overflows = is_turned(cut.tile) && problem.rows > cut.tile.rows;
  return matmul_nanoseconds(problem, cut, target) * (cut.parts > 1 ? kGainWorthSplitting : 1) *
         (overflows ? kLastResort : 1);
}

auto kernel_of(const MatmulCut& cut) {
  return std::tuple(cut.tile.rows, cut.tile.columns, cut.tile.depth, cut.ping_pong, cut.parts > 1);
}

// One kernel.
struct Entry {
  std::vector<MatmulCut> cuts;
  std::vector<double> costs;  // of the cheapest of them, for each count of rows

  bool is_split() const { return cuts[0].parts > 1; }
};

class Shortlist {
 public:
  Shortlist(MatmulProblem layer, const std::vector<MatmulCut>& cuts, const Target& target) {
    for (const MatmulCut& cut : cuts) {
      auto entry = std::ranges::find(entries_, kernel_of(cut),
                                     [](const Entry& each) { return kernel_of(each.cuts[0]); });
      if (entry == entries_.end()) entry = entries_.emplace(entry);
      entry->cuts.push_back(cut);
    }
    for (layer.rows = kFewestRows; layer.rows <= kMostRows;
         layer.rows += ceil_div(layer.rows, kRowsGrowth)) {
      double& best = best_.emplace_back(kNever);
      for (Entry& entry : entries_) {
        double& least = entry.costs.emplace_back(kNever);
        for (const MatmulCut& cut : entry.cuts)
          least = std::min(least, cost_of(layer, cut, target));
        best = std::min(best, least);
      }
    }
  }

  // Drops whichever is missed the least, again and again. Of equals, the last goes first.
  std::vector<MatmulCut> cut_down_to(int most) {
    std::optional<Entry> last_unsplit;
    while (kernels() > most) {
      auto spared = entries_.end();
      double least = kNever;
      for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
        const double loss = loss_without(*entry);
        if (loss > least) continue;
        spared = entry;
        least = loss;
      }
      if (!spared->is_split()) last_unsplit = *spared;
      entries_.erase(spared);
    }
    // The last split to go takes the finishing kernel with it, which leaves a place.
    if (kernels() < most && last_unsplit) entries_.push_back(*std::move(last_unsplit));
    std::vector<MatmulCut> cuts;
    for (const Entry& entry : entries_)
      cuts.insert(cuts.end(), entry.cuts.begin(), entry.cuts.end());
    return cuts;
  }

 private:
  int64_t kernels() const {
    return std::ssize(entries_) + (std::ranges::any_of(entries_, &Entry::is_split) ? 1 : 0);
  }

  // From the slowdowns against the best of all the cuts.
  double loss_without(const Entry& dropped) const {
    double loss = 0;
    for (size_t i = 0; i < best_.size(); ++i) {
      double least = kNever;
      for (const Entry& entry : entries_) {
        if (&entry != &dropped) least = std::min(least, entry.costs[i]);
      }
      loss += std::pow(least / best_[i], kSlowdownPower);
    }
    return loss;
  }

  std::vector<Entry> entries_;
  std::vector<double> best_;  // for each count of rows
};

}  // namespace

MatmulCut cheapest_on_shortlist(const MatmulProblem& problem, const std::vector<MatmulCut>& cuts,
                                int kernels, const Target& target) {
  return std::ranges::min(Shortlist(problem, cuts, target).cut_down_to(kernels), {},
                          [&](const MatmulCut& cut) { return cost_of(problem, cut, target); });
}

}  // namespace wf
