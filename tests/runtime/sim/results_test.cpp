#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <thread>

#include "tests/runtime/sim/fixture.h"

namespace wf {
namespace {

using enum DType;

class SimResults : public SimFixture {
 protected:
  // Leaves the sum of `value` over the block in every thread.
  LocalId block_sum(DType dtype, LocalId value) {
    Block& body = kernel.body;
    const Index thread = kernel.thread();
    const int warps = kernel.threads() / kWarpSize;
    const BufferId partials = shared(dtype, warps);
    const BufferId staging = registers(dtype);
    for (int mask = kWarpSize / 2; mask > 0; mask /= 2) {
      value = let(body, dtype, Apply{Op::Add, {value, let(body, dtype, Shuffle{value, mask})}});
    }
    body.push_back(Write{staging, 0, value});
    body.push_back(
        only(thread % kWarpSize, 0, {Move{partials, thread / kWarpSize, staging, 0, 1}}));
    body.push_back(Barrier{});
    LocalId total = let(body, dtype, Literal{Scalar::from_int(dtype, 0)});
    for (int warp = 0; warp < warps; ++warp) {
      body.push_back(Move{staging, 0, partials, warp, 1});
      total = let(body, dtype, Apply{Op::Add, {total, let(body, dtype, Read{staging, 0})}});
    }
    return total;
  }

  // Makes an index visible, as out[thread] = table[index] where table[i] is i.
  std::vector<int32_t> observe(const std::function<Index(Index)>& make_index) {
    std::vector<int32_t> table(2001);
    std::iota(table.begin(), table.end(), -1000);
    std::vector<int32_t> out(64);
    const BufferId from = global(I32, &table[2000], {2001}, {-1});
    const BufferId to = global(I32, out);
    const BufferId r = registers(I32);
    const Index thread = set_threads(64);
    const Index index = make_index(thread);
    kernel.body.push_back(Move{r, 0, from, index - 1000, 1});
    kernel.body.push_back(Move{to, thread, r, 0, 1});
    run();
    return out;
  }
};

TEST_F(SimResults, BlockSumThroughShufflesAndSharedMemory) {
  std::vector<int32_t> in(3 * 128);
  for (size_t i = 0; i < in.size(); ++i) in[i] = static_cast<int32_t>(i * i % 1009) - 500;
  std::vector<int32_t> out(3);
  const BufferId x = global(I32, in);
  const BufferId y = global(I32, out);
  const BufferId r = registers(I32);
  const Index thread = set_threads(128);
  blocks = 3;
  kernel.body = {Move{r, 0, x, Kernel::block() * 128 + thread, 1}};
  const LocalId total = block_sum(I32, let(kernel.body, I32, Read{r, 0}));
  kernel.body.push_back(Write{r, 0, total});
  kernel.body.push_back(only(thread, 77, {Move{y, Kernel::block(), r, 0, 1}}));

  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    std::ranges::fill(out, 0);
    run(seed);
    for (int64_t b = 0; b < 3; ++b) {
      EXPECT_EQ(out[b], std::accumulate(in.begin() + b * 128, in.begin() + (b + 1) * 128, 0));
    }
  }
}

TEST_F(SimResults, Bfloat16RmsNormMatchesDoublePrecision) {
  constexpr int64_t kRows = 64;
  constexpr int64_t kWidth = 4096;
  const auto widen = [](uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); };
  std::vector<uint16_t> in(kRows * kWidth);
  for (size_t i = 0; i < in.size(); ++i) in[i] = 0x3e00 + i * i % 701 + i % 2 * 0x8000;
  std::vector<uint16_t> out(in.size());
  const BufferId x = global(BF16, in, 16);
  const BufferId y = global(BF16, out, 16);
  const BufferId row = registers(BF16, 32);
  const BufferId sum = registers(F32);
  const Index thread = set_threads(128);
  const Index v = Index::counter("v", 4);
  const Index e = Index::counter("e", 32);
  const Index address = Kernel::block() * kWidth + v * 1024 + thread * 8;
  blocks = kRows;

