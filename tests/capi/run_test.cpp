// The main paths, on each device.
#include <latch>
#include <thread>

#include "harness.h"

namespace {

class Run : public OnEachDevice {};

INSTANTIATE_TEST_SUITE_P(On, Run, testing::Values("sim", "cuda"),
                         [](const auto& test) { return test.param; });

Floats plain_centring(Floats x, size_t rows, size_t columns) {
  Floats column_sums(columns), row_sums(rows);
  for (size_t i = 0; i < x.size(); ++i) column_sums[i % columns] += x[i];
  for (size_t i = 0; i < x.size(); ++i) x[i] -= column_sums[i % columns];
  for (size_t i = 0; i < x.size(); ++i) row_sums[i / columns] += x[i];
  for (size_t i = 0; i < x.size(); ++i) x[i] -= row_sums[i / columns];
  return x;
}

// Runs a program of one input, whose outputs have one axis each.
void expect_vectors(const auto& program, const auto& device, const Floats& x,
                    const std::vector<Floats>& expected) {
  Array input(device, Shape{std::ssize(x)});
  input.write(x);
  std::vector<Array> arrays;
  arrays.reserve(expected.size());
  Tensors outputs;
  for (const Floats& values : expected) {
    outputs.push_back(&arrays.emplace_back(device, Shape{std::ssize(values)}));
  }
  ok(run(program, device, {&input}, outputs));
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_TRUE(all_close(arrays[i].read(), expected[i])) << "output " << i;
  }
}

TEST_P(Run, ANormIsOneLaunchAndASecondCallOnlyLaunches) {
  const auto program = norm_program(256, 0.01);
  const Array x(device, {5, 256}), out(device, {5, 256}), other(device, {5, 256});
  const wf_stats before = stats();
  ok(run(program, device, {&x}, {&out}));
  ok(run(program, device, {&x}, {&other}));
  EXPECT_TRUE(all_close(out.read(), plain_norm(x.read(), 256, 0.01)));
  EXPECT_EQ(other.read(), out.read());
  EXPECT_EQ(stats().plans - before.plans, 1);
  EXPECT_EQ(stats().compiles - before.compiles, 1);
  EXPECT_EQ(stats().launches - before.launches, 2);
}

TEST_P(Run, OptionalOperandsGoWhereTheHeaderSays) {
  Graph graph;
  const int64_t last = 1;
  const int64_t axis = 0;
  const wf_value* x = graph.input("x", {2});
  const wf_value *two = graph.number(2), *three = graph.number(3), *zero = graph.number(0);
  const wf_value* matrix = graph.add(wf_binary, "subtract", graph.add(wf_expand_dims, x, &last, 1),
                                     graph.add(wf_unary, "square", x));
  const auto program = graph.program({
      graph.add(wf_clip, x, two, nullptr),
      graph.add(wf_where, graph.add(wf_binary, "less", x, two), x, zero),
      graph.add(wf_layer_norm, x, &axis, 1, x, graph.add(wf_unary, "square", x), three),
      graph.add(wf_softmax, x, 0),
      graph.add(wf_log_softmax, x, 0),
      graph.add(wf_gelu, x, 0),
      graph.add(wf_gelu, x, 1),
      graph.add(wf_var, x, &axis, 1, 1, 1.0),
      graph.add(wf_std, x, &axis, 1, 1, 1.0),
      graph.add(wf_linear, x, matrix, three),
      graph.add(wf_linear, x, matrix, nullptr),
      graph.add(wf_matmul, matrix, x),
  });
  const std::vector<Floats> expected = {{2, 3},
                                        {1, 0},
                                        {0.5, 10.5},
                                        {0.11920292, 0.88079708},
                                        {-2.12692801, -0.12692801},
                                        {0.84134475, 2.99595031},
                                        {0.84119199, 2.99636261},
                                        {2},
                                        {1.41421356},
                                        {-21, -13},
                                        {-24, -16},
                                        {-24, -16}};
  expect_vectors(program, device, {1, 3}, expected);
}

