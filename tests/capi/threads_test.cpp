// What the header promises to threads. `make sanitize` runs these under ThreadSanitizer.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <latch>
#include <random>
#include <thread>

#include "harness.h"

namespace {

constexpr int kThreads = 16;
constexpr int64_t kWidth = 64;

class Threads : public OnEachDevice {
 protected:
  void expect_norm(const Owned<wf_program>& program, int64_t rows, double epsilon) const {
    const Array x(device, {rows, kWidth}), out(device, {rows, kWidth});
    ok(run(program, device, {&x}, {&out}));
    EXPECT_TRUE(all_close(out.read(), plain_norm(x.read(), kWidth, epsilon))) << rows << " rows";
  }
};

INSTANTIATE_TEST_SUITE_P(On, Threads, testing::Values("sim", "cuda"),
                         [](const auto& test) { return test.param; });

// Starts work(0) ... work(kThreads - 1) together, and waits for them.
void on_all_threads(const std::function<void(int)>& work) {
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      start.arrive_and_wait();
      try {
        work(thread);
      } catch (const std::exception& error) {
        ADD_FAILURE() << "thread " << thread << ": " << error.what();
      }
    });
  }
}

std::string text_of(const wf_plan* plan, const char* key) {
  const char* text = nullptr;
  ok(wf_plan_kernel_text(plan, 0, key, &text));
  return text;
}

TEST_P(Threads, ShareAProgramForNewShapesWarmCallsAndPlans) {
  constexpr double kEpsilon = 0.31;
  constexpr int kRounds = 4;
  const auto program = norm_program(kWidth, kEpsilon);
  on_all_threads([&](int thread) {
    for (int round = 0; round < kRounds; ++round) {
      // Each new shape is met by two threads at once.
      const int64_t rows = 2 + thread / 2 * kRounds + round;
      const Shape shape = {rows, kWidth};
      const wf_tensor x = describe(shape);
      expect_norm(program, 1, kEpsilon);
      expect_norm(program, rows, kEpsilon);
      const auto plan = explain(program, thread % 2 == 0 ? "sm_90a" : GetParam(), {&x});
      EXPECT_TRUE(mentions(text_of(plan.get(), "source"), {"__global__"}));
    }
  });
}

TEST_P(Threads, ShareAProgramWhoseKernelsNeedScratch) {
  const auto program = centring_program();
  const Array x(device, {6, 40}), expected(device, {6, 40});
  ok(run(program, device, {&x}, {&expected}));
  ok(wf_device_synchronize(device.get(), nullptr));
  on_all_threads([&](int) {
    const auto stream = make(wf_stream_release, wf_stream_create, device.get());
    const wf_run_options options = {sizeof options, wf_stream_native(stream.get())};
    const Array out(device, {6, 40});
    ok(run(program, device, {&x}, {&out}, &options));
    EXPECT_EQ(out.read(options.stream), expected.read());
  });
}

TEST_P(Threads, ShareAPlanAndAGraph) {
  Graph graph;
  const auto program = graph.program({graph.sum(graph.input("x", {WF_SYMBOLIC, kWidth}), 1)});
  const Array x(device, {3, kWidth});
  const auto shared = explain(program, GetParam(), {&x}), own = explain(program, GetParam(), {&x});
  const std::string source = text_of(own.get(), "source"), report = wf_plan_report(own.get());
  on_all_threads([&](int) {
    EXPECT_EQ(text_of(shared.get(), "source"), source);
    EXPECT_EQ(wf_plan_report(shared.get()), report);
    const auto text = make(wf_text_release, wf_graph_to_text, graph.get());
    EXPECT_TRUE(mentions(wf_text_data(text.get()), {"sum"}));
    const auto again = make(wf_program_release, wf_program_create, graph.get(), nullptr);
    EXPECT_EQ(text_of(explain(again, GetParam(), {&x}).get(), "source"), source);
  });
}

void prepare(const Owned<wf_program>& program, const char* target, int64_t first, int64_t last) {
  const Shape shape = {WF_RANGE(0), kWidth};
  const wf_tensor x = describe(shape);
  const wf_tensor* inputs[] = {&x};
  ok(wf_program_prepare(program.get(), target, inputs, 1, &first, &last, nullptr, 1));
}

