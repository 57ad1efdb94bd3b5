// Two sweeps over the nodes. The first keeps every bit of every value. The second changes rounding,
// and comes after because it must count the uses that the first has left.
#include "core/graph/simplify.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/graph/broadcasting.h"
#include "core/graph/factors.h"
#include "core/graph/sizes.h"

namespace wf {
namespace {

using enum Op;

// Whether every value of `from` is a value of `to`.
bool widens(DType from, DType to) {
  if (from == to || from == DType::Bool) return true;
  if (size_of(to) <= size_of(from)) return false;
  if (is_float(from)) return is_float(to);
  return kind_of(from) == DTypeKind::Unsigned || kind_of(to) != DTypeKind::Unsigned;
}

// Whether a cast by way of `middle` is the same as a direct one. Out of an integer's range, a float
// saturates where an integer wraps.
bool can_skip(DType from, DType middle, DType to) {
  const bool saturates = is_integer(from) && is_float(middle) && is_integer(to);
  return widens(from, middle) && (!saturates || widens(from, to));
}

// Builds a graph in which no two nodes are equal and no exact rule applies.
class Rewriter {
 public:
  // It adds at most two nodes for each of `room`.
  explicit Rewriter(size_t room) : seen_(std::bit_ceil(4 * room + 1)) {
    graph_.nodes.reserve(room);
  }

  const Node& operator[](ValueId value) const { return graph_[value]; }
  Graph take() { return std::move(graph_); }

  // An earlier value that equals `node`, or else a new one.
  ValueId add(Node node) {
    fold_constants(node);
    if (node.op == Cast) skip_widening(node);
    if (node.op == Divide) multiply_by_reciprocal(node);
    if (const std::optional<ValueId> kept = unchanged_operand(node)) return *kept;

    Entry& entry = entry_for(node);
    if (entry.value != kNone) return entry.value;
    // A rule may have settled a size that was symbolic, as in where(true, 4, n).
    infer(node, sizes_);
    node.shape = sizes_.shapes.back();
    entry.value = graph_.size();
    graph_.nodes.push_back(std::move(node));
    return entry.value;
  }

 private:
  static constexpr ValueId kNone = -1;

  // One flat table, since a node for each entry would scatter a large graph over the heap.
  struct Entry {
    uint32_t hash = 0;
    ValueId value = kNone;
  };

  static uint32_t hash_of(const Node& node) {
    uint64_t hash = 0;
    const auto mix = [&](uint64_t word) {
      hash = (std::rotl(hash, 29) ^ word) * 0x9e3779b97f4a7c15;
    };
    mix(static_cast<uint64_t>(node.op));
    mix(static_cast<uint64_t>(node.dtype));
    mix(node.literal.bits);
    for (const ValueId operand : node.operands) mix(operand);
    for (const int64_t attribute : node.attributes) mix(attribute);
    mix(0);
    return hash >> 32;
  }

  // Of equal nodes the first survives, with its origin, and it is the one that would have failed.
  static bool same(const Node& a, const Node& b) {
    return a.op == b.op && a.dtype == b.dtype && a.weak == b.weak && a.operands == b.operands &&
           a.attributes == b.attributes && a.literal == b.literal &&
           needs_elements(a) == needs_elements(b) &&
           (a.origin == b.origin || !(multiplies_factors(a) || multiplies_factors(b)));
  }

  // That of an equal node, or else a free one.
  Entry& entry_for(const Node& node) {
    const uint32_t hash = hash_of(node);
    for (size_t place = hash;; ++place) {
      Entry& entry = seen_[place & (seen_.size() - 1)];
      if (entry.value == kNone) entry.hash = hash;
      if (entry.hash == hash && (entry.value == kNone || same(graph_[entry.value], node)))
        return entry;
    }
  }

  const Scalar* literal(ValueId value) const {
    return graph_[value].op == Constant ? &graph_[value].literal : nullptr;
  }

  // Compares bits, so -0.0 is not 0.0.
  bool is(ValueId value, double number) const {
    const Scalar* constant = literal(value);
    return constant != nullptr && *constant == Scalar::from_float(constant->dtype, number);
  }

  void fold_constants(Node& node) const {
    if (class_of(node.op) != OpClass::Elementwise) return;
    std::vector<Scalar> operands;
    for (const ValueId operand : node.operands) {
      if (literal(operand) == nullptr) return;
      operands.push_back(*literal(operand));
    }
    node.literal = evaluate(node.op, node.dtype, operands);
    node.op = Constant;
    node.operands.clear();
    node.attributes.clear();
  }

