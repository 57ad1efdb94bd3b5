// The copy engine's loads: their bytes, their fences and their limits.
#include "tests/runtime/sim/async_fixture.h"

namespace wf {
namespace {

class SimEngine : public SimAsyncFixture {
 protected:
  ExpectBytes expect(int bytes) const { return {{m, 0}, bytes}; }
  BulkMove load(int64_t index = 0, int64_t count = 4) const {
    return {s, index, x, index, count, {m, 0}};
  }
  Block issue() const { return {expect(16), load(), arrive()}; }

  void expect_refused(const Statement& move, const std::string& problem) {
    kernel.body = set_up({1}) + Block{by(3, {move})};
    expect_fault({problem});
  }

  // All its numbers are constants.
  void set_map(const TensorMap& map) {
    kernel.tensor_maps = {map};
    arguments.resize(2);
    for (const Index& number : numbers_of(map)) arguments.push_back(number.constant());
  }
  TensorMove load_box(std::vector<Index> origin, int64_t index = 0) const {
    return {s, index, 0, std::move(origin), {m, 0}};
  }
};

TEST_F(SimEngine, OnlyAWaitOnItsMbarrierOrdersALoad) {
  const Block start = set_up({1}) + Block{by(3, issue())};
  kernel.body = start + Block{await(0), read(0)};
  expect_no_fault();
  kernel.body = start + Block{by(40, {await(0)}), Barrier{}, read(0)};
  expect_no_fault();
  kernel.body = start + Block{Barrier{}, by(3, {read(0)}), await(0)};
  expect_fault({"race in shared memory", "bulk_move", "no wait for that load"});
}

TEST_F(SimEngine, ItsSourceMayBeOverwrittenOnlyAfterTheWait) {
  const Block start = set_up({1}) + Block{by(3, issue())};
  kernel.body = start + Block{await(0), by(40, write(x, 1))};
  expect_no_fault();
  kernel.body = start + Block{Barrier{}, by(40, write(x, 1)), await(0)};
  expect_fault({"race in global memory", "which was read by", "no wait for that load"});
}

TEST_F(SimEngine, BytesMayBeExpectedBeforeOrAfterTheLoadStarts) {
  for (const Block& order :
       {Block{expect(16), arrive(), load()}, Block{load(), expect(16), arrive()}}) {
    kernel.body = set_up({1}) + Block{by(3, order), await(0), read(3)};
    expect_no_fault();
  }
}

TEST_F(SimEngine, TooFewBytesExpected) {
  for (const Block& order : {Block{expect(16), load(0), load(4), arrive()},
                             Block{expect(16), arrive(), load(0), load(4)},
                             Block{expect(16), load(0), arrive(), expect(16), load(4)}}) {
    kernel.body = set_up({1}) + Block{by(3, order), await(0)};
    expect_fault({"thread 3 at", "unexpected bytes", "phase 0 of s3[0]"});
  }
}

TEST_F(SimEngine, TooManyBytesExpected) {
  kernel.body = set_up({1}) + Block{by(3, {expect(48), load(), arrive()}), await(0)};
  expect_fault({"deadlock", "lacks 0 of 1 arrivals and 32 bytes"});
  kernel.body = set_up({1}) + Block{by(3, {expect(48), arrive()})};
  expect_fault({"no drain: the block ends while s3[0] expects 48 bytes"});
}

TEST_F(SimEngine, IssuerThatDoesNotArriveMayMissThePhase) {
  kernel.body = set_up({1}) + Block{by(3, {expect(16), load()}), by(40, {arrive()}), await(0)};
  expect_fault({"thread 3 at `expect 16 bytes on s3[0]`", "unexpected bytes"});
}

TEST_F(SimEngine, SomeThreadMustWaitBeforeTheBlockEnds) {
  kernel.body = set_up({1}) + Block{by(3, issue())};
  expect_fault({"thread 3 at `bulk_move", "no drain"});
  kernel.body = set_up({1}) + Block{by(3, issue() + Block{await(0)} + issue())};
  expect_fault({"no drain"});
}

TEST_F(SimEngine, TheSeedDecidesWhenALoadLands) {
  kernel.body = set_up({1}) + Block{by(3, issue() + Block{arrive()})};
  int landed = 0;
  for (uint64_t seed = 0; seed < 32; ++seed) {
    EXPECT_EQ(fault(seed), fault(seed));
    landed += static_cast<int>(fault(seed).find("nothing orders this after") != std::string::npos);
  }
  EXPECT_GT(landed, 0);
  EXPECT_LT(landed, 32);
}

TEST_F(SimEngine, ItsMbarrierNeedsAFenceAfterTheInit) {
  const Block unfenced = {by(0, {InitMbarrier{{m, 0}, 1}}), Barrier{}};
  kernel.body = unfenced + Block{by(40, issue()), await(0)};
  expect_fault({"thread 40 at `bulk_move", "no proxy fence: the engine uses s3[0]"});
  kernel.body = unfenced + Block{by(40, Block{ProxyFence{}} + issue()), await(0)};
  expect_no_fault();
}

TEST_F(SimEngine, AFenceMustLieBetweenAnAccessAndTheLoadThatOverwritesIt) {
  const Block filled = set_up({1}) + Block{by(3, issue()), await(0)};
  const Block fence = {ProxyFence{}};
  const Block barrier = {Barrier{}};
  const Block reload = {by(3, issue()), await(1)};
  const Block async_move = {AsyncMove{s, 1, x, 0, 1}, CommitMoves{}, AwaitMoves{0}};
  for (const Block& touch : {Block{read(1)}, write(s, 1), async_move}) {
    const Block access = {by(40, touch)};
    kernel.body = filled + access + Block{by(40, fence)} + barrier + reload;
    expect_no_fault();
    kernel.body = filled + access + barrier + Block{by(3, fence)} + reload;
    expect_no_fault();
    for (const Block& wrong :
         {access + barrier, fence + access + barrier, access + Block{by(3, fence)} + barrier,
          access + barrier + Block{by(40, fence)}}) {
      kernel.body = filled + wrong + reload;
      expect_fault({"thread 3 at `bulk_move", "no proxy fence", "thread 40 at"});
    }
  }
}

TEST_F(SimEngine, IssuerNeedsAFenceAfterItsOwnAccess) {
  kernel.body = set_up({1}) + Block{by(3, write(s, 0) + issue()), await(0)};
  expect_fault({"no proxy fence"});
  kernel.body = set_up({1}) + Block{by(3, write(s, 0) + Block{ProxyFence{}} + issue()), await(0)};
  expect_no_fault();
}

TEST_F(SimEngine, PeersStoresAreOrderedWithLoadsByClusterBarriersAfterWaitsAndBeforeFences) {
  blocks = kernel.cluster = 2;
  const Block all = {Barrier{Barrier::Scope::Cluster}};
  const Block fence = {ProxyFence{}};
  const Block push = {
      by(5, {Clear{r, 0, 1}, Move{s, 0, r, 0, 1, Combine::Replace, 1 - kernel.rank()}})};
  const Block start = {by(3, issue())};
  const Block wait = {await(0)};
  for (const Block& sound :
       {start + wait + all + push + all, all + push + all + fence + start + wait,
        all + push + fence + all + start + wait}) {
    kernel.body = set_up({1}) + sound;
    expect_no_fault();
  }
  kernel.body = set_up({1}) + start + all + wait + push + all;
  expect_fault({"race in shared memory", "no wait for that load"});
  kernel.body = set_up({1}) + all + push + all + start + wait;
  expect_fault({"no proxy fence"});
}

TEST_F(SimEngine, BulkMoveIsAlignedAndInBounds) {
  expect_refused(BulkMove{s, 2, x, 0, 12, {m, 0}}, "misaligned: writes s2[2..13]");
  expect_refused(BulkMove{s, 0, x, 2, 12, {m, 0}}, "8 past a multiple of 16");
  expect_refused(load(0, 6), "6 elements are not a positive multiple of 16 bytes");
  expect_refused(load(0, 0), "0 elements are not a positive multiple of 16 bytes");
  expect_refused(load(508, 8), "out of bounds: writes s2[508..515]");
  expect_refused(load(0, int64_t{1} << 30), "out of bounds: loads 1073741824 elements");
  tensors[x] = {Memory::Kind::Input, 0, {4, 6}, {8, 1}};
  expect_refused(load(0, 8), "out of bounds: reads g0[0..7]");
}

TEST_F(SimEngine, BoxLiesDenselyWithZerosPastTheExtents) {
  tensors[x] = {Memory::Kind::Input, 0, {3, 3, 10}, {64, 12, 1}};
  set_map({x, 64, {{10, 1, 8}, {3, 12, 4}, {2, 64, 2}}});
  kernel.body = set_up({1}) + Block{by(3, {expect(256), load_box({4, 1, 1}, 32), arrive()}),
                                    await(0), read(32 + thread), Move{y, thread, r, 0, 1}};
  std::ranges::fill(output, -1);
  expect_no_fault();
  for (int i = 0; i < 64; ++i) {
    const int column = 4 + i % 8;
    const int row = 1 + i / 8 % 4;
    EXPECT_EQ(output[i], column < 10 && row < 3 && i < 32 ? 128 + 12 * row + column : 0) << i;
  }
}

TEST_F(SimEngine, TensorMoveIsAlignedAndInBounds) {
  set_map({x, 0, {{16, 1, 8}, {200, 16, 2}}});
  expect_refused(load_box({0, 0}, 16), "where it needs 128");
  expect_refused(load_box({2, 0}), "the box begins 8 bytes into a row");
  expect_refused(load_box({0, -1}), "the origin (0, -1)");
  expect_refused(load_box({0, 0}, 512), "out of bounds: writes s2[512..527]");
  expect_refused(load_box({0, 127}), "out of bounds: reads g0[2048..2055]");
}

TEST_F(SimEngine, MapsThatTheDriverWouldRefuse) {
  const auto refused = [&](const TensorMap& map, const std::string& problem) {
    set_map(map);
    expect_fault({"bad tensor map: map0", problem});
  };
  refused({x, 0, {}}, "has 0 dimensions");
  refused({x, 0, std::vector<TensorMap::Dimension>(6, {4, 1, 4})}, "has 6 dimensions");
  refused({x, 1, {{16, 1, 8}}}, "begins 4 bytes past a multiple of 16");
  refused({x, 0, {{0, 1, 8}}}, "an extent of 0");
  refused({x, 0, {{16, 1, 260}}}, "a box edge of 260");
  refused({x, 0, {{16, 2, 8}}}, "a first stride of 2");
  refused({x, 0, {{16, 1, 6}}}, "a first edge of 24 bytes");
  refused({x, 0, {{16, 1, 8}, {2, 18, 2}}}, "a stride of 18 elements");
  refused({x, 0, {{16, 1, 8}, {2, 0, 2}}}, "a stride of 0 elements");
}

}  // namespace
}  // namespace wf
