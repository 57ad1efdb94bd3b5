// The grammar of a graph's text. Whether what it spells is a graph is for validate.h to say.
#include <algorithm>
#include <cmath>

#include "core/graph/text_form.h"
#include "core/graph/text_scanner.h"
#include "core/graph/validate.h"

namespace wf {
namespace {

constexpr Combine kCombines[] = {Combine::Replace, Combine::Mark, Combine::Add, Combine::Max};
// Above this a number would round past float8_e4m3fn's largest, to which a cast holds it.
constexpr double kE4M3Reach = 464;

template <typename Named>
std::optional<Named> find_named(std::span<const Named> all, std::string_view name) {
  const auto found = std::ranges::find(all, name, [](Named one) { return name_of(one); });
  return found == all.end() ? std::nullopt : std::optional(*found);
}

// Constants ---------------------------------------------------------------------------------------

std::optional<Scalar> parse_integer(DType dtype, std::string_view word) {
  if (dtype == DType::U64) {
    const auto bits = parse_number<uint64_t>(word);
    return bits ? std::optional(Scalar{dtype, *bits}) : std::nullopt;
  }
  const auto number = parse_number<int64_t>(word);
  if (!number) return std::nullopt;
  const Scalar held = Scalar::from_int(dtype, *number);
  return held.as_int() == *number ? std::optional(held) : std::nullopt;
}

// A number is rounded to the dtype, but never to zero or to infinity.
std::optional<Scalar> parse_float(DType dtype, std::string_view word) {
  // By way of a double, a float32 would be rounded twice.
  const std::optional<double> number = dtype == DType::F32
                                           ? std::optional<double>(parse_number<float>(word))
                                           : parse_number<double>(word);
  if (!number || (dtype == DType::F8E4M3 && std::abs(*number) > kE4M3Reach)) return std::nullopt;
  const Scalar held = Scalar::from_float(dtype, *number);
  const bool kept = std::isinf(held.as_float()) == std::isinf(*number) &&
                    (held.as_float() == 0) == (*number == 0);
  return kept ? std::optional(held) : std::nullopt;
}

std::optional<Scalar> parse_literal(DType dtype, std::string_view word) {
  if (is_float(dtype)) return parse_float(dtype, word);
  if (is_integer(dtype)) return parse_integer(dtype, word);
  if (word != "true" && word != "false") return std::nullopt;
  return Scalar{dtype, word == "true"};
}

std::optional<Scalar> parse_nan_bits(DType dtype, std::string_view word) {
  const auto bits =
      word.starts_with("0x") ? parse_number<uint64_t>(word.substr(2), 16) : std::nullopt;
  if (!bits || *bits > ~uint64_t{0} >> (64 - 8 * size_of(dtype))) return std::nullopt;
  const Scalar nan{dtype, *bits};
  return std::isnan(nan.as_float()) ? std::optional(nan) : std::nullopt;
}

// Lines -------------------------------------------------------------------------------------------

class Reader {
 public:
  explicit Reader(std::string_view source) : in_(source) {}

  Draft read() && {
    read_version();
    // Without its last line, text that was cut short could pass for a smaller graph.
    while (!next_line_is_end()) {
      if (in_.accept("output")) {
        read_output();
      } else if (in_.accept("update")) {
        read_update();
      } else if (in_.accept("check")) {
        read_check();
      } else {
        read_node();
      }
    }
    in_.expect_end_of_line();
    if (in_.next_line()) in_.refuse_token("only comments after \"end\"");
    return std::move(draft_);
  }

 private:
  Graph& graph() { return draft_.graph; }

  void read_version() {
    in_.next_line();
    if (!in_.accept("warpfuse") || !in_.accept("graph")) {
      in_.refuse_token(text("the first line of a graph, \"warpfuse graph {}\"", kTextVersion));
    }
    const auto version = parse_number<uint64_t>(in_.token());
    if (version > uint64_t{kTextVersion}) {
      in_.refuse_line(ErrorCode::Argument,
                      text("the text has version {}, and this warpfuse reads none after {}; "
                           "upgrade warpfuse",
                           *version, kTextVersion));
    }
    in_.take(version == 0U ? std::nullopt : version, "a version, from 1 up");
    in_.expect_end_of_line();
  }

  bool next_line_is_end() {
    if (!in_.next_line()) in_.refuse_token("the last line of a graph, \"end\"; part of it is lost");
    return in_.accept("end");
  }

  void read_node() {
    if (value_number() != graph().size()) {
      in_.refuse_token(
          text("the next value, %{}, or output, update, check or end", graph().size()));
    }
    in_.advance();
    in_.expect(":");
    Node node = read_type();
    in_.expect("=");
    std::string name;
    if (in_.accept("input")) {
      node.op = Op::Input;
      node.attributes = {std::ssize(graph().inputs)};
      name = read_port(graph().inputs);
    } else if (const std::optional<Op> op = find_op(in_.token()); op && op != Op::Constant) {
      in_.advance();
      node.op = *op;
      read_arguments(node);
    } else {
      node.literal = read_literal(node.dtype);
    }
    node.origin = in_.accept("for") ? read_op() : node.op;
    finish_line([&] {
      const ValueId value = add_validated(draft_, std::move(node));
      if (graph()[value].op == Op::Input) graph().inputs.push_back({value, std::move(name)});
    });
  }

