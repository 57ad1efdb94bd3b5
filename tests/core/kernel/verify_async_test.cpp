// The statements of circular buffering.
#include "tests/core/kernel/verify_fixture.h"

namespace wf {
namespace {

using enum DType;

TEST_F(VerifyTiles, OnlyPlainGlobalLoadsStream) {
  const Index step = Index::counter("step", 4);
  Copy load{.to = row, .from = x, .address = column, .streams = true};
  load.window = Window{.dimensions = {{n, 1, step * 128, 128}}};
  const Barrier group{Barrier::Scope::Group};
  EXPECT_EQ(complaint({For{step, 4, false, {load, group}, RingPlan{}}}), "");
  rejects({load}, "step is not in scope");
  rejects({For{step, 4, false, {}, RingPlan{.stages = 2, .prefetch = 2}}},
          "a ring of 2 stages cannot load 2 steps ahead");
  load.streams = false;
  rejects({load}, "it has a window, but does not stream");

  const std::string reason = "only a load from global memory without bindings can stream";
  const BufferId positions = kernel.add_tile("positions", I64, {});
  rejects({Copy{.to = y, .from = total, .streams = true}}, reason);
  rejects({Copy{.to = row, .from = x, .bindings = {{step, positions}}, .streams = true}}, reason);
}

TEST_F(VerifyTiles, RejectsWhatRingsLowerTo) {
  for (const Statement& statement : Block{Roles{}, Elect{}, CommitMoves{}, NamedBarrier{1, 32}}) {
    rejects({statement}, "this belongs to the thread level");
  }
}

class VerifyAsync : public VerifyThreads {
 protected:
  void SetUp() override {
    kernel.shared_bytes = 1024;
    kernel.launch_registers = 168;
    kernel.tensor_maps = {{x, 0, {{n, 1, 8}, {n, 4 * n, 2}}}};
    ring = shared("ring", F32, 64, 256, Sharing::Ring);
    full = {shared("full", I64, 2, 512, Sharing::Mbarriers), 0};
  }

  BufferId shared(const char* name, DType dtype, int size, int offset, Sharing sharing) {
    return kernel.add_buffer({name, dtype, Space::Shared, size, 128, offset, {}, sharing});
  }
  Move store(BufferId to) const { return {to, 0, r, 0, 1}; }
  Roles roles(Block async, Block compute) const {
    return {Guard::less(thread, 4), std::move(async), std::move(compute)};
  }
  TensorMap& map() { return kernel.tensor_maps[0]; }

