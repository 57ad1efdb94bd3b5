// Ownership, assertions and small programs for tests of the public header.
#pragma once

#include <gtest/gtest.h>
#include <warpfuse/warpfuse.h>

#include <cmath>
#include <functional>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

template <typename Handle>
using Owned = std::unique_ptr<Handle, void (*)(const Handle*)>;

using Shape = std::vector<int64_t>;
using Floats = std::vector<float>;
using Tensors = std::vector<const wf_tensor*>;
using Settings = std::vector<std::pair<const char*, const char*>>;

// Ends the test if the call failed.
inline void ok(wf_error* error) {
  const Owned<wf_error> owned(error, wf_error_release);
  if (owned) throw std::runtime_error(wf_error_message(error));
}

// Why the call failed; empty if it did not.
inline std::string problem(wf_error* error) {
  const Owned<wf_error> owned(error, wf_error_release);
  return wf_error_message(error);
}

inline testing::AssertionResult mentions(const std::string& text,
                                         const std::vector<std::string>& phrases) {
  for (const std::string& phrase : phrases) {
    if (text.find(phrase) != std::string::npos) continue;
    return testing::AssertionFailure() << "no '" << phrase << "' in: " << text;
  }
  return testing::AssertionSuccess();
}

inline testing::AssertionResult fails(wf_error* error, wf_error_code code,
                                      const std::vector<std::string>& phrases) {
  const wf_error_code actual = wf_error_get_code(error);
  const std::string message = problem(error);
  if (actual != code) return testing::AssertionFailure() << "code " << actual << ": " << message;
  return mentions(message, phrases);
}

// The handle that `create` gives through its last parameter.
template <typename Handle, typename Create, typename... Args>
Owned<Handle> make(void (*release)(const Handle*), Create create, Args... arguments) {
  Handle* handle = nullptr;
  ok(create(arguments..., &handle));
  return {handle, release};
}

inline Owned<wf_device> open_device(const char* name) {
  return make(wf_device_release, wf_device_open, name);
}

// Its parameter is a device's name. It skips if that cannot be opened.
class OnEachDevice : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    wf_device* opened = nullptr;
    const std::string reason = problem(wf_device_open(GetParam(), &opened));
    if (!reason.empty()) GTEST_SKIP() << reason;
    device.reset(opened);
  }

  Owned<wf_device> device = {nullptr, wf_device_release};
};

inline wf_stats stats() {
  wf_stats counts = {sizeof counts};
  ok(wf_stats_get(&counts));
  return counts;
}

// A graph that owns its values.
class Graph {
 public:
  wf_graph* get() const { return graph_.get(); }

  template <typename Function, typename... Args>
  const wf_value* add(Function function, Args... arguments) {
    return values_.emplace_back(make(wf_value_release, function, get(), arguments...)).get();
  }

  const wf_value* input(const char* name, const Shape& shape, wf_dtype dtype = WF_FLOAT32) {
    return add(wf_input, name, dtype, shape.data(), shape.size());
  }
  const wf_value* number(double value) { return add(wf_constant_float, value); }
  const wf_value* integer(int64_t value) { return add(wf_constant_int, value); }
  const wf_value* sum(const wf_value* x, int64_t axis) {
    return add(wf_reduce, "sum", x, &axis, 1, 1);
  }

  // Its outputs are named "out".
  Owned<wf_program> program(const std::vector<const wf_value*>& outputs,
                            const Settings& settings = {}) {
    for (const wf_value* output : outputs) ok(wf_output(get(), "out", output));
    const auto options = make(wf_options_release, wf_options_create);
    for (const auto& [key, value] : settings) ok(wf_options_set(options.get(), key, value));
    return make(wf_program_release, wf_program_create, get(), options.get());
  }

 private:
  Owned<wf_graph> graph_ = make(wf_graph_release, wf_graph_create);
  std::vector<Owned<wf_value>> values_;
};

inline size_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

