// Which schedule a search chooses, under clocks that the tests set.
#include "runtime/tune_search.h"

#include <algorithm>
#include <random>
#include <set>

#include "tests/runtime/tune_fixture.h"

namespace wf {
namespace {

const Shape kSmall = {8, 512};

int default_threads() {
  ClockedDevice device;
  HostCall(kSmall, kSmall).run(Program(doubling(), {}), device);
  return device.last_threads;
}

// The block of the launch that serves the call.
int chosen_threads(const std::function<double(const Kernel&)>& clock) {
  ClockedDevice device;
  device.seconds = clock;
  HostCall(kSmall, kSmall).run(tuned(doubling()), device);
  return device.last_threads;
}

TEST(TuneSearch, ItClimbsToTheQuickestAndReportsEachStep) {
  const int quickest = default_threads() / 4;
  ClockedDevice device;
  device.seconds = favouring(quickest);
  HostCall call(kSmall, kSmall);
  call.run(tuned(doubling()), device);
  EXPECT_EQ(device.last_threads, quickest);

  const TuneProgress& last = call.reports.back();
  EXPECT_DOUBLE_EQ(last.default_seconds, 1.5e-3);
  EXPECT_DOUBLE_EQ(last.best_seconds, 1e-3);
  EXPECT_MENTIONS(last.message, "pointwise_add(float32[8, 512])");
  EXPECT_MENTIONS(last.message, "1.50 ms -> 1.00 ms");
  EXPECT_MENTIONS(last.message, text("schedule.0.threads={}", quickest));
  // The start, the default's time, each candidate, and the end.
  ASSERT_EQ(std::ssize(call.reports), last.tried + 3);
  for (int i = 1; i <= last.tried + 1; ++i) EXPECT_EQ(call.reports[i].tried, i - 1);
  EXPECT_EQ(std::ranges::count(call.reports, true, &TuneProgress::finished), 1);
  EXPECT_TRUE(last.finished);
}

TEST(TuneSearch, AGainMustBeThreePercent) {
  const int usual = default_threads();
  const auto others_take = [&](double seconds) {
    return [=](const Kernel& kernel) { return kernel.threads() == usual * 2 ? seconds : 1e-3; };
  };
  EXPECT_EQ(chosen_threads(others_take(0.98e-3)), usual);
  EXPECT_EQ(chosen_threads(others_take(0.96e-3)), usual * 2);
}

TEST(TuneSearch, NoiseAndDriftAndAStoppedClockLeaveTheDefault) {
  std::minstd_rand random(1);
  double drifting = 1e-3;
  const std::vector<std::function<double(const Kernel&)>> clocks = {
      [&](const Kernel&) { return 1e-3 * (1 + random() % 300 / 1000.0); },
      [&](const Kernel&) { return drifting *= 0.95; }, [](const Kernel&) { return 0.0; }};
  for (const auto& clock : clocks) {
    ClockedDevice device;
    device.seconds = clock;
    HostCall call(kSmall, kSmall);
    call.run(tuned(doubling()), device);
    EXPECT_GT(call.reports.back().tried, 3);
    EXPECT_MENTIONS(call.outcome(), "the default stays");
  }
}

TEST(TuneSearch, ARealGainShowsThroughInterruptions) {
  const int quickest = default_threads() * 2;
  int launches = 0;
  EXPECT_EQ(chosen_threads([&](const Kernel& kernel) {
              return favouring(quickest)(kernel) * (++launches % 13 == 0 ? 10 : 1);
            }),
            quickest);
}

TEST(TuneSearch, ItEndsThoughEveryCandidateWins) {
  const Graph centring = graph_from([](GraphBuilder& b, ValueId x) {
    for (const int64_t axis : {0, 1})
      x = b.apply(Op::Subtract, {x, b.reduce(Op::Sum, x, Shape{axis}, true)});
    return x;
  });
  ClockedDevice device;
  std::map<const Kernel*, double> known;
  device.seconds = [&](const Kernel& kernel) {
    return known.try_emplace(&kernel, 1e-2 * std::pow(0.85, known.size())).first->second;
  };
  HostCall call({200, 1024}, {200, 1024});
  call.run(tuned(centring), device);
  EXPECT_GT(call.reports.back().tried, kMostCandidates / 2);
  EXPECT_LE(call.reports.back().tried, kMostCandidates);
  EXPECT_MENTIONS(call.outcome(), "schedule.0.");
  EXPECT_MENTIONS(call.outcome(), "schedule.1.");
}

TEST(TuneSearch, ASlowCallGetsFewCandidates) {
  ClockedDevice device;
  device.seconds = [](const Kernel&) { return 0.5; };
  HostCall call(kSmall, kSmall);
  call.run(tuned(doubling()), device);
  EXPECT_EQ(call.reports.back().tried, 2);
}

TEST(TuneSearch, ACandidateThatCannotBeBuiltOrLaunchedIsSkipped) {
  const int usual = default_threads();
  const auto refuse = [&](const Kernel& kernel) {
    if (kernel.threads() > usual) fail(ErrorCode::Device, "too many threads");
    return kernel.threads() < usual ? 0.5e-3 : 1e-3;
  };
  for (const bool when_built : {true, false}) {
    ClockedDevice device;
    device.seconds = refuse;
    if (when_built) device.on_build = refuse;
    HostCall(kSmall, kSmall).run(tuned(doubling()), device);
    EXPECT_EQ(device.last_threads, usual / 2);
  }
}

TEST(TuneSearch, TheUsersPinsHoldInEveryCandidate) {
  for (const std::string prefix : {"schedule.", "schedule.0."}) {
    ClockedDevice device;
    std::set<int> blocks;
    device.seconds = [&](const Kernel& kernel) {
      blocks.insert(kernel.threads());
      return favouring(256)(kernel);
    };
    HostCall call(kSmall, kSmall);
    call.run(tuned(doubling(), {{prefix + "threads", "64"}, {prefix + "load", "plain"}}), device);
    EXPECT_GT(call.reports.back().tried, 0);
    EXPECT_EQ(blocks, std::set{64});
  }
}

TEST(TuneSearch, APinThatIsRefusedIsStillAnError) {
  ClockedDevice device;
  expect_error(ErrorCode::Schedule, {"resident"}, [&] {
    HostCall(kSmall, kSmall).run(tuned(doubling(), {{"schedule.resident", "shared"}}), device);
  });
}

TEST(TuneSearch, NoCandidateMovesTheKernelThatAUsersPinNames) {
  const Graph graph = graph_from([](GraphBuilder& b, ValueId x) {
    const ValueId sums = b.reduce(Op::Sum, x, Shape{0}, true);
    return b.reduce(Op::Sum, b.apply(Op::Subtract, {x, sums}), Shape{1}, true);
  });
  const HostCall call({40, 48}, {40, 1});
  const auto may_split = [&](const PlanPins& pins) {
    const Destination destination = named_destination("sim");
    const Candidates candidates(
        graph, pins, destination.target,
        check_call(graph, Signature(graph), destination, call.call().inputs, {}));
    return candidates.with({{0, {{"split", "2"}}}}).has_value();
  };
  EXPECT_TRUE(may_split({}));
  EXPECT_TRUE(may_split({.kernels = {{0, {.unroll = 2}}}}));
  EXPECT_FALSE(may_split({.kernels = {{1, {.unroll = 2}}}}));
}

TEST(TuneSearch, BatchInvarianceLeavesOnlyKernelsWithoutSums) {
  ClockedDevice device;
  HostCall sums(kSmall, {8, 1}), doubles(kSmall, kSmall);
  sums.run(tuned(summing(1), {{"batch_invariant", "true"}}), device);
  doubles.run(tuned(doubling(), {{"batch_invariant", "true"}}), device);
  EXPECT_EQ(sums.reports.back().tried, 0);
  EXPECT_GT(doubles.reports.back().tried, 0);
}

}  // namespace
}  // namespace wf
