// Faults between the blocks of a cluster. Each test breaks a kernel that is shown to be sound.
#include <set>

#include "tests/runtime/sim/fixture.h"

namespace wf {
namespace {

using enum DType;

const Barrier kClusterBarrier{Barrier::Scope::Cluster};
const Rendezvous kArrive{Rendezvous::Half::Arrive};
const Rendezvous kWait{Rendezvous::Half::Wait};

class SimCluster : public SimFixture {
 protected:
  void SetUp() override {
    x = global(I32, data);
    s = shared(I32, 4);
    r = registers(I32);
    thread = set_threads(64);
    kernel.cluster = 3;
    blocks = 3;
  }

  If by(int block, int number, Block body) const {
    return only(Kernel::block(), block, {only(thread, number, std::move(body))});
  }
  Block load(BufferId from) const { return {Move{r, 0, from, 0, 1}}; }
  Block store(BufferId to, std::optional<Index> peer = {}) const {
    return {Clear{r, 0, 1}, Move{to, 0, r, 0, 1, Combine::Replace, std::move(peer)}};
  }

  std::vector<int32_t> data = {10, 11, 12, 13, 14, 15};
  BufferId x = 0;
  BufferId s = 0;
  BufferId r = 0;
  Index thread;
};

TEST_F(SimCluster, EachBlockHasItsOwnSharedMemoryAndReachesOnlyItsOwnPeers) {
  blocks = 6;
  const Move pass_on{s, 0, r, 0, 1, Combine::Replace, (kernel.rank() + 1) % 3};
  kernel.body = {kArrive, kWait, only(thread, 5, {Move{r, 0, x, Kernel::block(), 1}, pass_on}),
                 kClusterBarrier,
                 only(thread, 40, {Move{r, 0, s, 0, 1}, Move{x, Kernel::block(), r, 0, 1}})};
  run();
  EXPECT_EQ(data, std::vector({12, 10, 11, 15, 13, 14}));
}

TEST_F(SimCluster, ABlockBarrierDoesNotOrderAStoreToAPeer) {
  kernel.body = {kClusterBarrier, by(0, 3, store(s, 2)), kClusterBarrier, by(2, 40, load(s)),
                 kClusterBarrier};
  expect_no_fault();
  kernel.body[2] = Barrier{};
  expect_fault({"race in shared memory", "block 0, thread 3 at `move s1[0] of rank 2 <- r2[0] x1`",
                "block 2, thread 40 at `move r2[0] <- s1[0] x1`",
                "with no cluster barrier between"});
}

TEST_F(SimCluster, ARendezvousOrdersNoMemory) {
  kernel.body = {by(2, 3, store(s)), kArrive, kWait, by(0, 3, store(s, 2)), kClusterBarrier};
  expect_fault({"race in shared memory", "block 0, thread 3", "block 2, thread 3"});
  kernel.body = {by(2, 3, store(s)), kArrive, kWait, by(2, 40, load(s))};
  expect_fault({"race in shared memory", "with no barrier between"});
}

TEST_F(SimCluster, AClusterBarrierOrdersGlobalMemoryWithinItsClusterOnly) {
  blocks = 6;
  kernel.body = {by(0, 3, store(x)), kClusterBarrier, by(2, 3, load(x))};
  expect_no_fault();
  kernel.body[2] = by(3, 3, load(x));
  expect_fault({"race in global memory", "nothing orders two blocks"});
}

TEST_F(SimCluster, AReadByAnotherBlockIsNotForgottenAmongTheWritersOwn) {
  kernel.body = {by(0, 0, load(x)), by(1, 0, load(x)), by(0, 1, load(x)),
                 by(0, 2, load(x)), kClusterBarrier,   by(0, 3, store(x))};
  expect_no_fault();
  kernel.body[4] = Barrier{};
  expect_fault({"race in global memory", "which was read by block 1, thread 0"});
}

TEST_F(SimCluster, APeerMustHaveStartedAndNotExited) {
  kernel.body = {kArrive, kWait, by(1, 7, store(s, 0)), kClusterBarrier};
  expect_no_fault();
  kernel.body = {kArrive, by(1, 7, store(s, 0)), kWait, kClusterBarrier};
  expect_fault(
      {"block 1, thread 7 at `move s1[0] of rank 0", "of block 0, which may not have started"});
  kernel.body = {kArrive, kWait, by(1, 7, store(s, 0)), Barrier{}};
  expect_fault({"block 1, thread 7 at `move s1[0] of rank 0", "of block 0, which may have exited"});
  kernel.body = {by(1, 7, store(s, 1))};
  expect_no_fault();
}

TEST_F(SimCluster, APeerIsWithinTheCluster) {
  for (const int rank : {-1, 3}) {
    kernel.body = {kClusterBarrier, by(1, 7, store(s, rank)), kClusterBarrier};
    expect_fault({"block 1, thread 7", text("of rank {}, but the cluster has 3 blocks", rank)});
  }
}

TEST_F(SimCluster, EveryThreadOfEveryBlockReachesTheSameBarrier) {
  const Guard first_two = Guard::less(Kernel::block(), 2);
  kernel.body = {If{first_two, {Barrier{}}}, kClusterBarrier};
  expect_no_fault();
  kernel.body = {If{first_two, {kClusterBarrier}}};
  expect_fault(
      {"block 0, thread 0 at `cluster barrier`", "deadlock: thread 0 of block 2 has finished"});
  kernel.body = {If{first_two, {kClusterBarrier}, {kClusterBarrier}}};
  expect_fault({"deadlock: block 2, thread 0 at `cluster barrier` waits at a different barrier"});
  kernel.body = {If{Guard::less(thread, 32), {kClusterBarrier}}};
  expect_fault({"deadlock: thread 32 has finished"});
  kernel.body = {If{Guard::less(thread, 40), {kClusterBarrier}}};
  expect_fault({"divergent barrier"});
}

TEST_F(SimCluster, ThreadsArriveAndWaitByTurns) {
  kernel.body = {kWait};
  expect_fault({"at `cluster wait`", "waits without having arrived"});
  kernel.body = {kArrive, kClusterBarrier, kWait};
  expect_fault({"at `cluster barrier`", "has arrived before"});
}

TEST_F(SimCluster, NoClusterInheritsSharedMemory) {
  blocks = 6;
  kernel.body = {by(1, 0, store(s)), kClusterBarrier, by(4, 0, load(s))};
  expect_fault({"block 4", "unwritten shared memory"});
}

TEST_F(SimCluster, AnyWarpOfAnyBlockMayRunFirst) {
  kernel.body = {Move{r, 0, x, 6, 1}};
  std::set<std::string> messages;
  for (uint64_t seed = 0; seed < 64; ++seed) messages.insert(fault(seed));
  EXPECT_EQ(messages.size(), 3 * 2);
}

TEST_F(SimCluster, TheGridIsWholeClustersOfASizeThatTheCardAllows) {
  blocks = 4;
  expect_fault({"4 blocks are not whole clusters of 3"});
  kernel.cluster = 9;
  EXPECT_EQ(fault(0, ErrorCode::Limit),
            "kernel probe has clusters of 9 blocks, and sm_90a allows at most 8");
}

}  // namespace
}  // namespace wf
