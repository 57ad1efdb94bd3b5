// When a call throws an index error. The plans here take their records as an input.
#include "runtime/launcher.h"

#include <gtest/gtest.h>

#include <bit>
#include <thread>

#include "core/graph/builder.h"
#include "runtime/explanation.h"
#include "tests/runtime/cuda/checks.h"
#include "tests/runtime/fake_device.h"

namespace wf {
namespace {

enum class Checker { Nobody, Host, Kernel };

// A kernel that copies a number. The host checks the number, or the copy goes to a fault word.
class Copier {
 public:
  Copier(Device& device, Checker checker) : place_(device.place()) {
    const Tensors tensors(0, place_);
    Plan plan = make_plan(graph_, {}, device.target(),
                          check_call(graph_, signature_, destination_of(device),
                                     tensors.call().inputs, tensors.call().outputs));
    Step& step = plan.partition.steps.at(0);
    if (checker == Checker::Host) plan.partition.host_checks = {{step.scalars.at(0), Op::Assign}};
    if (checker == Checker::Kernel) {
      step.tensors.at(0) = {Memory::Kind::Fault, fault_word_of(Op::Scatter)};
    }
    launcher_.emplace(std::move(plan), device).load(kernels_);
  }

  // As if `index` were for an axis of size 5.
  void run(int64_t index, Stream stream = nullptr) const {
    launcher_->run(signature_, Tensors(index_fault(index, 5, 1), place_).call(), {stream}, 0);
  }

  std::string report() const {
    return Explanation(launcher_->plan().partition, signature_, named_target("sm_90a")).report();
  }

 private:
  struct Tensors {
    Tensors(uint64_t number, Place place) : record(number) { output.place = place; }
    Call call() const { return {{&pointers[0], 1}, {&pointers[1], 1}}; }

    uint64_t record;
    alignas(16) uint64_t copy = 0;
    TensorView input = {.data = &record, .type = to_dlpack(DType::I64)};
    TensorView output = {.data = &copy, .type = to_dlpack(DType::I64)};
    const TensorView* pointers[2] = {&input, &output};
  };

  static Graph copying_graph() {
    GraphBuilder builder;
    builder.output("", builder.scalar_input("record", DType::I64));
    return builder.graph();
  }

  Place place_;
  Graph graph_ = copying_graph();
  Signature signature_{graph_};
  KernelSet kernels_;
  std::optional<Launcher> launcher_;
};

TEST(IndexErrors, TheHostThrowsItsOwnBeforeAnyLaunch) {
  FakeDevice device;
  const Copier copier(device, Checker::Host);
  int launches = 0;
  device.on_launch = [&](const Launch&) { ++launches; };
  expect_error(ErrorCode::Index, {"assign: index 5 is", "size 5"}, [&] { copier.run(5); });
  EXPECT_EQ(launches, 0);
  copier.run(4);
  EXPECT_EQ(launches, 1);
  EXPECT_TRUE(device.faults.empty());
}

TEST(IndexErrors, AKernelsErrorStopsTheNextCheckedCallOnItsStream) {
  FakeDevice device;
  const Copier checked(device, Checker::Kernel);
  const Copier unchecked(device, Checker::Nobody);
  int launches = 0;
  device.on_launch = [&](const Launch& launch) {
    ++launches;
    *std::bit_cast<uint64_t*>(launch.arguments[0]) = launch.arguments[1];
  };
  const Stream stream = &device;
  checked.run(-6, stream);
  checked.run(0);
  unchecked.run(0, stream);
  expect_error(ErrorCode::Index, {"scatter: index -6 is", "earlier call"},
               [&] { checked.run(0, stream); });
  EXPECT_EQ(launches, 3);
  checked.run(0, stream);
  EXPECT_EQ(launches, 4);
}

TEST(IndexErrors, OnSimEachCallThrowsItsOwn) {
  const Copier copier(open_device("sim"), Checker::Kernel);
  std::vector<std::jthread> threads;
  for (int64_t index = 10; index < 18; ++index) {
    threads.emplace_back([&copier, index] {
      for (int repeat = 0; repeat < 20; ++repeat) {
        expect_error(ErrorCode::Index, {text("scatter: index {} is", index)},
                     [&] { copier.run(index); });
        EXPECT_NO_THROW(copier.run(0));
      }
    });
  }
}

TEST(IndexErrors, AnExplanationSaysWhoseErrorAKernelWrites) {
  FakeDevice device;
  const std::string report = Copier(device, Checker::Kernel).report();
  EXPECT_NE(report.find("writes    the error of scatter"), std::string::npos) << report;
}

}  // namespace
}  // namespace wf
