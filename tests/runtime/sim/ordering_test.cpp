// Faults between threads: races, barriers and shuffles.
#include <set>

#include "tests/runtime/sim/fixture.h"

namespace wf {
namespace {

using enum DType;

class SimOrdering : public SimFixture {
 protected:
  void SetUp() override {
    x = global(I32, data);
    alias = global(U8, &data[1], {64}, {1});
    s = shared(I32, 64);
    r = registers(I32);
    thread = set_threads(64);
  }

  If load(int by, BufferId from, int64_t index = 0) const {
    return only(thread, by, {Move{r, 0, from, index, 1}});
  }
  If store(int by, BufferId to, int64_t index = 0) const {
    return only(thread, by, {Clear{r, 0, 1}, Move{to, index, r, 0, 1}});
  }

  std::vector<int32_t> data = std::vector<int32_t>(64);
  BufferId x = 0;
  BufferId alias = 0;  // the bytes of x, from its element 1
  BufferId s = 0;
  BufferId r = 0;
  Index thread;
};

TEST_F(SimOrdering, SharedWritesByTwoThreadsRace) {
  kernel.body = {store(3, s), store(40, s)};
  expect_fault({"race in shared memory: writes s2[0], which was written by", "thread 3 at",
                "thread 40 at", "with no barrier between"});
  kernel.body = {store(3, s), Barrier{}, store(40, s)};
  expect_no_fault();
}

TEST_F(SimOrdering, ReadRacesWithAWriteWhicheverRunsFirst) {
  kernel.body = {store(3, s), load(40, s)};
  expect_fault({"race in shared memory", "thread 3 at `move s2[0] <- r3[0] x1`",
                "thread 40 at `move r3[0] <- s2[0] x1`"});
  kernel.body = {store(3, s), Barrier{}, load(40, s)};
  expect_no_fault();
}

TEST_F(SimOrdering, LanesOfOneWarpAreNotOrderedEvenByAShuffle) {
  kernel.body = {store(3, s), Let{0, I32, Literal{{I32, 0}}}, Let{1, I32, Shuffle{0, 1}},
                 load(2, s)};
  expect_fault({"race in shared memory", "thread 2 at", "thread 3 at"});
}

TEST_F(SimOrdering, WriterRacesWithOtherReadersThoughItReadToo) {
  for (const int writer : {3, 4}) {
    kernel.body = {store(0, s), Barrier{},       load(3, s),
                   load(4, s),  load(writer, s), store(writer, s)};
    expect_fault({"which was read by", "thread 3 at", "thread 4 at"});
  }
}

TEST_F(SimOrdering, LoopNeedsABarrierBeforeItReusesSharedMemory) {
  const Index i = Index::counter("i", 2);
  Block step = {Move{s, thread, r, 0, 1}, Barrier{}, Move{r, 0, s, 63 - thread, 1}};
  kernel.body = {Clear{r, 0, 1}, For{i, 2, false, step}};
  expect_fault({"race in shared memory"});
  step.push_back(Barrier{});
  kernel.body = {Clear{r, 0, 1}, For{i, 2, false, step}};
  expect_no_fault();
}

TEST_F(SimOrdering, SharedBuffersInOneStorageRaceByTheByte) {
  const BufferId bytes = shared(U8, 8);
  const BufferId byte = registers(U8);
  const auto store_byte = [&](int by, int64_t index) {
    return only(thread, by, {Clear{byte, 0, 1}, Move{bytes, index, byte, 0, 1}});
  };
  kernel.body = {store(3, s), store_byte(40, 3)};
  expect_fault({"race in shared memory", "s2[0]", "s4[3]"});
  kernel.body = {store(3, s), store_byte(40, 4), store_byte(41, 5)};
  EXPECT_EQ(fault(), "");
}

TEST_F(SimOrdering, GlobalAccessesInOneBlockNeedABarrier) {
  kernel.body = {store(3, x), store(40, x)};
  expect_fault({"race in global memory", "thread 3 at", "thread 40 at"});
  kernel.body = {store(3, x), load(40, x)};
  expect_fault({"race in global memory", "with no barrier between"});
  kernel.body = {store(3, x), Barrier{}, load(40, x), store(40, x)};
  expect_no_fault();
}

TEST_F(SimOrdering, NoBarrierOrdersTwoBlocks) {
  blocks = 2;
  kernel.body = {store(3, x)};
  expect_fault({"race in global memory", "block 0, thread 3", "block 1, thread 3"});
  kernel.body = {load(3, x), Barrier{}, only(Kernel::block(), 1, {store(3, x)})};
  expect_fault({"block 0, thread 3", "block 1, thread 3", "nothing orders two blocks"});
}

TEST_F(SimOrdering, BuffersThatAreTheSameMemoryRace) {
  const BufferId byte = registers(U8);
  kernel.body = {store(3, x, 2), only(thread, 40, {Move{byte, 0, alias, 7, 1}})};
  expect_fault({"race in global memory", "g0[2]", "g1[7]"});
  kernel.body = {store(3, x, 2), only(thread, 40, {Move{byte, 0, alias, 8, 1}})};
  expect_no_fault();
}

TEST_F(SimOrdering, BarrierThatPartOfAWarpSkips) {
  kernel.body = {If{Guard::less(thread, 40), {Barrier{}}}};
  expect_fault({"thread 32 at `barrier`", "divergent barrier: thread 40 of the same warp"});
}

TEST_F(SimOrdering, BarrierThatAWholeWarpSkipsIsADeadlock) {
  kernel.body = {For{Index::counter("i", 2), thread / 32 + 1, false, {Barrier{}}}};
  expect_fault({"thread 32 at `barrier`", "deadlock: thread 0 has finished"});
}

TEST_F(SimOrdering, WarpsAtDifferentBarriersAreADeadlock) {
  kernel.body = {If{Guard::less(thread, 32), {Barrier{}}, {Barrier{}}}};
  expect_fault({"thread 0 at `barrier`", "deadlock", "thread 32", "a different barrier"});
}

TEST_F(SimOrdering, ShuffleNeedsItsWholeWarpButNoOther) {
  const Block shuffle = {Let{0, I32, Literal{{I32, 0}}}, Let{1, I32, Shuffle{0, 1}}};
  kernel.body = {If{Guard::less(thread, 48), shuffle}};
  expect_fault(
      {"thread 32 at `%1: int32 = shuffle(%0, lane ^ 1)`", "divergent shuffle: thread 48"});
  kernel.body = {If{Guard::less(thread, 32), shuffle}};
  expect_no_fault();
}

// Every thread is at fault, so the message tells which block and warp got there first.
TEST_F(SimOrdering, SeedAloneDecidesTheOrder) {
  blocks = 3;
  kernel.body = {Move{r, 0, x, 0, 1}, Move{r, 0, x, 1, 1}, Move{r, 0, x, 64, 1}};
  std::set<std::string> messages;
  for (uint64_t seed = 0; seed < 64; ++seed) {
    EXPECT_EQ(fault(seed), fault(seed));
    messages.insert(fault(seed));
  }
  EXPECT_EQ(messages.size(), 3 * 2);
}

}  // namespace
}  // namespace wf
