// Who gets a search's choice without a search: other calls, programs, threads and processes.
#include "runtime/tune_cache.h"

#include <fstream>
#include <latch>
#include <thread>

#include "tests/runtime/cuda/processes.h"
#include "tests/runtime/tune_fixture.h"

namespace wf {
namespace {

const Shape kSmall = {8, 512};

bool searches(const Program& program, Device& device, const Shape& shape = kSmall) {
  HostCall call(shape, shape);
  call.run(program, device);
  return !call.reports.empty();
}

TEST(TuneCache, AnotherProgramHasTheChoiceUnlessTheCallOrThePinsOrTheDeviceDiffer) {
  ClockedDevice device, twin, other;
  twin.model = device.model;
  device.seconds = favouring(64);
  EXPECT_TRUE(searches(tuned(doubling()), device));
  EXPECT_FALSE(searches(tuned(doubling()), twin));
  EXPECT_EQ(twin.last_threads, 64);
  EXPECT_EQ(twin.launches, 1);

  EXPECT_TRUE(searches(tuned(doubling()), other));
  EXPECT_TRUE(searches(tuned(doubling()), device, {9, 512}));
  EXPECT_TRUE(searches(tuned(doubling(), {{"schedule.family", "pointwise"}}), device));
  EXPECT_FALSE(searches(Program(doubling(), {}), device));
  EXPECT_NE(device.last_threads, 64);
}

TEST(TuneCache, TheProcessKeepsOnlyTheLatestVerdicts) {
  ClockedDevice device;
  const Graph graph = doubling();
  const PlanPins pins;
  const HostCall call(kSmall, kSmall);
  const Candidates candidates(graph, pins, device.target(),
                              check_call(graph, Signature(graph), destination_of(device),
                                         call.call().inputs, std::nullopt));
  const auto entry = [&](size_t number) {
    device.model = text("{} number {}", device.name(), number);
    return TuneCacheEntry(device, candidates);
  };
  for (size_t i = 0; i <= TuneCacheEntry::kMaxVerdicts; ++i) entry(i).settle({});
  EXPECT_FALSE(entry(0).find_in_process());
  EXPECT_TRUE(entry(1).find_in_process());
}

TEST(TuneCache, ThreadsThatMissTogetherShareOneSearch) {
  constexpr int kThreads = 4;
  ClockedDevice device;
  const Program program = tuned(doubling());
  std::atomic<int> searchers = 0;
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&] {
      start.arrive_and_wait();
      searchers += searches(program, device) ? 1 : 0;
    });
  }
  threads.clear();
  EXPECT_EQ(searchers, 1);
}

TEST(TuneCache, NeitherAWarmCallNorAForkedChildWaitsForASearch) {
  ClockedDevice device;
  const Program program = tuned(doubling());
  searches(program, device);
  HostCall slow({9, 512}, {9, 512});
  slow.options.observer = [&](const TuneProgress& progress) {
    if (!progress.finished) return true;
    std::jthread([&] {
      EXPECT_FALSE(searches(program, device));
      in_child([&] { EXPECT_TRUE(searches(program, device, {10, 512})); });
    }).join();
    return true;
  };
  slow.run(program, device);
}

// Each `process` starts with nothing but the folder.
class TuneOnDisk : public testing::Test {
 protected:
  void process(const std::function<void()>& body) const {
    in_child([&] {
      setenv("WARPFUSE_CACHE_DIR", folder.path().c_str(), 1);
      setenv("WARPFUSE_CACHE_SIZE", "1M", 1);
      body();
    });
  }

  void expect(bool search, int quickest, int chosen) {
    process([&] {
      device.seconds = favouring(quickest);
      EXPECT_EQ(searches(tuned(doubling()), device), search);
      EXPECT_EQ(device.last_threads, chosen);
    });
  }

  void store(const TunedPins& pins) const {
    process([&] {
      const Graph graph = doubling();
      const PlanPins none;
      const HostCall call(kSmall, kSmall);
      const Candidates candidates(graph, none, device.target(),
                                  check_call(graph, Signature(graph), destination_of(device),
                                             call.call().inputs, call.call().outputs));
      TuneCacheEntry(device, candidates).store_on_disk(pins);
    });
  }

  TemporaryFolder folder;
  ClockedDevice device;
};

TEST_F(TuneOnDisk, ALaterProcessKeepsTheChoiceWhateverItsClockWouldSay) {
  expect(true, 64, 64);
  expect(false, 512, 64);
}

TEST_F(TuneOnDisk, ADamagedEntryIsSearchedForAndWrittenAgain) {
  expect(true, 64, 64);
  for (const std::string& name : names_in(folder.path()))
    std::ofstream(folder / name, std::ios::app) << "damage";
  expect(true, 32, 32);
  expect(false, 64, 32);
}

TEST_F(TuneOnDisk, SoIsOneThatThisReleaseCannotPlanOrBuild) {
  store({{0, {{"threads", "32"}}}});
  expect(false, 64, 32);
  device.on_build = [](const Kernel& kernel) {
    if (kernel.threads() == 1024) fail(ErrorCode::Limit, "too many registers");
  };
  for (const TunedPins& stale : std::vector<TunedPins>{{{0, {{"warps", "2"}}}},
                                                       {{0, {{"resident", "shared"}}}},
                                                       {{5, {{"unroll", "2"}}}},
                                                       {{0, {{"threads", "1024"}}}}}) {
    store(stale);
    expect(true, 64, 64);
  }
}

TEST_F(TuneOnDisk, AProcessFollowsOneThatFinishedDuringItsSearch) {
  process([&] {
    device.seconds = favouring(64);
    HostCall call(kSmall, kSmall);
    call.options.observer = [&](const TuneProgress& progress) {
      if (progress.tried == 1) store({{0, {{"threads", "32"}}}});
      return true;
    };
    call.run(tuned(doubling()), device);
    EXPECT_EQ(device.last_threads, 32);
  });
}

TEST_F(TuneOnDisk, ADefaultThatWasNotMeasuredIsNotStored) {
  process([&] {
    device.most_allocations = 0;
    searches(tuned(doubling()), device);
    device.capturing = true;
    searches(tuned(doubling()), device, {9, 512});
  });
  EXPECT_TRUE(names_in(folder.path()).empty());
}

}  // namespace
}  // namespace wf
