// What a search may not do to the caller's memory and stream, and what happens when it cannot run.
#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "runtime/fault_words.h"
#include "tests/runtime/tune_fixture.h"

namespace wf {
namespace {

const Shape kSmall = {2, 64};

// x += x, and the result is the old x.
Graph updating() {
  return graph_from([](GraphBuilder& b, ValueId x) {
    b.update(x, b.apply(Op::Add, {x, x}));
    return x;
  });
}

// The rows that `at` names. It then counts on by one.
Graph stepping() {
  GraphBuilder b;
  const ValueId table = b.input("table", DType::F32, {kSymbolic, kSymbolic});
  const ValueId at = b.input("at", DType::I64, {kSymbolic});
  b.output("rows", b.take(table, at, 0, OutOfRange::Error));
  b.update(at, b.apply(Op::Add, {at, b.constant(Scalar{DType::I64, 1})}));
  return b.graph();
}

bool all_are(std::span<const float> values, float value) {
  return std::ranges::count(values, value) == std::ssize(values);
}

class TuneSafety : public testing::Test {
 protected:
  void SetUp() override { device.computes = true; }
  void TearDown() override { EXPECT_EQ(device.allocations, 0); }

  ClockedDevice device;
  HostCall call;
};

TEST_F(TuneSafety, AnUpdateIsAppliedOnce) {
  device.seconds = favouring(64);
  const auto x = call.input<float>(kSmall, 3);
  const auto y = call.output(kSmall);
  call.run(tuned(updating()), device);
  EXPECT_MENTIONS(call.outcome(), "tuned to");
  EXPECT_TRUE(all_are(x, 6));
  EXPECT_TRUE(all_are(y, 3));
}

TEST_F(TuneSafety, TuningAloneWritesNothingAndLeavesOneLaunchForTheCall) {
  const auto x = call.input<float>(kSmall, 3);
  const auto y = call.output(kSmall);
  const Program program = tuned(updating());
  call.tune(program, device);
  EXPECT_GT(call.reports.back().tried, 0);
  EXPECT_TRUE(all_are(x, 3) && all_are(y, -1));

  device.launches = 0;
  device.on_build = [](const Kernel&) { ADD_FAILURE() << "the call compiled"; };
  call.run(program, device);
  EXPECT_EQ(device.launches, 1);
  EXPECT_TRUE(all_are(x, 6) && all_are(y, 3));
}

TEST_F(TuneSafety, StandInsHaveTheStridesAndAlignmentOfTheOriginals) {
  const auto x = call.input<float>({2, 130}, 0);
  std::iota(x.begin(), x.end(), 0);
  call.output(kSmall);
  const Shape backwards = {-130, -2};
  call.view(0).shape = kSmall.data();
  call.view(0).strides = backwards.data();
  call.view(0).byte_offset = 257 * sizeof(float);
  std::set<uint64_t> addresses;
  device.on_launch = [&](const Launch& launch) {
    for (size_t i = 0; i < launch.tensors.size(); ++i) {
      if (launch.tensors[i].kind != Memory::Kind::Input) continue;
      addresses.insert(launch.arguments[i]);
      EXPECT_EQ(launch.arguments[i] % 256, call.view(0).address() % 256);
      EXPECT_EQ(std::bit_cast<const float*>(launch.arguments[i])[-256], 1);
    }
  };
  call.run(tuned(updating()), device);
  EXPECT_EQ(addresses.size(), 2);
  for (int i = 0; i < std::ssize(x); ++i) EXPECT_EQ(x[i], i % 2 == 1 && i % 130 < 128 ? 2 * i : i);
}

TEST_F(TuneSafety, ABadIndexIsReportedByTheCallAndNeverByTheSearch) {
  call.input<float>(kSmall, 3);
  const auto at = call.input<int64_t>({1}, 7);
  const auto rows = call.output({1, 64});
  const Program program = tuned(stepping());
  FaultWords& words = device.fault_words(nullptr);
  call.tune(program, device);
  EXPECT_GT(call.reports.back().tried, 0);
  EXPECT_FALSE(words.any());

  expect_error(ErrorCode::Index, {"7"}, [&] { call.run(program, device); });
  at[0] = 1;
  call.run(program, device);
  EXPECT_TRUE(all_are(rows, 3));
  EXPECT_EQ(at[0], 2);
}

TEST_F(TuneSafety, ACallThatIsRefusedIsRefusedBeforeAnySearch) {
  call.input<float>(kSmall, 3);
  call.output(kSmall);
  call.view(1).data = call.view(0).data;
  expect_error(ErrorCode::Argument, {"overlap"}, [&] { call.run(tuned(doubling()), device); });
  EXPECT_EQ(device.launches, 0);
  EXPECT_EQ(call.outcome(), "no search");
}

TEST_F(TuneSafety, CancellingAtAnyReportRunsNothing) {
  const auto x = call.input<float>(kSmall, 3);
  const auto y = call.output(kSmall);
  const Program program = tuned(updating());
  const std::vector<TuneObserver> observers = {
      [](const TuneProgress&) { return false; },
      [](const TuneProgress& progress) { return progress.tried < 2; },
      [](const TuneProgress& progress) { return !progress.finished; }};
  for (const TuneObserver& observer : observers) {
    expect_error(ErrorCode::Cancelled, {"ran nothing"},
                 [&] { program.run(device, call.call(), {.observer = observer}); });
    EXPECT_TRUE(all_are(x, 3) && all_are(y, -1));
  }
  call.run(program, device);
  EXPECT_TRUE(all_are(x, 6));
}

TEST_F(TuneSafety, ACallbackCannotStartAnotherSearch) {
  HostCall outer(kSmall, kSmall), inner({3, 64}, {3, 64});
  const Program program = tuned(doubling());
  outer.options.observer = [&](const TuneProgress&) {
    expect_error(ErrorCode::Argument, {"progress callback"}, [&] { inner.run(program, device); });
    return true;
  };
  outer.run(program, device);
  inner.run(program, device);
  EXPECT_TRUE(inner.reports.back().finished);
}

TEST_F(TuneSafety, UnderCaptureTheDefaultRunsOnceAndStays) {
  HostCall captured(kSmall, kSmall);
  const Program program = tuned(doubling());
  device.capturing = true;
  device.most_allocations = 0;
  expect_error(ErrorCode::Argument, {"captured"}, [&] { captured.tune(program, device); });
  captured.run(program, device);
  EXPECT_EQ(device.launches, 1);
  EXPECT_MENTIONS(captured.outcome(), "not tuned, because the stream was being captured");

  device.capturing = false;
  captured.run(tuned(doubling()), device);
  EXPECT_EQ(device.launches, 2);
}

TEST_F(TuneSafety, ACaptureAfterASearchGetsItsChoice) {
  device.seconds = favouring(64);
  HostCall(kSmall, kSmall).tune(tuned(doubling()), device);
  device.capturing = true;
  device.launches = 0;
  HostCall(kSmall, kSmall).run(tuned(doubling()), device);
  EXPECT_EQ(device.launches, 1);
  EXPECT_EQ(device.last_threads, 64);
}

TEST_F(TuneSafety, WithoutMemoryForAnyOneStandInTheDefaultRuns) {
  device.cache = 1024;
  for (int room = 0; room < 6; ++room) {
    HostCall short_of_memory;
    const auto x = short_of_memory.input<float>({2 + room, 64}, 3);
    short_of_memory.output({2 + room, 64});
    const Program program = tuned(updating());
    device.most_allocations = room;
    expect_error(ErrorCode::OutOfMemory, {"tune: ", "full"},
                 [&] { short_of_memory.tune(program, device); });
    short_of_memory.run(program, device);
    EXPECT_MENTIONS(short_of_memory.outcome(), "not tuned, because memory was short");
    EXPECT_TRUE(all_are(x, 6));
  }
}

TEST_F(TuneSafety, TheCacheIsEmptiedBeforeEachTimedRun) {
  device.cache = 4096;
  bool is_cold = false;
  device.on_copy = [&](size_t bytes) { is_cold = bytes >= device.cache; };
  device.on_launch = [&](const Launch&) { EXPECT_TRUE(std::exchange(is_cold, false)); };
  call.input<float>(kSmall, 3);
  call.output(kSmall);
  call.tune(tuned(updating()), device);
  EXPECT_GT(device.launches, 10);
}

TEST_F(TuneSafety, ScratchThatWasSizedBeforeTheSearchServesTheWinner) {
  bool uses_scratch = false;
  device.on_launch = [&](const Launch& launch) {
    uses_scratch = std::ranges::count(launch.tensors, Memory::Kind::Scratch, &Memory::kind) > 0;
  };
  device.seconds = [&](const Kernel&) { return uses_scratch ? 1e-3 : 1e-2; };
  call.input<float>({32, 8}, 1);
  const auto sums = call.output({1, 8});
  ASSERT_EQ(Program(summing(0), {}).scratch_size(device, call.call()), 0);

  const Program program = tuned(summing(0));
  const size_t enough = program.scratch_size(device, call.call());
  EXPECT_EQ(device.launches, 0);
  call.options.scratch = device.allocate(enough);
  call.options.scratch_bytes = enough;
  call.run(program, device);
  device.release(call.options.scratch);
  EXPECT_MENTIONS(call.outcome(), "schedule.0.split=2");
  EXPECT_TRUE(all_are(sums, 32));
  EXPECT_GT(program.scratch_size(device, call.call()), 0);
  EXPECT_LT(program.scratch_size(device, call.call()), enough);
}

TEST_F(TuneSafety, EmptyPreparedAndSimulatedCallsMakeNoSearch) {
  const Program program = tuned(doubling());
  HostCall empty({0, 64}, {0, 64}), simulated(kSmall, kSmall), prepared(kSmall, kSmall);
  empty.run(program, device);
  simulated.run(program, sim_device());
  program.prepare("cpu", prepared.call().inputs, {});
  prepared.run(program, open_device("cpu"));
  for (const HostCall* made : {&empty, &simulated, &prepared})
    EXPECT_EQ(made->outcome(), "no search");
  EXPECT_MENTIONS(program.explain("cpu", prepared.call().inputs, {}).report(), "has been prepared");
}

}  // namespace
}  // namespace wf
