// Gathers, scatters, scans and random numbers, on each device.
#include <numbers>

#include "harness.h"

namespace {

class Indexing : public OnEachDevice {
 protected:
  // An input whose elements, given as floats, are indices.
  const wf_value* index_input(const Shape& shape) {
    return graph.add(wf_astype, graph.input("indices", shape), WF_INT32);
  }

  Array filled(const Shape& shape, const Floats& values) {
    Array array(device, shape);
    array.write(values);
    return array;
  }

  // Runs the graph with these outputs, flattened and joined.
  Floats results(const std::vector<const wf_value*>& outputs, const Tensors& inputs) {
    std::vector<const wf_value*> pieces(outputs.size());
    const wf_value* flat = graph.integer(-1);
    for (size_t i = 0; i < outputs.size(); ++i)
      pieces[i] = graph.add(wf_reshape, outputs[i], &flat, 1);
    const wf_value* joined = graph.add(wf_concat, pieces.data(), pieces.size(), 0);
    const Array output(device, {*wf_value_shape(joined)});
    const auto program = graph.program({joined});
    ok(run(program, device, inputs, {&output}));
    return output.read();
  }

  Graph graph;
};

INSTANTIATE_TEST_SUITE_P(On, Indexing, testing::Values("sim", "cuda"),
                         [](const auto& test) { return test.param; });

TEST_P(Indexing, GathersReadInEachMode) {
  const wf_value* x = graph.input("x", {4});
  const wf_value* at = index_input({3});
  const Array data = filled({4}, {10, 20, 30, 40}), indices = filled({3}, {-1, 9, 1});
  EXPECT_EQ(results({graph.add(wf_take, x, at, 0, WF_OUT_OF_RANGE_CLAMP),
                     graph.add(wf_take_along_axis, x, at, -1, WF_OUT_OF_RANGE_IGNORE),
                     graph.add(wf_dynamic_slice, x, 0, graph.integer(1), graph.integer(2),
                               WF_OUT_OF_RANGE_ERROR)},
                    {&data, &indices}),
            (Floats{40, 40, 20, 40, 0, 20, 20, 30}));
}

TEST_P(Indexing, ScattersGiveChangedCopies) {
  const wf_value* x = graph.input("x", {4});
  const wf_value* at = index_input({3});
  const wf_value* values = graph.input("values", {3});
  const wf_value* last = graph.integer(-1);
  const int64_t backwards = -1;
  const wf_out_of_range mode = WF_OUT_OF_RANGE_ERROR;
  const Array data = filled({4}, {10, 20, 30, 40}), indices = filled({3}, {2, 0, -2}),
              news = filled({3}, {1, 2, 3});
  EXPECT_EQ(results({graph.add(wf_scatter, x, at, values, 0, 0, mode),
                     graph.add(wf_scatter_add, x, at, values, 0, mode),
                     graph.add(wf_update_slice, x, values, 0, graph.integer(1), mode),
                     graph.add(wf_assign, x, values, &last, &backwards, 1, 0, mode)},
                    {&data, &indices, &news}),
            (Floats{2, 20, 3, 40, 12, 20, 34, 40, 10, 1, 2, 3, 10, 3, 2, 1}));
  EXPECT_EQ(data.read(), (Floats{10, 20, 30, 40}));
}

TEST_P(Indexing, ScansRunAlongAnAxis) {
  const wf_value* x = graph.input("x", {2, 2});
  const Array data = filled({2, 2}, {1, 2, 3, 4});
  EXPECT_EQ(results({graph.add(wf_cumulative_sum, x, 0, 0), graph.add(wf_cumulative_prod, x, 1, 1)},
                    {&data}),
            (Floats{1, 2, 4, 6, 1, 1, 2, 1, 3, 12}));
}

TEST_P(Indexing, RandomNumbersComeFromPhiloxsFirstWords) {
  const double first = 0x6627e8d5 * 0x1p-32, second = 0xe169c58d * 0x1p-32;
  const double radius = std::sqrt(-2 * std::log(first)), angle = 2 * std::numbers::pi * second;
  const wf_value* zero = graph.integer(0);
  const wf_value* two = graph.integer(2);
  const wf_value* x = graph.input("x", {2});
  const Array data = filled({2}, {3, 3});
  const std::vector<double> expected = {
      first, second, radius * std::cos(angle), radius * std::sin(angle), 0, 6};
  EXPECT_TRUE(all_close(results({graph.add(wf_uniform, &two, 1, WF_FLOAT32, zero, zero),
                                 graph.add(wf_normal, &two, 1, WF_FLOAT32, zero, zero),
                                 graph.add(wf_dropout, x, graph.number(0.5), zero, zero)},
                                {&data}),
                        Floats(expected.begin(), expected.end())));
}

TEST_P(Indexing, AHostPositionIsCheckedBeforeAnyLaunch) {
  const wf_value* cache = graph.input("cache", {4});
  const wf_value* values = graph.input("values", {2});
  const wf_value* start = graph.add(wf_scalar_input, "start", WF_INT64);
  graph.add(wf_update, cache,
            graph.add(wf_update_slice, cache, values, 0, start, WF_OUT_OF_RANGE_ERROR));
  const auto program = graph.program({});
  const Array data = filled({4}, {0, 0, 0, 0}), news = filled({2}, {1, 2});
  int64_t position = 3;
  const wf_tensor scalar = host_scalar(&position, WF_INT64);

  const uint64_t launches = stats().launches;
  EXPECT_TRUE(fails(run(program, device, {&data, &news, &scalar}, {}), WF_ERROR_INDEX,
                    {"update_slice", "index 3", "size 4"}));
  EXPECT_EQ(stats().launches, launches);
  position = 1;
  ok(run(program, device, {&data, &news, &scalar}, {}));
  EXPECT_EQ(data.read(), (Floats{0, 1, 2, 0}));
}

TEST_P(Indexing, AKernelsBadIndexIsReportedOnceAndOnlyToItsStream) {
  const wf_value* x = graph.input("x", {4});
  const auto program =
      graph.program({graph.add(wf_take, x, index_input({2}), 0, WF_OUT_OF_RANGE_ERROR)});
  const Array data(device, {4}), indices = filled({2}, {0, 4}), output(device, {2});
  const auto stream = make(wf_stream_release, wf_stream_create, device.get());
  const wf_run_options options = {sizeof options, wf_stream_native(stream.get())};

  wf_error* error = run(program, device, {&data, &indices}, {&output}, &options);
  if (wf_device_to_dl(device.get()).device_type == WF_DL_CUDA) {
    ok(error);
    // A timer waits for the kernel, and reports nothing.
    const auto timer = make(wf_timer_release, wf_timer_create, device.get());
    double seconds = 0;
    ok(wf_timer_start(timer.get(), options.stream));
    ok(wf_timer_stop(timer.get(), options.stream));
    ok(wf_timer_seconds(timer.get(), &seconds));
    ok(wf_device_poll(device.get(), nullptr));
    error = wf_device_poll(device.get(), options.stream);
  }
  EXPECT_TRUE(fails(error, WF_ERROR_INDEX, {"take: index 4", "size 4"}));
  ok(wf_device_poll(device.get(), options.stream));
  ok(wf_device_synchronize(device.get(), options.stream));
}

TEST(IndexingOps, RefuseBadParameters) {
  Graph graph;
  wf_graph* g = graph.get();
  const wf_value* x = graph.input("x", {4});
  const wf_value* four = graph.integer(4);
  const int64_t step = 1;
  wf_value* result = nullptr;
  EXPECT_TRUE(fails(wf_take(g, x, four, 0, WF_OUT_OF_RANGE_ERROR, &result), WF_ERROR_INDEX,
                    {"take: index 4"}));
  for (const wf_out_of_range mode : {-1, 3, 256}) {
    EXPECT_TRUE(fails(wf_take(g, x, four, 0, mode, &result), WF_ERROR_ARGUMENT,
                      {"wf_take: out_of_range is " + std::to_string(mode)}));
  }
  EXPECT_TRUE(fails(wf_scatter(g, x, nullptr, x, 0, 0, 0, &result), WF_ERROR_ARGUMENT,
                    {"wf_scatter: indices is NULL"}));
  EXPECT_TRUE(fails(wf_assign(g, x, x, &four, nullptr, 1, 0, 0, &result), WF_ERROR_ARGUMENT,
                    {"wf_assign: steps is NULL"}));
  EXPECT_TRUE(fails(wf_assign(g, x, x, &four, &step, 0, 0, 0, &result), WF_ERROR_SHAPE,
                    {"assign", "a start and a step"}));
  EXPECT_TRUE(fails(wf_uniform(g, &four, 1, WF_INT8, four, four, &result), WF_ERROR_DTYPE,
                    {"uniform", "int8"}));
  EXPECT_TRUE(fails(wf_normal(g, &four, 1, WF_FLOAT32, four, nullptr, &result), WF_ERROR_ARGUMENT,
                    {"wf_normal: offset is NULL"}));
  EXPECT_EQ(result, nullptr);
}

}  // namespace
