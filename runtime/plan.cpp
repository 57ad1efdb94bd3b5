#include "runtime/plan.h"

#include <algorithm>

#include "core/error.h"
#include "runtime/binding.h"

namespace wf {
namespace {

std::vector<ArgumentLayout> given_output_layouts(const Parameters& parameters, TensorViews outputs,
                                                 const std::vector<Shape>& expected) {
  const std::vector<Shape> shapes = checked_shapes(parameters, outputs);
  for (size_t i = 0; i < shapes.size(); ++i) {
    if (shapes[i] == expected[i]) continue;
    fail(ErrorCode::Shape, "{} has shape {}, and these inputs give it shape {}",
         parameters[i].label, list_text(shapes[i]), list_text(expected[i]));
  }
  return layouts_of(parameters, outputs, false);
}

std::vector<ArgumentLayout> dense_output_layouts(const Parameters& parameters,
                                                 const std::vector<Shape>& shapes) {
  std::vector<TensorView> views(shapes.size());
  std::vector<const TensorView*> outputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    views[i] = {.rank = static_cast<int32_t>(shapes[i].size()),
                .type = to_dlpack(parameters[i].dtype),
                .shape = shapes[i].data()};
    outputs.push_back(&views[i]);
  }
  return given_output_layouts(parameters, outputs, shapes);
}

std::vector<Footprint> footprints_of(const Parameters& parameters, const std::vector<Shape>& shapes,
                                     const std::vector<ArgumentLayout>& layouts) {
  std::vector<Footprint> footprints;
  for (size_t i = 0; i < shapes.size(); ++i) {
    footprints.push_back(footprint_of(parameters[i], shapes[i], layouts[i]));
    if (parameters[i].written) check_distinct(parameters[i], shapes[i], layouts[i]);
  }
  return footprints;
}

std::vector<ValueId> scalars_of(const Partition& partition) {
  std::vector<ValueId> scalars;
  for (const Step& step : partition.steps) {
    scalars.insert(scalars.end(), step.scalars.begin(), step.scalars.end());
  }
  for (const Check& check : partition.host_checks) scalars.push_back(check.record);
  return scalars;
}

}  // namespace

std::vector<Shape> output_shapes(const Graph& graph, const Sizes& sizes) {
  std::vector<Shape> shapes;
  for (const Port& output : graph.outputs) shapes.push_back(sizes.shapes[output.value]);
  return shapes;
}

CheckedCall check_call(const Graph& graph, const Signature& signature,
                       const Destination& destination, TensorViews inputs,
                       std::optional<TensorViews> outputs) {
  CheckedCall call{checked_shapes(signature.inputs, inputs)};
  call.sizes = resolve_sizes(graph, call.input_shapes);
  const std::vector<Shape> shapes = output_shapes(graph, call.sizes);
  call.layout.inputs = layouts_of(signature.inputs, inputs, destination.runs_on_host);
  call.layout.outputs = outputs ? given_output_layouts(signature.outputs, *outputs, shapes)
                                : dense_output_layouts(signature.outputs, shapes);
  call.footprints.inputs = footprints_of(signature.inputs, call.input_shapes, call.layout.inputs);
  call.footprints.outputs = footprints_of(signature.outputs, shapes, call.layout.outputs);
  return call;
}

Plan make_plan(const Graph& graph, const PlanPins& pins, const Target& target, CheckedCall call) {
  Partition steps = partition(graph, call.sizes, call.layout, target, pins);
  HostScalars scalars(graph, call.sizes, call.layout.inputs, scalars_of(steps));
  return {std::move(steps), std::move(scalars), std::move(call.footprints)};
}

Geometry geometry_of(const Step& step, const Kernel& kernel) {
  Geometry geometry;
  Substitution sizes;
  for (size_t i = 0; i < kernel.sizes.size(); ++i) {
    sizes.emplace_back(kernel.sizes[i], step.sizes[i]);
    geometry.arguments.push_back(static_cast<uint64_t>(step.sizes[i]));
  }
  geometry.blocks = evaluate(kernel.blocks, sizes);
  geometry.points = evaluate(kernel.points, sizes);
  if (kernel.most_blocks) {
    geometry.blocks = std::min(geometry.blocks, evaluate(*kernel.most_blocks, sizes));
  }
  if (geometry.blocks > Kernel::kMaxBlocks) {
    fail(ErrorCode::Limit,
         "kernel {} needs {} blocks, and a launch may have at most {}; split the tensors over "
         "several calls",
         step.name, geometry.blocks, Kernel::kMaxBlocks);
  }
  for (const Index& divisor : kernel.divisors) {
    geometry.arguments.push_back(reciprocal(evaluate(divisor, sizes)));
  }
  for (const TensorMap& map : kernel.tensor_maps) {
    for (const Index& number : numbers_of(map)) {
      geometry.arguments.push_back(static_cast<uint64_t>(evaluate(number, sizes)));
    }
  }
  return geometry;
}

}  // namespace wf
