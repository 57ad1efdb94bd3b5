#include "runtime/explanation.h"

#include "core/codegen/cpu.h"
#include "core/codegen/cuda.h"
#include "core/error.h"
#include "core/graph/index_fault.h"
#include "core/kernel/dump.h"
#include "runtime/plan.h"
#include "runtime/quantities.h"
#include "runtime/step_kernel.h"

namespace wf {
namespace {

std::string label_of(const Memory& memory, const Signature& signature) {
  if (memory.kind == Memory::Kind::Scratch) return text("scratch at byte {}", memory.position);
  const Parameters& side =
      memory.kind == Memory::Kind::Input ? signature.inputs : signature.outputs;
  return side[memory.position].label;
}

std::string describe(const Memory& memory, DType dtype, const Signature& signature) {
  if (memory.kind == Memory::Kind::Fault) {
    return text("the error of {}, if an index is out of range",
                name_of(op_of_fault_word(static_cast<int>(memory.position))));
  }
  return text("{}: {} {}", label_of(memory, signature), name_of(dtype), list_text(memory.shape));
}

void add_tensor_lines(const Step& step, const Kernel& kernel, const Signature& signature,
                      bool written, KeyedTable<std::string>& lines) {
  std::string heading = written ? "writes" : "reads";
  for (BufferId buffer = 0; buffer < kernel.global_count(); ++buffer) {
    if (written ? !kernel.writes(buffer) : !step.region.reads(buffer)) continue;
    lines.emplace_back(std::exchange(heading, ""),
                       describe(step.tensors[buffer], kernel.buffers[buffer].dtype, signature));
  }
}

KeyedTable<std::string> lines_of(const Step& step, const Kernel& kernel, int64_t blocks,
                                 const Signature& signature) {
  KeyedTable<std::string> lines = {
      {"schedule", to_string(step.schedule)},
      {"grid", kernel.is_for_cpu() ? counted(blocks, "block")
                                   : text("{} of {}, {} of shared memory", counted(blocks, "block"),
                                          counted(kernel.threads(), "thread"),
                                          counted(kernel.shared_bytes, "byte"))}};
  add_tensor_lines(step, kernel, signature, false, lines);
  add_tensor_lines(step, kernel, signature, true, lines);
  lines.emplace_back("moves", counted(step.bytes, "byte"));
  if (!step.reason.empty()) lines.emplace_back("reason", step.reason);
  return lines;
}

// `more_keys` ends the list of keys, with those that the table lacks because they need NVRTC.
template <typename Value>
const Value& look_up(const KeyedTable<Value>& table, std::string_view key,
                     std::string_view more_keys) {
  for (const auto& [name, value] : table) {
    if (name == key) return value;
  }
  fail(ErrorCode::Argument, "plan: unknown key {}; the keys are {}{}", quote(key),
       join(table, ", ", [](const auto& entry) { return entry.first; }), more_keys);
}

double measured(const KeyedTable<double>& table, std::string_view key) {
  if (!table.empty()) return look_up(table, key, "");
  fail(ErrorCode::Argument,
       "plan: {} is measured by profile, and this plan comes from explain, which runs nothing",
       quote(key));
}

}  // namespace

KernelExplanation::KernelExplanation(const Step& step, const Signature& signature, Target target)
    : target_(std::move(target)) {
  texts_ = {{"family", std::string(name_of(step.schedule.family))},
            {"schedule", to_string(step.schedule)},
            {"reason", step.reason},
            {"region", to_string(step.region)}};
  std::vector<std::string> passes;
  const Kernel kernel = kernel_of(step, target_, [&](std::string_view pass, const Kernel& result) {
    passes.emplace_back(pass);
    texts_.emplace_back(text("ir.{}", pass), to_string(result));
  });
  texts_.emplace(texts_.begin(), "name", kernel.name);
  texts_.emplace_back("passes", join(passes, " ", std::identity()));
  texts_.emplace_back("source", target_.is_cpu() ? print_cpu(kernel) : print_cuda(kernel));

  const int64_t blocks = geometry_of(step, kernel).blocks;
  numbers_ = {{"blocks", blocks},
              {"threads", kernel.threads()},
              {"shared_bytes", kernel.shared_bytes},
              {"bytes", step.bytes}};
  lines_ = lines_of(step, kernel, blocks, signature);
}

void KernelExplanation::add_time(double seconds, double copy_bandwidth) {
  const double bandwidth = static_cast<double>(number_for("bytes")) / seconds;
  const double share = bandwidth / copy_bandwidth;
  measurements_ = {{"seconds", seconds}, {"bandwidth", bandwidth}, {"copy_share", share}};
  lines_.emplace_back("takes", text("{}, at {}: {:.0f}% of the copy's bandwidth", duration(seconds),
                                    bandwidth_text(bandwidth), 100 * share));
}

const std::string& KernelExplanation::text_for(std::string_view key) const {
  if (key == "ptx") return compiled().ptx;
  return look_up(texts_, key, ", ptx");
}

int64_t KernelExplanation::number_for(std::string_view key) const {
  if (key == "registers") return compiled().registers;
  if (key == "spill_bytes") return compiled().spill_bytes;
  return look_up(numbers_, key, ", registers, spill_bytes");
}

double KernelExplanation::measurement_for(std::string_view key) const {
  return measured(measurements_, key);
}

const CompileReport& KernelExplanation::compiled() const {
  if (target_.is_cpu()) {
    fail(
        ErrorCode::Argument,
        "plan: only a GPU's kernel has PTX, registers and spills, and this one is for cpu; explain "
        "the call for a target such as sm_90a");
  }
  const std::lock_guard lock(compiling_);
  if (!compiled_) compiled_ = compile_for_report(text_for("source"), target_);
  return *compiled_;
}

Explanation::Explanation(const Partition& partition, const Signature& signature,
                         const Target& target, PlanContext context)
    : head_{text("{} for {}, with {} of scratch memory",
                 counted(std::ssize(partition.steps), "kernel"), target.architecture,
                 counted(partition.scratch_bytes, "byte"))},
      picture_(std::move(context.picture)),
      is_for_cpu_(target.is_cpu()),
      scratch_size_(partition.scratch_bytes) {
  for (const Step& step : partition.steps) kernels_.emplace_back(step, signature, target);
  if (!context.note.empty()) head_.push_back(context.note);
  if (const std::optional<Profile>& profile = context.profile) {
    measurements_ = {{"seconds", profile->seconds}, {"copy_bandwidth", profile->copy_bandwidth}};
    head_.push_back(text("the call takes {} on {}", duration(profile->seconds), profile->device));
    head_.push_back(text("a copy moves {} there", bandwidth_text(profile->copy_bandwidth)));
    for (size_t i = 0; i < kernels_.size(); ++i)
      kernels_[i].add_time(profile->kernel_seconds[i], profile->copy_bandwidth);
  }

  for (const std::string& line : head_) report_ += line + '\n';
  for (size_t i = 0; i < kernels_.size(); ++i) {
    report_ += text("\nkernel {}: {} ({})\n", i, kernels_[i].text_for("name"),
                    kernels_[i].text_for("family"));
    for (const auto& [heading, content] : kernels_[i].lines())
      report_ += text("  {:<10}{}\n", heading, content);
  }
}

double Explanation::measurement_for(std::string_view key) const {
  return measured(measurements_, key);
}

const KernelExplanation& Explanation::kernel(size_t position) const {
  if (position < kernels_.size()) return kernels_[position];
  fail(ErrorCode::Argument, "plan: there is no kernel {}; the plan has {}, counted from 0",
       position, counted(std::ssize(kernels_), "kernel"));
}

}  // namespace wf
