#include "core/kernel/verify.h"

#include <gtest/gtest.h>

#include "tests/core/kernel/verify_fixture.h"

namespace wf {
namespace {

using enum DType;

Let literal(LocalId local, DType dtype) { return {local, dtype, Literal{{dtype, 0}}}; }

TEST_F(VerifyTiles, AcceptsLoopsBarriersAndBroadcasts) {
  const Map broadcast{row,
                      {{3, Bool, wf::Test{Guard::less(column, n)}}, {4, F32, TileElement{total}}}};
  EXPECT_EQ(complaint({For{Index::counter("i", 4), 4, false, {broadcast, Barrier{}}}}), "");
}

TEST_F(VerifyTiles, RejectsThreadStatements) {
  const Index i = Index::counter("i", 4);
  for (const Statement& statement :
       Block{literal(9, F32), Elect{}, LetLeast{i, {0}}, LetQuotient{i, 0, 0}, Write{row, 0, 0},
             Move{row, 0, x, 0, 1}, Clear{row, 0, 1}, KeepPacked{row},
             Map{row, {{9, F32, Read{row, 0}}}}, Map{row, {{9, F32, Shuffle{0, 1}}}}}) {
    rejects({statement}, "this belongs to the thread level");
  }
}

TEST_F(VerifyTiles, AxesAreInScopeOnlyForTheirOwnTile) {
  rejects({Copy{y, total, column}}, "the variable column is not in scope");
  rejects({Copy{y, total, 0, Guard::less(column, 5)}}, "column is not in scope");
  rejects({Map{total, {{8, Bool, wf::Test{Guard::less(column, 5)}}, literal(9, F32)}}},
          "at `%8: bool = column < 5`: the variable column is not in scope");
  rejects({Copy{row, x, kernel.thread()}}, "thread is not in scope");
}

TEST_F(VerifyTiles, CopyJoinsRegistersToMemoryOfOneDType) {
  rejects({Copy{y, x}}, "exactly one of y1 and x0 must be in registers");
  rejects({Copy{row, scaled}}, "exactly one of");
  rejects({Copy{kernel.add_tile("half", F16, {}), x}}, "x0 is float32, not float16");
  rejects({Copy{row, 42}}, "at `copy row2 <- <buffer 42>`: there is no buffer 42");
}

TEST_F(VerifyTiles, MapReadsOnlyTilesWithSomeOfItsDigits) {
  rejects({Map{total, {{9, F32, TileElement{row}}}}}, "row2 has the digit column0, which total4");
  rejects({Map{row, {{9, F32, TileElement{x}}}}}, "x0 is not in registers");
  rejects({Map{x, {literal(9, F32)}}}, "x0 is not in registers");
}

TEST_F(VerifyTiles, MapEndsInItsTilesDTypeAndSeesOnlyItsOwnLocals) {
  rejects({Map{row}}, "it computes nothing");
  rejects({Map{row, {literal(9, I32)}}}, "the last local is int32, not float32");
  rejects({Map{row, {{9, F32, Apply{Op::Abs, {2}}}}}}, "%2 is not in scope");
}

TEST_F(VerifyTiles, FoldsDropDigitsAndAreIndependent) {
  const BufferId half = kernel.add_tile("half", F16, {});
  rejects({Reduce{{{row, total, Op::Add}}}}, "row2 has the digit column0, which total4 lacks");
  rejects({Reduce{{{half, row, Op::Add}}}}, "row2 is float32, not float16");
  rejects({Reduce{{{total, x, Op::Add}}}}, "x0 is not in registers");
  rejects({Reduce{{{total, row, Op::Subtract}}}}, "subtract cannot fold float32");
  rejects({Reduce{{{half, half, Op::Add}}}}, "add cannot fold float16");
  rejects({Reduce{{{total, row, Op::Add}, {total, scaled, Op::Add}}}}, "another one writes total4");
  rejects({Reduce{{{total, row, Op::Add}, {row, scaled, Op::Add}}}}, "another one writes row2");
}

TEST_F(VerifyTiles, ATileSpansTheWholeClusterOrOneBlock) {
  Layout across;
  across.add_blocks(column, 3);
  EXPECT_THROW(across.add_blocks(column, 3), Error);
  EXPECT_EQ(to_string(across), "{column: 3 blocks}");
  kernel.add_tile("wide", F32, across);
  rejects({}, "wide5 spans 3 blocks, but a cluster has 1");
  kernel.cluster = 3;
  EXPECT_EQ(complaint(), "");
  rejects({Copy{.to = y, .from = total, .to_cluster = true}},
          "at `copy y1[0] of every rank <- total4`: no other block can store to y1");
}

TEST_F(VerifyThreads, OnlyAClusterHasPeersAndOnlyTheirCommonMemoryIsReached) {
  const Move push{s, 0, r, 0, 1, Combine::Replace, at % 2};
  const Block together = {Rendezvous{Rendezvous::Half::Arrive}, Rendezvous{Rendezvous::Half::Wait},
                          push, Barrier{Barrier::Scope::Cluster}};
  for (const Statement& statement : together) rejects({statement}, "the kernel has no clusters");
  kernel.cluster = 2;
  EXPECT_EQ(complaint(together), "");
  rejects({Move{s, 0, r, 0, 1, Combine::Replace, i}}, "i is not in scope");
  rejects({Move{r, 0, s, 0, 1, Combine::Replace, 1}}, "no other block can store to r2");
  kernel.buffers[s].sharing = Sharing::Private;
  rejects({push}, "no other block can store to s1");
  rejects_change([&] { kernel.buffers[r].sharing = Sharing::Private; },
                 "r2 has a rule for sharing, but is not in shared");
  rejects_change([&] { kernel.cluster = 0; }, "a cluster cannot have 0 blocks");
}

class VerifySharing : public VerifyThreads {
 protected:
  void SetUp() override {
    kernel.cluster = 2;
    kernel.register_storage = {{16, 16}};
    a = kernel.add_buffer({.name = "a", .dtype = F32, .size = 4, .alignment = 16, .storage = 0});
    b = kernel.add_buffer({.name = "b", .dtype = U8, .size = 2, .storage = 0});
    over = kernel.add_buffer({"over", F32, Space::Shared, 4, 4, 4});  // the last of it is s[0]
  }

