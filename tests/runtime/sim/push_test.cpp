// Stores that count towards a peer's mbarrier. Each test breaks an exchange that is shown to be
// sound.
#include "tests/runtime/sim/async_fixture.h"

namespace wf {
namespace {

constexpr int kCluster = 3;
constexpr int kSteps = 6;

const Rendezvous kArrive{Rendezvous::Half::Arrive};
const Rendezvous kWait{Rendezvous::Half::Wait};

// In each step every block sends one number to all, and reads that of the next block.
class SimPush : public SimAsyncFixture {
 protected:
  void SetUp() override {
    SimAsyncFixture::SetUp();
    kernel.cluster = kCluster;
    blocks = 2 * kCluster;
    start = {by(0, inits() + Block{PublishMbarriers{}}), kArrive, kWait};
  }

  Block inits() const { return {InitMbarrier{{m, 0}, 1}, InitMbarrier{{m, 1}, 1}}; }

  void build() {
    const Index step = Index::counter("step", kSteps);
    const Index slot = step % slots;
    const Mbarrier arrived{m, slot};
    const Index own = Kernel::block() * kSteps + step;
    const Index place = slot % places * kCluster;
    Block body = has_barrier ? Block{Barrier{}} : Block{};
    body.emplace_back(by(0, {ExpectBytes{arrived, bytes}, Arrive{arrived}}));
    body.emplace_back(If{Guard::less(thread, kCluster),
                         {Move{r, 0, x, own, 1}, Move{s, place + kernel.rank(), r, 0, 1,
                                                      Combine::Replace, thread, arrived}}});
    if (waits) body.emplace_back(AwaitPhase{arrived, step / slots % 2, for_peers});
    body.emplace_back(
        by(40, {read(place + (kernel.rank() + 1) % kCluster), Move{y, own, r, 0, 1}}));
    kernel.body = start + Block{For{step, kSteps, false, std::move(body)}};
  }

  Block start;
  int slots = 2;   // of mbarriers
  int places = 2;  // for the numbers
  int bytes = 4 * kCluster;
  bool has_barrier = true;
  bool waits = true;
  bool for_peers = true;
};

TEST_F(SimPush, TwoSlotsAndABlockBarrierNeedNoClusterBarrier) {
  build();
  expect_no_fault();
  run();
  for (int block = 0; block < blocks; ++block) {
    const int next = block - block % kCluster + (block + 1) % kCluster;
    for (int i = 0; i < kSteps; ++i) EXPECT_EQ(output[block * kSteps + i], next * kSteps + i);
  }
}

TEST_F(SimPush, OnePlaceIsOverwrittenBeforeItIsRead) {
  places = 1;
  build();
  expect_one_of({"race in shared memory"});
}

TEST_F(SimPush, OneMbarrierMayBeInEitherPhase) {
  slots = 1;
  build();
  expect_one_of({"unexpected bytes", "race in shared memory"});
}

TEST_F(SimPush, WithoutTheBlockBarrierAPeerMayStillBeReading) {
  has_barrier = false;
  build();
  expect_one_of({"race in shared memory", "lapped waiter", "unexpected bytes"});
}

TEST_F(SimPush, AReadMustWaitForThePush) {
  waits = false;
  build();
  expect_one_of({"no wait for that store", "with no cluster barrier between",
                 "with no barrier between", "unexpected bytes", "too many arrivals"});
}

TEST_F(SimPush, TheWaitMustReachTheCluster) {
  for_peers = false;
  build();
  expect_one_of({"this waits for its own alone"});
}

TEST_F(SimPush, TheBytesMustBeThoseExpected) {
  bytes -= 4;
  build();
  expect_one_of({"unexpected bytes"});
  bytes += 8;
  build();
  expect_one_of({"deadlock"});
}

TEST_F(SimPush, AnMbarrierMustBePublishedBeforeTheRendezvous) {
  start = {by(0, inits()), kArrive, kWait};
  build();
  expect_one_of({"uninitialised mbarrier"});
  start = {by(0, inits()), kArrive, by(0, {PublishMbarriers{}}), kWait};
  build();
  expect_one_of({"uninitialised mbarrier"});
  start = {by(0, inits()), Barrier{Barrier::Scope::Cluster}};
  build();
  expect_no_fault();
}

TEST_F(SimPush, APushFollowsEarlierReadsAndBringsNoOtherStore) {
  const Index next = Kernel::block() - kernel.rank() + (kernel.rank() + 1) % kCluster;
  const auto around = [&](Block before, Block after) {
    build();
    kernel.body = Block{by(5, std::move(before))} + kernel.body + Block{by(7, std::move(after))};
  };
  around({Move{r, 0, y, Kernel::block() + 512, 1}}, write(y, next + 512));
  expect_no_fault();
  around(write(y, Kernel::block() + 512), {Move{r, 0, y, next + 512, 1}});
  expect_one_of({"race in global memory"});
}

TEST_F(SimPush, ABlockMustNotEndBeforeAPushToItHasLanded) {
  const Mbarrier arrived{m, 0};
  const Move push{s, 0, r, 0, 1, Combine::Replace, (kernel.rank() + 1) % kCluster, arrived};
  kernel.body =
      start + Block{by(0, {ExpectBytes{arrived, 4}, Arrive{arrived}, Clear{r, 0, 1}, push})};
  expect_one_of({"no thread has waited on s3[0] for this store"});
  kernel.body.emplace_back(AwaitPhase{arrived, 0, true});
  expect_no_fault();
}

}  // namespace
}  // namespace wf
