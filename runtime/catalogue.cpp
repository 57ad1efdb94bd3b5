#include "runtime/catalogue.h"

#include <algorithm>

#include "core/error.h"
#include "core/lower/lower.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/in_parallel.h"
#include "runtime/plan_record.h"
#include "runtime/staging.h"

namespace wf {
namespace {

constexpr size_t kAnyCount = 1 << 20;

int64_t count_of(const SizeRange& range) { return (range.last - range.first) / range.step + 1; }

size_t range_number(int64_t size) { return static_cast<size_t>(-(size + 1)); }

// Returns how many shapes it has.
int64_t check_coverage(const Signature& signature, const Coverage& coverage) {
  check_count(signature.inputs, coverage.inputs.size());
  std::vector<bool> used(coverage.ranges.size());
  for (size_t i = 0; i < coverage.inputs.size(); ++i) {
    for (const int64_t size : coverage.inputs[i].shape) {
      if (size >= 0) continue;
      if (range_number(size) >= used.size()) {
        fail(ErrorCode::Argument, "prepare: {} names range {}, and there are {}, counted from 0",
             signature.inputs[i].label, range_number(size), used.size());
      }
      used[range_number(size)] = true;
    }
  }
  int64_t shapes = 1;
  for (size_t k = 0; k < used.size(); ++k) {
    const auto [first, last, step] = coverage.ranges[k];
    if (first < 0 || last < first || step < 1) {
      fail(ErrorCode::Argument,
           "prepare: range {} goes from {} to {} in steps of {}; it must rise, from 0 or more", k,
           first, last, step);
    }
    if (!used[k]) fail(ErrorCode::Argument, "prepare: no input has an axis of range {}", k);
    if ((last - first) / step >= kMaxPreparedShapes / shapes) {
      fail(ErrorCode::Limit,
           "prepare: the ranges make more than {} combinations of sizes; give them larger steps, "
           "and pad the tensors to those",
           kMaxPreparedShapes);
    }
    shapes *= count_of(coverage.ranges[k]);
  }
  return shapes;
}

// The inputs' shapes at one combination of sizes.
std::vector<Shape> shapes_at(const Coverage& coverage, int64_t number) {
  std::vector<int64_t> sizes;
  for (const SizeRange& range : coverage.ranges) {
    sizes.push_back(range.first + number % count_of(range) * range.step);
    number /= count_of(range);
  }
  std::vector<Shape> shapes;
  for (const Coverage::Input& input : coverage.inputs) {
    for (int64_t& size : shapes.emplace_back(input.shape))
      size = size < 0 ? sizes[range_number(size)] : size;
  }
  return shapes;
}

std::string destination_name(const Destination& destination) {
  return destination.runs_on_host ? destination.device->name() : destination.target.architecture;
}

std::string key_of(std::span<const Shape> shapes) {
  ByteWriter writer;
  for (const Shape& shape : shapes) {
    for (const int64_t size : shape) writer.number(size);
  }
  return writer.take();
}

std::string to_string(const Coverage& coverage) {
  const auto size_text = [&](int64_t size) {
    if (size >= 0) return std::to_string(size);
    const auto [first, last, step] = coverage.ranges[range_number(size)];
    return text("{}..{}{}", first, last, step == 1 ? "" : text(" by {}", step));
  };
  const auto input_text = [&](const Coverage::Input& input) {
    return input.on_host ? "a number on the host"
                         : text("{}[{}]", name_of(input.dtype), join(input.shape, ", ", size_text));
  };
  return text("({})", join(coverage.inputs, ", ", input_text));
}

Plan plan_dense_call(const Source& source, const Destination& destination, const Coverage& coverage,
                     std::span<const Shape> shapes) try {
  std::vector<TensorView> views(shapes.size());
  std::vector<const TensorView*> inputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    views[i] = {.place = {coverage.inputs[i].on_host ? Place::kHost : Place::kCuda},
                .rank = static_cast<int32_t>(shapes[i].size()),
                .type = to_dlpack(coverage.inputs[i].dtype),
                .shape = shapes[i].data()};
    inputs.push_back(&views[i]);
  }
  return make_plan(source.graph, source.pins, destination.target,
                   check_call(source.graph, source.signature, destination, inputs, std::nullopt));
} catch (const Error& error) {
  fail(error.code(), "prepare: with input shapes {}: {}",
       join(shapes, ", ", [](const Shape& shape) { return list_text(shape); }), error.what());
}

}  // namespace

std::string describe_inputs(const CheckedCall& call) {
  Coverage single;
  for (size_t i = 0; i < call.input_shapes.size(); ++i) {
    const ArgumentLayout& layout = call.layout.inputs[i];
    single.inputs.push_back({layout.dtype, layout.on_host, call.input_shapes[i]});
  }
  return to_string(single);
}

Coverage coverage_of(const Signature& signature, const Destination& destination, TensorViews inputs,
                     std::vector<SizeRange> ranges) {
  std::vector<Shape> shapes = checked_shapes(signature.inputs, inputs);
  Coverage coverage{.ranges = std::move(ranges)};
  for (size_t i = 0; i < inputs.size(); ++i) {
    coverage.inputs.push_back(
        {from_dlpack(inputs[i]->type).value(),
         is_host_scalar(signature.inputs[i], *inputs[i], destination.runs_on_host),
         std::move(shapes[i])});
  }
  return coverage;
}

Catalogue::Catalogue(const Source& source, Destination destination, Coverage coverage)
    : destination_(std::move(destination)), coverage_(std::move(coverage)) {
  build(source);
}