TEST_P(Run, RangesFillsAndMasksTakeTheirOperandsInTheHeadersOrder) {
  Graph graph;
  const wf_value* x = graph.input("x", {2});
  const wf_value *one = graph.add(wf_constant_int, 1), *two = graph.add(wf_dim, x, 0);
  const wf_value *seven = graph.number(7), *four = graph.add(wf_constant_int, 4);
  const std::vector<const wf_value*> square = {two, two};
  const wf_value* sevens = graph.add(wf_full, square.data(), 2, seven, 0);
  const auto flat = [&](const wf_value* matrix) { return graph.add(wf_reshape, matrix, &four, 1); };
  const auto program = graph.program({
      graph.add(wf_arange, one, seven, two, 0),
      graph.add(wf_arange, one, four, two, WF_FLOAT32),
      graph.add(wf_flip, x, nullptr, WF_ALL_AXES),
      graph.add(wf_pad, x, -1, one, two, seven),
      flat(graph.add(wf_tril, sevens, graph.add(wf_constant_int, 0))),
      flat(graph.add(wf_triu, sevens, one)),
  });
  const std::vector<Floats> expected = {{1, 3, 5},       {1, 3},       {9, 8},
                                        {7, 8, 9, 7, 7}, {7, 0, 7, 7}, {0, 7, 0, 0}};
  expect_vectors(program, device, {8, 9}, expected);
}

TEST_P(Run, StridesAndByteOffsetsChooseTheElements) {
  Graph graph;
  const auto program = graph.program({graph.add(wf_unary, "negative", graph.input("x", {3, 4}))});
  const Array memory(device, {64}), out(device, {3, 4});
  const Floats contents = memory.read();
  for (const auto& [first, strides] : std::vector<std::pair<int64_t, Shape>>{
           {0, {4, 1}}, {1, {4, 1}}, {2, {1, 3}}, {40, {-9, -2}}, {5, {0, 1}}, {7, {0, 0}}}) {
    wf_tensor x = out;
    x.data = memory.data;
    x.byte_offset = first * sizeof(float);
    x.strides = strides.data();
    ok(run(program, device, {&x}, {&out}));
    Floats expected;
    for (int i = 0; i < 12; ++i) {
      expected.push_back(-contents[first + i / 4 * strides[0] + i % 4 * strides[1]]);
    }
    EXPECT_EQ(out.read(), expected) << "from element " << first;
  }
}

TEST_P(Run, EmptyTensorsNeedNoDataAndLaunchNothing) {
  const Shape shape = {0, 64};
  wf_tensor empty = describe(shape);
  empty.device = wf_device_to_dl(device.get());
  const uint64_t launches = stats().launches;
  ok(run(norm_program(64, 0.02), device, {&empty}, {&empty}));
  EXPECT_EQ(stats().launches, launches);
}

TEST_P(Run, AScalarChangesWithNoNewPlanAndMayBeOnEitherSide) {
  Graph graph;
  const wf_value* x = graph.input("x", {WF_SYMBOLIC});
  const wf_value* scalar = graph.add(wf_scalar_input, "s", WF_FLOAT64);
  const wf_value* scale = graph.add(wf_binary, "add", scalar, graph.add(wf_dim, x, 0));
  const auto program = graph.program({graph.add(wf_binary, "multiply", x, scale)});
  Array input(device, {2}), out(device, {2});
  input.write({1, -2});
  const auto result = [&](const wf_tensor& s) {
    ok(run(program, device, {&input, &s}, {&out}));
    return out.read();
  };

  double values[] = {0.5, 7};
  EXPECT_EQ(result(host_scalar(&values[0], WF_FLOAT64)), (Floats{2.5, -5}));
  const uint64_t plans = stats().plans;
  EXPECT_EQ(result(host_scalar(&values[1], WF_FLOAT64)), (Floats{9, -18}));
  EXPECT_EQ(stats().plans, plans);

  int8_t narrow = -3;
  uint8_t truth = 200;
  Array on_device(device, {});
  on_device.write({4});
  EXPECT_EQ(result(host_scalar(&narrow, WF_INT8)), (Floats{-1, 2}));
  EXPECT_EQ(result(host_scalar(&truth, WF_BOOL)), (Floats{3, -6}));
  EXPECT_EQ(result(on_device), (Floats{6, -12}));
}