  BufferId ring = 0;
  Mbarrier full = {};
};

TEST_F(VerifyAsync, TheTensorCoresTakeSwizzledFactorsOfOneNarrowDtype) {
  kernel.shared_bytes = 4096;
  const auto swizzled = [&](DType dtype, int offset) {
    const BufferId id = shared("factor", dtype, 64, offset, Sharing::Ring);
    kernel.buffers[id].alignment = kSwizzleBytes;
    kernel.buffers[id].is_swizzled = true;
    return id;
  };
  const BufferId halves = swizzled(F16, 1024);
  const BufferId others = swizzled(BF16, 2048);
  const BufferId bytes = swizzled(F8E4M3, 3072);
  const auto mma = [&](BufferId a, BufferId b, int columns, bool is_transposed = false) {
    return GroupMma{
        {r}, 0, columns, {a, 0, 0, kSwizzleBytes, is_transposed}, {b, 0, 0, kSwizzleBytes, false}};
  };
  EXPECT_EQ(complaint({FenceMmas{{r}}, mma(halves, halves, 8, true), mma(bytes, bytes, 8),
                       CommitMmas{}, AwaitMmas{0, {r}}}),
            "");
  rejects({mma(ring, halves, 8)}, "is not swizzled");
  rejects({mma(halves, others, 8)}, "it cannot multiply float16 and bfloat16");
  rejects({mma(halves, halves, 12)}, "12 columns are not a multiple of 8 up to 256");
  rejects({mma(bytes, bytes, 8, true)}, "only a factor of 16 bits can be transposed");
  rejects({TensorMove{ring, 0, 0, {0, 0}, full, true}}, "the kernel has no clusters");
  rejects_change([&] { map().is_swizzled = true; }, "a first edge of 32 bytes, not 128");
}

TEST_F(VerifyAsync, AcceptsEveryStatementAndOneNameInBothRoles) {
  const Index member = Index::counter("member", 4);
  const Block issue = {ExpectBytes{full, 4 * member}, BulkMove{ring, 0, x, 0, member * 4, full},
                       TensorMove{ring, 32, 0, {0, q}, full}, Arrive{full}};
  const Block async = {SetRegisters{40}, LetLeast{member, {n, 3}},
                       Elect{issue},     AsyncMove{ring, at, x, at, 4},
                       CommitMoves{},    Arrive{full, Arrive::After::AsyncMoves},
                       AwaitMoves{0}};
  const Block compute = {LetIndex{Index::counter("member", 28), thread - 4},
                         AwaitPhase{full, q % 2}, Move{r, 0, ring, at, 4},
                         NamedBarrier{1 + q % 2, 32}};
  EXPECT_EQ(complaint({InitMbarrier{full, 1}, ProxyFence{}, Barrier{}, roles(async, compute)}), "");
}

TEST_F(VerifyAsync, LeavesMistakesOfProtocolToSim) {
  const Block mistakes = {Barrier{},           ExpectBytes{full, 3}, Elect{}, NamedBarrier{1, 4096},
                          AwaitPhase{full, 0}, SetRegisters{256}};
  EXPECT_EQ(complaint({roles(mistakes, {Move{r, 0, ring, 0, 4}})}), "");
}

TEST_F(VerifyAsync, NothingOfTheTileLevelRemains) {
  rejects({Barrier{Barrier::Scope::Group}}, "this belongs to the tile level");
  rejects({For{i, 4, false, {}, RingPlan{}}}, "this belongs to the tile level");
}

TEST_F(VerifyAsync, MbarriersAndDataAreKeptApart) {
  const Mbarrier wrong{ring, 0};
  for (const Statement& statement :
       Block{InitMbarrier{wrong, 1}, Arrive{wrong}, ExpectBytes{wrong, 16}, AwaitPhase{wrong, 0},
             BulkMove{ring, 0, x, 0, 4, wrong}, TensorMove{ring, 0, 0, {0, 0}, wrong}}) {
    rejects({statement}, "ring4 holds no mbarriers");
  }
  const BufferId id = full.buffer;
  for (const Statement& statement :
       Block{store(id), Move{r, 0, id, 0, 1}, AsyncMove{id, 0, x, 0, 1},
             BulkMove{id, 0, x, 0, 4, full}, TensorMove{id, 0, 0, {0, 0}, full}}) {
    rejects({statement}, "full5 holds mbarriers, not data");
  }
  rejects_change([&] { kernel.buffers[id].dtype = I32; }, "of full5 are int32, not int64");
}

TEST_F(VerifyAsync, EveryIndexIsInScope) {
  for (const Statement& statement :
       Block{Arrive{{full.buffer, i}}, ExpectBytes{full, i}, AwaitPhase{full, i},
             AsyncMove{ring, i, x, 0, 1}, AsyncMove{ring, 0, x, i, 1},
             BulkMove{ring, 0, x, 0, i, full}, TensorMove{ring, i, 0, {0, 0}, full},
             TensorMove{ring, 0, 0, {0, i}, full}, NamedBarrier{i, 32}, LetLeast{i, {1, i}},
             Roles{Guard::less(i, 2)}, roles({LetIndex{i, 0}}, {Clear{r, i, 1}})}) {
    rejects({statement}, "the variable i is not in scope");
  }
  rejects_change([&] { kernel.most_blocks = thread; }, "thread is not in scope");
  rejects_change([&] { map().offset = Kernel::block(); }, "block is not in scope");
}

TEST_F(VerifyAsync, TheLeastIsKnownWhenAllItsValuesAre) {
  EXPECT_EQ(complaint({LetLeast{i, {3, 2}}, Clear{r, i, 1}}), "");
  rejects({LetLeast{i, {n, 2}}, Clear{r, i, 1}}, "depends on more than unrolled loops");
  rejects({LetLeast{i, {}}}, "it has no values");
}

TEST_F(VerifyAsync, LoadsGoFromGlobalToSharedMemoryAligned) {
  rejects({AsyncMove{r, 0, x, 0, 1}}, "r2 is not in shared memory");
  rejects({BulkMove{ring, 0, s, 0, 4, full}}, "s1 is not in global memory");
  rejects({AsyncMove{ring, 0, x, 0, 3}}, "12 bytes are not 4, 8 or 16");
  rejects({TensorMove{s, 0, 0, {0, 0}, full}}, "needs alignment 128, but s1 is aligned to 16");
  rejects({TensorMove{ring, 0, 1, {0, 0}, full}}, "there is no map 1");
  rejects({TensorMove{ring, 0, 0, {0}, full}}, "1 coordinates for 2 dimensions");
  kernel.buffers[ring].alignment = 8;
  rejects({AsyncMove{ring, 0, x, 0, 4}}, "needs alignment 16, but ring4 is aligned to 8");
  rejects({BulkMove{ring, 0, x, 0, 4, full}}, "needs alignment 16, but ring4 is aligned to 8");
  kernel.buffers[ring].dtype = I32;
  rejects({AsyncMove{ring, 0, x, 0, 1}}, "x0 is float32, not int32");
  rejects({TensorMove{ring, 0, 0, {0, 0}, full}}, "x0 is float32, not int32");
}

TEST_F(VerifyAsync, AMapIsOneThatTheEngineTakes) {
  rejects_change([&] { map().tensor = s; }, "s1 is not in global memory");
  rejects_change([&] { kernel.buffers[x].alignment = 8; }, "a map needs alignment 16");
  rejects_change([&] { map().dimensions.clear(); }, "has 0 dimensions");
  rejects_change([&] { map().dimensions.resize(6, {1, 4, 1}); }, "has 6 dimensions");
  rejects_change([&] { map().dimensions[1].box = 257; }, "has the edge 257");
  rejects_change([&] { map().dimensions[0].box = 6; }, "a first edge of 24 bytes");
  rejects_change([&] { map().dimensions[0].stride = 2; }, "the first stride 2, not 1");
}

TEST_F(VerifyAsync, OperandsAreOnesThatTheInstructionsTake) {
  rejects({InitMbarrier{full, 0}}, "the count of arrivals is 0");
  rejects({AwaitPhase{full, 2}}, "the parity is 2, and not from 0 to 1");
  rejects({AwaitMoves{-1}}, "-1 groups cannot be pending");
  rejects({NamedBarrier{0, 32}}, "the id is 0, and not from 1 to 15");
  rejects({NamedBarrier{1, 48}}, "48 threads are not whole warps");
  for (const int count : {16, 44, 264}) rejects({SetRegisters{count}}, "not a multiple of 8 from");
  rejects_change([&] { kernel.launch_registers = 255; }, "255 registers are not");
  kernel.launch_registers = 0;
  rejects({SetRegisters{40}}, "the kernel has no launch_registers");
}

TEST_F(VerifyAsync, RolesComeLast) {
  for (const Block& block :
       {Block{Roles{}, Barrier{}}, Block{If{{}, {Roles{}}}}, Block{roles({}, {Roles{}})}}) {
    rejects(block, "it is not the kernel's last statement");
  }
}

TEST_F(VerifyAsync, RingsAndMbarriersShareNoBytes) {
  const BufferId on_ring = shared("over", F32, 4, 256, Sharing::Block);
  const BufferId on_full = shared("over", F32, 4, 512, Sharing::Block);
  rejects({store(on_ring), Barrier{}, AsyncMove{ring, 0, x, 0, 1}}, "ring4 overlaps over6");
  rejects({Arrive{full}, Barrier{}, Elect{{store(on_full)}}}, "over7 overlaps full5");
}

TEST_F(VerifyAsync, OnlyABarrierOfTheWholeRoleFreesBytesAndOnlyForThatRole) {
  const Move first = store(shared("first", F32, 4, 640, Sharing::Group));
  const Move second = store(shared("second", F32, 4, 640, Sharing::Group));
  const NamedBarrier whole{1, 32};
  EXPECT_EQ(complaint({roles({}, {first, whole, second})}), "");
  rejects({roles({}, {first, NamedBarrier{1 + q % 2, 32}, second})}, "with no barrier between");
  rejects({first, roles({whole}, {second})}, "with no barrier between");
  rejects({roles({first, whole}, {whole, second})}, "first6 and second7 overlap");
}

TEST_F(VerifyAsync, EachRoleHasRegistersOfItsOwn) {
  kernel.register_storage = {{16, 16}};
  const BufferId a = kernel.add_buffer({.name = "a", .size = 4, .storage = 0});
  const BufferId b = kernel.add_buffer({.name = "b", .size = 4, .storage = 0});
  EXPECT_EQ(complaint({Claim{a}, roles({Claim{b}, Clear{b, 0, 1}}, {Clear{a, 0, 1}})}), "");
  rejects({Claim{a}, Elect{{Claim{b}}}, Clear{a, 0, 1}}, "a6 may not hold storage0 here");
}

}  // namespace
}  // namespace wf
