// Parts of a block that go their own ways: named barriers, elections, roles and their registers.
#include "tests/runtime/sim/async_fixture.h"

namespace wf {
namespace {

class SimRoles : public SimAsyncFixture {
 protected:
  If below(int limit, Block then, Block otherwise = {}) const {
    return {Guard::less(thread, limit), std::move(then), std::move(otherwise)};
  }
  // The first threads compute.
  Roles roles(int computing, Block async, Block compute) const {
    return {Guard::at_least(thread, computing), std::move(async), std::move(compute)};
  }
};

TEST_F(SimRoles, NamedBarrierOrdersItsOwnWarpsAlone) {
  thread = set_threads(128);
  const Block meet = write(s, thread) + Block{NamedBarrier{2 + thread / 64, 64}};
  kernel.body = meet + Block{read(thread / 64 * 64 + 63 - thread % 64)};
  expect_no_fault();
  kernel.body = meet + Block{read(127 - thread)};
  expect_fault({"race in shared memory"});
  kernel.body = meet + Block{NamedBarrier{1, 128}, read(127 - thread)};
  expect_no_fault();
}

TEST_F(SimRoles, NamedBarrierDoesNotOrderWhatFollowsIt) {
  kernel.body = Block{NamedBarrier{1, 64}} + write(s, thread) + Block{read(63 - thread)};
  expect_fault({"race in shared memory"});
}

TEST_F(SimRoles, NamedBarrierCountsWholeWarps) {
  kernel.body = {below(40, {NamedBarrier{1, 64}})};
  expect_fault({"thread 32 at `barrier 1 of 64 threads`", "divergent barrier: thread 40"});
  kernel.body = {NamedBarrier{1 + thread % 2, 64}};
  expect_fault({"divergent barrier: it gives the id 1"});
  kernel.body = {NamedBarrier{1, 48}};
  expect_fault({"48 threads are not whole warps"});
  kernel.body = {NamedBarrier{16, 64}};
  expect_fault({"an id is 1 to 15, not 16"});
}

TEST_F(SimRoles, WarpsAtOneIdMustAgree) {
  kernel.body = {below(32, {NamedBarrier{1, 64}}, {NamedBarrier{1, 96}})};
  expect_fault({"misused barrier", "with another count"});
  kernel.body = {below(32, {NamedBarrier{1, 64}}, {NamedBarrier{1, 64}})};
  expect_fault({"misused barrier", "in another statement"});
}

TEST_F(SimRoles, NamedBarrierWithTooManyOrTooFewWarps) {
  thread = set_threads(128);
  kernel.body = {NamedBarrier{1, 64}};
  expect_fault({"too many arrivals at barrier 1"});
  kernel.body = {below(64, {NamedBarrier{1, 96}})};
  expect_fault({"deadlock: it waits for barrier 1, which has 64 of its 96 threads"});
}

TEST_F(SimRoles, ElectionPicksOneLaneAlwaysTheSameAndNotTheFirst) {
  Block mark;
  mark.push_back(Write{r, 0, let(mark, DType::I32, Literal{{DType::I32, 1}})});
  mark.push_back(Move{y, thread, r, 0, 1, Combine::Add});
  kernel.body = {For{Index::counter("i", 3), 3, false, {Elect{mark}}}};
  run();
  EXPECT_EQ(std::ranges::count(output, 3), 2);
  EXPECT_EQ(std::reduce(output.begin(), output.end()), 6);
  EXPECT_EQ(output[0] + output[32], 0);

  kernel.body = {below(40, {Elect{}})};
  expect_fault({"thread 32 at `elect`", "divergent election: thread 40"});
}

TEST_F(SimRoles, RolesInOneWarpServeEachOtherAndKeepTheirRegisters) {
  thread = set_threads(32);
  blocks = 2;
  const Block async = {await(0, 0), Move{s, thread - 16, r, 0, 1}, arrive(1)};
  const Block compute = {arrive(0), await(0, 1), read(thread),
                         Move{y, Kernel::block() * 16 + thread, r, 0, 1}};
  kernel.body = set_up({16, 16}) + Block{Move{r, 0, x, thread, 1}, roles(16, async, compute)};
  expect_no_fault();
  for (int i = 0; i < 32; ++i) EXPECT_EQ(output[i], 16 + i % 16);
  kernel.body.back() = below(16, compute, async);
  expect_fault({"deadlock"});
}

TEST_F(SimRoles, StrandCannotDoWhatTakesAWholeWarp) {
  const Block shuffle = {Let{0, DType::I32, Literal{{DType::I32, 0}}},
                         Let{1, DType::I32, Shuffle{0, 1}}};
  for (const Block& body : {shuffle, Block{NamedBarrier{1, 64}}, Block{Elect{}}}) {
    kernel.body = {roles(40, {}, body)};
    expect_fault({"thread 32 at", "divergent", "thread 40 of the same warp has the other role"});
  }
}

TEST_F(SimRoles, BlockBarrierWithinARoleIsADeadlock) {
  for (const int computing : {32, 40}) {
    kernel.body = {roles(computing, {}, {Barrier{}})};
    expect_fault({"at `barrier`", "deadlock: this barrier is within one role"});
  }
}

class SimRegisterPool : public SimRoles {
 protected:
  void SetUp() override {
    SimRoles::SetUp();
    thread = set_threads(384);
    kernel.launch_registers = 168;
    blocks = 2;
  }
};

TEST_F(SimRegisterPool, IncreaseMustFitInWhatOthersGiveUp) {
  kernel.body = {roles(256, {SetRegisters{40}}, {SetRegisters{232}})};
  expect_no_fault();
  kernel.body = {roles(256, {SetRegisters{32}}, {SetRegisters{240}})};
  expect_fault(
      {"`set_registers 240`: deadlock: it waits for 9216 more registers, while 8192 of the "
       "block's 64512 are free"});
}

TEST_F(SimRegisterPool, IncreaseWaitsForTheDecrease) {
  kernel.body = set_up({256}) +
                Block{roles(256, {await(0), SetRegisters{40}}, {SetRegisters{232}, arrive()})};
  expect_fault({"deadlock", "more registers", "lacks 256 of 256 arrivals"});
}

TEST_F(SimRegisterPool, ThreadsThatEndGiveNothingBack) {
  kernel.body = {roles(256, {}, {SetRegisters{176}})};
  expect_fault({"deadlock", "while 0 of the block's 64512 are free"});
}

TEST_F(SimRegisterPool, CountIsOneThatTheHardwareTakes) {
  for (const int count : {16, 44, 264}) {
    kernel.body = {SetRegisters{count}};
    expect_fault({"bad register count", "not a multiple of 8 from 24 to 256"});
  }
  kernel.launch_registers = 0;
  kernel.body = {SetRegisters{40}};
  expect_fault({"bad register count: the kernel does not say"});
}

TEST_F(SimRegisterPool, WholeWarpGroupsSetTheSameCount) {
  kernel.body = {roles(192, {SetRegisters{40}}, {SetRegisters{48}})};
  expect_fault({"divergent register count", "is of the same warp group"});
  kernel.body = {below(96, {SetRegisters{40}})};
  expect_fault({"deadlock", "3 of 4 warps have come"});
  kernel.body = {below(100, {SetRegisters{40}})};
  expect_fault({"divergent register count: thread 100"});
  thread = set_threads(160);
  kernel.body = {SetRegisters{40}};
  expect_fault({"thread 128 at", "ends within this warp group"});
}

}  // namespace
}  // namespace wf
