// Mbarriers between threads: their set-up, their phases and what they order.
#include "tests/runtime/sim/async_fixture.h"

namespace wf {
namespace {

using SimMbarrier = SimAsyncFixture;

TEST_F(SimMbarrier, APhaseOrdersWhatCameBeforeItsArrivalsForItsWaitersAlone) {
  const Block produce = {by(3, write(s, 0) + Block{arrive()})};
  kernel.body = set_up({1}) + produce + Block{by(40, {await(0), read(0)})};
  expect_no_fault();
  kernel.body = set_up({1}) + produce + Block{by(40, {await(0)}), by(41, {read(0)})};
  expect_fault({"race in shared memory", "thread 3 at", "thread 41 at"});
  kernel.body =
      set_up({1}) + Block{by(3, Block{arrive()} + write(s, 0)), by(40, {await(0), read(0)})};
  expect_fault({"race in shared memory", "thread 3 at", "thread 40 at"});
}

TEST_F(SimMbarrier, OrderPassesFromOneMbarrierToTheNext) {
  thread = set_threads(96);
  const auto relay = [&](Block middle) {
    return set_up({1, 1}) + Block{by(3, write(y, 0) + Block{arrive(0)}), by(40, std::move(middle)),
                                  by(70, Block{await(0, 1)} + write(y, 0))};
  };
  kernel.body = relay({await(0, 0), arrive(1)});
  expect_no_fault();
  kernel.body = relay({arrive(1), await(0, 0)});
  expect_fault({"race in global memory", "thread 3 at", "thread 70 at"});
}

TEST_F(SimMbarrier, OneReaderAmongManyThatDoesNotArriveIsFound) {
  const auto all_but = [&](int absent) {
    return Block{by(0, write(s, 0))} + set_up({63}) +
           Block{read(0), If{only(thread, absent, {}).guard, {}, {arrive()}},
                 by(5, Block{await(0)} + write(s, 0))};
  };
  kernel.body = all_but(5);
  expect_no_fault();
  for (const int absent : {0, 17, 32, 63}) {
    kernel.body = all_but(absent);
    expect_fault(
        {"race in shared memory", "thread 5 at", "thread " + std::to_string(absent) + " at"});
  }
}

TEST_F(SimMbarrier, OneAtomicStoreAmongManyThatDoesNotArriveIsFound) {
  const auto all_but = [&](int absent) {
    return set_up({63}) + Block{Clear{r, 0, 1}, Move{y, 0, r, 0, 1, Combine::Add},
                                If{only(thread, absent, {}).guard, {}, {arrive()}},
                                by(5, {await(0), Move{r, 0, y, 0, 1}})};
  };
  kernel.body = all_but(5);
  expect_no_fault();
  kernel.body = all_but(17);
  expect_fault({"race in global memory", "thread 5 at", "thread 17 at"});
}

TEST_F(SimMbarrier, NothingOrdersTwoClustersWhateverTheirBlocksWaitOn) {
  blocks = 3;
  const Block read_all = set_up({64}) + Block{Move{r, 0, y, 0, 1}, arrive(), await(0)};
  kernel.body = read_all + Block{only(Kernel::block(), 1, {by(0, write(y, 1))})};
  expect_no_fault();
  kernel.body = read_all + Block{only(Kernel::block(), 1, {by(0, write(y, 0))})};
  expect_fault({"race in global memory", "nothing orders two blocks"});
}

TEST_F(SimMbarrier, UseMustBeOrderedAfterTheInit) {
  kernel.body = {by(40, {arrive()})};
  expect_fault({"thread 40 at `arrive s3[0]`", "uninitialised mbarrier: nothing has set up s3[0]"});
  kernel.body = {by(0, {InitMbarrier{{m, 0}, 1}}), by(1, {await(1)})};
  expect_fault({"thread 1 at", "uninitialised mbarrier", "thread 0 at", "with no barrier between"});
  kernel.body = {by(0, {InitMbarrier{{m, 0}, 1}, arrive(), await(0)})};
  expect_no_fault();
}

TEST_F(SimMbarrier, EachBlockInitialisesItsOwnOnce) {
  blocks = 2;
  kernel.body = set_up({1});
  expect_no_fault();
  kernel.body = set_up({1}) + set_up({1});
  expect_fault({"misused mbarrier: s3[0] was already initialised by"});
  kernel.body = {only(Kernel::block(), 0, set_up({1})), by(0, {arrive()})};
  expect_fault({"block 1, thread 0", "uninitialised mbarrier"});
}

TEST_F(SimMbarrier, NumbersOutsideTheHardwaresRanges) {
  kernel.body = set_up({0});
  expect_fault({"a phase has 1 to 1048575 arrivals, not 0"});
  kernel.body = set_up({1}) + Block{await(2)};
  expect_fault({"a parity is 0 or 1, not 2"});
  kernel.body = set_up({1}) + Block{ExpectBytes{{m, 0}, 1 << 15}};
  expect_fault({"a phase expects 0 to 1048575 bytes"});
  kernel.body = set_up({1}) + Block{arrive(8)};
  expect_fault({"out of bounds", "s3[8]"});
}

TEST_F(SimMbarrier, MoreArrivalsThanThePhaseCounts) {
  kernel.body = set_up({63}) + Block{arrive()};
  expect_fault({"`arrive s3[0]`", "too many arrivals", "phase 0 of s3[0]", "its 63 arrivals"});
  kernel.body = set_up({32}) + Block{arrive()};
  expect_fault({"too many arrivals"});
}

TEST_F(SimMbarrier, ArrivalMayKnowThatAPhaseIsOverFromItsArrivalsAlone) {
  kernel.body = set_up({64}) + Block{arrive(), Barrier{}, arrive(), await(1)};
  expect_no_fault();
}

TEST_F(SimMbarrier, WaiterThatTheNextPhaseDoesNotWaitForCouldBeLapped) {
  const auto twice = [&](const Block& between) {
    return set_up({1, 1}) +
           Block{by(3, Block{arrive()} + between + Block{arrive()}), by(40, {await(0), arrive(1)})};
  };
  kernel.body = twice({await(0, 1)});
  expect_no_fault();
  kernel.body = twice({});
  expect_one_of({"thread 40 at `await s3[0] parity 0`: lapped waiter",
                 "thread 40 at `await s3[0] parity 0`: deadlock"});
}

TEST_F(SimMbarrier, WaiterThatSkipsAPhaseCouldPassTooEarly) {
  kernel.body = set_up({1}) + Block{by(3, {arrive(), arrive()}), by(40, {await(1)})};
  expect_fault({"thread 40 at `await s3[0] parity 1`", "lapped waiter"});
}

TEST_F(SimMbarrier, DeadlockSaysWhoWaitsForWhat) {
  thread = set_threads(96);
  kernel.body = set_up({3, 1}) + Block{by(2, {ExpectBytes{{m, 0}, 48}, arrive(), await(0)}),
                                       by(40, {arrive(1), await(1, 1)}), Barrier{}};
  expect_fault(
      {"block 0, thread 2 at `await s3[0] parity 0`: deadlock: it waits for phase 0 of "
       "s3[0] (parity 0), which lacks 2 of 3 arrivals and 48 bytes",
       "thread 40 at `await s3[1] parity 1` waits for phase 1 of s3[1] (parity 1)",
       "thread 64 at `barrier` waits for the others"});
}

TEST_F(SimMbarrier, LaneThatWaitsWithinAnIfHoldsUpItsWarp) {
  kernel.body = set_up({1}) + Block{by(3, {await(0)}), by(4, {arrive()})};
  expect_fault({"thread 3 at", "deadlock"});
}

TEST_F(SimMbarrier, NoOrdinaryAccessMayTouchOne) {
  const BufferId word = registers(DType::I64);
  kernel.body = set_up({1}) + Block{Move{word, 0, m, 0, 1}};
  expect_fault({"misused mbarrier: reads s3[0] as ordinary memory"});
  kernel.body = {InitMbarrier{{s, 0}, 1}};
  expect_fault({"misused mbarrier: s2 is not a buffer of mbarriers"});

  const BufferId overlay = shared(DType::I32, 2, kernel.buffers[m].offset);
  kernel.body = Block{by(0, write(overlay, 1))} + set_up({1});
  EXPECT_EQ(fault(), "");
  kernel.body = set_up({1}) + Block{by(0, write(overlay, 1))};
  expect_fault({"misused mbarrier: writes s6[1], where an mbarrier of s3 lies"});
}

}  // namespace
}  // namespace wf
