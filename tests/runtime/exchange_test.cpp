// Folds across warps and blocks, from hand-written tiles to results on `sim` and on a GPU.
#include <algorithm>
#include <set>

#include "runtime/cuda/device.h"
#include "runtime/cuda/nvrtc.h"
#include "tests/runtime/tile_kernel.h"

namespace wf {
namespace {

constexpr Unit kRegisters = Unit::Register;
constexpr Unit kThreads = Unit::Lane;
constexpr Unit kBlocks = Unit::Block;

using Parts = std::vector<Part>;
using Scopes = std::vector<Barrier::Scope>;
constexpr auto kBlock = Barrier::Scope::Block;
constexpr auto kCluster = Barrier::Scope::Cluster;

Parts long_row(int cluster) {
  return {{"row", kRegisters, 2}, {"row", kThreads, 96}, {"row", kBlocks, cluster}};
}

Parts columns(int group, int cluster = 1) {
  return {{"v", kRegisters, group},
          {"col", kThreads, 16},
          {"row", kThreads, 16},
          {"row", kBlocks, cluster}};
}

Scopes barriers_of(const Kernel& kernel) {
  Scopes scopes;
  for (const Barrier& barrier : all<Barrier>(kernel)) scopes.push_back(barrier.scope);
  return scopes;
}

TileKernel summing(const Parts& parts, DType dtype = DType::I32) {
  TileKernel k(parts, dtype);
  k.store(0, k.sum(k.load(0), "row"));
  return k;
}

TileKernel summing_in_a_loop(const Parts& parts) {
  TileKernel k(parts);
  k.loop(3, [&](const Index& step) { k.store(step, k.sum(k.load(step), "row")); });
  return k;
}

class Exchange : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const std::string absence = complaint_of([&] {
      if (&device() != &sim_device()) nvrtc_description();
    });
    if (!absence.empty()) GTEST_SKIP() << absence;
    if (device().target().max_cluster == 1) GTEST_SKIP() << "the card has no clusters";
  }

  static Device& device() { return GetParam() == "sim" ? sim_device() : cuda_device(0); }

  template <typename T = int32_t>
  static void expect_sums(const TileKernel& k, int slots = 1) {
    const std::vector<T> data = k.data<T>(slots);
    EXPECT_TRUE(run(lower(k.kernel), data, device()) == k.sums(data, "row")) << to_string(k.layout);
  }
};

INSTANTIATE_TEST_SUITE_P(On, Exchange, testing::Values("sim", "cuda"),
                         [](const auto& test) { return test.param; });

TEST_P(Exchange, ClustersOfEverySizeSumARow) {
  for (int cluster = 2; cluster <= 8; ++cluster) expect_sums(summing(long_row(cluster)));
}

TEST_P(Exchange, ATileWithFewerReplicasThanBlocksReachesThemAll) {
  expect_sums(summing(columns(2, 5)));
  expect_sums(summing({{"col", kThreads, 64}, {"row", kBlocks, 3}}));
}

TEST_P(Exchange, BlocksThatHoldDifferentColumnsFoldApart) {
  const TileKernel k = summing({{"col", kBlocks, 3}, {"row", kThreads, 64}});
  expect_sums(k);
  EXPECT_EQ(barriers_of(lower(k.kernel)), Scopes{kBlock});
}

TEST_P(Exchange, StoresOfEveryWidthReachAPeer) {
  for (const int group : {1, 2, 4, 8, 16}) {
    expect_sums<uint8_t>(summing(columns(group, 2), DType::U8));
  }
  expect_sums<double>(summing(columns(2, 2), DType::F64));
}

TEST_P(Exchange, GroupsOfEverySizeKeepTheirValuesApart) {
  for (int group = 2; group <= 16; ++group) expect_sums(summing(columns(group)));
  expect_sums(summing({{"col", kThreads, 32}, {"col", kRegisters, 4}, {"row", kThreads, 4}}));
  expect_sums(summing({{"v", kRegisters, 3},
                       {"row", kRegisters, 2},
                       {"row", kThreads, 96},
                       {"col", kRegisters, 2}}));
}

TEST_P(Exchange, ALoopMayExchangeInEveryStep) {
  expect_sums(summing_in_a_loop(long_row(3)), 3);
  expect_sums(summing_in_a_loop(columns(4)), 3);
}

TEST_P(Exchange, EveryBlockGetsTheSameBits) {
  const TileKernel k = summing(long_row(7), DType::F32);
  std::vector<float> data = k.data<float>(1);
  for (size_t i = 0; i < data.size(); ++i)
    data[i] = (data[i] - 11) * 1e4F / static_cast<float>(i + 3);
  const std::vector<float> sums = run(lower(k.kernel), data, device());
  EXPECT_EQ(std::set(sums.begin(), sums.end()).size(), TileKernel::kClusters);
}

