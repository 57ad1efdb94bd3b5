#include "runtime/explanation.h"

#include "core/codegen/cpu.h"
#include "core/codegen/cuda.h"
#include "core/error.h"
#include "core/graph/index_fault.h"
#include "core/kernel/dump.h"
#include "core/lower/lower.h"
#include "runtime/plan.h"

namespace wf {
namespace {

// "1 kernel", "4,096 blocks"
std::string counted(int64_t count, std::string_view noun) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return text("{} {}{}", digits, noun, count == 1 ? "" : "s");
}

std::string line(std::string_view heading, std::string_view content) {
  return text("  {:<10}{}\n", heading, content);
}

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

std::string tensor_lines(const Step& step, const Kernel& kernel, const Signature& signature,
                         bool written) {
  std::string lines;
  for (BufferId buffer = 0; buffer < kernel.global_count(); ++buffer) {
    if (written ? !kernel.writes(buffer) : !step.region.reads(buffer)) continue;
    const std::string_view heading = written ? "writes" : "reads";
    lines += line(lines.empty() ? heading : "",
                  describe(step.tensors[buffer], kernel.buffers[buffer].dtype, signature));
  }
  return lines;
}

std::string summarise(const Step& step, const Kernel& kernel, int64_t blocks,
                      const Signature& signature) {
  std::string summary = text("{} ({})\n", step.name, name_of(step.schedule.family));
  summary += line("schedule", to_string(step.schedule));
  summary += line("grid", kernel.is_for_cpu()
                              ? counted(blocks, "block")
                              : text("{} of {}, {} of shared memory", counted(blocks, "block"),
                                     counted(kernel.threads(), "thread"),
                                     counted(kernel.shared_bytes, "byte")));
  summary += tensor_lines(step, kernel, signature, false);
  summary += tensor_lines(step, kernel, signature, true);
  summary += line("moves", counted(step.bytes, "byte"));
  if (!step.reason.empty()) summary += line("reason", step.reason);
  return summary;
}

// `compiled_keys` are those that the table lacks because they need NVRTC.
template <typename Value>
const Value& look_up(const std::vector<std::pair<std::string, Value>>& table, std::string_view key,
                     std::string_view compiled_keys) {
  for (const auto& [name, value] : table) {
    if (name == key) return value;
  }
  fail(ErrorCode::Argument, "plan: unknown key {}; the keys are {}, {}", quote(key),
       join(table, ", ", [](const auto& entry) { return entry.first; }), compiled_keys);
}

}  // namespace

KernelExplanation::KernelExplanation(const Step& step, const Signature& signature, Target target)
    : target_(std::move(target)) {
  texts_ = {{"name", step.name},
            {"family", std::string(name_of(step.schedule.family))},
            {"schedule", to_string(step.schedule)},
            {"reason", step.reason},
            {"region", to_string(step.region)}};
  std::vector<std::string> passes;
  const Kernel kernel = lower(step.name, step.region, step.schedule, target_,
                              [&](std::string_view pass, const Kernel& result) {
                                passes.emplace_back(pass);
                                texts_.emplace_back(text("ir.{}", pass), to_string(result));
                              });
  texts_.emplace_back("passes", join(passes, " ", std::identity()));
  texts_.emplace_back("source", target_.is_cpu() ? print_cpu(kernel) : print_cuda(kernel));

  const int64_t blocks = geometry_of(step, kernel).blocks;
  numbers_ = {{"blocks", blocks},
              {"threads", kernel.threads()},
              {"shared_bytes", kernel.shared_bytes},
              {"bytes", step.bytes}};
  summary_ = summarise(step, kernel, blocks, signature);
}

const std::string& KernelExplanation::text_for(std::string_view key) const {
  if (key == "ptx") return compiled().ptx;
  return look_up(texts_, key, "ptx");
}

int64_t KernelExplanation::number_for(std::string_view key) const {
  if (key == "registers") return compiled().registers;
  if (key == "spill_bytes") return compiled().spill_bytes;
  return look_up(numbers_, key, "registers, spill_bytes");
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
                         const Target& target, std::string_view note)
    : report_(text("{} for {}, with {} of scratch memory\n",
                   counted(std::ssize(partition.steps), "kernel"), target.architecture,
                   counted(partition.scratch_bytes, "byte"))),
      scratch_size_(partition.scratch_bytes) {
  if (!note.empty()) report_ += text("{}\n", note);
  for (const Step& step : partition.steps) {
    const size_t position = kernels_.size();
    report_ +=
        text("\nkernel {}: {}", position, kernels_.emplace_back(step, signature, target).summary());
  }
}

const KernelExplanation& Explanation::kernel(size_t position) const {
  if (position < kernels_.size()) return kernels_[position];
  fail(ErrorCode::Argument, "plan: there is no kernel {}; the plan has {}, counted from 0",
       position, counted(std::ssize(kernels_), "kernel"));
}

}  // namespace wf
