// How a region's axes are dealt out to blocks, loops, threads and registers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/kernel/buffering.h"
#include "core/kernel/layout.h"
#include "core/region/region.h"

namespace wf {

// What one tile takes of a span, fastest first.
struct Share {
  int64_t vector = 1;
  int64_t threads = 1;
  int64_t registers = 1;
  int64_t cluster = 1;  // blocks
  int64_t elements() const { return vector * threads * registers * cluster; }
};

// What carries a span past one tile.
enum class Walk { Whole, Blocks, Loop };

// Axes of the region that are walked as one, in row-major order.
struct Span {
  AxisSet axes;
  std::string name;  // of its tile axis
  Share share;
  Walk walk;
};

// How many tiles lie along the spans that are walked so, in a region of constant sizes.
int64_t count_tiles(const Region& region, const std::vector<Span>& spans, Walk walk);

struct Tiling {
  // The spans are listed fastest first and cover every axis. Only the first has a vector, and at
  // most one has a cluster. Those that are a Loop share one. With a ring the blocks are persistent:
  // `grid` clusters of them take the tiles in turn. If the region has an anchor, the first span is
  // its fastest axis, and each row starts as far into its first vector as it does in the anchor's
  // memory.
  Tiling(const Region& region, const std::vector<Span>& spans, std::optional<RingPlan> ring = {});
  // For a family that fills in the fields itself.
  Tiling() = default;

  // A size that follows the region's own.
  static Index grid();

  struct Placed {
    AxisSet axes;
    Share share;
    Walk walk;
    Index origin;  // the tile's first position in the span
    Guard inside;  // whether an element of the tile lies within the span
    std::vector<Index> tile_axes;
  };
  struct Loop {
    Index variable;
    Index extent;
    AxisSet axes;
  };

  // Whether an element lies within the region along the spans that hold any of `axes`.
  Guard inside(AxisSet axes) const;

  // The axes along which one tile differs from the next.
  AxisSet stepped_axes() const;
  bool loops_over(AxisSet axes) const { return loop && (loop->axes & axes) != 0; }
  bool is_for_cpu() const { return threads == 1; }
  // Whether it counts the SIMD lanes of a CPU, which keep totals of their own as threads do.
  bool is_simd(const Digit& digit) const {
    return is_for_cpu() && !spans.empty() && spans[0].share.vector > 1 && digit == layout.digits[0];
  }
  // Where a tile's elements lie in an array that has a block's share of it for each step of the
  // loop.
  Index place_in_stash(const Layout& tile) const;

  std::vector<Placed> spans;
  Layout layout;
  // Each axis of the region, from the block, the loop and the tile's axes.
  Substitution coordinates;
  Index blocks = 1;  // if each took one tile
  int cluster = 1;
  int64_t threads = 1;  // of the whole cluster
  std::optional<Loop> loop;
  std::optional<RingPlan> ring;
  bool multiplies = false;    // each fold is a sum of products, which never get a tile of their own
  std::optional<Loop> turns;  // of a persistent block

 private:
  // Gives the span its guard and its axes their coordinates, from an element's place among the
  // tiles.
  void locate(const Region& region, Placed& span, Index position);
};

}  // namespace wf