  Block& body = kernel.body;
  const auto element = [&](Block& block) {
    return let(block, F32, Apply{Op::Cast, {let(block, BF16, Read{row, e})}});
  };
  Block square;
  const LocalId a = element(square);
  const LocalId so_far = let(square, F32, Read{sum, 0});
  square.push_back(Write{sum, 0, let(square, F32, Apply{Op::Fma, {a, a, so_far}})});
  body = {For{v, 4, true, {Move{row, v * 8, x, address, 8}}}, Clear{sum, 0, 1},
          For{e, 32, true, square}, KeepPacked{row}};
  const LocalId total = block_sum(F32, let(body, F32, Read{sum, 0}));
  const LocalId width = let(body, F32, Literal{Scalar::from_int(F32, kWidth)});
  const LocalId mean = let(body, F32, Apply{Op::Divide, {total, width}});
  const LocalId factor = let(body, F32, Apply{Op::Rsqrt, {mean}});
  Block scale;
  const LocalId scaled = let(scale, F32, Apply{Op::Multiply, {element(scale), factor}});
  scale.push_back(Write{row, e, let(scale, BF16, Apply{Op::Cast, {scaled}})});
  body.push_back(For{e, 32, true, scale});
  body.push_back(For{v, 4, true, {Move{y, address, row, v * 8, 8}}});
  run();

  for (int64_t first = 0; first < kRows * kWidth; first += kWidth) {
    double squares = 0;
    for (int64_t i = first; i < first + kWidth; ++i) squares += std::pow(widen(in[i]), 2);
    for (int64_t i = first; i < first + kWidth; ++i) {
      const double expected = widen(in[i]) / std::sqrt(squares / kWidth);
      ASSERT_NEAR(widen(out[i]), expected, std::abs(expected) / 256) << i;  // half an ulp
    }
  }
}

TEST_F(SimResults, GuardedVectorsLoadZerosPastTheEnd) {
  std::vector<float> in(100);
  std::iota(in.begin(), in.end(), 1.0F);
  std::vector<float> out(256, -1);
  const BufferId x = global(F32, in, 16);
  const BufferId y = global(F32, out, 16);
  const BufferId r = registers(F32, 4);
  const Index at = Kernel::block() * 128 + kernel.thread() * 4;
  blocks = 2;
  kernel.body = {If{Guard::less(at, size("n", 100)), {Move{r, 0, x, at, 4}}, {Clear{r, 0, 4}}},
                 Move{y, at, r, 0, 4}};
  run();
  in.resize(256);
  EXPECT_EQ(out, in);
}

TEST_F(SimResults, EachLaneRunsItsOwnNumberOfIterations) {
  std::vector<int32_t> out(64);
  const BufferId y = global(I32, out);
  const BufferId r = registers(I32);
  const Index thread = set_threads(64);
  const Index i = Index::counter("i", 64);
  Block step;
  const LocalId is_odd = let(step, Bool, wf::Test{Guard::at_least(i % 2, 1)});
  const LocalId count = let(step, I32, Apply{Op::Cast, {is_odd}});
  step.push_back(Write{r, 0, let(step, I32, Apply{Op::Add, {count, let(step, I32, Read{r, 0})}})});
  kernel.body = {Clear{r, 0, 1}, For{i, thread, false, step}, Move{y, thread, r, 0, 1}};
  run();
  for (int t = 0; t < 64; ++t) EXPECT_EQ(out[t], t / 2);
}

TEST_F(SimResults, LoopOverTheLeastOfSomeIndicesRunsNoStepBelowOne) {
  std::vector<int32_t> out(64);
  const BufferId y = global(I32, out);
  const BufferId r = registers(I32);
  const Index thread = set_threads(64);
  const Index least = Index::variable("least", {-20, 9});
  Block step;
  step.push_back(Write{r, 0, let(step, I32, Literal{{I32, 1}})});
  step.push_back(Move{y, thread, r, 0, 1, Combine::Add});
  kernel.body = {LetLeast{least, {thread - 20, 9, 50 - thread}},
                 For{Index::counter("i", 9), least, false, step}};
  run();
  for (int t = 0; t < 64; ++t) EXPECT_EQ(out[t], std::clamp(std::min(t - 20, 50 - t), 0, 9)) << t;
}

TEST_F(SimResults, IndexDivisionRoundsDown) {
  const std::vector<int32_t> out = observe([&](const Index& thread) {
    const Index dividend = thread - size("n", 30);
    return dividend / 7 * 10 + dividend % 7;
  });
  for (int t = 0; t < 64; ++t) {
    const int quotient = static_cast<int>(std::floor((t - 30) / 7.0));
    EXPECT_EQ(out[t], quotient * 10 + (t - 30 - quotient * 7)) << t;
  }
}

