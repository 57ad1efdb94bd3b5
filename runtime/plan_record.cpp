#include "runtime/plan_record.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/graph/index_fault.h"

namespace wf {
namespace {

using Kind = Memory::Kind;

// By their numbers in the format.
constexpr std::array kKinds = {Kind::Input, Kind::Output, Kind::Scratch, Kind::Fault};
constexpr size_t kAnyValue = std::numeric_limits<ValueId>::max();

void write_memory(ByteWriter& writer, const Memory& memory) {
  writer.number(std::ranges::find(kKinds, memory.kind) - kKinds.begin());
  if (memory.kind == Kind::Fault) {
    writer.op(op_of_fault_word(static_cast<int>(memory.position)));
  } else {
    writer.number(memory.position);
  }
  writer.numbers(memory.shape);
  writer.numbers(memory.strides);
}

Op read_checking_op(ByteReader& reader) {
  const Op op = reader.op();
  if (!checks_indices(op)) ByteReader::refuse("an op that has no indices checks them");
  return op;
}

Memory read_memory(ByteReader& reader, const CallLayout& call) {
  Memory memory{kKinds.at(reader.position(kKinds.size()))};
  switch (memory.kind) {
    case Kind::Input: memory.position = reader.position(call.inputs.size()); break;
    case Kind::Output: memory.position = reader.position(call.outputs.size()); break;
    case Kind::Scratch: memory.position = reader.number(); break;
    case Kind::Fault: memory.position = fault_word_of(read_checking_op(reader)); break;
  }
  memory.shape = reader.numbers();
  memory.strides = reader.numbers();
  return memory;
}

}  // namespace

std::string record_of(const Plan& plan, std::span<const int> kernels) {
  ByteWriter writer;
  plan.scalars.write(writer);
  writer.number(plan.partition.scratch_bytes);
  writer.list(plan.partition.host_checks, [&](const Check& check) {
    writer.number(check.record);
    writer.op(check.origin);
  });
  auto kernel = kernels.begin();
  writer.list(plan.partition.steps, [&](const Step& step) {
    writer.number(*kernel++);
    writer.list(step.tensors, [&](const Memory& memory) { write_memory(writer, memory); });
    writer.numbers(step.scalars);
    writer.numbers(step.sizes);
  });
  return writer.take();
}

Plan plan_from(std::string_view record, std::span<const PreparedKernel> kernels,
               const CheckedCall& call) {
  ByteReader reader(record);
  Plan plan{{}, HostScalars(reader, call.layout.inputs), call.footprints};
  const auto read_scalar = [&] {
    const ValueId value = reader.position(kAnyValue);
    if (plan.scalars.slot_of(value) == plan.scalars.slot_count())
      ByteReader::refuse("a scalar is missing");
    return value;
  };
  plan.partition.scratch_bytes = reader.number();
  plan.partition.host_checks =
      reader.list([&] { return Check{read_scalar(), read_checking_op(reader)}; });
  plan.partition.steps = reader.list([&] {
    const Kernel& kernel =
        plan.kernels.emplace_back(&kernels[reader.position(kernels.size())])->kernel;
    Step step{.name = kernel.name,
              .tensors = reader.list([&] { return read_memory(reader, call.layout); }),
              .scalars = reader.list(read_scalar),
              .sizes = reader.numbers()};
    if (std::ssize(step.tensors) != kernel.global_count() ||
        step.sizes.size() != kernel.sizes.size()) {
      ByteReader::refuse("a launch does not fit its kernel");
    }
    return step;
  });
  reader.expect_end();
  return plan;
}

}  // namespace wf
