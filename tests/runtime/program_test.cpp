// Plans, caches and launches, as a device sees them.
#include "runtime/program.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <latch>
#include <thread>

#include "core/error.h"
#include "core/graph/text_form.h"
#include "runtime/stats.h"
#include "tests/runtime/fake_device.h"

namespace {
thread_local int allocations = 0;
}

void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(std::max<size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

namespace wf {
namespace {

constexpr uint64_t kGap = uint64_t{1} << 32;  // between tensors, whose memory is never touched

// A call on float32 matrices of one shape, and a float64 scalar on the host that comes first.
class Arguments {
 public:
  Arguments(int64_t rows, int64_t columns, size_t matrix_inputs = 1)
      : shape_({rows, columns}), views_(matrix_inputs + 2) {
    views_[0] = {.data = &scalar, .type = to_dlpack(DType::F64)};
    for (size_t i = 1; i < views_.size(); ++i) {
      views_[i] = {std::bit_cast<void*>(i * kGap),
                   {Place::kCuda, 0},
                   2,
                   to_dlpack(DType::F32),
                   shape_.data()};
    }
    for (const TensorView& view : views_) tensors_.push_back(&view);
  }

  TensorView& operator[](size_t position) { return views_[position]; }
  Call call() const {
    const TensorViews all = tensors_;
    return {all.first(all.size() - 1), all.last(1)};
  }

  double scalar = 0.25;

 private:
  Shape shape_;
  std::vector<TensorView> views_;
  std::vector<const TensorView*> tensors_;
};

using Body = std::function<ValueId(GraphBuilder&, ValueId scalar, ValueId x)>;

Graph graph_of(const Body& body) {
  GraphBuilder builder;
  const ValueId scalar = builder.scalar_input("s", DType::F64);
  const ValueId x = builder.input("x", DType::F32, {kSymbolic, kSymbolic});
  builder.output("out", body(builder, scalar, x));
  return builder.graph();
}

ValueId norm(GraphBuilder& builder, ValueId epsilon, ValueId x) {
  return builder.rms_norm(x, Shape{1}, std::nullopt, epsilon);
}

// Sums down the columns and then along the rows, which takes two kernels and scratch.
ValueId centre(GraphBuilder& builder, ValueId /*scalar*/, ValueId x) {
  for (const int64_t axis : {0, 1}) {
    x = builder.apply(Op::Subtract, {x, builder.reduce(Op::Sum, x, Shape{axis}, true)});
  }
  return x;
}

bool passes(const Launch& launch, uint64_t word) {
  return std::ranges::count(launch.arguments, word) > 0;
}

TEST(Program, AWarmCallAllocatesNothing) {
  for (const auto body : {norm, centre}) {
    FakeDevice device;
    const Program program(graph_of(body), {});
    const Arguments arguments(300, 4096);
    const int cold = allocations;
    program.run(device, arguments.call());
    const int warm = allocations;
    program.run(device, arguments.call());
    EXPECT_GT(warm, cold);
    EXPECT_EQ(allocations, warm);
  }
}

TEST(Program, ALaunchHasTheCallsAddressesScalarStreamAndSeed) {
  FakeDevice device;
  const Program program(graph_of(norm), {.sim_seed = 9});
  Arguments arguments(8, 256);
  program.run(device, arguments.call());

  arguments.scalar = 0.125;
  arguments[1].byte_offset = 48;
  int launches = 0;
  device.on_launch = [&](const Launch& launch) {
    ++launches;
    EXPECT_TRUE(passes(launch, kGap + 48));
    EXPECT_TRUE(passes(launch, 2 * kGap));
    EXPECT_TRUE(passes(launch, std::bit_cast<uint32_t>(0.125F)));
    EXPECT_EQ(launch.stream, &launches);
    EXPECT_EQ(launch.seed, 9);
  };
  program.run(device, arguments.call(), {.stream = &launches});
  EXPECT_EQ(launches, 1);
}

TEST(Program, OnlyWhatAKernelCanSeeMakesANewPlan) {
  FakeDevice device, other;
  const Program program(graph_of(norm), {});
  Arguments arguments(1, 256);
  const auto is_new = [&](Device& where) {
    const uint64_t plans = stats().plans;
    program.scratch_size(where, arguments.call());
    return stats().plans > plans;
  };
  EXPECT_TRUE(is_new(device));
  EXPECT_TRUE(is_new(other));

  Shape strides = {-77, 1};
  arguments[1].strides = strides.data();
  arguments[1].byte_offset = 16;
  arguments[0].byte_offset = 8;
  EXPECT_FALSE(is_new(device));

  strides[1] = 2;
  EXPECT_TRUE(is_new(device));
  arguments[1].byte_offset = 8;
  EXPECT_TRUE(is_new(device));
  arguments[0].place = device.place();
  EXPECT_TRUE(is_new(device));
  EXPECT_EQ(device.builds, 0);
}

TEST(Program, PinnedAndManagedMemoryAreReachableAndHostTensorsAreNot) {
  FakeDevice device;
  const Program program(graph_of(norm), {});
  Arguments arguments(4, 256);
  arguments[1].place = {Place::kPinned, 0};
  arguments[2].place = {Place::kManaged, 0};
  EXPECT_NO_THROW(program.run(device, arguments.call()));

  GraphBuilder builder;
  const ValueId rank_0 = builder.input("not a scalar input", DType::F64, {});
  builder.output("", builder.apply(Op::Add, {rank_0, builder.input("x", DType::F32, {4, 256})}));
  try {
    Program(builder.graph(), {}).run(device, arguments.call());
    ADD_FAILURE() << "a tensor on the host was accepted";
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::Device) << error.what();
  }
}

TEST(Program, EveryBatchSizeUpTo4096NeedsAtMostFourKernels) {
  for (const int64_t width : {128, 4096}) {
    FakeDevice device;
    const Program program(graph_of(norm), {});
    for (int64_t rows = 1; rows <= 4096; ++rows) program.run(device, Arguments(rows, width).call());
    EXPECT_LE(device.builds, 4) << "width " << width;
  }
}

TEST(Program, OldPlansAreDroppedAndTheirKernelsAreNot) {
  FakeDevice device;
  const Program program(graph_of(norm), {});
  const Arguments dropped(2, 512), kept(3, 64);
  program.run(device, dropped.call());
  for (size_t i = 0; i < Program::kMaxPlans; ++i) {
    program.run(device, kept.call());
    program.scratch_size(device, Arguments(10 + i, 64).call());
  }
  // More kernels than the process keeps for nobody.
  for (int i = 0; i < 1000; ++i) {
    kernel_cache().hold(text("filler {}", i))->build([] { return CompiledKernel(); });
  }

  const uint64_t plans = stats().plans;
  const int builds = device.builds;
  program.run(device, kept.call());
  EXPECT_EQ(stats().plans, plans);
  program.run(device, dropped.call());
  EXPECT_EQ(stats().plans, plans + 1);
  EXPECT_EQ(device.builds, builds);
}

TEST(Program, AWarmCallDoesNotWaitForAnotherThreadsCompile) {
  FakeDevice device;
  const Program program(graph_of(norm), {});
  const Arguments warm(8, 256), cold(8, 4096);
  program.run(device, warm.call());

  std::latch compiling(1), finished(1);
  device.on_build = [&](const Kernel&) {
    compiling.count_down();
    finished.wait();
  };
  const std::jthread compiler([&] { program.run(device, cold.call()); });
  compiling.wait();
  program.run(device, warm.call());
  EXPECT_EQ(device.builds, 1);
  finished.count_down();
}

TEST(Program, APlansKernelsCompileInParallel) {
  if (std::thread::hardware_concurrency() < 2) GTEST_SKIP() << "there is one core";
  FakeDevice device;
  std::atomic<int> begun = 0;
  device.on_build = [&](const Kernel&) {
    ++begun;
    begun.notify_all();
    begun.wait(1);  // the first build cannot end until a second begins
  };
  const Program program(graph_of(centre), {});
  const Arguments arguments(300, 512);
  ASSERT_GE(program.explain("sm_90a", arguments.call().inputs, std::nullopt).kernel_count(), 2);
  program.run(device, arguments.call());
  EXPECT_GE(device.builds, 2);
}

TEST(Program, AFailedCompileIsTriedAgainAndAFailedLaunchReturnsItsScratch) {
  FakeDevice device;
  const Program program(graph_of(centre), {});
  const Arguments arguments(300, 512);
  device.on_build = [](const Kernel&) { fail(ErrorCode::Unavailable, "no compiler"); };
  EXPECT_THROW(program.run(device, arguments.call()), Error);

  device.on_build = [](const Kernel&) {};
  int in_use = 0;
  device.on_launch = [&](const Launch&) {
    in_use = device.scratch_in_use;
    fail(ErrorCode::Device, "no launch");
  };
  EXPECT_THROW(program.run(device, arguments.call()), Error);
  EXPECT_EQ(in_use, 1);
  EXPECT_EQ(device.scratch_in_use, 0);
}

TEST(Program, MoreArgumentsThanTheStackHoldsAreAllPassed) {
  constexpr size_t kInputs = 140;
  const Body sum = [](GraphBuilder& builder, ValueId /*scalar*/, ValueId x) {
    for (size_t i = 1; i < kInputs; ++i) {
      x = builder.apply(Op::Add, {x, builder.input("", DType::F32, {4, 8})});
    }
    return x;
  };
  FakeDevice device;
  std::vector<uint64_t> passed;
  device.on_launch = [&](const Launch& launch) {
    passed.insert(passed.end(), launch.arguments.begin(), launch.arguments.end());
  };
  Program(graph_of(sum), {}).run(device, Arguments(4, 8, kInputs).call());
  for (size_t i = 1; i <= kInputs + 1; ++i)
    EXPECT_TRUE(passes({.arguments = passed}, i * kGap)) << i;
}

std::string internal_error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::Internal);
    return error.what();
  }
  return "no error";
}

