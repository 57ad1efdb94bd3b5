#include "runtime/prepared_kernel.h"

#include <algorithm>
#include <limits>

#include "core/codegen/cuda.h"
#include "core/lower/lower.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/stats.h"
#include "runtime/step_kernel.h"
#include "runtime/system/digest.h"

namespace wf {
namespace {

constexpr size_t kAnyCount = std::numeric_limits<int>::max();
constexpr int kDeepestIndex = 64;

// The numbers of the format.
enum class AtomCode { Variable = 0, Product = 1, Quotient = 2, Remainder = 3 };
constexpr int kHasMostBlocks = 1;
constexpr int kIsDependent = 2;
constexpr int kHasSwizzles = 4;

void write_index(ByteWriter& writer, const Index& index) {
  writer.number(index.constant());
  writer.list(index.terms(), [&](const Term& term) {
    const Atom& atom = *term.atom;
    const auto code = [&](AtomCode value) { writer.number(static_cast<int64_t>(value)); };
    writer.number(term.coefficient);
    switch (atom.kind) {
      case Atom::Kind::Variable:
        code(AtomCode::Variable);
        writer.string(atom.name);
        writer.number(atom.range.low);
        writer.number(atom.range.high);
        return;
      case Atom::Kind::Product: code(AtomCode::Product); break;
      case Atom::Kind::Quotient: code(AtomCode::Quotient); break;
      case Atom::Kind::Remainder: code(AtomCode::Remainder); break;
    }
    writer.list(atom.operands, [&](const Index& operand) { write_index(writer, operand); });
  });
}

Index read_index(ByteReader& reader, int depth = 0);

Index read_atom(ByteReader& reader, int depth) {
  const auto code = static_cast<AtomCode>(reader.position(4));
  if (code == AtomCode::Variable) {
    std::string name(reader.string());
    return Index::variable(std::move(name), Range{reader.number(), reader.number()});
  }
  const std::vector<Index> operands = reader.list([&] { return read_index(reader, depth + 1); });
  if (code == AtomCode::Product) return product(operands);
  if (operands.size() != 2 || operands[1].range().low < 1)
    ByteReader::refuse("a division is amiss");
  return code == AtomCode::Quotient ? operands[0] / operands[1] : operands[0] % operands[1];
}

Index read_index(ByteReader& reader, int depth) {
  if (depth > kDeepestIndex) ByteReader::refuse("an expression nests too deeply");
  Index sum = reader.number();
  const auto read_term = [&] {
    const int64_t coefficient = reader.number();
    return read_atom(reader, depth) * coefficient;
  };
  for (const Index& term : reader.list(read_term)) sum = sum + term;
  return sum;
}

void write_indices(ByteWriter& writer, const std::vector<Index>& indices) {
  writer.list(indices, [&](const Index& index) { write_index(writer, index); });
}

std::vector<Index> read_indices(ByteReader& reader) {
  return reader.list([&] { return read_index(reader); });
}

void write_parameters(ByteWriter& writer, const Kernel& kernel) {
  writer.list(std::span(kernel.buffers).first(kernel.global_count()), [&](const Buffer& buffer) {
    writer.dtype(buffer.dtype);
    writer.number(buffer.alignment);
  });
  writer.list(kernel.scalars, [&](DType dtype) { writer.dtype(dtype); });
  writer.dtype(kernel.index_dtype);
  write_indices(writer, kernel.sizes);
  write_indices(writer, kernel.divisors);
  writer.list(kernel.tensor_maps, [&](const TensorMap& map) {
    writer.number(map.tensor);
    write_index(writer, map.offset);
    writer.list(map.dimensions, [&](const TensorMap::Dimension& dimension) {
      write_index(writer, dimension.extent);
      write_index(writer, dimension.stride);
      writer.number(dimension.box);
    });
  });
}

void read_parameters(ByteReader& reader, Kernel& kernel) {
  kernel.buffers = reader.list([&] {
    return Buffer{.name = "tensor",
                  .dtype = reader.dtype(),
                  .space = Space::Global,
                  .alignment = reader.position(kMaxAccessBytes + 1)};
  });
  kernel.scalars = reader.list([&] { return reader.dtype(); });
  kernel.index_dtype = reader.dtype();
  kernel.sizes = read_indices(reader);
  kernel.divisors = read_indices(reader);
  const auto read_dimension = [&] {
    return TensorMap::Dimension{read_index(reader), read_index(reader),
                                reader.position(kMaxBoxEdge + 1)};
  };
  kernel.tensor_maps = reader.list([&] {
    return TensorMap{reader.position(kernel.buffers.size()), read_index(reader),
                     reader.list(read_dimension)};
  });
}

}  // namespace

PreparedKernel prepare_kernel(const Step& step, const Destination& destination) {
  const Target& target = destination.target;
  PreparedKernel prepared{kernel_of(step, target), kernel_key(step.region, step.schedule, target)};
  if (!destination.runs_on_host) {
    prepared.image = compile_to_cubin(print_cuda(prepared.kernel), target);
    prepared.digest = digest_of(prepared.image);
    for_each_statement(std::exchange(prepared.kernel.body, {}), [&](const Statement& statement) {
      if (std::holds_alternative<SetRegisters>(statement.kind()))
        prepared.kernel.body.push_back(statement);
    });
  }
  ++stats().compiles;
  return prepared;
}

void write_kernel(ByteWriter& writer, const PreparedKernel& prepared) {
  const Kernel& kernel = prepared.kernel;
  writer.string(kernel.name);
  writer.string(prepared.key);
  writer.string(prepared.image);
  write_parameters(writer, kernel);
  write_index(writer, kernel.blocks);
  const bool has_swizzles = std::ranges::any_of(kernel.tensor_maps, &TensorMap::is_swizzled);
  writer.number((has_swizzles ? kHasSwizzles : 0) | (kernel.most_blocks ? kHasMostBlocks : 0) |
                (kernel.launch == LaunchKind::Dependent ? kIsDependent : 0));
  if (kernel.most_blocks) write_index(writer, *kernel.most_blocks);
  if (has_swizzles) {
    for (const TensorMap& map : kernel.tensor_maps) writer.number(map.is_swizzled ? 1 : 0);
  }
  for (const int extent : kernel.block_shape) writer.number(extent);
  writer.number(kernel.cluster);
  writer.number(kernel.shared_bytes);
  writer.number(kernel.launch_registers);
  writer.list(kernel.body, [&](const Statement& set) {
    writer.number(std::get<SetRegisters>(set.kind()).count);
  });
}

PreparedKernel read_kernel(ByteReader& reader) {
  PreparedKernel prepared;
  Kernel& kernel = prepared.kernel;
  kernel.name = reader.string();
  prepared.key = reader.string();
  prepared.image = reader.string();
  prepared.digest = digest_of(prepared.image);
  read_parameters(reader, kernel);
  kernel.blocks = read_index(reader);
  const int traits = reader.position((kHasMostBlocks | kIsDependent | kHasSwizzles) + 1);
  if (traits & kHasMostBlocks) kernel.most_blocks = read_index(reader);
  if (traits & kHasSwizzles) {
    for (TensorMap& map : kernel.tensor_maps) map.is_swizzled = reader.position(2) == 1;
  }
  if (traits & kIsDependent) kernel.launch = LaunchKind::Dependent;
  for (int& extent : kernel.block_shape) extent = reader.position(kAnyCount);
  kernel.cluster = reader.position(kAnyCount);
  kernel.shared_bytes = reader.position(kAnyCount);
  kernel.launch_registers = reader.position(kAnyCount);
  kernel.body = reader.list([&] { return Statement(SetRegisters{reader.position(kAnyCount)}); });
  return prepared;
}

}  // namespace wf