TEST_P(Threads, PrepareAndSaveAProgramWhileOthersRunIt) {
  const char* nvrtc = nullptr;
  const bool has_nvrtc = problem(wf_nvrtc_info(&nvrtc)).empty();
  constexpr double kEpsilon = 0.32;
  const std::string path = testing::TempDir() + "threads_" + GetParam() + std::to_string(getpid());
  const auto program = norm_program(kWidth, kEpsilon, {{"compile", "never"}});
  const auto load = [&] {
    return make(wf_program_release, wf_program_load, path.c_str(), device.get());
  };
  prepare(program, GetParam(), 1, 1);

  // Thread t adds 2t + 2 and 2t + 3 rows, and all save to one file.
  on_all_threads([&](int thread) {
    const int64_t rows = 2 * thread + 2;
    expect_norm(program, 1, kEpsilon);
    prepare(program, GetParam(), rows, rows + 1);
    if (has_nvrtc && thread % 4 == 0) prepare(program, "sm_80", rows, rows + 1);
    expect_norm(program, rows, kEpsilon);
    ok(wf_program_save(program.get(), path.c_str()));
    expect_norm(load(), 1, kEpsilon);
  });

  ok(wf_program_save(program.get(), path.c_str()));
  const auto loaded = load();
  on_all_threads([&](int thread) { expect_norm(loaded, 2 * thread + 3, kEpsilon); });
  std::remove(path.c_str());
}

// Each job uses a handle for the last time, and then releases its reference.
using Jobs = std::vector<std::function<void()>>;

template <typename Handle>
void hand_over(Jobs& jobs, const Handle* handle, void (*retain)(const Handle*),
               void (*release)(const Handle*), const auto& use) {
  retain(handle);
  jobs.insert(jobs.end(), 2, [=] {
    use(handle);
    release(handle);
  });
}

// Two references to a handle of each kind, all made from one another.
Jobs last_uses(const char* device_name) {
  const int64_t shape[] = {kWidth};
  wf_device* device = open_device(device_name).release();
  wf_graph* graph = make(wf_graph_release, wf_graph_create).release();
  wf_value* x = make(wf_value_release, wf_input, graph, "x", WF_FLOAT32, shape, 1).release();
  wf_value* y = make(wf_value_release, wf_unary, graph, "exp", x).release();
  ok(wf_output(graph, "y", y));
  wf_error* error = wf_unary(graph, "expo", x, &y);
  wf_text* text = make(wf_text_release, wf_graph_to_text, graph).release();
  wf_options* options = make(wf_options_release, wf_options_create).release();
  wf_program* program = make(wf_program_release, wf_program_create, graph, options).release();
  const Shape sizes = {kWidth};
  const wf_tensor described = describe(sizes);
  const wf_tensor* inputs[] = {&described};
  wf_plan* plan =
      make(wf_plan_release, wf_program_explain, program, device_name, inputs, 1, nullptr, 0)
          .release();
  wf_buffer* buffer = make(wf_buffer_release, wf_buffer_create, device, 4).release();
  ok(wf_buffer_write(buffer, 0, "abc", 4, nullptr));
  wf_stream* stream = make(wf_stream_release, wf_stream_create, device).release();
  wf_timer* timer = make(wf_timer_release, wf_timer_create, device).release();
  void* native = wf_stream_native(stream);

  Jobs jobs;
  hand_over(jobs, device, wf_device_retain, wf_device_release,
            [](auto it) { ok(wf_device_synchronize(it, nullptr)); });
  hand_over(jobs, graph, wf_graph_retain, wf_graph_release,
            [](auto it) { EXPECT_EQ(wf_graph_output_count(it), 1); });
  for (const wf_value* value : {x, y}) {
    hand_over(jobs, value, wf_value_retain, wf_value_release,
              [](auto it) { EXPECT_EQ(wf_value_shape(it)[0], kWidth); });
  }
  hand_over(jobs, error, wf_error_retain, wf_error_release,
            [](auto it) { EXPECT_TRUE(mentions(wf_error_message(it), {"expo"})); });
  hand_over(jobs, text, wf_text_retain, wf_text_release,
            [](auto it) { EXPECT_TRUE(mentions(wf_text_data(it), {"exp"})); });
  hand_over(jobs, options, wf_options_retain, wf_options_release, [](auto) {});
  hand_over(jobs, program, wf_program_retain, wf_program_release,
            [](auto it) { EXPECT_EQ(wf_program_output_rank(it, 0), 1); });
  hand_over(jobs, plan, wf_plan_retain, wf_plan_release,
            [](auto it) { EXPECT_TRUE(mentions(text_of(it, "source"), {"exp"})); });
  hand_over(jobs, buffer, wf_buffer_retain, wf_buffer_release, [](auto it) {
    char contents[4];
    ok(wf_buffer_read(it, 0, contents, 4, nullptr));
    EXPECT_STREQ(contents, "abc");
  });
  hand_over(jobs, stream, wf_stream_retain, wf_stream_release,
            [=](auto it) { EXPECT_EQ(wf_stream_native(it), native); });
  hand_over(jobs, timer, wf_timer_retain, wf_timer_release, [](auto) {});
  return jobs;
}

TEST_P(Threads, ReleaseHandlesInAnyOrder) {
  device.reset();
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    Jobs jobs = last_uses(GetParam());
    std::ranges::shuffle(jobs, random);
    on_all_threads([&](int thread) {
      for (size_t i = thread; i < jobs.size(); i += kThreads) jobs[i]();
    });
  }
}

}  // namespace