// The graph that a message ends with, without the comments.
std::string graph_in(const std::string& message) {
  return to_text(from_text(message.substr(message.find("warpfuse graph"))).graph());
}

TEST(Program, AnInternalErrorCarriesTheUsersGraphTheOptionsAndTheCall) {
  const Graph graph = graph_of([](GraphBuilder& builder, ValueId /*scalar*/, ValueId x) {
    builder.apply(Op::Sin, {x});
    return builder.apply(Op::Exp, {x});
  });
  Options options;
  set_option(options, "schedule.threads", "64");
  set_option(options, "schedule.0.family", "pointwise");
  FakeDevice device;
  device.on_build = [](const Kernel&) { fail(ErrorCode::Internal, "print: lost"); };
  Arguments arguments(8, 32);
  const int64_t strides[] = {40, 1};
  arguments[0].data = std::bit_cast<void*>(3 * kGap);  // aligned, and never read
  arguments[1].strides = strides;
  arguments[1].byte_offset = 4;
  EXPECT_EQ(internal_error_of([&] { Program(graph, options).run(device, arguments.call()); }),
            "print: lost\n"
            "This is a bug in warpfuse. Please report it with the text below, which holds no "
            "tensor's data.\n"
            "\n"
            "warpfuse graph 1\n"
            "# options: math=fast sim.seed=0 schedule.threads=64 schedule.0.family=pointwise\n"
            "# target: \"" +
                device.name() +
                " as sm_90a\"\n"
                "# input 0: float64[], dense, on the host, address % 16 = 0\n"
                "# input 1: float32[8, 32], strides [40, 1], on cuda:0, address % 16 = 4\n"
                "# output 0: float32[8, 32], dense, on cuda:0, address % 16 = 0\n"
                "%0: float64 = input 0 \"s\"\n"
                "%1: float32[?, ?] = input 1 \"x\"\n"
                "%2: float32[?, ?] = sin(%1)\n"
                "%3: float32[?, ?] = exp(%1)\n"
                "output 0 \"out\" = %3\n"
                "end\n");
}

