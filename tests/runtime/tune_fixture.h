// Small programs under tune=true, and calls of them that keep what they were told.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <deque>

#include "core/graph/builder.h"
#include "runtime/program.h"
#include "tests/runtime/clocked_device.h"
#include "tests/runtime/cuda/checks.h"

namespace wf {

using Settings = std::vector<std::pair<std::string, std::string>>;

inline Program tuned(const Graph& graph, const Settings& settings = {}) {
  Options options{.tune = true};
  for (const auto& [key, value] : settings) set_option(options, key, value);
  return {graph, options};
}

// Of one float32 matrix, with one result.
inline Graph graph_from(const std::function<ValueId(GraphBuilder&, ValueId)>& body) {
  GraphBuilder builder;
  builder.output("y", body(builder, builder.input("x", DType::F32, {kSymbolic, kSymbolic})));
  return builder.graph();
}

inline Graph doubling() {
  return graph_from([](GraphBuilder& b, ValueId x) { return b.apply(Op::Add, {x, x}); });
}

inline Graph summing(int64_t axis) {
  return graph_from(
      [=](GraphBuilder& b, ValueId x) { return b.reduce(Op::Sum, x, Shape{axis}, true); });
}

// A clock under which blocks of this many threads are the quickest, and twice or half as many take
// a quarter longer.
inline std::function<double(const Kernel&)> favouring(int threads) {
  return [=](const Kernel& kernel) {
    return 1e-3 * (1 + std::abs(std::log2(1.0 * kernel.threads() / threads)) / 4);
  };
}

class HostCall {
 public:
  HostCall() = default;
  HostCall(const Shape& from, const Shape& to) {
    input<float>(from, 1);
    output(to);
  }

  template <typename T>
  std::span<T> input(const Shape& shape, T fill) {
    return add(inputs_, shape, fill);
  }
  std::span<float> output(const Shape& shape) { return add<float>(outputs_, shape, -1); }

  TensorView& view(size_t position) { return views_[position]; }
  Call call() const { return {inputs_, outputs_}; }

  void run(const Program& program, Device& device) { program.run(device, call(), options); }
  void tune(const Program& program, Device& device) { program.tune(device, call(), options); }
  std::string outcome() const { return reports.empty() ? "no search" : reports.back().message; }

  std::vector<TuneProgress> reports;
  RunOptions options = {.observer = [this](const TuneProgress& progress) {
    reports.push_back(progress);
    return true;
  }};

 private:
  template <typename T>
  std::span<T> add(std::vector<const TensorView*>& side, const Shape& shape, T fill) {
    const auto elements = std::make_shared<std::vector<T>>(element_count(shape), fill);
    memory_.push_back(elements);
    side.push_back(&views_.emplace_back(
        TensorView{.data = elements->data(),
                   .rank = static_cast<int32_t>(shape.size()),
                   .type = to_dlpack(std::is_integral_v<T> ? DType::I64 : DType::F32),
                   .shape = shapes_.emplace_back(shape).data()}));
    return *elements;
  }

  std::vector<std::shared_ptr<void>> memory_;
  std::deque<Shape> shapes_;
  std::deque<TensorView> views_;
  std::vector<const TensorView*> inputs_;
  std::vector<const TensorView*> outputs_;
};

#define EXPECT_MENTIONS(words, phrase) EXPECT_PRED_FORMAT2(testing::IsSubstring, phrase, words)

}  // namespace wf
