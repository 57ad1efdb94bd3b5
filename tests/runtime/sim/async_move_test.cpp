// Each thread's own loads, and the waits that cover them.
#include "tests/runtime/sim/async_fixture.h"

namespace wf {
namespace {

class SimAsyncMove : public SimAsyncFixture {
 protected:
  AsyncMove load(const Index& index, int count = 1) const { return {s, index, x, index, count}; }
  Arrive arrive_after_moves() const { return {{m, 0}, Arrive::After::AsyncMoves}; }

  const Block drain = {CommitMoves{}, AwaitMoves{0}};
};

TEST_F(SimAsyncMove, EvenItsOwnThreadMustWait) {
  kernel.body = Block{load(thread)} + drain + Block{read(thread)};
  expect_no_fault();
  kernel.body = Block{load(thread), read(thread)} + drain;
  expect_fault({"race in shared memory", "async_move", "no wait for that load"});
  kernel.body = Block{load(thread), load(thread)} + drain;
  expect_fault({"race in shared memory", "no wait for that load"});
}

TEST_F(SimAsyncMove, AWaitCoversAllButTheLatestGroups) {
  const Block three = {load(thread), CommitMoves{}, load(64 + thread), CommitMoves{},
                       load(128 + thread)};
  kernel.body = three + Block{AwaitMoves{1}, read(thread)} + drain;
  expect_no_fault();
  kernel.body = three + Block{AwaitMoves{1}, read(64 + thread)} + drain;
  expect_fault({"no wait for that load"});
  kernel.body = three + Block{AwaitMoves{0}, read(128 + thread)} + drain;
  expect_fault({"no wait for that load"});
  kernel.body =
      three + Block{CommitMoves{}, CommitMoves{}, AwaitMoves{1}, read(128 + thread)} + drain;
  expect_no_fault();
}

TEST_F(SimAsyncMove, OtherThreadsNeedABarrierAfterTheWait) {
  const Block move = {load(thread)};
  const Block read_other = {read(63 - thread)};
  kernel.body = move + drain + Block{Barrier{}} + read_other;
  expect_no_fault();
  kernel.body = move + drain + read_other;
  expect_fault({"race in shared memory"});
  kernel.body = move + Block{Barrier{}} + drain + read_other;
  expect_fault({"race in shared memory", "no wait for that load"});
}

TEST_F(SimAsyncMove, ItsSourceMayBeOverwrittenOnlyAfterTheWait) {
  kernel.body = Block{load(thread)} + drain + write(x, thread);
  expect_no_fault();
  kernel.body = Block{load(thread)} + write(x, thread) + drain;
  expect_fault({"race in global memory", "which was read by", "no wait for that load"});
}

TEST_F(SimAsyncMove, ArrivalAfterMovesReleasesThoseSoFarAndNoOtherAccess) {
  const auto consume = [&](int64_t index) {
    return set_up({1}) +
           Block{by(3, Block{load(0)} + write(s, 1) + Block{arrive_after_moves(), load(2)} + drain),
                 by(40, {await(0), read(index)})};
  };
  kernel.body = consume(0);
  expect_no_fault();
  kernel.body = consume(1);
  expect_fault({"race in shared memory", "s2[1]"});
  kernel.body = consume(2);
  expect_fault({"race in shared memory", "s2[2]"});
}

TEST_F(SimAsyncMove, PlainArrivalDoesNotReleaseThem) {
  kernel.body =
      set_up({1}) + Block{by(3, Block{load(0), arrive()} + drain), by(40, {await(0), read(0)})};
  expect_fault({"race in shared memory"});
}

TEST_F(SimAsyncMove, ThreadMustDrainBeforeItEnds) {
  kernel.body = {by(40, {load(0), AwaitMoves{0}})};
  expect_fault({"thread 40 at `async_move s2[0] <- g0[0] x1`", "no drain"});
  kernel.body = {by(40, {load(0), CommitMoves{}, CommitMoves{}, AwaitMoves{1}})};
  expect_fault({"thread 40 at `commit_moves`", "no drain"});
  kernel.body = {Roles{Guard::at_least(thread, 40), {CommitMoves{}}, drain}};
  expect_fault({"thread 40 at `commit_moves`", "no drain"});
}

TEST_F(SimAsyncMove, BothEndsAreCheckedLikeAnyVector) {
  const auto expect = [&](const AsyncMove& move, const std::string& problem) {
    kernel.body = {by(0, Block{move} + drain)};
    expect_fault({problem});
  };
  expect({s, 2, x, 0, 4}, "misaligned: writes s2[2..5]");
  expect({s, 0, x, 2, 4}, "misaligned: reads g0[2..5]");
  expect({s, 0, x, 0, 3}, "4, 8 or 16 bytes, not 12");
  expect({s, 512, x, 0, 4}, "out of bounds: writes s2[512..515]");
  expect({s, 0, x, 2048, 4}, "out of bounds: reads g0[2048..2051]");
}

TEST_F(SimAsyncMove, WhatItLeftUnwrittenOrWroteAsAnotherBufferCannotBeRead) {
  blocks = 2;
  kernel.body = {only(Kernel::block(), 0, Block{load(thread)} + drain), read(thread)};
  expect_fault({"block 1", "unwritten shared memory"});
  const BufferId overlay = shared(DType::I32, 64);
  kernel.body = Block{load(thread)} + drain + Block{Move{r, 0, overlay, thread, 1}};
  expect_fault({"reused storage", "s2 has taken its place"});
}

}  // namespace
}  // namespace wf