TEST(Program, AStrayExceptionIsABugAndAUsersErrorOrALackOfMemoryIsNot) {
  const Graph graph = graph_of(norm);
  const Program program(graph, {});
  FakeDevice device;
  const Arguments arguments(8, 32);
  const auto run = [&] { program.run(device, arguments.call()); };
  run();

  device.on_launch = [](const Launch&) { throw std::out_of_range("map::at"); };
  EXPECT_TRUE(internal_error_of(run).starts_with("map::at\nThis is a bug"));
  EXPECT_EQ(graph_in(internal_error_of(run)), to_text(graph));
  device.on_launch = [](const Launch&) { throw 7; };  // NOLINT(bugprone-std-exception-baseclass)
  EXPECT_EQ(graph_in(internal_error_of(run)), to_text(graph));
  device.on_launch = [](const Launch&) { throw std::bad_alloc(); };
  EXPECT_THROW(run(), std::bad_alloc);
  device.on_launch = [](const Launch&) { fail(ErrorCode::Device, "no launch"); };
  try {
    run();
    ADD_FAILURE();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "no launch");
  }
}

// No graph of a user's is known to cause a bug, so these ask for an exp of integers.
TEST(Program, EveryStageGivesAReproducer) {
  const auto spoiled = [](const Body& body) {
    Graph graph = graph_of(body);
    std::ranges::find(graph.nodes, Op::Negative, &Node::op)->op = Op::Exp;
    return graph;
  };
  const auto expect_reproducer = [](const std::function<void()>& action) {
    const std::string message = internal_error_of(action);
    EXPECT_TRUE(message.starts_with("exp is not a primitive on int64\n")) << message;
    EXPECT_TRUE(message.ends_with("int64 = exp(%2) for negative\noutput 0 \"out\" = %3\nend\n"));
  };
  const Graph of_constant = spoiled([](GraphBuilder& builder, ValueId, ValueId) {
    return builder.apply(Op::Negative, {builder.constant({DType::I64, 1})});
  });
  expect_reproducer([&] { Program(of_constant, {}); });

  const Graph of_size = spoiled([](GraphBuilder& builder, ValueId, ValueId x) {
    return builder.apply(Op::Negative, {builder.dim(x, 0)});
  });
  const Program program(of_size, {});
  FakeDevice device;
  Arguments arguments(8, 32);
  arguments[2].rank = 0;
  const Call call = arguments.call();
  expect_reproducer([&] { program.output_shapes(call.inputs); });
  expect_reproducer([&] { program.explain("sm_90a", call.inputs, std::nullopt); });
  expect_reproducer([&] { program.scratch_size(device, call); });
  expect_reproducer([&] { program.run(device, call); });
}

}  // namespace
}  // namespace wf