  void read_output() {
    std::string name = read_port(graph().outputs);
    in_.expect("=");
    const ValueId value = read_value();
    finish_line([&] { validate_output(graph(), value); });
    graph().outputs.push_back({value, std::move(name)});
  }

  void read_update() {
    const ValueId input = read_value();
    in_.expect("=");
    const ValueId value = read_value();
    finish_line([&] { validate_update(graph(), input, value); });
    graph().updates[static_cast<int>(graph()[input].attributes[0])] = value;
  }

  void read_check() {
    const ValueId record = read_value();
    in_.expect("for");
    const Check check{record, read_op()};
    finish_line([&] { validate_check(graph(), check); });
    graph().checks.push_back(check);
  }

  // Runs `validate` on a line that has been read whole, and gives its error the line's number.
  template <typename Validate>
  void finish_line(Validate validate) {
    in_.expect_end_of_line();
    try {
      validate();
    } catch (const Error& error) {
      in_.refuse_line(error.code(), error.what());
    }
  }

  // Parts of lines --------------------------------------------------------------------------------

  // What follows an opening bracket, up to and with `close`.
  template <typename ReadItem>
  void read_list(std::string_view close, ReadItem read_item) {
    if (in_.accept(close)) return;
    do {
      read_item();
    } while (in_.accept(","));
    if (!in_.accept(close)) in_.refuse_token(text("\",\" or \"{}\"", close));
  }

  Node read_type() {
    Node node;
    node.dtype = in_.take(find_named(all_dtypes(), in_.token()), "a dtype, such as float32");
    node.weak = !in_.accept("[");
    if (!node.weak) read_list("]", [&] { node.shape.push_back(read_size()); });
    return node;
  }

  int64_t read_size() {
    if (in_.accept("?")) return kSymbolic;
    const auto size = parse_number<int64_t>(in_.token());
    return in_.take(size < 0 ? std::nullopt : size, "a size from 0 up, or \"?\"");
  }

  void read_arguments(Node& node) {
    in_.expect("(");
    read_list(")", [&] { node.operands.push_back(read_value()); });
    if (in_.accept("[")) read_list("]", [&] { node.attributes.push_back(read_attribute(node)); });
  }

  int64_t read_attribute(const Node& node) {
    if (node.op == Op::Fma && node.attributes.empty()) return static_cast<int64_t>(read_op());
    if (node.op == Op::Put && node.attributes.empty()) {
      return static_cast<int64_t>(
          in_.take(find_named<Combine>(kCombines, in_.token()), "replace, mark, add or max"));
    }
    return in_.take(parse_number<int64_t>(in_.token()), "an integer that fits int64");
  }

  Scalar read_literal(DType dtype) {
    const std::optional<Scalar> literal = parse_literal(dtype, in_.token());
    if (!literal) in_.refuse_token(text("an op, or a value that {} holds", name_of(dtype)));
    const bool may_have_bits = in_.token() == "nan";
    in_.advance();
    if (!may_have_bits || !in_.accept("(")) return *literal;
    const Scalar nan = in_.take(parse_nan_bits(dtype, in_.token()),
                                text("the bits of a {} NaN, in hexadecimal", name_of(dtype)));
    in_.expect(")");
    return nan;
  }

  // The name of the port that comes after `earlier`.
  std::string read_port(const std::vector<Port>& earlier) {
    if (parse_number<size_t>(in_.token()) != earlier.size()) {
      in_.refuse_token(text("the next position, {}", earlier.size()));
    }
    in_.advance();
    return in_.accept_name();
  }

  std::optional<ValueId> value_number() const {
    const std::string_view token = in_.token();
    return token.starts_with('%') ? parse_number<ValueId>(token.substr(1)) : std::nullopt;
  }

  ValueId read_value() {
    const std::optional<ValueId> value = value_number();
    return in_.take(value >= 0 && value < graph().size() ? value : std::nullopt,
                    "a value that an earlier line defines");
  }

  Op read_op() { return in_.take(find_op(in_.token()), "the name of an op"); }

  Scanner in_;
  Draft draft_;
};

}  // namespace

GraphBuilder from_text(std::string_view source) {
  if (source.size() > kMaxTextBytes) {
    fail(ErrorCode::Limit, "graph text: {} bytes are above the limit of {} MiB; split the graph",
         source.size(), kMaxTextBytes >> 20);
  }
  return GraphBuilder(Reader(source).read());
}

}  // namespace wf
