// How rows lie in registers, for the families that hold them there.
// Reductions may nest, as a scale for every 128 elements does inside a norm; each level is a span.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/schedule/family.h"
#include "core/schedule/tiling.h"
#include "core/schedule/vectors.h"

namespace wf {

// That a thread takes in one step of a loop, unless more are pinned. Each has folds of its own.
constexpr int kMostGroupedRows = 2;

// How a row lies over `width` threads in each block of a cluster.
struct Arrangement {
  std::vector<Span> spans;  // for each level
  int64_t width = 1;
  int64_t vectors = 1;  // for each thread
};

// The fastest axes of a region, and the folds within them.
class Rows {
 public:
  // `sets` are those that the folds take, smallest first. `slack` is that of a skewed row's window.
  Rows(const Region& region, std::vector<AxisSet> sets, int slack = 0);
  Rows(const Region& region, std::vector<AxisSet> sets, const Schedule& schedule)
      : Rows(region, std::move(sets), slack_of(schedule.realign, schedule.vector)) {}

  // Why these sets are not the levels of a row, if they are not.
  static std::optional<std::string> decline(const Region& region, const std::vector<AxisSet>& sets);

  AxisSet axes() const { return sets_.back(); }
  AxisSet innermost() const { return sets_.front(); }
  bool nested() const { return sets_.size() > 1; }
  int64_t length() const { return region_.points(axes()).range().high + slack_; }  // at most
  Leeway leeway() const { return {nested() ? 0 : axes(), axes() == region_.fastest_axis()}; }

  // Registers that a vector of each load takes which stays through a reduction.
  int held_words(int vector) const;
  // The fewest blocks that hold a row in their registers at `words` for each vector, or 0.
  int cluster_to_hold(const Target& target, int vector, int words) const;

  // The arrangement with the least waste that is near `ideal` vectors for a thread, counting those
  // of the further rows that a thread can take. It suits the pinned threads and unroll. If
  // `sector_lanes` are given, a row may have very few lanes, though fewer than those cost more.
  std::optional<Arrangement> best(int vector, int cluster, int ideal, const Pins& pins,
                                  std::optional<int> sector_lanes = {}) const;
  // The narrowest arrangement that holds the row; the block's other threads take other rows.
  Arrangement under(const Schedule& schedule) const;

  // A row of one axis shares a kernel with all those up to `most`. One of several is fixed.
  Facts facts(int vector, int64_t most) const;
  // A row in registers shares it only with those that end in the same step of the threads, so that
  // the other steps need no test.
  Facts facts(const Schedule& schedule) const;

  [[noreturn]] void refuse_to_hold(std::string_view subject, int vector, int cluster,
                                   const Pins& pins, std::string_view remedy) const;

 private:
  Arrangement arrange(int vector, int64_t width, int cluster) const;

  const Region& region_;
  std::vector<AxisSet> sets_;
  int slack_;
  std::vector<int64_t> longest_;  // for each level, the most elements that it adds
};

// A block that takes whole rows of `width` threads: at least `fewest` threads, and a row for each
// compute group.
BlockShape block_for(int width, int fewest, const Pins& pins);

// How many rows a thread takes at once, to come near `ideal` vectors.
int rows_for_each_thread(const Arrangement& arrangement, int ideal);

}  // namespace wf
