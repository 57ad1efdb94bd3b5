// Alignment and reuse. Each test shows what the pass assigns, and that the verifier and `sim` each
// object when that is spoiled.
#include "core/codegen/cuda.h"
#include "core/kernel/verify.h"
#include "runtime/cuda/nvrtc.h"
#include "tests/runtime/tile_kernel.h"

namespace wf {
namespace {

const std::vector<Part> kColumns = {
    {"v", Unit::Register, 4}, {"col", Unit::Lane, 32}, {"row", Unit::Lane, 4}};

std::vector<BufferId> shared_buffers(const Kernel& kernel) {
  std::vector<BufferId> found;
  for (BufferId id = 0; id < std::ssize(kernel.buffers); ++id) {
    if (kernel.buffers[id].space == Space::Shared) found.push_back(id);
  }
  return found;
}

RegisterStorage& storage_of(Kernel& kernel, BufferId id) {
  return kernel.register_storage.at(kernel.buffers[id].storage.value_or(-1));
}

void expect_objections(const TileKernel& k, const Kernel& spoiled, const std::string& verifier,
                       const std::string& sim) {
  EXPECT_SAYS(verify(spoiled, Level::Thread), verifier);
  EXPECT_SAYS(run(spoiled, k.data<int32_t>(4)), sim);
}

TEST(Storage, AGroupedReductionsInputIsAlignedForItsVectors) {
  TileKernel k(kColumns);
  const BufferId x = k.load(0);
  k.store(0, k.sum(k.map(k.tile(k.layout), Op::Maximum, x, x), "row"));
  const Kernel sound = lower(k.kernel);
  EXPECT_TRUE(run(sound, k.data<int32_t>(1)) == k.sums(k.data<int32_t>(1), "row"));

  // No global access touches these, so the exchange alone is what aligns them.
  const BufferId exchange = shared_buffers(sound).at(0);
  std::vector<BufferId> ends = {exchange};
  for (const Move& move : all<Move>(sound)) {
    if (move.to == exchange) ends.push_back(move.from);
    if (move.from == exchange) ends.push_back(move.to);
  }
  ASSERT_EQ(ends.size(), 3);
  for (const BufferId id : ends) {
    EXPECT_EQ(sound.buffers[id].alignment, 16) << sound.buffers[id].name;
    Kernel spoiled = sound;
    spoiled.buffers[id].alignment = 4;
    expect_objections(k, spoiled, "is aligned to 4", "misaligned");
  }
}

TEST(Storage, ItIsAlignedForTheWidestOfItsBuffersWhicheverComesFirst) {
  for (const bool narrow_first : {true, false}) {
    TileKernel k(kColumns);
    const BufferId narrow = k.kernel.add_tile("narrow", DType::Bool, k.layout);
    const Map fill{narrow, {{100, DType::Bool, Literal{{DType::Bool, 1}}}}};
    const BufferId wide = k.load(0);
    k.kernel.body.emplace_back(Copy{TileKernel::kData, wide, k.start_of(1) + k.layout.number()});
    k.kernel.body.insert(narrow_first ? k.kernel.body.begin() : k.kernel.body.end(), fill);

    Kernel kernel = lower(k.kernel);
    ASSERT_EQ(kernel.register_storage.size(), 1);
    EXPECT_EQ(storage_of(kernel, narrow).alignment, 16);
    EXPECT_EQ(storage_of(kernel, narrow).bytes, 16);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "Storage<16, 16> storage_0;", print_cuda(kernel));
    EXPECT_NO_THROW(run(kernel, k.data<int32_t>(2)));
    storage_of(kernel, wide).alignment = kernel.buffers[narrow].alignment;
    expect_objections(k, kernel, "needs alignment 16, but storage0 has 1", "misaligned");
  }
}

// An odd number of bytes lies at the bottom throughout. Above them come bytes, and then vectors.
TEST(Storage, ASharedBufferInAnothersBytesKeepsItsOwnAlignment) {
  TileKernel k(kColumns);
  const BufferId byte = k.kernel.add_tile("byte", DType::U8, {});
  const BufferId lasting = k.kernel.add_shared("lasting", DType::U8, 4099);
  const BufferId early = k.kernel.add_shared("early", DType::U8, 3001);
  k.kernel.body = {Map{byte, {{100, DType::U8, Literal{{DType::U8, 7}}}}}, Copy{lasting, byte},
                   Copy{early, byte}, Barrier{}};
  k.store(0, k.sum(k.load(0), "row"));
  k.kernel.body.emplace_back(Copy{byte, lasting});

  Kernel kernel = lower(k.kernel);
  Buffer& exchange = kernel.buffers[shared_buffers(kernel).at(2)];
  EXPECT_EQ(kernel.buffers[early].offset, 4099);
  EXPECT_EQ(exchange.offset, 4112);
  EXPECT_EQ(kernel.shared_bytes, 4099 + 3001 + 4);  // and on to a multiple of 16
  EXPECT_TRUE(run(kernel, k.data<int32_t>(1)) == k.sums(k.data<int32_t>(1), "row"));
  exchange.offset = 4100;
  expect_objections(k, kernel, "needs alignment 16", "misaligned");
}

TEST(Storage, ATotalKeepsItsRegistersWhileEachStepsTilesShareTheirs) {
  TileKernel k(kColumns);
  const BufferId total = k.load(0);
  BufferId first = 0;
  BufferId second = 0;
  k.loop(2, [&](const Index& step) {
    k.map(total, Op::Add, total, first = k.load(step + 1));
    second = k.load(3);
    k.store(3, second);
  });
  k.store(0, total);

  Kernel kernel = lower(k.kernel);
  EXPECT_EQ(kernel.buffers[first].storage, kernel.buffers[second].storage);
  const std::vector<int32_t> data = k.data<int32_t>(4);
  const std::vector<int32_t> got = run(kernel, data);
  const int64_t n = k.slot_size();
  for (int64_t i = 0; i < n; ++i) ASSERT_EQ(got[i], data[i] + data[n + i] + data[2 * n + i]);
  kernel.buffers[second].storage = kernel.buffers[total].storage;
  expect_objections(k, kernel, "may not hold storage", "has taken its place");
}

TileKernel summing_thrice(const std::vector<Part>& parts) {
  TileKernel k(parts);
  for (int slot = 0; slot < 3; ++slot) k.store(slot, k.sum(k.load(slot), "row"));
  return k;
}

// The second exchange is written before any barrier follows the reads of the first.
TEST(Storage, EveryOtherExchangeSharesBytes) {
  for (const int cluster : {1, 3}) {
    const TileKernel k = summing_thrice({{"row", Unit::Lane, 64}, {"row", Unit::Block, cluster}});
    Kernel kernel = lower(k.kernel);
    const std::vector<BufferId> ids = shared_buffers(kernel);
    EXPECT_EQ(kernel.buffers[ids[0]].offset, kernel.buffers[ids[2]].offset);
    EXPECT_EQ(kernel.shared_bytes, 2 * kernel.buffers[ids[0]].bytes());
    EXPECT_EQ(all<Barrier>(kernel).size(), 3);
    EXPECT_TRUE(run(kernel, k.data<int32_t>(3)) == k.sums(k.data<int32_t>(3), "row"));
    kernel.buffers[ids[1]].offset = kernel.buffers[ids[0]].offset;
    expect_objections(k, kernel, "barrier between", cluster == 1 ? "race" : "no cluster barrier");
  }
}

TEST(Storage, ABlockBarrierDoesNotFreeBytesForAPeer) {
  TileKernel k({{"col", Unit::Lane, 64}, {"row", Unit::Block, 2}});
  const BufferId by_block = k.sum(k.load(0), "col");
  k.kernel.body.emplace_back(Barrier{});
  k.store(0, k.sum(by_block, "row"));
  Kernel kernel = lower(k.kernel);
  EXPECT_NO_THROW(run(kernel, k.data<int32_t>(1)));
  for (const BufferId id : shared_buffers(kernel)) kernel.buffers[id].offset = 0;
  expect_objections(k, kernel, "no cluster barrier between", "no cluster barrier between");
}

TEST(Storage, ASharedBufferThatIsReadLaterKeepsItsBytes) {
  TileKernel k(kColumns);
  const BufferId parked = k.kernel.add_shared("parked", DType::I32, k.layout.size());
  k.kernel.buffers[parked].sharing = Sharing::Private;
  const BufferId x = k.load(0);
  k.kernel.body.emplace_back(Copy{parked, x, k.layout.number()});
  k.kernel.body.emplace_back(Barrier{});
  k.store(1, k.sum(k.load(1), "row"));
  k.kernel.body.emplace_back(Copy{x, parked, k.layout.number()});
  Kernel kernel = lower(k.kernel);
  EXPECT_NO_THROW(run(kernel, k.data<int32_t>(2)));
  kernel.buffers[shared_buffers(kernel).at(1)].offset = kernel.buffers[parked].offset;
  expect_objections(k, kernel, "parked1 is live", "reused storage: reads parked1");
}

TEST(Storage, WhatIsSharedStaysInRegistersOnTheGpu) {
  const std::string absence = complaint_of(nvrtc_description);
  if (!absence.empty()) GTEST_SKIP() << absence;
  TileKernel k({{"v", Unit::Register, 16}, {"row", Unit::Lane, 64}, {"row", Unit::Block, 2}},
               DType::U8);
  const BufferId x = k.load(0);
  k.store(0, k.map(x, Op::Add, x, k.sum(k.map(k.tile(k.layout), Op::Multiply, x, x), "row")));
  const Kernel kernel = lower(k.kernel);
  ASSERT_FALSE(all<KeepPacked>(kernel).empty());
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, ".local",
                      compile_for_report(print_cuda(kernel), named_target("sm_90a")).ptx);
}

}  // namespace
}  // namespace wf
