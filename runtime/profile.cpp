#include "runtime/profile.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/graph/builder.h"
#include "runtime/allocation.h"
#include "runtime/rehearsal.h"
#include "runtime/tune_turn.h"

namespace wf {
namespace {

constexpr size_t kFewestRuns = 3;
constexpr size_t kMostRuns = 21;
// Of timed runs, after which no more than the fewest are made.
constexpr double kEnoughSeconds = 0.2;
// Five times an H100's cache, and long enough that a launch is 1% of it.
constexpr int64_t kCopyBytes = int64_t{256} << 20;

// Never 0, which a coarse timer may give.
double median(std::vector<double> times) {
  std::ranges::sort(times);
  return std::max(times[times.size() / 2], std::numeric_limits<double>::epsilon());
}

// `run` gives some times, and the result has the median of each. The first run pays for page faults
// and for waking threads, and does not count.
std::vector<double> medians_of(const std::function<std::vector<double>()>& run) {
  std::vector<std::vector<double>> samples(run().size());
  double spent = 0;
  for (size_t runs = 0; runs < kFewestRuns || (runs < kMostRuns && spent < kEnoughSeconds);
       ++runs) {
    const std::vector<double> times = run();
    for (size_t i = 0; i < times.size(); ++i) {
      samples[i].push_back(times[i]);
      spent += times[i];
    }
  }
  std::vector<double> medians(samples.size());
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}

Graph copying_graph() {
  GraphBuilder builder;
  builder.output("", builder.input("", DType::F32, {kSymbolic}));
  return builder.graph();
}

// By a kernel of ours, since the host's own copy has only one thread.
double copy_bandwidth(Device& device, Stream stream) {
  const Graph graph = copying_graph();
  const Signature signature(graph);
  const int64_t count = kCopyBytes / size_of(DType::F32);
  const Allocation first(device, kCopyBytes);
  const Allocation second(device, kCopyBytes);
  const auto view_of = [&](const Allocation& memory) {
    return TensorView{memory.data(), device.place(), 1, to_dlpack(DType::F32), &count};
  };
  const std::array views = {view_of(first), view_of(second)};
  const std::array tensors = {&views.front(), &views.back()};
  const Call forth = {TensorViews(tensors).first(1), TensorViews(tensors).last(1)};
  const Call back = {forth.outputs, forth.inputs};

  KernelSet kernels;
  Launcher launcher(
      make_plan(graph, {}, device.target(),
                check_call(graph, signature, destination_of(device), forth.inputs, forth.outputs)),
      device);
  launcher.load(kernels);
  const std::unique_ptr<Timer> timer = device.create_timer();
  // The copy back keeps a GPU busy while the host enqueues. On the host it gives each page memory
  // of its own, where all would else be the one page of zeros.
  const std::vector<double> seconds = medians_of([&] {
    launcher.rehearse(back, stream, nullptr, nullptr);
    timer->start(stream);
    launcher.rehearse(forth, stream, nullptr, nullptr);
    timer->stop(stream);
    return std::vector{timer->seconds()};
  });
  return 2 * kCopyBytes / seconds.front();
}

// Each kernel's, and then the whole call's.
std::vector<double> time_plan(Device& device, Stream stream, const Signature& signature,
                              const Call& call, const Plan& plan) {
  KernelSet kernels;
  Launcher launcher(plan, device);
  launcher.check(signature, call);
  launcher.load(kernels);
  Rehearsal rehearsal(device, stream, signature, call, plan, plan.partition.scratch_bytes);
  return medians_of([&] {
    std::vector<double> times = rehearsal.seconds_of_each(launcher);
    times.push_back(rehearsal.seconds(launcher));
    return times;
  });
}

}  // namespace

Profile profile_plan(Device& device, Stream stream, const Signature& signature, const Call& call,
                     const Plan& plan) {
  const TuneTurn turn(device);
  std::vector<double> times = time_plan(device, stream, signature, call, plan);
  const double whole = times.back();
  times.pop_back();
  return {device.description(), whole, std::move(times), copy_bandwidth(device, stream)};
}

}  // namespace wf
