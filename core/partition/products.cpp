#include "core/partition/products.h"

#include <algorithm>
#include <array>

#include "core/region/dependence.h"
#include "core/region/views.h"

namespace wf {
namespace {

// A factor is stored if each element enters more products than this. Up to here, computing it again
// takes about as long as a write and a read.
constexpr int64_t kMostRecomputations = 8;

bool is_cast(const Node& node) { return node.op == Op::Cast || node.op == Op::Bitcast; }

// Whether a load can give it as it would give its operand.
bool is_free(const Node& node) { return is_cast(node) || is_plain_view(node); }

// For each axis of a Multiply, the size of a factor before it was broadcast. It is 0 where the
// factor had no axis at all, so that a batch of one row is still a matrix.
Shape own_sizes(const Graph& graph, const Sizes& sizes, ValueId factor, size_t rank) {
  while (is_cast(graph[factor]) || graph[factor].op == Op::BroadcastTo) {
    factor = graph[factor].operands[0];
  }
  Shape shape = sizes.shapes[factor];
  if (graph[factor].op == Op::ExpandDims) {
    for (const int64_t axis : graph[factor].attributes) shape[axis] = 0;
  }
  shape.insert(shape.begin(), rank - shape.size(), 0);
  return shape;
}

// How many products an element of each factor enters. Nothing if the node is no matrix product.
std::optional<std::array<int64_t, 2>> count_uses(const Graph& graph, const Sizes& sizes,
                                                 ValueId sum) {
  const Node& node = graph[sum];
  if (node.op != Op::Sum || graph[node.operands[0]].op != Op::Multiply) return std::nullopt;
  const std::vector<ValueId>& factors = graph[node.operands[0]].operands;
  const Shape& shape = sizes.shapes[node.operands[0]];
  if (element_count(shape) <= element_count(sizes.shapes[sum])) return std::nullopt;
  const Shape own[] = {own_sizes(graph, sizes, factors[0], shape.size()),
                       own_sizes(graph, sizes, factors[1], shape.size())};
  std::array<int64_t, 2> uses = {0, 0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (own[0][axis] == own[1][axis] || std::ranges::count(node.attributes, axis) > 0) continue;
    int64_t& count = uses[own[0][axis] < own[1][axis] ? 0 : 1];
    count = std::max<int64_t>(count, 1) * shape[axis];
  }
  return uses[0] > 0 && uses[1] > 0 ? std::optional(uses) : std::nullopt;
}

class ProductFinder {
 public:
  ProductFinder(const Graph& graph, const Sizes& sizes)
      : graph_(graph), sizes_(sizes), only_user_(graph.size(), kNone), in_epilogue_(graph.size()) {
    for (ValueId value = 0; value < graph.size(); ++value) {
      for (const ValueId operand : data_operands(graph[value])) {
        ValueId& user = only_user_[operand];
        user = user == kNone || user == value ? value : kSeveral;
      }
    }
    for (const Port& output : graph.outputs) only_user_[output.value] = kSeveral;
    for (const auto& [input, value] : graph.updates) only_user_[value] = kSeveral;
  }

  Products run() {
    Products products;
    for (ValueId value = 0; value < graph_.size(); ++value) {
      if (const auto uses = count_uses(graph_, sizes_, value)) {
        products[value] = describe(value, *uses);
        in_epilogue_[value] = true;
        continue;
      }
      for (const ValueId operand : data_operands(graph_[value])) {
        if (in_epilogue_[operand] && continues(operand, value)) in_epilogue_[value] = true;
      }
    }
    return products;
  }

 private:
  static constexpr ValueId kNone = -1;
  static constexpr ValueId kSeveral = -2;  // or the caller

  int64_t count_of(ValueId value) const { return element_count(sizes_.shapes[value]); }
  int64_t bytes_of(ValueId value) const { return count_of(value) * size_of(graph_[value].dtype); }

  // Whether `user` takes each element of `value` to one of its own.
  bool continues(ValueId value, ValueId user) const {
    const Node& node = graph_[user];
    return (is_free(node) || class_of(node.op) == OpClass::Elementwise) &&
           count_of(user) == count_of(value);
  }

  Product describe(ValueId sum, std::array<int64_t, 2> uses) const {
    const ValueId multiply = graph_[sum].operands[0];
    Product product{count_of(multiply)};
    for (const int side : {0, 1}) {
      const std::optional<ValueId> cut = place_for(graph_[multiply].operands[side]);
      if (!cut) continue;
      product.cuts.push_back(*cut);
      // Another product's kernel stores something anyway, and may as well finish it first.
      if (uses[side] > kMostRecomputations || in_epilogue_[*cut]) product.loaded.push_back(*cut);
    }
    if (const std::optional<ValueId> cut = narrowed(sum)) product.cuts.push_back(*cut);
    return product;
  }

