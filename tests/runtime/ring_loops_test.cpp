// Buffered loops that no schedule makes: those that take no step, and rings within rings.
#include "core/codegen/cuda.h"
#include "runtime/cuda/device.h"
#include "runtime/cuda/nvrtc.h"
#include "tests/runtime/ring_launch.h"
#include "tests/runtime/tile_kernel.h"

namespace wf {
namespace {

constexpr int kBlocks = 2;
constexpr int64_t kThreads = 64;
constexpr int64_t kVector = 4;
constexpr int64_t kTile = kThreads * kVector;
constexpr int64_t kMostSteps = 8;
constexpr int kStages = 3;

const Index kOuterCount = Index::variable("outer_count", {0, kMostSteps});
const Index kInnerCount = Index::variable("inner_count", {0, kMostSteps});

// Each block folds tiles into `hash = 3 * hash + tile`, which shows any that comes out of turn. A
// step of the outer loop takes its tile before the inner loop and again after it.
class Nest {
 public:
  static constexpr BufferId kOuter = 0;
  static constexpr BufferId kInner = 1;
  static constexpr BufferId kHashes = 2;
  static constexpr int64_t kRows = kBlocks * kMostSteps * kMostSteps;

  Nest() {
    layout_.add_registers(within_, kVector);
    layout_.add_threads(vector_, kThreads);
    kernel_ = {.name = "nest", .sizes = {kOuterCount, kInnerCount}, .blocks = kBlocks};
    kernel_.block_shape[0] = kThreads;
    for (const char* name : {"outer", "inner", "hashes"}) {
      kernel_.add_buffer({name, DType::U32, Space::Global, 0, kMaxAccessBytes});
    }
    hash_ = kernel_.add_tile("hash", DType::U32, layout_);
  }

  // Without `inner`, there is no inner loop.
  Kernel lowered(const RingPlan& outer, const std::optional<RingPlan>& inner,
                 const Index& outer_count = kOuterCount, const Index& inner_count = kInnerCount) {
    const Index outer_row = Kernel::block() * kMostSteps + outer_step;
    const Copy load = stream(kOuter, outer_row);
    Block body = {load, fold(load.to)};
    if (inner) {
      const Index step = Index::counter("j", kMostSteps);
      const Copy inner_load = stream(kInner, outer_row * kMostSteps + step);
      body.emplace_back(For{step, inner_count, false, {inner_load, fold(inner_load.to)}, inner});
    }
    body.emplace_back(fold(load.to));
    const Index own = address_of(Kernel::block());
    kernel_.body = {Copy{hash_, kHashes, own}, For{outer_step, outer_count, false, body, outer},
                    Copy{kHashes, hash_, own}};
    return lower(kernel_);
  }

  const Index outer_step = Index::counter("i", kMostSteps);

 private:
  Index address_of(const Index& row) const { return row * kTile + vector_ * kVector + within_; }

  Copy stream(BufferId tensor, const Index& row) {
    Copy copy{kernel_.add_tile("loaded", DType::U32, layout_), tensor, address_of(row)};
    copy.streams = true;
    copy.window = Window{0, {{kTile, 1, 0, kTile}, {kRows, kTile, row, 1}}};
    return copy;
  }

  Map fold(BufferId tile) {
    const LocalId first = std::exchange(local_, local_ + 5);
    return {hash_,
            {{first, DType::U32, TileElement{hash_}},
             {first + 1, DType::U32, TileElement{tile}},
             {first + 2, DType::U32, Literal{Scalar::from_int(DType::U32, 3)}},
             {first + 3, DType::U32, Apply{Op::Multiply, {first, first + 2}}},
             {first + 4, DType::U32, Apply{Op::Add, {first + 3, first + 1}}}}};
  }

  const Index within_ = Index::counter("v", kVector);
  const Index vector_ = Index::counter("item", kThreads);
  Layout layout_;
  Kernel kernel_;
  BufferId hash_;
  LocalId local_ = 0;
};

const std::vector<Words>& tensors() {
  static const std::vector<Words> kTensors = {scrambled(Nest::kRows * kTile, 1),
                                              scrambled(Nest::kRows * kTile, 2),
                                              scrambled(kBlocks * kTile, 3)};
  return kTensors;
}

Words hashes_after(int64_t outer_count, int64_t inner_count) {
  Words hashes = tensors()[Nest::kHashes];
  for (int64_t block = 0; block < kBlocks; ++block) {
    const auto fold = [hash = &hashes[block * kTile]](BufferId tensor, int64_t row) {
      const uint32_t* tile = &tensors()[tensor][row * kTile];
      for (int64_t i = 0; i < kTile; ++i) hash[i] = 3 * hash[i] + tile[i];
    };
    for (int64_t row = block * kMostSteps; row < block * kMostSteps + outer_count; ++row) {
      fold(Nest::kOuter, row);
      for (int64_t j = 0; j < inner_count; ++j) fold(Nest::kInner, row * kMostSteps + j);
      fold(Nest::kOuter, row);
    }
  }
  return hashes;
}

std::string describe(const RingPlan& plan) {
  return text("{} load {}, {} of {} ahead, cached {}, tail {}, release {}",
              plan.buffering == Buffering::Pipelined ? "pipelined" : "specialized",
              static_cast<int>(plan.load), plan.prefetch, plan.stages,
              static_cast<int>(plan.cache_in_registers), static_cast<int>(plan.tail),
              static_cast<int>(plan.slot_release));
}

// Every load kind, with every tail and release that it has a use for.
std::vector<RingPlan> plans_of(Buffering buffering) {
  std::vector<RingPlan> plans;
  for (const LoadKind load : {LoadKind::Plain, LoadKind::CpAsync, LoadKind::Bulk, LoadKind::Tma}) {
    RingPlan plan{buffering, load, kStages, kStages - 1};
    if (buffering == Buffering::WarpSpecialized) {
      plans.push_back(plan);
      continue;
    }
    for (const Tail tail : {Tail::Epilogue, Tail::Predicated}) {
      plan.tail = tail;
      RingPlan other = plan;
      other.cache_in_registers = load == LoadKind::Plain;
      other.slot_release = SlotRelease::Mbarrier;
      plans.push_back(plan);
      if (load != LoadKind::CpAsync) plans.push_back(other);
    }
  }
  return plans;
}

class RingLoops : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const std::string absence = complaint_of([&] {
      if (&device() != &sim_device()) nvrtc_description();
    });
    if (!absence.empty()) GTEST_SKIP() << absence;
    if (device().target().capability < 90) GTEST_SKIP() << "the card has no copy engine";
  }