void Catalogue::build(const Source& source) {
  std::vector<Step> steps;  // the first to need each kernel
  std::unordered_map<std::string, int> numbers;
  const auto number_of = [&](const Step& step) {
    const auto [entry, added] = numbers.try_emplace(
        kernel_key(step.region, step.schedule, destination_.target), steps.size());
    if (added) steps.push_back(step);
    return entry->second;
  };

  const int64_t count = check_coverage(source.signature, coverage_);
  for (int64_t i = 0; i < count; ++i) {
    const std::vector<Shape> shapes = shapes_at(coverage_, i);
    const Plan plan = plan_dense_call(source, destination_, coverage_, shapes);
    std::vector<int> kernels;
    for (const Step& step : plan.partition.steps) kernels.push_back(number_of(step));
    plans_.emplace(key_of(shapes), record_of(plan, kernels));
  }
  for (const Parameters* side : {&source.signature.inputs, &source.signature.outputs}) {
    for (const Parameter& parameter : side->list) {
      const int bytes = size_of(parameter.dtype);
      if (parameter.rank == 0) continue;
      copiers_[{parameter.rank, bytes}] =
          number_of(copying_step(parameter.rank, bytes, destination_.target));
    }
  }
  if (!destination_.runs_on_host) {
    const std::string description = nvrtc_description();
    compiler_ = description.substr(0, description.find(" at "));
  }
  kernels_.resize(steps.size());
  in_parallel(steps.size(),
              [&](size_t i) { kernels_[i] = prepare_kernel(steps[i], destination_); });
}

void Catalogue::write(ByteWriter& writer) const {
  writer.list(coverage_.inputs, [&](const Coverage::Input& input) {
    writer.dtype(input.dtype);
    writer.number(input.on_host ? 1 : 0);
    writer.numbers(input.shape);
  });
  writer.list(coverage_.ranges, [&](const SizeRange& range) {
    for (const int64_t number : {range.first, range.last, range.step}) writer.number(number);
  });
  writer.string(destination_name(destination_));
  if (destination_.runs_on_host) return;

  writer.number(destination_.target.capability);
  writer.string(compiler_);
  writer.list(kernels_, [&](const PreparedKernel& kernel) { write_kernel(writer, kernel); });
  writer.list(copiers_, [&](const auto& entry) {
    writer.number(static_cast<int64_t>(entry.first.first));
    writer.number(entry.first.second);
    writer.number(entry.second);
  });
  writer.list(plans_, [&](const auto& entry) {
    writer.string(entry.first);
    writer.string(entry.second);
  });
}

Catalogue::Catalogue(const Source& source, ByteReader& reader) {
  coverage_.inputs =
      reader.list([&] { return Coverage::Input{reader.dtype(), reader.flag(), reader.numbers()}; });
  coverage_.ranges =
      reader.list([&] { return SizeRange{reader.number(), reader.number(), reader.number()}; });
  const std::string_view target = reader.string();
  if (target == "sim" || target == "cpu") {
    destination_ = named_destination(target);
    build(source);
    return;
  }

  check_coverage(source.signature, coverage_);
  destination_.target = {std::string(target), reader.position(kAnyCount)};
  compiler_ = reader.string();
  kernels_ = reader.list([&] { return read_kernel(reader); });
  for (int left = reader.position(kAnyCount); left > 0; --left) {
    const std::pair<size_t, int> kind{reader.position(kMaxRank + 1),
                                      reader.position(kMaxAccessBytes)};
    copiers_[kind] = reader.position(kernels_.size());
  }
  for (int left = reader.position(kMaxPreparedShapes + 1); left > 0; --left) {
    const std::string_view key = reader.string();
    plans_.emplace_hint(plans_.end(), key, reader.string());
  }
}

// Code for "sm_90" runs where "sm_90a" does, and the other way round.
bool Catalogue::serves(const Device& device) const {
  const Destination wanted = destination_of(device);
  return wanted.runs_on_host == destination_.runs_on_host &&
         wanted.target.is_cpu() == is_for_cpu() &&
         wanted.target.capability == destination_.target.capability;
}

bool Catalogue::has(const Destination& destination, const Coverage& coverage) const {
  return destination.runs_on_host == destination_.runs_on_host &&
         destination.target.architecture == destination_.target.architecture &&
         coverage == coverage_;
}

std::string Catalogue::describe() const {
  return text("{} with {}", destination_name(destination_), to_string(coverage_));
}

std::optional<Plan> Catalogue::find(const Signature& signature, const CheckedCall& call,
                                    bool may_stage) const {
  // The host converts a scalar of any dtype, and a kernel reads only the one that it was made for.
  const auto is_like = [](const Coverage::Input& prepared, const ArgumentLayout& given) {
    return prepared.on_host == given.on_host && (given.on_host || prepared.dtype == given.dtype);
  };
  const auto record = plans_.find(key_of(call.input_shapes));
  if (record == plans_.end() || !std::ranges::equal(coverage_.inputs, call.layout.inputs, is_like))
    return std::nullopt;

  Plan plan = plan_from(record->second, kernels_, call);
  if (fits_layout(plan, call.layout)) return plan;
  if (!may_stage) return std::nullopt;
  stage_misfits(plan, signature, call.layout, [&](size_t rank, int element_bytes) {
    const auto copier = copiers_.find({rank, element_bytes});
    if (copier == copiers_.end()) ByteReader::refuse("a tensor has no kernel to copy it");
    return &kernels_[copier->second];
  });
  return plan;
}

}  // namespace wf