TEST_P(Run, ScratchComesFromThePoolOrFromTheCaller) {
  const auto program = centring_program();
  const Array x(device, {40, 48}), pooled(device, {40, 48}), out(device, {40, 48});
  const wf_tensor *input = &x, *output = &out;
  size_t bytes = 0;
  ok(wf_program_scratch_size(program.get(), device.get(), &input, 1, &output, 1, &bytes));
  ASSERT_GT(bytes, 0);

  ok(run(program, device, {&x}, {&pooled}));
  EXPECT_EQ(pooled.read(), plain_centring(x.read(), 40, 48));

  const auto scratch = make(wf_buffer_release, wf_buffer_create, device.get(), bytes + 16);
  wf_run_options options = {sizeof options, nullptr, wf_buffer_data(scratch.get()), bytes - 1};
  EXPECT_TRUE(fails(run(program, device, {&x}, {&out}, &options), WF_ERROR_ARGUMENT,
                    {std::to_string(bytes - 1) + " bytes", "needs " + std::to_string(bytes)}));
  options.scratch_size = bytes;
  ok(run(program, device, {&x}, {&out}, &options));
  EXPECT_EQ(out.read(), pooled.read());

  options.scratch = static_cast<char*>(options.scratch) + 16;
  EXPECT_TRUE(
      fails(run(program, device, {&x}, {&out}, &options), WF_ERROR_ARGUMENT, {"aligned to 256"}));
  options.scratch = x.data;
  EXPECT_TRUE(fails(run(program, device, {&x}, {&out}, &options), WF_ERROR_ARGUMENT,
                    {"scratch memory may overlap input 0"}));
}

TEST_P(Run, RunOptionsMayBeOlderOrNewerThanTheLibrary) {
  const auto program = centring_program();
  const Array x(device, {40, 48}), out(device, {40, 48});
  struct {
    wf_run_options known;
    uint64_t later;
  } options = {{offsetof(wf_run_options, scratch), nullptr, x.data, 1}, 5};
  ok(run(program, device, {&x}, {&out}, &options.known));
  EXPECT_EQ(out.read(), plain_centring(x.read(), 40, 48));

  options.known.struct_size = sizeof options;
  EXPECT_TRUE(fails(run(program, device, {&x}, {&out}, &options.known), WF_ERROR_ARGUMENT,
                    {"scratch memory has 1 "}));
  options.known.struct_size = 0;
  EXPECT_TRUE(fails(run(program, device, {&x}, {&out}, &options.known), WF_ERROR_ARGUMENT,
                    {"wf_program_run: options->struct_size is 0"}));
}

TEST_P(Run, WorkOnAStreamIsOrderedAndTimedAfterTheDeviceIsReleased) {
  const auto program = norm_program(512, 0.03);
  const Array x(device, {8, 512}), once(device, {8, 512}), twice(device, {8, 512});
  const auto stream = make(wf_stream_release, wf_stream_create, device.get());
  const auto timer = make(wf_timer_release, wf_timer_create, device.get());
  const wf_run_options options = {sizeof options, wf_stream_native(stream.get())};

  ok(wf_timer_start(timer.get(), options.stream));
  ok(run(program, device, {&x}, {&once}, &options));
  ok(run(program, device, {&once}, {&twice}, &options));
  ok(wf_device_synchronize(device.get(), options.stream));
  device.reset();
  ok(wf_timer_stop(timer.get(), options.stream));
  double seconds = 0;
  ok(wf_timer_seconds(timer.get(), &seconds));
  EXPECT_GT(seconds, 0);
  EXPECT_TRUE(all_close(twice.read(options.stream),
                        plain_norm(plain_norm(x.read(), 512, 0.03), 512, 0.03)));
}

