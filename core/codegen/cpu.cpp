#include "core/codegen/cpu.h"

#include <optional>
#include <utility>

#include "core/codegen/prelude.h"
#include "core/codegen/printer.h"
#include "core/match.h"

namespace wf {
namespace {

// A register buffer is an array, and the C++ compiler turns the loops over it into SIMD code.
class CpuPrinter final : Printer {
 public:
  using Printer::Printer;

  std::string function() && {
    // No tensor overlaps one that is written.
    line("extern \"C\" void {}({}) {{", entry_name(kernel()),
         parameters("__restrict__ ",
                    {text("{} first_block", index_type()), text("{} end_block", index_type())}));
    indent(1);
    line("for ({0} {1} = first_block; {1} < end_block; ++{1}) {{", index_type(),
         Kernel::block().name());
    declare_buffers();
    print_inside(kernel().body);
    line("}}");
    indent(-1);
    line("}}");
    return take_code();
  }

 private:
  void declare_buffers() {
    indent(1);
    for (const Buffer& each : kernel().buffers) {
      if (each.space != Space::Registers) continue;
      line("{} {}[{}];", stored_type(each.dtype), each.name, each.size);
    }
    indent(-1);
    line("");
  }

  void print_statement(const Statement& statement) override {
    match(statement.kind(), [&](const auto& kind) { print(kind); });
  }

  using Printer::print;
  void print(const auto& /*other*/) const { refuse(); }

  void print(const For& loop) {
    const std::optional<Index> outer = std::exchange(lane_, loop.variable);
    Printer::print(loop);
    lane_ = outer;
  }

  void print(const Prefetch& prefetch) {
    line("prefetch<{:d}>(&{}, int64({}) * {});", kernel().writes(prefetch.buffer),
         Printer::element(prefetch.buffer, prefetch.index), to_string(prefetch.lookahead->stride),
         prefetch.lookahead->count);
  }

  // GCC lets a sum that is made under a test wrap, and then needs a gather for what would be one
  // masked load. So the lane is added to a pointer.
  std::string element(BufferId memory, const Index& index) const override {
    if (lane_ && index.coefficient(*lane_) == 1 && !(index - *lane_).is_constant()) {
      return text("({} + ({}))[{}]", buffer(memory).name, to_string(index - *lane_), lane_->name());
    }
    return Printer::element(memory, index);
  }

  std::string get(BufferId id, const Index& index) const override { return element(id, index); }

  void set(BufferId id, const Index& index, const std::string& value) override {
    line("{} = {};", element(id, index), value);
  }

  std::optional<Index> lane_;  // the variable of the innermost loop
};

}  // namespace

std::string print_cpu(const Kernel& kernel) {
  const std::string function = CpuPrinter(kernel).function();
  return text("namespace wf {{\n{}\n{}}}\n", cpu_prelude_for(function), function);
}

}  // namespace wf