  // The smallest of the views and casts between a factor and what computes it, short of those that
  // other users would not share. Nothing if no work is done.
  std::optional<ValueId> place_for(ValueId factor) const {
    ValueId best = factor;
    while (is_free(graph_[best])) best = graph_[best].operands[0];
    if (class_of(graph_[best].op) == OpClass::Leaf) return std::nullopt;
    if (graph_[best].op == Op::Put) return best;  // which is usually in memory already
    for (ValueId value = best; value != factor && only_user_[value] >= 0;) {
      value = only_user_[value];
      if (bytes_of(value) < bytes_of(best)) best = value;
    }
    return best;
  }

  // Where the result is first rounded to a narrower dtype, if all its users come after that.
  std::optional<ValueId> narrowed(ValueId sum) const {
    for (ValueId value = sum; only_user_[value] >= 0 && continues(value, only_user_[value]);) {
      value = only_user_[value];
      if (bytes_of(value) < bytes_of(sum)) return value;
    }
    return std::nullopt;
  }

  const Graph& graph_;
  const Sizes& sizes_;
  // For each value.
  std::vector<ValueId> only_user_;
  std::vector<bool> in_epilogue_;
};

const Reduction& reduction_at(const Region& region, NodeId id) {
  return std::get<Reduction>(region.nodes[id].value);
}

bool share_a_factor(const Region& region, NodeId a, NodeId b) {
  const auto factors_of = [&](NodeId sum) {
    return operands_of(region.nodes[reduction_at(region, sum).operand]);
  };
  const std::vector<NodeId> factors = factors_of(a);
  return reduction_at(region, a).axes == reduction_at(region, b).axes &&
         std::ranges::find_first_of(factors, factors_of(b)) != factors.end();
}

bool meet(const Region& region, NodeId a, NodeId b) {
  std::vector<int> sources(region.nodes.size());
  sources[a] = 1;
  sources[b] = 2;
  for (size_t id = 0; id < sources.size(); ++id) {
    for (const NodeId earlier : region.needs_of(region.nodes[id])) sources[id] |= sources[earlier];
  }
  return std::ranges::count(sources, 3) > 0;
}

std::optional<Refusal> refuse_folds(const Region& region, size_t products) {
  std::vector<NodeId> folds;
  for (NodeId id = 0; id < std::ssize(region.nodes); ++id) {
    if (is_fold(region.nodes[id])) folds.push_back(id);
  }
  if (folds.size() != products) {
    return Refusal{"a matrix product shares no kernel with a reduction or a scan"};
  }
  if (deepest_reduction(region) > 1) {
    return Refusal{"one matrix product needs the result of another"};
  }
  if (products > 2 || (products == 2 && !(share_a_factor(region, folds[0], folds[1]) &&
                                          meet(region, folds[0], folds[1])))) {
    return Refusal{"matrix products share a kernel only as a pair with one factor and one result"};
  }
  const AxisSet kept = region.all_axes() & ~reduction_at(region, folds[0]).axes;
  if (std::ranges::any_of(region.stores, [&](const Store& store) { return store.axes != kept; })) {
    return Refusal{"a result has other axes than the matrix product's"};
  }
  return std::nullopt;
}

}  // namespace

Products find_products(const Graph& graph, const Sizes& sizes) {
  for (ValueId value = 0; value < graph.size(); ++value) {
    if (count_uses(graph, sizes, value)) return ProductFinder(graph, sizes).run();
  }
  return {};
}

std::optional<Refusal> refuse_beside_products(const Products& products, const BoundRegion& bound) {
  std::vector<const Product*> inside;
  for (const ValueId value : bound.values) {
    if (const auto found = products.find(value); found != products.end()) {
      inside.push_back(&found->second);
    }
  }
  if (inside.empty()) return std::nullopt;
  const Region& region = bound.region;
  if (std::optional<Refusal> refusal = refuse_folds(region, inside.size())) return refusal;
  for (const Product* product : inside) {
    if (std::ranges::find_first_of(product->loaded, bound.values) != product->loaded.end()) {
      return Refusal{"a factor of a matrix product is computed once and stored"};
    }
    if (region.points(region.all_axes()).constant() > product->multiplications) {
      return Refusal{"a matrix product would be computed over more than its own elements"};
    }
  }
  return std::nullopt;
}

}  // namespace wf