  static Device& device() { return GetParam() == "sim" ? sim_device() : cuda_device(0); }

  void expect_hashes(const RingLauncher& launcher, int64_t outer, int64_t inner) {
    Words hashes;
    EXPECT_EQ(complaint_of([&] { hashes = launcher.run({outer, inner}, tensors(), seed_++); }), "");
    EXPECT_TRUE(hashes == hashes_after(outer, inner)) << outer << " x " << inner << " steps";
  }

  // Each inner plan meets `partners` outer ones, with stages and distances that vary.
  void expect_nests(Buffering outer_form, Buffering inner_form, size_t partners) {
    const std::vector<RingPlan> outers = plans_of(outer_form);
    int turn = 0;
    for (RingPlan inner : plans_of(inner_form)) {
      for (size_t i = 0; i < partners; ++i, ++turn) {
        RingPlan outer = outers[turn * 5 % outers.size()];
        outer.stages = 2 + turn % 2;
        outer.prefetch = (1 + turn / 2) % outer.stages;
        outer.cache_in_registers = outer.cache_in_registers || turn % 3 == 1;
        inner.prefetch = kStages - 1 - turn % 5 / 2;
        SCOPED_TRACE(describe(inner) + ", within " + describe(outer));
        const RingLauncher launcher(Nest().lowered(outer, inner), device());
        for (const int count : {0, 1, kStages - 1, kStages, kStages + 1, 2 * kStages + 1}) {
          expect_hashes(launcher, 5, count);
        }
        expect_hashes(launcher, 0, kStages);
        expect_hashes(launcher, 1, kStages + 1);
      }
    }
  }

 private:
  uint64_t seed_ = 0;
};

INSTANTIATE_TEST_SUITE_P(On, RingLoops, testing::Values("sim", "cuda"),
                         [](const auto& test) { return test.param; });

TEST_P(RingLoops, ALoopMayTakeNoStep) {
  for (const Buffering form : {Buffering::Pipelined, Buffering::WarpSpecialized}) {
    for (const RingPlan& plan : plans_of(form)) {
      SCOPED_TRACE(describe(plan));
      const RingLauncher launcher(Nest().lowered(plan, std::nullopt), device());
      for (int count = 0; count <= kMostSteps; ++count) expect_hashes(launcher, count, 0);
    }
  }
}

TEST_P(RingLoops, APipelineWithinAPipeline) {
  expect_nests(Buffering::Pipelined, Buffering::Pipelined, 2);
}

TEST_P(RingLoops, ASpecializedLoopWithinAnother) {
  expect_nests(Buffering::WarpSpecialized, Buffering::WarpSpecialized, 4);
}

TEST_P(RingLoops, APipelineWithinASpecializedLoop) {
  expect_nests(Buffering::WarpSpecialized, Buffering::Pipelined, 1);
}

TEST_P(RingLoops, ASpecializedLoopWithinAPipeline) {
  expect_nests(Buffering::Pipelined, Buffering::WarpSpecialized, 4);
}

TEST(RingSources, NestsCompile) {
  const std::string absence = complaint_of(nvrtc_description);
  if (!absence.empty()) GTEST_SKIP() << absence;
  const RingPlan registers{Buffering::Pipelined, LoadKind::Plain, kStages, 1, true};
  const RingPlan pipeline{Buffering::Pipelined, LoadKind::CpAsync, kStages, 0};
  const RingPlan specialized{Buffering::WarpSpecialized, LoadKind::Tma};
  for (const RingPlan& outer : {registers, specialized}) {
    for (const RingPlan& inner : {pipeline, specialized}) {
      const std::string source = print_cuda(Nest().lowered(outer, inner));
      EXPECT_FALSE(compile_to_cubin(source, named_target("sm_90a")).empty());
    }
  }
}

TEST(RingCounts, AConstantCountMayBeZeroOrBelowThePrefetch) {
  for (const Buffering form : {Buffering::Pipelined, Buffering::WarpSpecialized}) {
    for (const RingPlan& plan : plans_of(form)) {
      for (const auto& [outer, inner] : {std::pair(0, 2), std::pair(4, 0), std::pair(4, 1)}) {
        const RingLauncher launcher(Nest().lowered(plan, plan, outer, inner));
        EXPECT_TRUE(launcher.run({0, 0}, tensors(), 0) == hashes_after(outer, inner))
            << describe(plan) << ", " << outer << " x " << inner << " steps";
      }
    }
  }
}

TEST(RingCounts, ACountThatVariesFromRunToRunIsRefused) {
  const RingPlan plan{Buffering::WarpSpecialized, LoadKind::Bulk};
  Nest nest;
  EXPECT_SAYS(nest.lowered(plan, plan, kOuterCount, nest.outer_step + 1),
              "the ring of loop j cannot count its earlier steps");
}

}  // namespace
}  // namespace wf
