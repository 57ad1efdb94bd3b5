// What depends on sizes is left to `infer`, which is safe to run on a node that passes here.
#include "core/graph/validate.h"

#include <algorithm>

#include "core/graph/index_fault.h"
#include "core/graph/promotion.h"

namespace wf {
namespace {

using enum Op;

// Whether each size that `claim` fixes is the size in `shape`.
bool bears_out(const Shape& shape, const Shape& claim) {
  return std::ranges::equal(shape, claim, [](int64_t size, int64_t claimed) {
    return claimed == kSymbolic || size == claimed;
  });
}

void check_has_elements(const Graph& graph, ValueId value, std::string_view user) {
  if (graph[value].op != Empty) return;
  fail(ErrorCode::Argument, "{}: %{} is made by empty, and has no elements to read; put some in it",
       user, value);
}

class NodeValidator {
 public:
  NodeValidator(const Draft& draft, const Node& node) : draft_(draft), node_(node) {}

  void run() const {
    check_rank(node_.shape.size());
    switch (class_of(node_.op)) {
      case OpClass::Leaf: check_leaf(); break;
      case OpClass::Elementwise: check_elementwise(); break;
      case OpClass::View: check_view(); break;
      case OpClass::Reduction:
      case OpClass::Scan: check_fold(); break;
      case OpClass::Indexing: check_indexing(); break;
      case OpClass::Composite:
        refuse(ErrorCode::Argument,
               "is not a primitive, so it can only be an origin, after \"for\"");
    }
    for (size_t i = node_.op == Put || node_.op == Dim ? 1 : 0; i < operand_count(); ++i) {
      check_has_elements(draft_.graph, node_.operands[i], name_of(node_.op));
    }
    if (node_.weak) check_number();
  }

 private:
  void check_leaf() const {
    switch (node_.op) {
      case Input: return;
      case Constant:
        if (node_.shape.empty()) return;
        refuse(ErrorCode::Shape, "has rank 0, not shape {}; repeat it with broadcast_to",
               shape_text(node_.shape));
      case Dim:
        expect_counts(1, 1);
        expect_axis(node_.attributes[0], rank(0));
        expect_result(DType::I64);
        if (node_.weak) return;
        refuse(ErrorCode::DType, "gives a number, whose type is int64 with no shape");
      case Iota:
        expect_counts(1, 0);
        expect_sizes_from(0);
        return expect_result(DType::I64);
      default: expect_counts(operand_count(), 0); return expect_sizes_from(0);
    }
  }

  void check_elementwise() const {
    expect_counts(info_of(node_.op).arity, node_.op == Fma ? 2 : 0);
    if (node_.op == Cast) return;
    if (node_.op == Bitcast) return check_bitcast();
    if (node_.op == Where) {
      expect_dtype(0, DType::Bool);
      expect_dtype(2, dtype(1));
      return expect_result(dtype(1));
    }
    for (size_t i = 1; i < operand_count(); ++i) expect_dtype(i, dtype(0));
    expect_defined();
    expect_result(is_test(node_.op) ? DType::Bool : dtype(0));

    if (node_.op == Fma && node_.attributes[1] != 0 && node_.attributes[1] != 1) {
      refuse(ErrorCode::Argument, "its last attribute is 0 or 1, not {}", node_.attributes[1]);
    }
    // The host may compute a value of rank 0, and it cannot approximate as a GPU does.
    if (is_fast(node_.op) && node_.shape.empty()) {
      refuse(ErrorCode::Shape, "needs an axis; use the precise op at rank 0");
    }
  }

  void check_bitcast() const {
    const bool one_is_bool = (dtype(0) == DType::Bool) != (node_.dtype == DType::Bool);
    if (size_of(dtype(0)) == size_of(node_.dtype) && !one_is_bool) return;
    refuse(ErrorCode::DType, "cannot make {} of {}; astype converts values", name_of(node_.dtype),
           name_of(dtype(0)));
  }

  void check_view() const {
    expect_source();
    switch (node_.op) {
      case BroadcastTo:
      case Reshape: expect_counts(operand_count(), 0); return expect_sizes_from(1);
      case ExpandDims:
        expect_counts(1, attribute_count());
        check_rank(rank(0) + attribute_count());
        return expect_ascending_axes(rank(0) + attribute_count());
      case Squeeze: expect_counts(1, attribute_count()); return expect_ascending_axes(rank(0));
      case PermuteDims: return check_permutation();
      case Slice:
        expect_counts(3, 2);
        if (node_.attributes[1] == 0) refuse(ErrorCode::Argument, "the step cannot be 0");
        expect_sizes_from(1);
        break;
      case Select:
        expect_counts(2, 1);
        expect_sizes_from(1);
        break;
      default: check_pieces();
    }
    expect_axis(node_.attributes[0], rank(0));
  }

