// Breaks the protocol of real buffered kernels, one statement at a time. `sim` must say how.
#include "tests/runtime/mutated_kernel.h"

namespace wf {
namespace {

// One block goes round a ring of three slots more than twice.
constexpr int64_t kSteps = 8;
constexpr int64_t kVector = 4;

const std::string kPipelined = "buffering=pipelined ";
const std::string kSpecialized = "buffering=warp_specialized ";
const std::vector<std::string> kEnginePipelines = {kPipelined + "load=bulk slot_release=mbarrier",
                                                   kPipelined + "load=tma slot_release=mbarrier"};
const std::vector<std::string> kEngineRings = {kEnginePipelines[0], kEnginePipelines[1],
                                               kSpecialized + "load=bulk",
                                               kSpecialized + "load=tma"};
const std::vector<std::string> kMbarrierRings = {kEngineRings[0],
                                                 kEngineRings[1],
                                                 kEngineRings[2],
                                                 kEngineRings[3],
                                                 kSpecialized + "load=cp_async",
                                                 kSpecialized + "load=plain"};

// A kernel that squares a matrix, or sums its squared rows.
class Mutant : public MutatedKernel {
 public:
  enum class Program { Squares, RowSums };

  explicit Mutant(const std::string& pins, Program program = Program::Squares)
      : MutatedKernel(pins) {
    Planned g;
    pin(g, "threads=64 vector=4 unroll=1 stages=3 blocks=1");
    const int64_t width = thread_count(g.pins.all.threads.value_or(BlockShape{})) * kVector;
    const ValueId x = g.tensor({kSteps, width}, DType::I32);
    const ValueId squares = g.apply(Op::Multiply, {x, x});
    const bool sums = program == Program::RowSums;

    const Words input = scrambled(kSteps * width, 1);
    Words expected(sums ? kSteps : input.size());
    const std::vector<Words> tensors = {input, expected};
    for (size_t i = 0; i < input.size(); ++i) expected[sums ? i / width : i] += input[i] * input[i];
    adopt(g, sums ? g.cast(g.sum(squares, 1), DType::I32) : squares, tensors, expected);
  }
};

const std::string kRace = "race in shared memory";
const std::string kEarlyRead = "no wait for that load comes before this";

TEST(RingMutation, AReaderMustWaitUntilItsSlotIsFull) {
  for (const std::string& pins : kMbarrierRings) {
    Mutant m(pins);
    m.change<AwaitPhase>(m.kernel.body, [&](const AwaitPhase& wait) {
      return if_so(m.is(wait.mbarrier, "full"), {});
    });
    // Readers that free slots unfilled may also get a lap ahead of the loader.
    m.expect_fault({kRace, "lapped waiter"});
  }
}

TEST(RingMutation, ALoaderMustWaitUntilItsSlotIsEmpty) {
  for (const std::string& pins : kMbarrierRings) {
    Mutant m(pins);
    m.change<AwaitPhase>(m.kernel.body, [&](const AwaitPhase& wait) {
      return if_so(m.is(wait.mbarrier, "empty"), {});
    });
    // It may also come round to a phase that is still open.
    m.expect_fault({kRace, "too many arrivals", "unexpected bytes"});
  }
}

TEST(RingMutation, WithNoEmptyMbarrierOnlyTheBlocksBarrierFreesASlot) {
  Mutant m(kPipelined + "load=bulk slot_release=block_sync");
  m.change<For>(m.kernel.body, [](For loop) {
    const int dropped = replace<Barrier>(loop.body, [](const Barrier&) { return Block{}; });
    return if_so(dropped > 0, {loop});
  });
  m.expect_fault({kRace});
}

TEST(RingMutation, AThreadMustWaitForItsOwnLoads) {
  for (const char* form : {"tail=epilogue", "tail=predicated", "prefetch=0"}) {
    Mutant m(kPipelined + "load=cp_async " + form);
    m.drop<AwaitMoves>(m.kernel.body);
    m.expect_fault({kEarlyRead});
  }
}

TEST(RingMutation, EachCountOfPendingGroupsIsTheMostThatIsSafe) {
  for (const int pending : {2, 1, 0}) {
    Mutant m(kPipelined + "load=cp_async tail=epilogue");
    m.change<AwaitMoves>(m.kernel.body, [&](const AwaitMoves& wait) {
      return if_so(wait.pending == pending, {AwaitMoves{pending + 1}});
    });
    m.expect_fault({kEarlyRead});
  }
}

TEST(RingMutation, AStepThatLoadsNothingMustStillCommitAGroup) {
  Mutant m(kPipelined + "load=cp_async tail=predicated");
  m.drop<CommitMoves>(m.kernel.body);
  m.change<AsyncMove>(m.kernel.body,
                      [](const AsyncMove& move) { return Block{move, CommitMoves{}}; });
  m.expect_fault({kEarlyRead});
}

TEST(RingMutation, ASlotMustNotBeReleasedBeforeItIsRead) {
  for (const std::string& pins : kMbarrierRings) {
    Mutant m(pins);
    BufferId empty = 0;
    m.change<Arrive>(m.kernel.body, [&](const Arrive& arrive) {
      if (m.is(arrive.mbarrier, "empty")) empty = arrive.mbarrier.buffer;
      return if_so(m.is(arrive.mbarrier, "empty"), {});
    });
    m.change<AwaitPhase>(m.kernel.body, [&](const AwaitPhase& wait) {
      return if_so(m.is(wait.mbarrier, "full"), {wait, Arrive{{empty, wait.mbarrier.index}}});
    });
    m.expect_fault({kRace});
  }
}

void flip_parity(Mutant& m, std::string_view name) {
  m.change<AwaitPhase>(m.kernel.body, [&](const AwaitPhase& wait) {
    return if_so(m.is(wait.mbarrier, name), {AwaitPhase{wait.mbarrier, 1 - wait.parity}});
  });
}

TEST(RingMutation, AReaderWithTheWrongParityIsALapEarly) {
  for (const std::string& pins : kMbarrierRings) {
    Mutant m(pins);
    flip_parity(m, "full");
    m.expect_fault({kRace, "lapped waiter", "deadlock"});
  }
}

TEST(RingMutation, ALoaderWithTheWrongParityNeverStarts) {
  for (const std::string& pins : kMbarrierRings) {
    Mutant m(pins);
    flip_parity(m, "empty");
    m.expect_fault({"deadlock"});
  }
}

void add_to_expected_bytes(Mutant& m, int bytes) {
  m.change<ExpectBytes>(m.kernel.body, [&](const ExpectBytes& expect) {
    return Block{ExpectBytes{expect.mbarrier, expect.bytes + bytes}};
  });
}

TEST(RingMutation, APhaseThatExpectsTooManyBytesNeverCompletes) {
  for (const std::string& pins : kEngineRings) {
    Mutant m(pins);
    add_to_expected_bytes(m, kBulkAlignment);
    m.expect_fault({"lacks 0 of 1 arrivals and 16 bytes"});
  }
}

TEST(RingMutation, APhaseThatExpectsTooFewBytesCouldCompleteEarly) {
  for (const std::string& pins : kEngineRings) {
    Mutant m(pins);
    add_to_expected_bytes(m, -kBulkAlignment);
    m.expect_fault({"expects 1008 bytes, but its loads bring 1024"});
  }
}

TEST(RingMutation, AnArrivalMustWaitForTheThreadsAsyncLoads) {
  Mutant m(kSpecialized + "load=cp_async");
  m.change<Arrive>(m.roles().async,
                   [](const Arrive& arrive) { return Block{Arrive{arrive.mbarrier}}; });
  m.expect_fault({kEarlyRead});
}

TEST(RingMutation, APredicatedPipelineMustDrain) {
  Mutant m(kPipelined + "load=cp_async tail=predicated");
  m.change<AwaitMoves>(m.kernel.body,
                       [](const AwaitMoves& wait) { return if_so(wait.pending == 0, {}); });
  m.expect_fault({"no drain"});
}

TEST(RingMutation, TheAsyncRoleMustDrain) {
  Mutant m(kSpecialized + "load=cp_async");
  m.drop<AwaitMoves>(m.roles().async);
  m.expect_fault({"no drain"});
}

TEST(RingMutation, OneRoleCannotPassTheBlocksBarrier) {
  for (const char* load : {"load=plain", "load=tma"}) {
    Mutant m(kSpecialized + load, Mutant::Program::RowSums);
    m.change<NamedBarrier>(m.roles().compute, [](const NamedBarrier&) { return Block{Barrier{}}; });
    m.expect_fault({"deadlock"});
  }
}

TEST(RingMutation, ANamedBarrierMustNotCountTheOtherRole) {
  Mutant m(kSpecialized + "load=bulk", Mutant::Program::RowSums);
  m.change<NamedBarrier>(m.roles().compute, [&](const NamedBarrier& barrier) {
    return Block{NamedBarrier{barrier.id, m.kernel.threads()}};
  });
  m.expect_fault({"which has 64 of its 192 threads"});
}

TEST(RingMutation, NoLaneCanBeElectedInAWarpThatTheRolesShare) {
  Mutant m(kSpecialized + "load=bulk threads=32,16,1 specialize_on=x");
  EXPECT_TRUE(all<Elect>(m.kernel).empty());
  m.change<If>(m.roles().async, [](const If& branch) {
    const auto arrives = [](const Statement& each) {
      return std::holds_alternative<Arrive>(each.kind());
    };
    return if_so(std::ranges::any_of(branch.then, arrives), {Elect{branch.then}});
  });
  m.expect_fault({"divergent election"});
}

TEST(RingMutation, TheEngineMustNotOverwriteWhatWasReadWithNoFenceBetween) {
  for (const std::string& pins : kEngineRings) {
    Mutant m(pins);
    m.change<Elect>(m.kernel.body, [&](Elect elect) {
      m.drop<ProxyFence>(elect.body);
      return Block{elect};
    });
    m.expect_fault({"no proxy fence: writes ring"});
  }
}

TEST(RingMutation, TheEngineMustNotUseAnMbarrierThatNoFenceHasPublished) {
  for (const std::string& pins : kEngineRings) {
    Mutant m(pins);
    m.drop<ProxyFence>(m.kernel.body);
    m.expect_fault({"no proxy fence: the engine uses full"});
  }
}

TEST(RingMutation, NoThreadMayUseAnMbarrierBeforeTheBarrierThatPublishesIt) {
  for (const std::string& pins : kMbarrierRings) {
    Mutant m(pins);
    m.drop<Barrier>(m.kernel.body);
    m.expect_fault({"uninitialised mbarrier"});
  }
}

TEST(RingMutation, RegistersThatNobodyGivesUpAreAwaitedForEver) {
  const std::string pins = kSpecialized + "load=bulk threads=256 registers=40,232";
  Mutant greedy(pins);
  greedy.change<SetRegisters>(greedy.kernel.body, [](const SetRegisters& set) {
    return Block{SetRegisters{set.count == 40 ? 32 : 240}};
  });
  greedy.expect_fault({"9216 more registers, while 8192 of the block's 64512 are free"});

  Mutant mean(pins);
  mean.drop<SetRegisters>(mean.roles().async);
  mean.expect_fault({"8192 more registers, while 0 of the block's 64512 are free"});
}

}  // namespace
}  // namespace wf