  void skip_widening(Node& node) const {
    const Node& middle = graph_[node.operands[0]];
    if (middle.op == Cast && can_skip(graph_[middle.operands[0]].dtype, middle.dtype, node.dtype)) {
      node.operands = middle.operands;
    }
  }

  // Exact for a power of two whose reciprocal the dtype holds.
  void multiply_by_reciprocal(Node& node) {
    const Scalar* divisor = literal(node.operands[1]);
    int exponent = 0;
    if (divisor == nullptr || std::abs(std::frexp(divisor->as_float(), &exponent)) != 0.5) return;
    const Scalar reciprocal = Scalar::from_float(node.dtype, 1 / divisor->as_float());
    if (std::isinf(reciprocal.as_float())) return;
    node.op = Multiply;
    node.operands[1] =
        add({.origin = node.origin, .dtype = node.dtype, .weak = node.weak, .literal = reciprocal});
  }

  // Whether a BroadcastTo or a Reshape asks for the sizes that its operand has, in any call.
  bool keeps_shape(const Node& node) const {
    const ValueId x = node.operands[0];
    if (node.shape != graph_[x].shape) return false;
    for (int64_t axis = 0; axis < std::ssize(node.shape); ++axis) {
      const Node& size = graph_[node.operands[axis + 1]];
      const bool is_own = size.op == Dim && size.operands[0] == x && size.attributes[0] == axis;
      if (node.shape[axis] == kSymbolic && !is_own) return false;
    }
    return true;
  }

  bool keeps_all(const Node& slice) const {
    const Scalar* stop = literal(slice.operands[2]);
    return slice.attributes[1] == 1 && is(slice.operands[1], 0) && stop != nullptr &&
           stop->as_int() >= kElementLimit;
  }

  // A rule may drop an operand only if it has rank 0, or shapes and their errors would change.
  std::optional<ValueId> unchanged_operand(const Node& node) const {
    if (node.operands.empty()) return std::nullopt;
    const Op op = node.op;
    const ValueId a = node.operands.front();
    const ValueId b = node.operands.back();
    const auto is_single = [&](ValueId value) { return graph_[value].shape.empty(); };

    if (op == Add && is(b, -0.0)) return a;
    if (op == Add && is(a, -0.0)) return b;
    if (op == Subtract && is(b, 0.0)) return a;
    if (op == Multiply && is(b, 1)) return a;
    if (op == Multiply && is(a, 1)) return b;
    if (op == Negative && graph_[a].op == Negative) return graph_[a].operands[0];
    if (op == BitwiseInvert && graph_[a].op == BitwiseInvert) return graph_[a].operands[0];
    if ((op == Maximum || op == Minimum) && a == b) return a;
    if (op == Where && is(a, 1) && is_single(b)) return node.operands[1];
    if (op == Where && is(a, 0) && is_single(node.operands[1])) return b;
    if ((op == Cast || op == Bitcast) && graph_[a].dtype == node.dtype) return a;
    if ((op == BroadcastTo || op == Reshape) && keeps_shape(node)) return a;
    if ((op == ExpandDims || op == Squeeze) && node.attributes.empty()) return a;
    if (op == PermuteDims && std::ranges::is_sorted(node.attributes)) return a;
    if (op == Slice && keeps_all(node)) return a;
    if (op == Concat && node.operands.size() == 1) return a;
    return std::nullopt;
  }

