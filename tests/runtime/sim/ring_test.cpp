// Whole protocols of circular buffering: each gives the right sums, and each break of one is found.
#include "tests/runtime/sim/async_fixture.h"

namespace wf {
namespace {

using enum DType;

enum class Flaw { None, NoWait, FlippedParity, NoRelease, EarlyRelease, NoFence };

// Item i is row i of a matrix, and consumer c sums column 127 - c % 128. Mbarrier j says that slot
// j is full, and mbarrier 4 + j that it is empty.
class SimRing : public SimAsyncFixture {
 protected:
  static constexpr int kWidth = 128;

  void SetUp() override {
    SimAsyncFixture::SetUp();
    total = registers(I32);
    staged = registers(I32);
    thread = set_threads(kWidth);
    blocks = 2;
    kernel.tensor_maps = {{x, 0, {{kWidth, 1, 32}, {16, kWidth, 1}}}};
    arguments.insert(arguments.end(), {0, kWidth, 1, 16, kWidth});
  }

  Index slot(const Index& item) const { return item % stages; }
  Index place(const Index& item, const Index& column) const { return slot(item) * kWidth + column; }
  static Index column_of(const Index& consumer) { return kWidth - 1 - consumer % kWidth; }
  Index step_counter() { return Index::counter("i" + std::to_string(loops++), 16); }

  Block set_up_ring(int filling, int emptying) const {
    return set_up({filling, filling, filling, filling, emptying, emptying, emptying, emptying});
  }

  Block add_column(const Index& item, const Index& consumer) {
    Block block = {read(place(item, column_of(consumer)))};
    const std::vector<LocalId> both = {let(block, I32, Read{r, 0}),
                                       let(block, I32, Read{total, 0})};
    const LocalId sum = let(block, I32, Apply{Op::Add, both});
    return block + Block{Write{total, 0, sum}};
  }

  Block consume(const Index& item, const Index& consumer, const Statement& release) {
    Block block;
    const int flip = flaw == Flaw::FlippedParity ? 1 : 0;
    if (flaw != Flaw::NoWait) block.push_back(await((item / stages + flip) % 2, slot(item)));
    if (flaw == Flaw::EarlyRelease) return block + Block{release} + add_column(item, consumer);
    return block + add_column(item, consumer) + Block{release};
  }

  Block await_release(const Index& item) const {
    if (flaw == Flaw::NoRelease) return {};
    const Index freed = item - prefetch - 1 + 2 * stages;
    return {await(freed / stages % 2, 4 + slot(freed))};
  }

  // 32 columns, of which the issuer's number says which, and whether they come as a box.
  Block issue(const Index& item, int issuer) const {
    const Mbarrier full{m, slot(item)};
    const Index to = place(item, 32 * issuer);
    const Block fence = flaw == Flaw::NoFence ? Block{} : Block{ProxyFence{}};
    return fence + Block{ExpectBytes{full, 128},
                         issuer % 2 == 0
                             ? Statement(BulkMove{s, to, x, item * kWidth + 32 * issuer, 32, full})
                             : Statement(TensorMove{s, to, 0, {32 * issuer, item}, full}),
                         Arrive{full}};
  }

  Move store_total(const Index& consumer) const {
    return {y, Kernel::block() * 512 + consumer, total, 0, 1};
  }

  void build_async_moves() {
    const auto start = [&](const Index& item) {
      const Index column = column_of(thread);
      return Block{If{Guard::less(item, items),
                      {AsyncMove{s, place(item, column), x, item * kWidth + column, 1}}},
                   CommitMoves{}};
    };
    const Index ahead = step_counter();
    const Index i = step_counter();
    const int pending = flaw == Flaw::NoWait ? prefetch + 1 : prefetch;
    kernel.body = {Clear{total, 0, 1}, For{ahead, prefetch, false, start(ahead)},
                   For{i, items, false,
                       start(i + prefetch) + Block{AwaitMoves{pending}} + add_column(i, thread)},
                   AwaitMoves{0}, store_total(thread)};
  }

  void build_pipeline(SlotRelease release) {
    const bool by_mbarrier = release == SlotRelease::Mbarrier;
    const auto start = [&](const Index& item) {
      Block block;
      for (int warp = 0; warp < 4; ++warp) {
        const Block wait = by_mbarrier ? await_release(item) : Block{};
        block.push_back(only(thread / 32, warp, {Elect{wait + issue(item, warp)}}));
      }
      return Block{If{Guard::less(item, items), block}};
    };
    const Index ahead = step_counter();
    const Index i = step_counter();
    const Statement done = by_mbarrier ? Statement(arrive(4 + slot(i))) : Statement(Barrier{});
    kernel.body = set_up_ring(4, kWidth) +
                  Block{Clear{total, 0, 1}, For{ahead, prefetch, false, start(ahead)},
                        For{i, items, false, start(i + prefetch) + consume(i, thread, done)},
                        store_total(thread)};
  }

