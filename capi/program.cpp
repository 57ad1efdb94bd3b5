// Programs, and the plans that explain them.
#include "capi/program.h"

#include <cstring>

#include "capi/device.h"
#include "capi/graph.h"
#include "capi/options.h"
#include "capi/tensor.h"
#include "capi/text.h"
#include "runtime/plan_page.h"

using namespace wf;
using namespace wf::capi;

struct wf_plan : Counted {
  Explanation explanation;
};

namespace {

// Null if there is no such output.
const Parameter* find_output(const wf_program* program, size_t output) {
  if (output >= wf_program_output_count(program)) return nullptr;
  return &program->program.signature().outputs[output];
}

Options copy_of(const wf_options* options) {
  if (options == nullptr) return {};
  const std::lock_guard lock(options->mutex);
  return options->values;
}

TuneObserver observer_for(wf_tune_callback callback, void* data) {
  if (callback == nullptr) return {};
  return [callback, data](const TuneProgress& now) {
    const wf_tune_progress progress = {.struct_size = sizeof progress,
                                       .message = now.message.c_str(),
                                       .tried = static_cast<size_t>(now.tried),
                                       .limit = static_cast<size_t>(now.limit),
                                       .default_seconds = now.default_seconds,
                                       .best_seconds = now.best_seconds,
                                       .finished = now.finished ? 1U : 0U};
    return callback(&progress, data) == 0;
  };
}

RunOptions copy_of(const wf_run_options* options) {
  wf_run_options known = {};
  if (options != nullptr && options->struct_size >= sizeof known) {
    known = *options;  // quicker than a copy of unknown length
  } else if (options != nullptr) {
    std::memcpy(&known, options, common_size(options, "options"));
  }
  return {known.stream, known.scratch, known.scratch_size,
          observer_for(known.tune_callback, known.tune_data)};
}

Call call_of(const wf_tensor* const* inputs, size_t input_count, const wf_tensor* const* outputs,
             size_t output_count) {
  return {views_of(inputs, input_count, "inputs"), views_of(outputs, output_count, "outputs")};
}

}  // namespace

void wf_program_retain(const wf_program* program) { retain(program); }
void wf_program_release(const wf_program* program) { release(program); }
void wf_plan_retain(const wf_plan* plan) { retain(plan); }
void wf_plan_release(const wf_plan* plan) { release(plan); }

wf_error* wf_program_create(const wf_graph* graph, const wf_options* options,
                            wf_program** program) {
  return produce(__func__, program, "program", [&] {
    const std::lock_guard lock(required(graph, "graph").mutex);
    return new wf_program{{}, Program(graph->builder.graph(), copy_of(options))};
  });
}

size_t wf_program_input_count(const wf_program* program) {
  return program ? program->program.signature().inputs.size() : 0;
}

size_t wf_program_output_count(const wf_program* program) {
  return program ? program->program.signature().outputs.size() : 0;
}

wf_dtype wf_program_output_dtype(const wf_program* program, size_t output) {
  const Parameter* found = find_output(program, output);
  return found ? static_cast<wf_dtype>(found->dtype) : 0;
}

size_t wf_program_output_rank(const wf_program* program, size_t output) {
  const Parameter* found = find_output(program, output);
  return found ? found->rank : 0;
}

wf_error* wf_program_output_shapes(const wf_program* program, const wf_tensor* const* inputs,
                                   size_t input_count, int64_t* const* shapes,
                                   size_t output_count) {
  return guard(__func__, [&] {
    const Parameters& outputs = required_program(program).signature().outputs;
    check_count(outputs, output_count);
    if (output_count > 0) require(shapes, "shapes");
    for (size_t i = 0; i < output_count; ++i) {
      if (!shapes[i] && outputs[i].rank > 0) refuse(ErrorCode::Argument, "shapes[{}] is NULL", i);
    }
    const auto found = program->program.output_shapes(views_of(inputs, input_count, "inputs"));
    for (size_t i = 0; i < output_count; ++i) std::ranges::copy(found[i], shapes[i]);
  });
}

wf_error* wf_program_scratch_size(const wf_program* program, const wf_device* device,
                                  const wf_tensor* const* inputs, size_t input_count,
                                  const wf_tensor* const* outputs, size_t output_count,
                                  size_t* bytes) {
  return produce(__func__, bytes, "bytes", [&] {
    return required_program(program).scratch_size(
        required_device(device), call_of(inputs, input_count, outputs, output_count));
  });
}