  Graph graph_;
  Sizes sizes_;
  std::vector<Entry> seen_;
};

// How many outputs and live nodes read each value's elements, and whether anything needs it at all.
struct Uses {
  std::vector<int> readers;
  std::vector<bool> live;
};

Uses find_uses(const Graph& graph) {
  Uses uses{std::vector<int>(graph.size()), std::vector<bool>(graph.size())};
  for (const Port& input : graph.inputs) uses.live[input.value] = true;
  const auto keep = [&](ValueId result) {
    uses.live[result] = true;
    ++uses.readers[result];
  };
  for (const Port& output : graph.outputs) keep(output.value);
  for (const auto& [input, value] : graph.updates) keep(value);
  for (const Check& check : graph.checks) keep(check.record);
  for (ValueId value = graph.size() - 1; value >= 0; --value) {
    if (!uses.live[value]) continue;
    for (const ValueId operand : graph[value].operands) {
      uses.live[operand] = true;
      uses.readers[operand] += graph[value].op == Dim ? 0 : 1;
    }
  }
  return uses;
}

// An order in which each Put comes after whatever needs fewer Puts before it. So the readers of a
// tensor's old contents come first if they can, and the Put may then overwrite those.
std::vector<ValueId> with_puts_late(const Graph& graph) {
  std::vector<int> puts(graph.size());
  std::vector<ValueId> order(graph.size());
  for (ValueId value = 0; value < graph.size(); ++value) {
    for (const ValueId operand : graph[value].operands)
      puts[value] = std::max(puts[value], puts[operand]);
    puts[value] += graph[value].op == Put ? 1 : 0;
    order[value] = value;
  }
  const auto puts_before = [&](ValueId value) { return puts[value]; };
  if (!std::ranges::is_sorted(puts)) std::ranges::stable_sort(order, {}, puts_before);
  return order;
}

// Copies the live nodes. `change` gets each with its new operands, and its old id.
template <typename Change>
Graph sweep(const Graph& graph, const Uses& uses, Change change) {
  Rewriter rewriter(graph.size());
  std::vector<ValueId> renamed(graph.size());
  for (const ValueId value : with_puts_late(graph)) {
    if (!uses.live[value]) continue;
    Node node = graph[value];
    for (ValueId& operand : node.operands) operand = renamed[operand];
    change(rewriter, node, value);
    renamed[value] = rewriter.add(std::move(node));
  }
  Graph result = rewriter.take();
  result.inputs = graph.inputs;
  result.outputs = graph.outputs;
  for (Port& input : result.inputs) input.value = renamed[input.value];
  for (Port& output : result.outputs) output.value = renamed[output.value];
  for (const auto& [input, value] : graph.updates) result.updates[input] = renamed[value];
  std::vector<bool> checked(result.size());
  for (const auto [record, origin] : graph.checks) {
    if (!checked[renamed[record]]) result.checks.push_back({renamed[record], origin});
    checked[renamed[record]] = true;
  }
  return result;
}

Graph apply_exact_rules(const Graph& graph) {
  return sweep(graph, find_uses(graph), [](Rewriter&, Node&, ValueId) {});
}

// Whether ranks or fixed sizes show that broadcasting repeats `part` to make `whole`.
bool is_repeated(const Shape& part, const Shape& whole) {
  for (size_t back = 1; back <= whole.size(); ++back) {
    if (size_from_end(part, back) == 1 && size_from_end(whole, back) != 1) return true;
  }
  return false;
}

// Which operand of an Add or a Subtract is a product to fuse into it.
std::optional<int> fusible_side(const Graph& graph, const Uses& uses, const Node& sum) {
  if ((sum.op != Add && sum.op != Subtract) || !is_float(sum.dtype)) return std::nullopt;
  for (const int side : {0, 1}) {
    const Node& product = graph[sum.operands[side]];
    if (product.op == Multiply && !product.weak && uses.readers[sum.operands[side]] == 1 &&
        !is_repeated(product.shape, sum.shape)) {
      return side;
    }
  }
  return std::nullopt;
}

void fuse_product(Rewriter& rewriter, Node& sum, int side) {
  const Node product = rewriter[sum.operands[side]];
  sum.operands = {product.operands[0], product.operands[1], sum.operands[1 - side]};
  if (sum.op == Subtract) {
    ValueId& negated = sum.operands[side == 0 ? 2 : 1];
    negated = rewriter.add(
        {.op = Negative, .origin = sum.origin, .dtype = sum.dtype, .operands = {negated}});
  }
  sum.op = Fma;
  sum.attributes = {static_cast<int64_t>(product.origin), side};
}

// A value of rank 0 stays precise: it costs little, and the host may be the one to compute it.
Op fast_op(const Node& node) {
  if (node.dtype != DType::F32 || node.shape.empty()) return node.op;
  switch (node.op) {
    case Exp: return FastExp;
    case Divide: return FastDivide;
    case Rsqrt: return FastRsqrt;
    default: return node.op;
  }
}

// A graph from text may hold fast ops already.
Op precise_op(Op op) {
  switch (op) {
    case FastExp: return Exp;
    case FastDivide: return Divide;
    case FastRsqrt: return Rsqrt;
    default: return op;
  }
}

Graph change_rounding(const Graph& graph, Math math, Contraction contraction) {
  const Uses uses = find_uses(graph);
  return sweep(graph, uses, [&](Rewriter& rewriter, Node& node, ValueId old) {
    const std::optional<int> side = fusible_side(graph, uses, graph[old]);
    if (side && contraction == Contraction::Allowed) fuse_product(rewriter, node, *side);
    node.op = math == Math::Fast ? fast_op(node) : precise_op(node.op);
  });
}

}  // namespace

Graph simplify(const Graph& graph, Math math, Contraction contraction) {
  // The last sweep drops the products that were fused.
  return apply_exact_rules(change_rounding(apply_exact_rules(graph), math, contraction));
}

}  // namespace wf
