#include "runtime/program.h"

#include "core/error.h"
#include "runtime/binding.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/inline_array.h"
#include "runtime/reproducer.h"
#include "runtime/stats.h"

namespace wf {
namespace {

bool can_compile(const Device& device) try {
  return device.place().type == Place::kHost || !nvrtc_description().empty();
} catch (const Error&) {
  return false;
}

}  // namespace

Program::Program(const Graph& graph, const Options& options) try
    : options_(options),
      original_(graph),
      graph_(simplify(graph, options_.math, options_.contraction())),
      signature_(graph_),
      key_size_(key_size(signature_)),
      plans_(kMaxPlans) {
  if (graph_.outputs.empty() && graph_.updates.empty()) {
    fail(ErrorCode::Argument,
         "the graph has no outputs and updates no input; add one before making a program of it");
  }
  if (options_.tune && !options_.calls_compile) {
    fail(ErrorCode::Argument,
         "options: tune=true compiles during calls, which compile=never forbids; tune another "
         "program, and pin in this one the schedules that its explanation shows");
  }
} catch (...) {
  rethrow_with_reproducer(graph, options);
}

std::vector<Shape> Program::output_shapes(TensorViews inputs) const try {
  const Sizes sizes = resolve_sizes(graph_, checked_shapes(signature_.inputs, inputs));
  return wf::output_shapes(graph_, sizes);
} catch (...) {
  rethrow_with_reproducer(original_, options_, {}, {inputs});
}

std::shared_ptr<Launcher> Program::launcher_for(Device& device, const Call& call,
                                                const auto& choose) const {
  check_structure(signature_.inputs, call.inputs);
  check_structure(signature_.outputs, call.outputs);
  InlineArray<int64_t, 256> words(key_size_);
  write_key(signature_, call, device, words.span());
  const PlanCache::Key key(words.span());
  if (auto known = plans_.find(key)) return known;

  check_places(signature_.inputs, call.inputs, device);
  check_places(signature_.outputs, call.outputs, device);
  CheckedCall checked =
      check_call(graph_, signature_, destination_of(device), call.inputs, call.outputs);
  std::shared_ptr<Launcher> made;
  if (std::optional<Plan> prepared = prepared_plan(device, checked)) {
    made = std::make_shared<Launcher>(std::move(*prepared), device);
  } else if (options_.tune && device.can_tune()) {
    made = choose(Candidates(graph_, options_.pins, device.target(), std::move(checked)));
    if (!made) return nullptr;
  } else {
    made = std::make_shared<Launcher>(
        make_plan(graph_, options_.pins, device.target(), std::move(checked)), device);
  }
  auto kept = plans_.insert(key, made);
  if (kept == made) ++stats().plans;
  return kept;
}

[[gnu::always_inline]] inline std::shared_ptr<Launcher> Program::loaded_launcher(
    Device& device, const Call& call, const RunOptions& options, IfHindered hindered) const {
  auto launcher = launcher_for(device, call, [&](const Candidates& candidates) {
    return Tuner(candidates, device).choose(signature_, call, options, hindered, kernels_);
  });
  launcher->load(kernels_);
  return launcher;
}

size_t Program::scratch_size(Device& device, const Call& call) const try {
  int64_t enough_for_any = 0;
  const auto launcher = launcher_for(device, call, [&](const Candidates& candidates) {
    enough_for_any = candidates.most_scratch_bytes();
    return nullptr;
  });
  return launcher ? launcher->plan().partition.scratch_bytes : enough_for_any;
} catch (...) {
  rethrow(device, call);
}

void Program::run(Device& device, const Call& call, const RunOptions& options) const try {
  loaded_launcher(device, call, options, IfHindered::KeepDefault)
      ->run(signature_, call, options, options_.sim_seed);
} catch (...) {
  rethrow(device, call);
}

void Program::warm_up(Device& device, const Call& call) const try {
  const auto launcher = launcher_for(device, call, [](const Candidates&) { return nullptr; });
  if (launcher) launcher->load(kernels_);
} catch (...) {
  rethrow(device, call);
}

void Program::tune(Device& device, const Call& call, const RunOptions& options) const try {
  if (!options_.tune) {
    fail(ErrorCode::Argument,
         "tune: the program was made without the option tune=true, so no call would use the "
         "result; make it with that option");
  }
  loaded_launcher(device, call, options, IfHindered::Fail);
} catch (...) {
  rethrow(device, call);
}

// What was prepared comes first, if it takes the tensors as they lie. None means that the call is
// to be planned.
std::optional<Plan> Program::prepared_plan(const Device& device, const CheckedCall& checked) const {
  const std::vector<const Catalogue*> prepared = catalogues();
  const auto find = [&](bool may_stage) -> std::optional<Plan> {
    for (const Catalogue* catalogue : prepared) {
      if (!catalogue->serves(device)) continue;
      std::optional<Plan> plan = catalogue->find(signature_, checked, may_stage);
      if (!plan) continue;
      if (!options_.calls_compile) check_compiles_nothing(*catalogue);
      return plan;
    }
    return std::nullopt;
  };
  std::optional<Plan> plan = find(/*may_stage=*/false);
  if (!plan && !prepared.empty() && (!options_.calls_compile || !can_compile(device)))
    plan = find(/*may_stage=*/true);
  if (plan || options_.calls_compile) return plan;
  fail(ErrorCode::Unprepared,
       "compile=never, and this call on {} ({}) with {} has not been prepared; {}", device.name(),
       device.target().architecture, describe_inputs(checked),
       prepared.empty() ? "prepare the program first"
                        : "the program is prepared for " +
                              join(prepared, ", and ", std::mem_fn(&Catalogue::describe)));
}

void Program::rethrow(const Device& device, const Call& call) const {
  const std::string target = text("{} as {}", device.name(), device.target().architecture);
  rethrow_with_reproducer(original_, options_, target, call);
}

}  // namespace wf
