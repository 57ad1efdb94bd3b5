// The part of Program that explains and profiles.
#include "core/error.h"
#include "runtime/graph_picture.h"
#include "runtime/profile.h"
#include "runtime/program.h"
#include "runtime/reproducer.h"

namespace wf {

Explanation Program::explain(std::string_view target, TensorViews inputs,
                             std::optional<TensorViews> outputs) const try {
  const Destination destination = named_destination(target);
  const CheckedCall checked = check_call(graph_, signature_, destination, inputs, outputs);
  const auto [plan, note] = plan_to_explain(destination, checked);
  return {plan.partition,
          signature_,
          destination.target,
          {note, GraphPicture(graph_, signature_, checked.sizes, plan.partition)}};
} catch (...) {
  rethrow_with_reproducer(original_, options_, target, {inputs, outputs.value_or(TensorViews())});
}

Explanation Program::profile(Device& device, const Call& call, const RunOptions& options) const {
  if (!device.can_tune()) {
    fail(ErrorCode::Argument,
         "profile: times on {} say nothing of a kernel's speed; profile it on cpu or cuda",
         device.name());
  }
  if (device.is_capturing(options.stream)) {
    fail(ErrorCode::Argument,
         "profile: it must wait for the stream, which is being captured; profile before the "
         "capture");
  }
  if (options_.tune) tune(device, call, options);
  try {
    Destination destination = destination_of(device);
    destination.device = &device;
    const CheckedCall checked =
        check_call(graph_, signature_, destination, call.inputs, call.outputs);
    check_places(signature_.inputs, call.inputs, device);
    check_places(signature_.outputs, call.outputs, device);
    const auto [plan, note] = plan_to_explain(destination, checked);
    return {plan.partition,
            signature_,
            destination.target,
            {note, GraphPicture(graph_, signature_, checked.sizes, plan.partition),
             profile_plan(device, options.stream, signature_, call, plan)}};
  } catch (...) {
    rethrow(device, call);
  }
}

std::pair<Plan, std::string> Program::plan_to_explain(const Destination& destination,
                                                      const CheckedCall& checked) const {
  Device* device = destination.device;
  std::string untuned;
  if (options_.tune && (device == nullptr || !device->can_tune())) {
    untuned = "not tuned, because only the devices cpu and cuda are";
  } else if (options_.tune && prepared_plan(*device, checked)) {
    untuned = "not tuned, because the call has been prepared";
  } else if (options_.tune) {
    const Candidates candidates(graph_, options_.pins, destination.target, checked);
    return Tuner(candidates, *device).known();
  }
  return {make_plan(graph_, options_.pins, destination.target, checked), untuned};
}

}  // namespace wf