// Small whole numbers, so that sums are exact in any order.
inline Floats ramp(size_t count) {
  Floats values(count);
  for (size_t i = 0; i < count; ++i) values[i] = static_cast<float>(i * 7 % 23) - 11;
  return values;
}

// A float32 tensor with no data. `shape` must outlive it.
inline wf_tensor describe(const Shape& shape) {
  return {.device = {WF_DL_CPU, 0},
          .ndim = static_cast<int32_t>(shape.size()),
          .dtype = wf_dtype_to_dl(WF_FLOAT32),
          .shape = shape.data()};
}

inline wf_tensor host_scalar(void* value, wf_dtype dtype) {
  return {.data = value, .device = {WF_DL_CPU, 0}, .dtype = wf_dtype_to_dl(dtype)};
}

// A dense float32 tensor in a buffer of its own, which starts as a ramp.
class Array : public wf_tensor {
 public:
  Array(const Owned<wf_device>& where, Shape extents)
      : sizes(std::move(extents)),
        buffer_(make(wf_buffer_release, wf_buffer_create, where.get(),
                     count_of(sizes) * sizeof(float))) {
    static_cast<wf_tensor&>(*this) = describe(sizes);
    data = wf_buffer_data(buffer_.get());
    device = wf_device_to_dl(where.get());
    write(ramp(count_of(sizes)));
  }

  void write(const Floats& values) {
    ok(wf_buffer_write(buffer_.get(), 0, values.data(), values.size() * sizeof(float), nullptr));
  }

  Floats read(void* stream = nullptr) const {
    Floats values(wf_buffer_size(buffer_.get()) / sizeof(float));
    ok(wf_buffer_read(buffer_.get(), 0, values.data(), values.size() * sizeof(float), stream));
    return values;
  }

  Shape sizes;

 private:
  Owned<wf_buffer> buffer_;
};

inline wf_error* run(const Owned<wf_program>& program, const Owned<wf_device>& device,
                     const Tensors& inputs, const Tensors& outputs,
                     const wf_run_options* options = nullptr) {
  return wf_program_run(program.get(), device.get(), inputs.data(), inputs.size(), outputs.data(),
                        outputs.size(), options);
}

inline Owned<wf_plan> explain(const Owned<wf_program>& program, const char* target,
                              const Tensors& inputs) {
  return make(wf_plan_release, wf_program_explain, program.get(), target, inputs.data(),
              inputs.size(), nullptr, 0);
}

inline testing::AssertionResult all_close(const Floats& actual, const Floats& expected) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  for (size_t i = 0; i < actual.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= 1e-5 * (1 + std::abs(expected[i]))) continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << actual[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

// The RMS norm of the rows of "x". An epsilon that no other test uses makes its kernels new.
inline Owned<wf_program> norm_program(int64_t width, double epsilon,
                                      const Settings& settings = {}) {
  Graph graph;
  const int64_t axis = -1;
  const wf_value* x = graph.input("x", {WF_SYMBOLIC, width});
  return graph.program({graph.add(wf_rms_norm, x, &axis, 1, nullptr, graph.number(epsilon))},
                       settings);
}

inline Floats plain_norm(Floats x, size_t width, double epsilon) {
  for (float* row = x.data(); row != x.data() + x.size(); row += width) {
    const double squares = std::inner_product(row, row + width, row, 0.0);
    for (size_t i = 0; i < width; ++i) row[i] /= std::sqrt(squares / width + epsilon);
  }
  return x;
}

// x less its column sums, then that less its row sums: two kernels, with scratch between them.
inline Owned<wf_program> centring_program(const Settings& settings = {}) {
  Graph graph;
  const wf_value* x = graph.input("x", {WF_SYMBOLIC, WF_SYMBOLIC});
  const wf_value* y = graph.add(wf_binary, "subtract", x, graph.sum(x, 0));
  return graph.program({graph.add(wf_binary, "subtract", y, graph.sum(y, 1))}, settings);
}