TEST_F(SimResults, QuotientByReciprocalIsExactUpToTheLargestDividend) {
  constexpr int64_t kDivisor = 3'000'017;
  constexpr int64_t kStep = 34'087'042;
  const std::vector<int32_t> out = observe([&](const Index& thread) {
    const Index q = Index::variable("q", {});
    kernel.divisors = {size("n", kDivisor)};
    arguments.push_back(reciprocal(kDivisor));
    kernel.body = {LetQuotient{q, thread * kStep + 1, 0}};
    return q;
  });
  static_assert(63 * kStep + 1 == INT32_MAX);
  for (int t = 0; t < 64; ++t) EXPECT_EQ(out[t], (t * kStep + 1) / kDivisor);
}

TEST_F(SimResults, QuotientUsesTheReciprocalThatItIsGiven) {
  const std::vector<int32_t> out = observe([&](const Index& thread) {
    const Index q = Index::variable("q", {});
    kernel.divisors = {size("n", 7)};
    arguments.push_back(uint64_t{2} << 32 | 3);
    kernel.body = {LetQuotient{q, thread, 0}};
    return q;
  });
  for (int t = 0; t < 64; ++t) EXPECT_EQ(out[t], t * 3 / 4);
}

TEST_F(SimResults, OnlyTheLowBytesOfAnArgumentCount) {
  std::vector<uint32_t> out(32);
  const BufferId y = global(U32, out);
  const BufferId r = registers(U32);
  kernel.scalars = {U8};
  arguments.push_back(0xabcdef0123456742);
  const Index n = size("n", 0xabcdef0100000005);
  const LocalId byte = let(kernel.body, U8, ScalarArgument{0});
  kernel.body.push_back(Write{r, 0, let(kernel.body, U32, Apply{Op::Cast, {byte}})});
  kernel.body.push_back(If{Guard::less(kernel.thread(), n), {Move{y, kernel.thread(), r, 0, 1}}});
  run();
  for (int t = 0; t < 32; ++t) EXPECT_EQ(out[t], t < 5 ? 0x42 : 0);
}

TEST_F(SimResults, AnyNonZeroByteReadsAsTrue) {
  std::vector<uint8_t> in(32);
  for (int t = 0; t < 32; ++t) in[t] = t % 3 * 100;
  std::vector<uint8_t> out(32);
  const BufferId x = global(Bool, in);
  const BufferId y = global(Bool, out);
  const BufferId r = registers(Bool);
  kernel.body = {Move{r, 0, x, kernel.thread(), 1}};
  kernel.body.push_back(Write{r, 0, let(kernel.body, Bool, Read{r, 0})});
  kernel.body.push_back(Move{y, kernel.thread(), r, 0, 1});
  run();
  for (int t = 0; t < 32; ++t) EXPECT_EQ(out[t], t % 3 != 0 ? 1 : 0);
}

TEST_F(SimResults, OneExecutableLaunchesFromManyThreads) {
  const BufferId x = global(I32, nullptr, {256}, {1});
  const BufferId y = global(I32, nullptr, {256}, {1});
  const BufferId r = registers(I32);
  const Index at = Kernel::block() * 64 + set_threads(64);
  kernel.body = {Move{r, 0, x, at, 1}, Move{y, 255 - at, r, 0, 1}};
  Device& device = sim_device();
  const auto reverse = device.build(kernel);

  const auto reverse_twice = [&](int32_t first) {
    std::vector<int32_t> in(256);
    std::iota(in.begin(), in.end(), first);
    for (uint64_t seed = 0; seed < 20; ++seed) {
      std::vector<int32_t> out(256);
      void* scratch = device.allocate_scratch(1024, nullptr);
      const std::array<uint64_t, 3> chain = {reinterpret_cast<uintptr_t>(in.data()),
                                             reinterpret_cast<uintptr_t>(scratch),
                                             reinterpret_cast<uintptr_t>(out.data())};
      reverse->launch({4, std::span(chain).first(2), tensors, nullptr, seed});
      reverse->launch({4, std::span(chain).last(2), tensors, nullptr, seed});
      device.release_scratch(scratch, nullptr);
      EXPECT_EQ(out, in);
    }
  };
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) threads.emplace_back(reverse_twice, i * 1000);
}

}  // namespace
}  // namespace wf