TEST_P(Run, BuffersCopyWithinTheirBounds) {
  const auto buffer = make(wf_buffer_release, wf_buffer_create, device.get(), 8);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(wf_buffer_data(buffer.get())) % 256, 0);
  ok(wf_buffer_write(buffer.get(), 0, "abcdefgh", 8, nullptr));
  ok(wf_buffer_write(buffer.get(), 3, "XY", 2, nullptr));
  char back[7] = {};
  ok(wf_buffer_read(buffer.get(), 2, back, 6, nullptr));
  EXPECT_STREQ(back, "cXYfgh");
  EXPECT_TRUE(fails(wf_buffer_read(buffer.get(), 3, back, 6, nullptr), WF_ERROR_ARGUMENT,
                    {"6 bytes at offset 3", "8 bytes"}));
  EXPECT_TRUE(
      fails(wf_buffer_write(buffer.get(), SIZE_MAX, back, 2, nullptr), WF_ERROR_ARGUMENT, {"fit"}));
  wf_buffer* huge = nullptr;
  EXPECT_TRUE(
      fails(wf_buffer_create(device.get(), size_t{1} << 60, &huge), WF_ERROR_OUT_OF_MEMORY, {}));
}

TEST_P(Run, ThirtyTwoThreadsWithTwoProgramsCompileOnce) {
  constexpr int kThreads = 32;
  const Owned<wf_program> programs[] = {norm_program(128, 0.04), norm_program(128, 0.04)};
  const Array x(device, {4, 128});
  const Floats expected = plain_norm(x.read(), 128, 0.04);
  const uint64_t compiles = stats().compiles;
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  for (int t = 0; t < kThreads; ++t) {
    threads.emplace_back([&, t] {
      const Array out(device, {4, 128});
      start.arrive_and_wait();
      EXPECT_EQ(problem(run(programs[t % 2], device, {&x}, {&out})), "");
      EXPECT_TRUE(all_close(out.read(), expected));
    });
  }
  threads.clear();
  EXPECT_EQ(stats().compiles - compiles, 1);
}

TEST_P(Run, MakingAProgramAgainCompilesNothing) {
  const Array x(device, {4, 128}), out(device, {4, 128});
  auto first = norm_program(128, 0.05);
  ok(run(first, device, {&x}, {&out}));
  ok(wf_device_synchronize(device.get(), nullptr));
  first.reset();
  const uint64_t compiles = stats().compiles;
  const auto again = norm_program(128, 0.05);
  ok(run(again, device, {&x}, {&out}));
  EXPECT_TRUE(all_close(out.read(), plain_norm(x.read(), 128, 0.05)));
  EXPECT_EQ(stats().compiles, compiles);
}

// The runtime's own tests plan every batch size; these are the ones that are also run.
TEST_P(Run, BatchSizesUpTo4096NeedAtMostFourKernels) {
  const auto program = norm_program(64, 0.06);
  const uint64_t compiles = stats().compiles;
  for (const int64_t rows : {1, 2, 3, 4, 7, 8, 16, 31, 64, 100, 128, 257, 1024, 4095, 4096}) {
    const Array x(device, {rows, 64}), out(device, {rows, 64});
    ok(run(program, device, {&x}, {&out}));
    EXPECT_TRUE(all_close(out.read(), plain_norm(x.read(), 64, 0.06))) << rows << " rows";
  }
  EXPECT_LE(stats().compiles - compiles, 4);
}

TEST_P(Run, MemoryOfAnotherDeviceIsRefused) {
  const auto program = norm_program(64, 0.07);
  const Array x(device, {2, 64}), out(device, {2, 64});
  const std::string name = wf_device_name(device.get());
  ok(run(program, device, {&x}, {&out}));
  wf_tensor elsewhere = x;
  elsewhere.device = {WF_DL_CUDA, 5};
  EXPECT_TRUE(fails(run(program, device, {&elsewhere}, {&out}), WF_ERROR_DEVICE,
                    {"input 0 (\"x\") is on cuda:5", "runs on " + name}));
  elsewhere = out;
  elsewhere.device = {name == "sim" ? WF_DL_CUDA : WF_DL_CPU, 0};
  EXPECT_TRUE(fails(run(program, device, {&x}, {&elsewhere}), WF_ERROR_DEVICE,
                    {"output 0 (\"out\") is on ", "runs on " + name}));
  ok(run(program, device, {&x}, {&out}));
  EXPECT_TRUE(all_close(out.read(), plain_norm(x.read(), 64, 0.07)));
}

}  // namespace