  static Clear use(BufferId id) { return {id, 0, 1}; }
  Move store(BufferId to, std::optional<Index> peer = {}) const {
    return {to, 0, r, 0, 1, Combine::Replace, std::move(peer)};
  }

  BufferId a = 0;
  BufferId b = 0;
  BufferId over = 0;
};

TEST_F(VerifySharing, ARegisterBufferHoldsItsStorageOnEveryPathToItsUses) {
  const std::string lost = "a4 may not hold storage0 here";
  EXPECT_EQ(complaint({Claim{a}, For{i, 4, false, {use(a)}}, For{i, 4, false, {Claim{b}, use(b)}}}),
            "");
  rejects({use(a)}, lost);
  rejects({Claim{a}, Claim{b}, use(a)}, lost);
  rejects({Claim{a}, For{i, 4, false, {use(a), Claim{b}}}}, lost);
  rejects({Claim{a}, If{Guard::less(at, 4), {}, {Claim{b}}}, use(a)}, lost);
  rejects({If{Guard::less(at, 4), {Claim{a}}, {Claim{a}}}, use(a)}, lost);
  rejects({Claim{r}}, "r2 has storage of its own");
}

TEST_F(VerifySharing, StorageSuitsEachOfItsBuffers) {
  rejects_change([&] { kernel.register_storage[0].alignment = 8; },
                 "a4 needs alignment 16, but storage0 has 8");
  rejects_change([&] { kernel.register_storage[0].bytes = 12; },
                 "a4 takes 16 bytes, but storage0 has 12");
  rejects_change([&] { kernel.buffers[a].storage = 1; }, "a4 cannot be in storage1");
  rejects_change([&] { kernel.buffers[s].storage = 0; }, "s1 cannot be in storage0");
}

TEST_F(VerifySharing, SharedBuffersThatOverlapAreKeptApartByABarrier) {
  const Barrier wide{Barrier::Scope::Cluster};
  const std::string unordered = "over6 takes the bytes of s1 with no barrier between";
  EXPECT_EQ(complaint({store(over)}), "");
  rejects({store(s), store(over)}, unordered);
  rejects({store(s), For{i, n, false, {Barrier{}}}, store(over)}, unordered);
  rejects({store(over), Barrier{}, Move{r, 0, s, 0, 1}},
          "s1 is live, but over6 has taken its bytes");
  rejects({For{i, 4, false, {store(s), Barrier{}, store(over), Barrier{}}}}, "s1 is live");
  rejects({store(over, 1)}, "with no cluster barrier between");
  rejects({store(s, 1), Barrier{}, store(over)}, "with no cluster barrier between");
  EXPECT_EQ(complaint({wide, store(over, 1)}), "");
  kernel.buffers[over].offset = 0;
  EXPECT_EQ(complaint({store(over), store(s)}), "");
}

TEST_F(VerifyThreads, QuotesTheStatementAtFault) {
  EXPECT_EQ(complaint(), "");
  EXPECT_EQ(complaint({If{{}, {}, {Write{r, 0, 3}}}}),
            "kernel exchange is malformed at `r2[0] = %3`: the value is bool, not float32");
}

TEST_F(VerifyThreads, RejectsTileStatements) {
  for (const Statement& statement :
       Block{Copy{r, x}, Map{r}, Reduce{}, Let{9, F32, TileElement{r}}}) {
    rejects({statement}, "this belongs to the tile level");
  }
}

TEST_F(VerifyThreads, LocalsAreUniqueAndEndWithTheirBlock) {
  rejects({Write{r, 0, 1}}, "%1 is not in scope");
  rejects({If{{}, {literal(9, F32)}, {Write{r, 0, 9}}}}, "%9 is not in scope");
  rejects({Let{9, F32, Apply{Op::Abs, {9}}}}, "%9 is not in scope");
  rejects({literal(0, F32)}, "%0 is defined twice");
}

TEST_F(VerifyThreads, VariablesEndWithTheirBlockAndAreNotShadowed) {
  EXPECT_EQ(complaint({For{i, 4}, If{{}, {LetIndex{i, 0}}, {LetIndex{i, 1}}}}), "");
  rejects({Move{r, 0, x, i, 1}}, "the variable i is not in scope");
  rejects({For{i, i}}, "i is not in scope");
  rejects({If{Guard::less(i * thread / n, 2)}}, "i is not in scope");
  rejects({LetQuotient{i, i, 0}}, "i is not in scope");
  rejects({For{at, 4}}, "the variable at is already defined");
  rejects({LetIndex{i + 1, 0}}, "is not a variable");
}

TEST_F(VerifyThreads, OnlyUnrolledLoopsIndexRegisters) {
  const Index j = Index::counter("j", 8);
  const std::string reason = "depends on more than unrolled loops";
  EXPECT_EQ(complaint({For{i, 4, true, {LetIndex{j, i * 2}, Clear{r, j, 1}}}}), "");
  rejects({For{i, 4, false, {Clear{r, i, 1}}}}, reason);
  rejects({LetIndex{j, thread % 8}, Write{r, j, 2}}, reason);
  rejects({Let{9, F32, Read{r, n}}}, reason);
  rejects({Move{r, q, x, 0, 1}}, reason);
  rejects({Move{x, 0, r, q, 1}}, reason);
  rejects({For{i, n, true}}, "its extent is not constant");
}

TEST_F(VerifyThreads, RegisterStatementsTakeOnlyRegisters) {
  for (const Statement& statement :
       Block{Let{9, F32, Read{s, 0}}, Write{s, 0, 2}, Clear{s, 0, 1}, KeepPacked{s}}) {
    rejects({statement}, "s1 is not in registers");
  }
  rejects({Clear{r, 0, 0}}, "it clears nothing");
}

TEST_F(VerifyThreads, PrefetchTakesOnlyGlobalMemory) {
  EXPECT_EQ(complaint({Prefetch{x, thread}}), "");
  rejects({Prefetch{s, 0}}, "s1 is not in global memory");
  rejects({Prefetch{99, 0}}, "there is no buffer 99");
}

TEST_F(VerifyThreads, MoveIsOneAlignedAccess) {
  rejects({Move{s, 0, x, 0, 1}}, "exactly one of s1 and x0 must be in registers");
  rejects({Move{bytes, 0, x, 0, 1}}, "x0 is float32, not uint8");
  for (const int count : {0, 3, 8}) {
    rejects({Move{r, 0, x, 0, count}}, text("{} bytes are not a power of two up to 16", count * 4));
  }
  rejects_change([&] { kernel.buffers[x].alignment = 8; },
                 "needs alignment 16, but x0 is aligned to 8");
  rejects_change([&] { kernel.buffers[r].alignment = 1; },
                 "needs alignment 16, but r2 is aligned to 4");
}

TEST_F(VerifyThreads, LetHasTheDTypeOfItsValue) {
  rejects({Let{9, I32, Literal{{F32, 0}}}}, "the value is float32, not int32");
  rejects({Let{9, I32, wf::Test{}}}, "the value is bool, not int32");
  rejects({Let{9, I32, Read{r, 0}}}, "the value is float32, not int32");
  rejects({Let{9, I32, Shuffle{2, 1}}}, "the value is float32, not int32");
  rejects({Let{9, F32, Apply{Op::Less, {2, 2}}}}, "the value is bool, not float32");
  rejects({Let{9, F32, Shuffle{2, 32}}}, "the mask 32 names no other lane");
  rejects({Let{9, F32, ScalarArgument{0}}}, "there is no scalar 0");
  rejects({LetQuotient{i, 0, 1}}, "there is no divisor 1");
}

TEST_F(VerifyThreads, PrimitivesTakeTheirOwnDTypes) {
  const auto apply = [](DType result, Op op, const std::vector<DType>& operands) {
    Block block;
    Apply call{op};
    for (const DType dtype : operands) {
      call.operands.push_back(10 + static_cast<int>(block.size()));
      block.push_back(literal(call.operands.back(), dtype));
    }
    block.push_back(Let{9, result, call});
    return block;
  };
  EXPECT_EQ(complaint(apply(F16, Op::Where, {Bool, F16, F16})), "");
  EXPECT_EQ(complaint(apply(Bool, Op::Maximum, {Bool, Bool})), "");
  EXPECT_EQ(complaint(apply(U16, Op::Bitcast, {BF16})), "");
  rejects(apply(F32, Op::Sum, {F32}), "sum is not an elementwise primitive");
  rejects(apply(F32, Op::Add, {F32}), "add takes 2 operands");
  rejects(apply(F32, Op::Add, {I32, F32}), "an operand is int32, not float32");
  rejects(apply(F16, Op::Add, {F16, F16}), "add does not take float16");
  rejects(apply(Bool, Op::Add, {Bool, Bool}), "add does not take bool");
  rejects(apply(I32, Op::Exp, {I32}), "exp does not take int32");
  rejects(apply(I32, Op::Fma, {I32, I32, I32}), "fma does not take int32");
  rejects(apply(F64, Op::FastExp, {F64}), "fast_exp does not take float64");
  rejects(apply(F32, Op::BitwiseOr, {F32, F32}), "bitwise_or does not take float32");
  rejects(apply(Bool, Op::BitwiseLeftShift, {Bool, Bool}), "does not take bool");
  rejects(apply(F32, Op::Where, {I32, F32, F32}), "the condition is int32, not bool");
  rejects(apply(F32, Op::Where, {Bool, F64, F32}), "an operand is float64, not float32");
  rejects(apply(F32, Op::Bitcast, {I64}), "int64 and float32 differ in size");
}

TEST_F(VerifyThreads, DeclarationsAreConsistent) {
  rejects_change([&] { kernel.block_shape = {8, 5, 1}; }, "40 threads are not whole warps");
  rejects_change([&] { kernel.index_dtype = U32; }, "indices cannot be uint32");
  rejects_change([&] { kernel.blocks = Kernel::block(); }, "block is not in scope");
  rejects_change([&] { kernel.divisors = {thread}; }, "thread is not in scope");
  rejects_change([&] { kernel.buffers[s].name = "x0"; }, "two buffers are named x0");
  rejects_change([&] { kernel.add_buffer({"late", F32, Space::Global}); }, "late4 follows one");
  rejects_change([&] { kernel.buffers[s].alignment = 12; }, "12, is not a power of two");
  rejects_change([&] { kernel.buffers[s].offset = 8; }, "s1 is at byte 8, but needs alignment 16");
  rejects_change([&] { --kernel.shared_bytes; }, "s1 takes bytes 16 to 144 of 143 shared bytes");
}

}  // namespace
}  // namespace wf
