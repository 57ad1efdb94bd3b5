#include "runtime/launcher.h"

#include <algorithm>

#include "core/error.h"
#include "runtime/fault_words.h"
#include "runtime/inline_array.h"
#include "runtime/stats.h"

namespace wf {
namespace {

// The part of the caller's scratch that the call uses; empty if it uses none.
std::span<std::byte> callers_scratch(const RunOptions& options, size_t needed) {
  if (options.scratch == nullptr || needed == 0) return {};
  if (options.scratch_bytes < needed) {
    fail(ErrorCode::Argument, "the scratch memory has {} bytes, and the call needs {}",
         options.scratch_bytes, needed);
  }
  const auto address = reinterpret_cast<uintptr_t>(options.scratch);
  if (address % kScratchAlignment != 0) {
    fail(ErrorCode::Argument,
         "the scratch memory starts at address {:#x}, and must be aligned to {} bytes", address,
         kScratchAlignment);
  }
  return {static_cast<std::byte*>(options.scratch), needed};
}

struct ReturnToPool {
  Device& device;
  Stream stream;
  void operator()(void* memory) const { device.release_scratch(memory, stream); }
};

uintptr_t address_of(const Memory& memory, const Call& call, const void* scratch,
                     const FaultWords* faults) {
  if (memory.kind == Memory::Kind::Input) return call.inputs[memory.position]->address();
  if (memory.kind == Memory::Kind::Output) return call.outputs[memory.position]->address();
  if (memory.kind == Memory::Kind::Fault) return faults->address_of(memory.position);
  return reinterpret_cast<uintptr_t>(scratch) + memory.position;
}

bool reports_faults(const Step& step) {
  return std::ranges::count(step.tensors, Memory::Kind::Fault, &Memory::kind) > 0;
}

}  // namespace

void Launcher::load(KernelSet& kernels) {
  if (loaded_.load(std::memory_order_acquire)) return;
  const std::vector<Step>& steps = plan_.partition.steps;
  const std::vector<const CompiledKernel*> compiled =
      plan_.kernels.empty() ? kernels.load(steps, device_) : kernels.load(plan_.kernels, device_);
  std::vector<LoadedStep> loaded;
  for (size_t i = 0; i < steps.size(); ++i) {
    std::vector<size_t> slots;
    for (const ValueId value : steps[i].scalars) slots.push_back(plan_.scalars.slot_of(value));
    loaded.push_back({&steps[i], compiled[i]->executable.get(), std::move(slots),
                      geometry_of(steps[i], compiled[i]->kernel)});
  }
  // Threads may come this far together, since each kernel is built once in any case.
  const std::lock_guard lock(publishing_);
  if (loaded_) return;
  steps_ = std::move(loaded);
  kernels_check_ = std::ranges::any_of(steps, reports_faults);
  checks_ = kernels_check_ || !plan_.partition.host_checks.empty();
  loaded_.store(true, std::memory_order_release);
}

[[gnu::always_inline]] inline void Launcher::enqueue(std::span<const LoadedStep> steps,
                                                     const Call& call,
                                                     std::span<const Scalar> scalars,
                                                     const void* scratch, const FaultWords* faults,
                                                     Stream stream, uint64_t seed) const {
  for (const auto& [step, executable, scalar_slots, geometry] : steps) {
    InlineArray<uint64_t, 128> arguments(step->tensors.size() + scalar_slots.size() +
                                         geometry.arguments.size());
    size_t next = 0;
    for (const Memory& memory : step->tensors)
      arguments[next++] = address_of(memory, call, scratch, faults);
    for (const size_t slot : scalar_slots) arguments[next++] = scalars[slot].bits;
    for (const uint64_t word : geometry.arguments) arguments[next++] = word;
    executable->launch(
        {geometry.blocks, arguments.span(), step->tensors, stream, seed, geometry.points});
    ++stats().launches;
  }
}

void Launcher::run(const Signature& signature, const Call& call, const RunOptions& options,
                   uint64_t seed) const {
  const auto needed = static_cast<size_t>(plan_.partition.scratch_bytes);
  const std::span<std::byte> given = callers_scratch(options, needed);
  check_addresses(signature, call, plan_.footprints, given);

  InlineArray<Scalar, 32> scalars(plan_.scalars.slot_count());
  plan_.scalars.compute(call.inputs, scalars.span());
  FaultWords* faults = checks_ ? check_indices(scalars.span(), options.stream) : nullptr;

  const std::unique_ptr<void, ReturnToPool> pooled(
      given.size() < needed ? device_.allocate_scratch(needed, options.stream) : nullptr,
      {device_, options.stream});
  const void* scratch = pooled ? pooled.get() : given.data();

  enqueue(steps_, call, scalars.span(), scratch, faults, options.stream, seed);
  if (faults != nullptr && device_.place().type == Place::kHost) faults->report();
}

void Launcher::check(const Signature& signature, const Call& call) const {
  check_addresses(signature, call, plan_.footprints, {});
  InlineArray<Scalar, 32> scalars(plan_.scalars.slot_count());
  plan_.scalars.compute(call.inputs, scalars.span());
  check_host_indices(scalars.span());
}

void Launcher::rehearse(const Call& call, Stream stream, void* scratch, const FaultWords* faults,
                        std::optional<size_t> only) const {
  InlineArray<Scalar, 32> scalars(plan_.scalars.slot_count());
  plan_.scalars.compute(call.inputs, scalars.span());
  const std::span<const LoadedStep> steps = steps_;
  enqueue(only ? steps.subspan(*only, 1) : steps, call, scalars.span(), scratch, faults, stream,
          /*seed=*/0);
}

void Launcher::check_host_indices(std::span<const Scalar> scalars) const {
  for (const auto [record, origin] : plan_.partition.host_checks) {
    raise_if_fault(origin, scalars[plan_.scalars.slot_of(record)].bits);
  }
}

FaultWords* Launcher::check_indices(std::span<const Scalar> scalars, Stream stream) const {
  check_host_indices(scalars);
  if (!kernels_check_) return nullptr;
  FaultWords& faults = device_.fault_words(stream);
  try {
    faults.report();
  } catch (const Error& error) {
    fail(error.code(), "{}. This comes from an earlier call on the stream; this call ran nothing",
         error.what());
  }
  return &faults;
}

}  // namespace wf