  void check_permutation() const {
    expect_counts(1, rank(0));
    for (const int64_t axis : node_.attributes) {
      expect_axis(axis, rank(0));
      if (std::ranges::count(node_.attributes, axis) == 1) continue;
      refuse(ErrorCode::Shape, "axes {} name axis {} twice", list_text(node_.attributes), axis);
    }
  }

  void check_pieces() const {
    expect_counts(operand_count(), 1);
    if (operand_count() > kMaxPieces) {
      refuse(ErrorCode::Limit, "{} pieces are above the limit of {} for one node; join in stages",
             operand_count(), kMaxPieces);
    }
    for (size_t i = 1; i < operand_count(); ++i) expect_dtype(i, dtype(0));
  }

  void check_fold() const {
    expect_source();
    const bool is_scan = class_of(node_.op) == OpClass::Scan;
    expect_counts(1, is_scan ? 1 : std::max<size_t>(attribute_count(), 1));
    expect_ascending_axes(rank(0));
    expect_defined();
  }

  void check_indexing() const {
    expect_source();
    if (node_.op == Put) return check_put();
    expect_counts(node_.op == Gather ? 2 : 3, 1);
    expect_axis(node_.attributes[0], rank(0));
    expect_positions(1, node_.op == Gather ? rank(0) : 0);
    expect_sizes_from(2);
  }

  void check_put() const {
    expect_counts(rank(0) + 2, rank(0) + 1);
    expect_dtype(1, dtype(0));
    if (rank(1) != rank(0)) {
      refuse(ErrorCode::Shape, "%{} must have rank {}, not {}", node_.operands[1], rank(0),
             rank(1));
    }
    if (!is_defined_on(combine_of(node_), dtype(0))) {
      refuse(ErrorCode::DType, "cannot combine {} by {}", name_of(dtype(0)),
             name_of(combine_of(node_)));
    }
    for (size_t axis = 0; axis < rank(0); ++axis) {
      const int64_t step = step_of(node_, axis);
      if (step < -kElementLimit || step > kElementLimit) {
        refuse(ErrorCode::Limit, "a step of {} is beyond the limit of 2^60", step);
      }
      expect_positions(axis + 2, step == 0 ? rank(0) : 0);
    }
  }

  // The host must be able to compute a number from sizes and scalar inputs.
  void check_number() const {
    constexpr std::string_view kRemedy = "for a tensor, put a shape after the dtype, such as []";
    if (!is_number_dtype(node_.dtype)) {
      refuse(ErrorCode::DType, "a number is bool, int64 or float64, not {}; {}",
             name_of(node_.dtype), kRemedy);
    }
    if (node_.op == Input || node_.op == Constant || node_.op == Dim) return;
    const auto is_number = [&](ValueId operand) { return draft_.graph[operand].weak; };
    if (class_of(node_.op) != OpClass::Elementwise ||
        !std::ranges::all_of(node_.operands, is_number)) {
      refuse(ErrorCode::DType, "only an elementwise op on numbers gives a number; {}", kRemedy);
    }
  }

  void check_rank(size_t rank) const {
    if (rank <= kMaxRank) return;
    refuse(ErrorCode::Limit, "rank {} is above the limit of {}; merge axes with reshape", rank,
           kMaxRank);
  }

  void expect_counts(size_t operands, size_t attributes) const {
    const auto expect = [&](std::string_view noun, size_t wanted, size_t given) {
      if (given == wanted) return;
      refuse(ErrorCode::Argument, "takes {} {}{}, not {}", wanted, noun, wanted == 1 ? "" : "s",
             given);
    };
    expect("operand", operands, operand_count());
    expect("attribute", attributes, attribute_count());
  }

  // A first operand, whose dtype the result has.
  void expect_source() const {
    if (node_.operands.empty()) refuse(ErrorCode::Argument, "needs an operand");
    expect_result(dtype(0));
  }

  void expect_result(DType wanted) const {
    if (node_.dtype == wanted) return;
    refuse(ErrorCode::DType, "gives {}, not {}", name_of(wanted), name_of(node_.dtype));
  }

  void expect_dtype(size_t operand, DType wanted) const {
    if (dtype(operand) == wanted) return;
    refuse(ErrorCode::DType, "%{} must be {}, not {}; cast it with astype", node_.operands[operand],
           name_of(wanted), name_of(dtype(operand)));
  }

  void expect_defined() const {
    if (is_defined_on(node_.op, dtype(0))) return;
    refuse(ErrorCode::DType, "is not a primitive on {}; cast with astype", name_of(dtype(0)));
  }

