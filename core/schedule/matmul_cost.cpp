#include "core/schedule/matmul_cost.h"

#include <algorithm>

#include "core/schedule/matmul_program.h"

namespace wf {
namespace {

// These are a fit to the times of 15 cuts of 41 products of bfloat16 on an H200, which it gives to
// within 11% (the root of the mean square). Times are nanoseconds, of one multiprocessor.
constexpr double kMultiplications = 3600;  // in a nanosecond
constexpr double kLostColumns = 44;        // that each instruction takes the time of as well
constexpr double kLineTime = 1;            // to load 128 bytes
constexpr double kEmptyLineTime = 3.3;     // for the engine to fill a line past the end with zeros
constexpr double kStepTime = 37;
constexpr double kTileTime = 700;
constexpr double kOperationTime = 0.0062;  // of the epilogue, on one sum
constexpr double kLoneEpilogue = 1.5;      // how much longer one group takes for it than two
constexpr double kFinishTime = 2400;
// In a nanosecond, for the whole card.
constexpr double kFactorBytes = 3600;
constexpr double kPartialBytes = 2400;

// The other forms' rates follow from their times on large products.
double multiplications(const MatmulProblem& problem) {
  if (problem.element_bytes > 2) return kMultiplications / 5 / problem.element_bytes;
  return problem.by_warps ? kMultiplications / 2 : kMultiplications * 2 / problem.element_bytes;
}

// Of a tile that has so many of its rows before the end.
double step_time(const MatmulProblem& problem, const MatmulTile& tile, int64_t rows) {
  const auto [height, width, depth] = as_multiplied(tile);
  const double multiplying =
      height * (width * problem.products + kLostColumns) * depth / multiplications(problem);
  const double empty = problem.by_warps ? kLineTime : kEmptyLineTime;
  const double lines =
      (static_cast<double>(rows) * kLineTime + static_cast<double>(tile.rows - rows) * empty) *
          problem.row_factors +
      tile.columns * kLineTime * problem.column_factors;
  const double loading = lines * depth * problem.element_bytes / kLineBytes + kStepTime;
  return problem.by_warps ? multiplying + loading : std::max(multiplying, loading);
}

}  // namespace

int64_t slot_bytes(const MatmulProblem& problem, const MatmulTile& tile) {
  const int64_t lines = tile.rows * problem.row_factors + tile.columns * problem.column_factors;
  return lines * tile.depth * problem.element_bytes;
}

double matmul_nanoseconds(const MatmulProblem& problem, const MatmulCut& cut,
                          const Target& target) {
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const auto [rows, columns, depth] = cut.tile;
  const int64_t down = ceil_div(problem.rows, rows);
  const int64_t tiles = down * ceil_div(problem.columns, columns) * problem.planes * cut.parts;
  const double turns = real(ceil_div(tiles, multiprocessors_for(target, cut.cluster)));

  // The slowest block has at least one of the tiles at the end of the rows.
  const double last = step_time(problem, cut.tile, problem.rows - (down - 1) * rows);
  const double mean = (last + real(down - 1) * step_time(problem, cut.tile, rows)) / real(down);
  const double loops =
      (last + (turns - 1) * mean) * real(ceil_div(problem.depth / cut.parts, depth));
  const double epilogue =
      rows * columns * real(problem.operations + 1) * kOperationTime + kTileTime;
  const double lone = kLoneEpilogue * epilogue;
  const double busy =
      cut.ping_pong ? std::max(loops, (loops + turns * lone) / 2) + lone : loops + turns * epilogue;

  const double lines =
      real(problem.rows * problem.row_factors + problem.columns * problem.column_factors);
  const double streaming = lines * real(problem.depth) * problem.element_bytes / kFactorBytes;
  // Of the cuts that wait for memory alike, the least busy is the best.
  const double time = std::max(busy, streaming) + busy / 100;
  if (cut.parts == 1) return time;
  const double sums = real(problem.rows * problem.columns * problem.planes) * problem.products;
  return time + kFinishTime + sums * cut.parts * sizeof(float) / kPartialBytes;
}

}  // namespace wf