TEST_P(Exchange, APrefixRunsAlongBlocksOrWarps) {
  for (const Parts& parts :
       {Parts{{"v", kRegisters, 4}, {"col", kThreads, 64}, {"row", kBlocks, 5}},
        Parts{{"v", kRegisters, 4},
              {"col", kThreads, 32},
              {"row", kThreads, 3},
              {"col", kBlocks, 2}}}) {
    TileKernel k(parts);
    const Prefix prefix{k.tile(k.layout), k.tile(without(k.layout, "row")), k.load(0), Op::Add};
    k.kernel.body.emplace_back(prefix);
    k.store(0, prefix.to);
    k.store(1, prefix.total);
    const std::vector<int32_t> data = k.data<int32_t>(2);
    std::vector<int32_t> expected(data.size());
    std::vector<int32_t> totals(k.slot_size());
    for (int64_t i = 0; i < k.slot_size(); ++i) {
      expected[i] = totals[k.group_of(i, "row")];
      totals[k.group_of(i, "row")] += data[i];
    }
    for (int64_t i = 0; i < k.slot_size(); ++i)
      expected[k.slot_size() + i] = totals[k.group_of(i, "row")];
    EXPECT_TRUE(run(lower(k.kernel), data, device()) == expected) << to_string(k.layout);
  }
}

TEST_P(Exchange, IndicesAndGuardsSeeTheRank) {
  TileKernel k({{"row", kThreads, 32}, {"row", kBlocks, 3}}, DType::I64);
  const Index row = k.layout.axes()[0];
  const BufferId positions = k.tile(k.layout);
  k.kernel.body = {Map{positions, {{0, DType::I64, IndexValue{row}}}},
                   Copy{TileKernel::kData, positions, k.start_of(0) + row, Guard::less(row, 70)}};
  const std::vector<int64_t> got = run(lower(k.kernel), std::vector<int64_t>(192, -1), device());
  for (int i = 0; i < 192; ++i) EXPECT_EQ(got[i], i % 96 < 70 ? i % 96 : -1);
}

// Every block loads the element, so rank 0 may overwrite it only after a cluster barrier.
TEST_P(Exchange, RankZeroAloneStoresATileThatAllHold) {
  TileKernel k({{"col", kThreads, 32}, {"row", kBlocks, 4}});
  const BufferId common = k.tile(without(k.layout, "row"));
  const Index address = k.start_of(0) + k.layout.axes()[0];
  k.kernel.body = {Copy{common, TileKernel::kData, address},
                   Copy{TileKernel::kData, common, address, {}, {}, Combine::Add}};
  const Kernel kernel = lower(k.kernel);
  EXPECT_EQ(barriers_of(kernel), Scopes{kCluster});
  const std::vector<int32_t> got = run(kernel, std::vector<int32_t>(256, 3), device());
  for (int i = 0; i < 256; ++i) EXPECT_EQ(got[i], i % 128 < 32 ? 6 : 3);
}

TEST_P(Exchange, APrivateBufferNeedsNoBarrierAndMayBeLarge) {
  TileKernel k(long_row(2));
  const int64_t size = 192;
  const BufferId parked = k.kernel.add_shared("parked", DType::I32, 100 * size);
  k.kernel.buffers[parked].sharing = Sharing::Private;
  const Index place =
      k.layout.keep([](const Digit& digit) { return digit.unit != kBlocks; }).number();
  k.loop(3, [&](const Index& step) {
    const BufferId loaded = k.load(step);
    k.kernel.body.emplace_back(Copy{parked, loaded, (99 - step) * size + place});
  });
  k.loop(3, [&](const Index& step) {
    const BufferId back = k.tile(k.layout);
    k.kernel.body.emplace_back(Copy{back, parked, (99 - step) * size + place});
    k.store(2 - step, back);
  });
  const Kernel kernel = lower(k.kernel);
  EXPECT_EQ(barriers_of(kernel), Scopes{});
  const std::vector<int32_t> data = k.data<int32_t>(3);
  const std::vector<int32_t> got = run(kernel, data, device());
  EXPECT_TRUE(std::equal(data.begin(), data.begin() + k.slot_size(), got.end() - k.slot_size()));
}

