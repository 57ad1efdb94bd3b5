// Which words a block moves to warm its L1 cache, beside the elements that it then loads.
#include "core/lower/warming.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "core/match.h"

namespace wf {
namespace {

constexpr int kThreads = 64;
constexpr int kVectors = 9;  // for each thread
constexpr int kSteps = 16;   // in which rows of odd width start at every place in a sector

// A loop over the rows of a matrix, each of which a cluster loads in one step.
struct RowLoop {
  RowLoop(DType dtype, int vector, int cluster, int width)
      : vector(vector), cluster(cluster), width(width) {
    kernel.block_shape = {kThreads, 1, 1};
    kernel.cluster = cluster;
    kernel.most_shared_bytes = 48 << 10;
    const Index v = Index::counter("v", vector);
    const Index col = Index::counter("col", int64_t{kThreads} * cluster * kVectors);
    Layout layout;
    layout.add_registers(v, vector);
    layout.add_threads(col, kThreads);
    layout.add_blocks(col, cluster);
    layout.add_registers(col, kVectors);
    load.from = kernel.add_buffer(
        {.name = "in", .dtype = dtype, .space = Space::Global, .alignment = kMaxAccessBytes});
    load.to = kernel.add_tile("loaded", dtype, layout);
    const Index position = col * vector + (vector > 1 ? v : 0);
    load.address = step * width + position;
    load.guard = Guard::less(position, width);
  }

  std::set<int64_t> loaded(int rank, int row) const {
    std::set<int64_t> elements;
    for (int position = 0; position < width; ++position) {
      if (position / vector / kThreads % cluster == rank) elements.insert(row * width + position);
    }
    return elements;
  }

  int vector;
  int cluster;
  int width;
  Kernel kernel;
  Copy load{};
  Index step = Index::counter("step", kSteps);
};

struct Moved {
  std::set<int64_t> elements;
  std::multiset<int64_t> places;
};

void run(const Block& block, Substitution values, Moved& moved) {
  const auto value = [&](const Index& index) { return evaluate(index, values); };
  for (const Statement& statement : block) {
    match(
        statement.kind(),
        [&](const For& loop) {
          for (int64_t i = 0; i < loop.extent.constant(); ++i) {
            Substitution inner = values;
            inner.emplace_back(loop.variable, i);
            run(loop.body, inner, moved);
          }
        },
        [&](const If& branch) {
          const auto holds = [&](const Index& negative) { return value(negative) < 0; };
          if (std::ranges::all_of(branch.guard.negatives(), holds)) run(branch.then, values, moved);
        },
        [&](const LetLeast& let) {
          values.emplace_back(let.variable, value(std::ranges::min(let.values, {}, value)));
        },
        [&](const AsyncMove& move) {
          EXPECT_EQ(value(move.from_index) % move.count, 0);
          for (int i = 0; i < move.count; ++i) moved.elements.insert(value(move.from_index) + i);
          moved.places.insert(value(move.to_index));
        },
        [](const auto&) { FAIL() << "an unexpected statement"; });
  }
}

Moved moved_by(const RowLoop& loop, const Block& moves, int rank, int step) {
  Moved moved;
  for (int thread = 0; thread < kThreads; ++thread) {
    run(moves, {{loop.kernel.thread(), thread}, {Kernel::block(), rank}, {loop.step, step}}, moved);
  }
  return moved;
}

void expect_own_sectors(DType dtype, int vector, int cluster, int width) {
  SCOPED_TRACE(testing::Message() << name_of(dtype) << " vector=" << vector
                                  << " cluster=" << cluster << " width=" << width);
  RowLoop loop(dtype, vector, cluster, width);
  const std::optional<Block> moves = warming_moves(loop.kernel, loop.load, loop.step, 1);
  ASSERT_TRUE(moves);
  const int in_sector = kSectorBytes / size_of(dtype);
  const int in_word = std::max(1, kSmallestAsyncBytes / size_of(dtype));
  for (int rank = 0; rank < cluster; ++rank) {
    std::multiset<int64_t> last_places;
    for (int step = 0; step + 1 < kSteps; ++step) {
      const auto [elements, places] = moved_by(loop, *moves, rank, step);
      EXPECT_GE(*elements.begin(), (step + 1) * width);
      EXPECT_LT(*elements.rbegin(), (step + 2) * width);

      std::set<int64_t> warm;
      for (const int64_t element : elements) warm.insert(element / in_sector);
      // A sector that has less than a word of the block's elements cannot be had.
      const std::set<int64_t> loaded = loop.loaded(rank, step + 1);
      for (const int64_t element : loaded) {
        if (element % in_word != 0 || !loaded.contains(element + in_word - 1)) continue;
        ASSERT_TRUE(warm.contains(element / in_sector)) << element;
      }
      for (const int64_t place : places) {
        ASSERT_EQ(places.count(place) + last_places.count(place), 1) << place;
      }
      last_places = places;
    }
  }
}

TEST(Warming, ABlockTouchesEachSectorThatItWillLoadAndNoOtherRow) {
  for (const DType dtype : {DType::I8, DType::BF16, DType::F32, DType::F64}) {
    for (const int cluster : {1, 2}) {
      const int full = kThreads * kVectors * cluster;
      for (const int width : {full, full - 1, full - 75}) {
        expect_own_sectors(dtype, 1, cluster, width);
      }
    }
  }
}

TEST(Warming, VectorsAreTouchedLikewise) {
  for (const int vector : {2, 4, 8}) {
    expect_own_sectors(DType::BF16, vector, 2, (2 * kThreads * kVectors - 5) * vector);
  }
}

TEST(Warming, ATensorWithNoAlignedWordsIsLeftAlone) {
  RowLoop loop(DType::BF16, 1, 1, 501);
  loop.kernel.buffers[loop.load.from].alignment = 2;
  EXPECT_FALSE(warming_moves(loop.kernel, loop.load, loop.step, 1));
}

TEST(Warming, NothingIsMovedWhereSharedMemoryIsFull) {
  RowLoop loop(DType::F32, 1, 1, 501);
  loop.kernel.add_shared("other", DType::I8, loop.kernel.most_shared_bytes - 100);
  EXPECT_FALSE(warming_moves(loop.kernel, loop.load, loop.step, 1));
}

TEST(Warming, ElementsThatLieFarApartAreLeftAlone) {
  RowLoop loop(DType::F32, 1, 1, 501);
  loop.load.address = loop.load.address * 100;
  EXPECT_FALSE(warming_moves(loop.kernel, loop.load, loop.step, 1));
}

}  // namespace
}  // namespace wf