wf_error* wf_program_run(const wf_program* program, const wf_device* device,
                         const wf_tensor* const* inputs, size_t input_count,
                         const wf_tensor* const* outputs, size_t output_count,
                         const wf_run_options* options) {
  return guard(__func__, [&] {
    required_program(program).run(required_device(device),
                                  call_of(inputs, input_count, outputs, output_count),
                                  copy_of(options));
  });
}

wf_error* wf_program_warm_up(const wf_program* program, const wf_device* device,
                             const wf_tensor* const* inputs, size_t input_count,
                             const wf_tensor* const* outputs, size_t output_count) {
  return guard(__func__, [&] {
    required_program(program).warm_up(required_device(device),
                                      call_of(inputs, input_count, outputs, output_count));
  });
}

wf_error* wf_program_tune(const wf_program* program, const wf_device* device,
                          const wf_tensor* const* inputs, size_t input_count,
                          const wf_tensor* const* outputs, size_t output_count,
                          const wf_run_options* options) {
  return guard(__func__, [&] {
    required_program(program).tune(required_device(device),
                                   call_of(inputs, input_count, outputs, output_count),
                                   copy_of(options));
  });
}

wf_error* wf_program_explain(const wf_program* program, const char* target,
                             const wf_tensor* const* inputs, size_t input_count,
                             const wf_tensor* const* outputs, size_t output_count, wf_plan** plan) {
  return produce(__func__, plan, "plan", [&] {
    std::optional<TensorViews> given;
    if (outputs != nullptr) given = views_of(outputs, output_count, "outputs");
    return new wf_plan{
        {},
        required_program(program).explain(required_text(target, "target"),
                                          views_of(inputs, input_count, "inputs"), given)};
  });
}

wf_error* wf_program_profile(const wf_program* program, const wf_device* device,
                             const wf_tensor* const* inputs, size_t input_count,
                             const wf_tensor* const* outputs, size_t output_count,
                             const wf_run_options* options, wf_plan** plan) {
  return produce(__func__, plan, "plan", [&] {
    return new wf_plan{{},
                       required_program(program).profile(
                           required_device(device),
                           call_of(inputs, input_count, outputs, output_count), copy_of(options))};
  });
}

const char* wf_plan_report(const wf_plan* plan) {
  return plan ? plan->explanation.report().c_str() : "";
}

wf_error* wf_plan_to_html(const wf_plan* plan, wf_text** text) {
  return produce(__func__, text, "text",
                 [&] { return new wf_text{{}, to_html(required(plan, "plan").explanation)}; });
}

size_t wf_plan_scratch_size(const wf_plan* plan) {
  return plan ? plan->explanation.scratch_size() : 0;
}

size_t wf_plan_kernel_count(const wf_plan* plan) {
  return plan ? plan->explanation.kernel_count() : 0;
}

wf_error* wf_plan_kernel_text(const wf_plan* plan, size_t kernel, const char* key,
                              const char** text) {
  return produce(__func__, text, "text", [&] {
    const Explanation& explanation = required(plan, "plan").explanation;
    return explanation.kernel(kernel).text_for(required_text(key, "key")).c_str();
  });
}

wf_error* wf_plan_kernel_number(const wf_plan* plan, size_t kernel, const char* key,
                                int64_t* number) {
  return produce(__func__, number, "number", [&] {
    const Explanation& explanation = required(plan, "plan").explanation;
    return explanation.kernel(kernel).number_for(required_text(key, "key"));
  });
}

wf_error* wf_plan_measurement(const wf_plan* plan, const char* key, double* measurement) {
  return produce(__func__, measurement, "measurement", [&] {
    return required(plan, "plan").explanation.measurement_for(required_text(key, "key"));
  });
}

wf_error* wf_plan_kernel_measurement(const wf_plan* plan, size_t kernel, const char* key,
                                     double* measurement) {
  return produce(__func__, measurement, "measurement", [&] {
    const Explanation& explanation = required(plan, "plan").explanation;
    return explanation.kernel(kernel).measurement_for(required_text(key, "key"));
  });
}