  void expect_axis(int64_t axis, size_t rank) const {
    if (axis >= 0 && std::cmp_less(axis, rank)) return;
    refuse(ErrorCode::Shape, "axis {} is out of range for rank {}; axes count from 0", axis, rank);
  }

  void expect_ascending_axes(size_t rank) const {
    int64_t previous = -1;
    for (const int64_t axis : node_.attributes) {
      expect_axis(axis, rank);
      if (axis <= previous) {
        refuse(ErrorCode::Shape, "axes must ascend, and {} comes after {}", axis, previous);
      }
      previous = axis;
    }
  }

  void expect_positions(size_t operand, size_t highest_rank) const {
    expect_dtype(operand, DType::I64);
    if (rank(operand) <= highest_rank) return;
    refuse(ErrorCode::Shape, "%{} has rank {}, and may have at most rank {}",
           node_.operands[operand], rank(operand), highest_rank);
  }

  // The operands from `first` on. Each that is not a position gives the result an axis.
  void expect_sizes_from(size_t first) const {
    check_rank(operand_count() - first);
    for (const ValueId size : std::span(node_.operands).subspan(first)) {
      if (is_integer(draft_.graph[size].dtype) && draft_.from_sizes[size]) continue;
      refuse(ErrorCode::Argument,
             "%{} must be an integer that follows from constants and dim alone", size);
    }
  }

  size_t operand_count() const { return node_.operands.size(); }
  size_t attribute_count() const { return node_.attributes.size(); }
  DType dtype(size_t operand) const { return draft_.graph[node_.operands[operand]].dtype; }
  size_t rank(size_t operand) const { return draft_.graph[node_.operands[operand]].shape.size(); }

  template <typename... Args>
  [[noreturn]] void refuse(ErrorCode code, fmt::format_string<Args...> pattern,
                           Args&&... arguments) const {
    fail(code, "{}: {}", name_of(node_.op), text(pattern, std::forward<Args>(arguments)...));
  }

  const Draft& draft_;
  const Node& node_;
};

// Whether `value` has the size of `input` along `axis` in every call. A Put keeps its shape.
bool copies_size(const Graph& graph, ValueId value, ValueId input, int64_t axis) {
  while (graph[value].op == Put) value = graph[value].operands[0];
  if (graph[value].op != BroadcastTo) return value == input;
  const Node& size = graph[graph[value].operands[axis + 1]];
  return size.op == Dim && size.operands[0] == input && size.attributes[0] == axis;
}

}  // namespace

ValueId add_validated(Draft& draft, Node node) {
  NodeValidator(draft, node).run();
  const Shape claim = node.shape;
  Expansion ex(draft, node.origin);
  const ValueId value = ex.add(std::move(node));
  if (!bears_out(ex[value].shape, claim)) {
    fail(ErrorCode::Shape, "{}: gives shape {}, not {}", name_of(ex[value].op),
         shape_text(ex[value].shape), shape_text(claim));
  }
  return value;
}

void validate_output(const Graph& graph, ValueId value) {
  check_has_elements(graph, value, "output");
}

void validate_update(const Graph& graph, ValueId input, ValueId value) {
  const Node& target = graph[input];
  const Node& contents = graph[value];
  if (target.op != Input || target.weak) {
    fail(ErrorCode::Argument, "update: %{} is not an input tensor", input);
  }
  if (graph.updates.contains(static_cast<int>(target.attributes[0]))) {
    fail(ErrorCode::Argument, "update: %{} is updated twice; keep one", input);
  }
  check_has_elements(graph, value, "update");
  if (contents.dtype != target.dtype) {
    fail(ErrorCode::DType, "update: %{} must be {}, not {}; cast it with astype", value,
         name_of(target.dtype), name_of(contents.dtype));
  }
  bool fits = bears_out(contents.shape, target.shape);
  for (int64_t axis = 0; fits && axis < std::ssize(target.shape); ++axis) {
    fits = target.shape[axis] != kSymbolic || copies_size(graph, value, input, axis);
  }
  if (!fits) {
    fail(ErrorCode::Shape,
         "update: %{} of shape {} is not sure to fit %{} of shape {} in every call; broadcast it "
         "to the input's dims",
         value, shape_text(contents.shape), input, shape_text(target.shape));
  }
}

void validate_check(const Graph& graph, Check check) {
  if (!checks_indices(check.origin)) {
    fail(ErrorCode::Argument, "check: {} is not an op that checks indices, as take is",
         name_of(check.origin));
  }
  const Node& record = graph[check.record];
  // `simplify` may have folded it.
  if (record.op != IndexFault && (record.op != Constant || record.dtype != DType::I64)) {
    fail(ErrorCode::Argument, "check: %{} must be an index_fault or an int64 constant",
         check.record);
  }
}

}  // namespace wf