TEST(ExchangeShape, AllFoldsOfAReduceShareTheWidestBarrier) {
  TileKernel k({{"v", kRegisters, 4}, {"col", kThreads, 64}, {"row", kBlocks, 2}});
  const BufferId x = k.load(0);
  Reduce reduce;
  for (const Layout& kept : {without(k.layout, "col"), without(k.layout, "row"), Layout{}}) {
    reduce.folds.push_back({k.tile(kept), x, Op::Add});
  }
  k.kernel.body.emplace_back(reduce);
  const Kernel kernel = lower(k.kernel);
  EXPECT_EQ(barriers_of(kernel), Scopes{kCluster});
  EXPECT_NO_THROW(run(kernel, k.data<int32_t>(1)));
}

// Of the stores to shared memory, and then of the loads.
std::vector<int> exchanged_bytes(const Kernel& kernel) {
  std::vector<int> bytes;
  for (const Move& move : all<Move>(kernel)) {
    if (move.to == TileKernel::kData || move.from == TileKernel::kData) continue;
    bytes.push_back(move.count * size_of(kernel.buffers[move.to].dtype));
  }
  return bytes;
}

TEST(ExchangeShape, AGroupMovesInVectorsBothWays) {
  const std::vector<std::pair<Parts, std::vector<int>>> cases = {
      {columns(1), {4, 16}},
      {columns(2), {8, 16}},
      {columns(6), {8, 16}},
      {columns(8), {16, 16}},
      {columns(12, 3), {16, 16}},
      {{{"col", kThreads, 32}, {"col", kRegisters, 4}, {"row", kThreads, 4}}, {16, 16}},
      {{{"v", kRegisters, 2}, {"row", kThreads, 96}, {"col", kRegisters, 2}}, {16, 16}},
      {{{"v", kRegisters, 3}, {"row", kThreads, 96}, {"col", kRegisters, 4}}, {16, 16}},
  };
  for (const auto& [parts, bytes] : cases) {
    const Kernel kernel = lower(summing(parts).kernel);
    EXPECT_EQ(exchanged_bytes(kernel), bytes) << to_string(kernel);
    EXPECT_EQ(barriers_of(kernel).size(), 1);
  }
}

TEST(ExchangeShape, OnlyAFoldAcrossThreadsEndsAPhase) {
  const auto lowered = [](const std::string& axis) {
    TileKernel k({{"v", kRegisters, 4}, {"col", kThreads, 32}, {"row", kThreads, 2}}, DType::U8);
    k.loop(2, [&](const Index& step) {
      const BufferId x = k.load(step);
      k.map(x, Op::Add, x, k.sum(k.map(k.tile(k.layout), Op::Multiply, x, x), axis));
    });
    return to_string(lower(k.kernel));
  };
  for (const char* cost : {"keep_packed", "shuffle", "barrier"}) {
    EXPECT_PRED_FORMAT2(testing::IsNotSubstring, cost, lowered("v"));
  }
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "keep_packed", lowered("col"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "keep_packed", lowered("row"));
}

TEST(ExchangeMutation, EveryClusterBarrierAndTheRendezvousAreNeeded) {
  const TileKernel k = summing_in_a_loop(long_row(2));
  const Kernel sound = lower(k.kernel);
  ASSERT_EQ(barriers_of(sound), Scopes(2, kCluster));
  const auto loop = std::ranges::find_if(sound.body, [](const Statement& statement) {
    return std::holds_alternative<For>(statement.kind());
  });
  const Block& steps = std::get<For>(loop->kind()).body;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (!std::holds_alternative<Barrier>(steps[i].kind())) continue;
    Kernel narrowed = sound;
    std::get<For>(narrowed.body[loop - sound.body.begin()].kind()).body[i] = Barrier{};
    EXPECT_SAYS(run(narrowed, k.data<int32_t>(3)), "with no cluster barrier between");
  }

  Kernel hasty = lower(summing(long_row(2)).kernel);
  EXPECT_EQ(std::erase_if(hasty.body,
                          [](const Statement& statement) {
                            return std::holds_alternative<Rendezvous>(statement.kind());
                          }),
            2);
  EXPECT_SAYS(run(hasty, k.data<int32_t>(1)), "may not have started");
}

TEST(ExchangeMutation, AKernelDoesNotEndWithAStoreOnItsWay) {
  TileKernel k(long_row(2));
  const BufferId box = k.kernel.add_shared("box", DType::I32, k.layout.size());
  const BufferId x = k.load(0);
  k.kernel.body.emplace_back(
      Copy{.to = box, .from = x, .address = k.layout.number(), .to_cluster = true});
  Kernel kernel = lower(k.kernel);
  EXPECT_NO_THROW(run(kernel, k.data<int32_t>(1)));
  kernel.body.pop_back();
  EXPECT_SAYS(run(kernel, k.data<int32_t>(1)), "may have exited");
}

}  // namespace
}  // namespace wf
