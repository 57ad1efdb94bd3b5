// The statements for the tensor cores. On sm_90a they read a warp group's factors from shared
// memory while the threads go on. Elsewhere each warp loads its own into registers. Indices are in
// elements.
#pragma once

#include <vector>

#include "core/kernel/buffer.h"

namespace wf {

// What one instruction of a warp group takes.
constexpr int kMmaRows = 64;
constexpr int kMmaColumnStep = 8;
constexpr int kMaxMmaColumns = 256;
constexpr int kMmaDepthBytes = 32;
constexpr int kWarpRows = 16;  // of those rows, for each warp in turn

// Tile level ----------------------------------------------------------------------------------

// Adds the product of two SharedMatrix buffers to tiles that have a `fragment_layout`. The side of
// `a` is their rows, and that of `b` is the columns of one after those of another. Floats of 32 and
// 64 bits give sums of their own dtype, without the tensor cores, and narrower ones give float32.
struct SharedMma {
  std::vector<BufferId> totals;
  BufferId a;
  BufferId b;
  Index a_start = 0;
  Index b_start = 0;
  bool by_warps = false;  // each loads its factors into registers, so there is no GroupMma
};

// Who holds which sum when `warps` warps multiply. Columns past the first kLineElements lie along
// `panel`, and each block of a cluster has `rows` of its own.
struct FragmentAxes {
  Index row, column, panel;
};
Layout fragment_layout(const FragmentAxes& axes, int rows, int columns, int warps, int cluster);

// Thread level --------------------------------------------------------------------------------

// A factor of a GroupMma, in swizzled lines. A line runs along the depth, or else along the side.
struct MatrixDescriptor {
  BufferId buffer;
  Index index;        // of its first element, in the first of eight lines
  int leading_bytes;  // from one panel to the next, if it is transposed
  int stride_bytes;   // from eight lines to the next eight
  bool is_transposed;
};

// A warp group starts to add the product of kMmaRows rows and `columns` columns, kMmaDepthBytes
// deep, to its totals, each of which takes an equal share of the columns. From `index` on, element
// i of thread t has row 16 (t / 32) + t % 32 / 4 + 8 (i / 2 % 2) and column 8 (i / 4) + 2 (t % 4) +
// i % 2.
struct GroupMma {
  std::vector<BufferId> totals;
  Index index;
  int columns;
  MatrixDescriptor a;
  MatrixDescriptor b;
};

// Must lie between any other access to the totals and a GroupMma.
struct FenceMmas {
  std::vector<BufferId> totals;
};

// Makes a group of the warp's GroupMmas that are in none yet.
struct CommitMmas {};

// Waits for all the warp's groups but the latest `pending`. The totals may be read after that.
struct AwaitMmas {
  int pending;
  std::vector<BufferId> totals;
};

// A warp moves four 8 x 8 matrices of 16-bit elements between a swizzled buffer and registers. Lane
// 8 m + r gives the place of row r of matrix m. Of each matrix in turn, lane t holds elements
// 2 (t % 4) and 2 (t % 4) + 1 of row t / 4, or of that column if a load transposes.
struct FragmentMove {
  static constexpr int kCount = 8;  // elements in each lane, and in each row
  BufferId to;
  Index to_index;
  BufferId from;
  Index from_index;
  bool transposes = false;
};

// A warp adds the product of 16 x 16 and 16 x 8 floats of 16 bits to four sums in each lane, which
// lie as those of a GroupMma do. The factors are 8 x 8 matrices as a FragmentMove gives them, with
// rows along the depth. In `a` the side changes first, and then the depth.
struct WarpMma {
  BufferId total;
  Index index;
  BufferId a;
  Index a_index;
  BufferId b;
  Index b_index;
};

// Like a Barrier, for the lanes of one warp.
struct WarpBarrier {};

}  // namespace wf
