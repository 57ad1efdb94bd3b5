#include "core/codegen/printer.h"

#include "core/codegen/expression.h"
#include "core/error.h"
#include "core/match.h"

namespace wf {
namespace {

// Buffers and index variables have names that start with a letter.
std::string local_name(LocalId local) { return text("_{}", local); }

}  // namespace

std::string_view stored_type(DType dtype) {
  return type_text(dtype == DType::Bool ? DType::U8 : dtype);
}

Printer::Printer(const Kernel& kernel)
    : kernel_(kernel), index_type_(type_text(kernel.index_dtype)) {}

void Printer::print(const For& loop) {
  line("for ({0} {1} = 0; {1} < {2}; ++{1}) {{", index_type_, loop.variable.name(),
       to_string(loop.extent));
  print_inside(loop.body);
  line("}}");
}

void Printer::print(const If& branch) {
  print_branch(to_string(branch.guard), branch.then, branch.otherwise);
}

void Printer::print(const Let& let) {
  line("const {} {} = {};", type_text(let.dtype), local_name(let.local), value_of(let));
  local_dtypes_[let.local] = let.dtype;
}

void Printer::print(const LetIndex& let) { define_index(let.variable, to_string(let.value)); }

void Printer::print(const LetLeast& let) {
  std::string least = to_string(let.values.at(0));
  for (size_t i = 1; i < let.values.size(); ++i) {
    least = text("least_of<{}>({}, {})", index_type_, least, to_string(let.values[i]));
  }
  define_index(let.variable, least);
}

void Printer::print(const LetLookup& let) { define_index(let.variable, local_name(let.value)); }

void Printer::print(const LetQuotient& let) {
  define_index(let.variable,
               text("divide_by({}, reciprocal_{})", to_string(let.dividend), let.divisor));
}

void Printer::print(const Write& write) { set(write.buffer, write.index, local_name(write.value)); }

void Printer::print(const Move& move) {
  if (move.count != 1 || move.peer) refuse();
  if (buffer(move.to).space == Space::Registers) {
    set(move.to, move.to_index, element(move.from, move.from_index));
  } else if (move.combine == Combine::Replace) {
    line("{} = {};", element(move.to, move.to_index), get(move.from, move.from_index));
  } else {
    line("store_{}(&{}, {});", name_of(move.combine), element(move.to, move.to_index),
         get(move.from, move.from_index));
  }
}

void Printer::print(const Clear& clear) {
  if (clear.count != 1) refuse();
  set(clear.buffer, clear.index, text("{}{{}}", stored_type(buffer(clear.buffer).dtype)));
}

void Printer::refuse() const {
  fail(ErrorCode::Internal, "print: kernel {} is still at the tile level, or for another machine",
       kernel_.name);
}

void Printer::print_inside(const Block& block) {
  indent(1);
  for (const Statement& statement : block) print_statement(statement);
  indent(-1);
}

void Printer::print_branch(const std::string& condition, const Block& then,
                           const Block& otherwise) {
  if (then.empty() && !otherwise.empty())
    return print_branch(text("!({})", condition), otherwise, {});
  line("if ({}) {{", condition);
  print_inside(then);
  if (!otherwise.empty()) {
    line("}} else {{");
    print_inside(otherwise);
  }
  line("}}");
}

void Printer::define_index(const Index& variable, const std::string& value) {
  line("const {} {} = {};", index_type_, variable.name(), value);
}

std::string Printer::parameters(std::string_view written,
                                const std::vector<std::string>& more) const {
  // A restricted load may move above the wait for the kernel that writes its tensor.
  const std::string_view read = kernel_.launch == LaunchKind::Dependent ? "" : "__restrict__ ";
  std::vector<std::string> list;
  for (BufferId id = 0; id < kernel_.global_count(); ++id) {
    const std::string_view type = stored_type(buffer(id).dtype);
    list.push_back(kernel_.writes(id) ? text("{}* {}{}", type, written, buffer(id).name)
                                      : text("const {}* {}{}", type, read, buffer(id).name));
  }
  for (size_t i = 0; i < kernel_.scalars.size(); ++i) {
    list.push_back(text("{} scalar_{}", stored_type(kernel_.scalars[i]), i));
  }
  for (const Index& size : kernel_.sizes) list.push_back(text("{} {}", index_type_, size.name()));
  for (size_t i = 0; i < kernel_.divisors.size(); ++i) {
    list.push_back(text("uint64 reciprocal_{} /* of {} */", i, to_string(kernel_.divisors[i])));
  }
  list.insert(list.end(), more.begin(), more.end());
  return join(list, ",", [](const std::string& parameter) { return "\n    " + parameter; });
}

std::string Printer::element(BufferId memory, const Index& index) const {
  return text("{}[{}]", buffer(memory).name, to_string(index));
}

void Printer::add_line(const std::string& content) {
  if (!content.empty()) code_.append(2 * static_cast<size_t>(depth_), ' ').append(content);
  code_ += '\n';
}

std::string Printer::value_of(const Let& let) const {
  const std::string_view as_bool = let.dtype == DType::Bool ? " != 0" : "";
  return match(
      let.value, [](const Literal& literal) { return literal_text(literal.value); },
      [&](const ScalarArgument& scalar) { return text("scalar_{}{}", scalar.position, as_bool); },
      [](const Test& test) { return to_string(test.guard); },
      [](const IndexValue& value) { return text("int64({})", to_string(value.index)); },
      [&](const Apply& apply) {
        std::vector<Operand> operands;
        for (const LocalId local : apply.operands) {
          operands.push_back({local_name(local), local_dtypes_.at(local)});
        }
        return primitive_text(apply.op, let.dtype, operands);
      },
      [&](const Read& read) { return text("{}{}", get(read.buffer, read.index), as_bool); },
      [](const Shuffle& shuffle) {
        return text("shuffle_xor({}, {})", local_name(shuffle.value), shuffle.mask);
      },
      [&](const TileElement&) -> std::string { refuse(); });
}

}  // namespace wf