  // The first 32 columns come by the engine, the next 32 through registers, the rest by AsyncMoves.
  void build_roles(const Guard& is_async, const Index& loader, const Index& consumer, bool elects,
                   const Block& exchange = {}) {
    const Index i = step_counter();
    const Block engine = await_release(i) + issue(i, 0);
    const Index from = i * kWidth + loader;
    const Block plain = {Move{staged, 0, x, from, 1}, Move{s, place(i, loader), staged, 0, 1},
                         arrive(slot(i))};
    const Block async = {AsyncMove{s, place(i, loader), x, from, 1},
                         Arrive{{m, slot(i)}, Arrive::After::AsyncMoves}};
    const If load{Guard::less(loader, 32),
                  {elects ? Statement(Elect{engine}) : Statement(only(loader % 32, 0, engine))},
                  await_release(i) + Block{If{Guard::less(loader, 64), plain, async}}};
    const Index j = step_counter();
    kernel.body =
        set_up_ring(1 + 96, kernel.threads() - kWidth) +
        Block{Roles{is_async,
                    {For{i, items, false, {load}}, CommitMoves{}, AwaitMoves{0}},
                    {Clear{total, 0, 1},
                     For{j, items, false, consume(j, consumer, arrive(4 + slot(j))) + exchange},
                     store_total(consumer)}}};
  }

  void build_separate_roles(const Block& exchange = {}) {
    thread = set_threads(256);
    build_roles(Guard::at_least(thread, 128), thread - 128, thread, true, exchange);
  }

  void build_interleaved_roles() {
    kernel.block_shape = {40, 16, 1};
    thread = kernel.thread();
    build_roles(Guard::at_least(thread % 40, 32), thread / 40 * 8 + thread % 40 - 32,
                thread / 40 * 32 + thread % 40, false);
  }

  template <typename Build>
  void expect_sums(int consumers, Build build) {
    const std::vector<std::array<int, 3>> shapes = {{1, 0, 3}, {2, 1, 7},  {3, 2, 1},
                                                    {3, 2, 0}, {4, 1, 13}, {4, 3, 13}};
    for (const std::array<int, 3>& shape : shapes) {
      SCOPED_TRACE(testing::PrintToString(shape));
      std::tie(stages, prefetch, items) = std::tuple_cat(shape);
      build();
      std::ranges::fill(output, -1);
      expect_no_fault();
      for (int c = 0; c < consumers; ++c) {
        const int sum = kWidth * items * (items - 1) / 2 + items * (kWidth - 1 - c % kWidth);
        ASSERT_EQ(output[c], sum) << c;
        ASSERT_EQ(output[512 + c], sum) << c;
      }
    }
  }

  template <typename Build>
  void expect_flaws_found(std::initializer_list<Flaw> flaws, Build build) {
    for (const Flaw each : flaws) {
      SCOPED_TRACE(static_cast<int>(each));
      flaw = each;
      build();
      if (flaw == Flaw::NoFence) {
        expect_fault({"no proxy fence"});
      } else if (flaw == Flaw::EarlyRelease) {
        expect_fault({"race in shared memory"});
      } else {
        expect_one_of({"race in shared memory", "lapped waiter", "too many arrivals",
                       "unexpected bytes", "deadlock"});
      }
    }
  }

  static constexpr std::initializer_list<Flaw> kAllFlaws = {
      Flaw::NoWait, Flaw::FlippedParity, Flaw::NoRelease, Flaw::EarlyRelease, Flaw::NoFence};

  int stages = 3;
  int prefetch = 2;
  int items = 7;
  Flaw flaw = Flaw::None;
  int loops = 0;
  BufferId total = 0;
  BufferId staged = 0;
};

TEST_F(SimRing, PipelinedAsyncMoves) {
  expect_sums(128, [&] { build_async_moves(); });
}

TEST_F(SimRing, PipelinedAsyncMovesThatWaitForOneGroupTooFew) {
  flaw = Flaw::NoWait;
  build_async_moves();
  expect_fault({"race in shared memory", "no wait for that load"});
}

TEST_F(SimRing, PipelinedEngineLoadsReleasedByABarrier) {
  expect_sums(128, [&] { build_pipeline(SlotRelease::BlockSync); });
}

TEST_F(SimRing, PipelinedEngineLoadsReleasedByAnMbarrier) {
  expect_sums(128, [&] { build_pipeline(SlotRelease::Mbarrier); });
}

TEST_F(SimRing, PipelinedEngineLoadsInACluster) {
  kernel.cluster = 2;
  expect_sums(128, [&] {
    build_pipeline(SlotRelease::Mbarrier);
    kernel.body = Block{Rendezvous{Rendezvous::Half::Arrive}} + kernel.body +
                  Block{Rendezvous{Rendezvous::Half::Wait}, Barrier{Barrier::Scope::Cluster}};
  });
}

TEST_F(SimRing, FlawsOfAPipeline) {
  expect_flaws_found(kAllFlaws, [&] { build_pipeline(SlotRelease::Mbarrier); });
  expect_flaws_found({Flaw::NoWait, Flaw::FlippedParity, Flaw::EarlyRelease, Flaw::NoFence},
                     [&] { build_pipeline(SlotRelease::BlockSync); });
}

TEST_F(SimRing, RolesInWarpsOfTheirOwnWithHalvesThatDriftApart) {
  const BufferId partial = shared(I32, 128, kernel.shared_bytes, 4);
  thread = set_threads(256);
  const NamedBarrier half{2 + thread / 64, 64};
  const Block exchange = {Move{partial, thread, total, 0, 1}, half,
                          Move{r, 0, partial, thread / 64 * 64 + 63 - thread % 64, 1}, half};
  expect_sums(128, [&] { build_separate_roles(exchange); });
}

TEST_F(SimRing, RolesThatShareWarps) {
  expect_sums(512, [&] { build_interleaved_roles(); });
}

TEST_F(SimRing, FlawsOfRoles) {
  expect_flaws_found(kAllFlaws, [&] { build_separate_roles(); });
  expect_flaws_found(kAllFlaws, [&] { build_interleaved_roles(); });
}

}  // namespace
}  // namespace wf
