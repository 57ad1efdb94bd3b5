#include "core/schedule/contraction.h"

#include <algorithm>
#include <bit>
#include <set>

#include "core/region/dependence.h"
#include "core/schedule/strided.h"

namespace wf {
namespace {

constexpr size_t kMostProducts = 2;

struct Operands {
  NodeId sum;
  NodeId a;
  NodeId b;
};

const Access& access_of(const Region& region, NodeId load) {
  return std::get<Load>(region.nodes[load].value).access;
}

// The load that a node is, or the load of narrow floats that it widens to float32.
std::optional<NodeId> widened_load(const Region& region, NodeId id) {
  if (std::holds_alternative<Load>(region.nodes[id].value)) return id;
  const auto* cast = std::get_if<Apply>(&region.nodes[id].value);
  if (cast == nullptr || cast->op != Op::Cast || region.nodes[id].dtype != DType::F32)
    return std::nullopt;
  const RegionNode& source = region.nodes[cast->operands[0]];
  const bool suits = is_float(source.dtype) && size_of(source.dtype) <= 2 &&
                     std::holds_alternative<Load>(source.value);
  return suits ? std::optional(cast->operands[0]) : std::nullopt;
}

std::optional<Operands> term_of(const Region& region, NodeId id) {
  const DType dtype = region.nodes[id].dtype;
  const auto* sum = std::get_if<Reduction>(&region.nodes[id].value);
  if (sum == nullptr || sum->op != Op::Add || (dtype != DType::F32 && dtype != DType::F64)) {
    return std::nullopt;
  }
  const auto* product = std::get_if<Apply>(&region.nodes[sum->operand].value);
  if (product == nullptr || product->op != Op::Multiply) return std::nullopt;
  const std::optional<NodeId> a = widened_load(region, product->operands[0]);
  const std::optional<NodeId> b = widened_load(region, product->operands[1]);
  if (!a || !b) return std::nullopt;
  const DType left = region.nodes[*a].dtype;
  const DType right = region.nodes[*b].dtype;
  if (left != right && size_of(left) + size_of(right) > 2) return std::nullopt;
  return Operands{id, *a, *b};
}

// Of the axes that one factor alone has, the one that its tile runs along.
AxisSet side_of(const Region& region, NodeId load, AxisSet own, AxisSet depth, AxisSet stored) {
  const AxisSet dense = Strided(region, access_of(region, load)).dense_axes();
  if ((dense & depth) == 0 && (dense & own) != 0) return std::bit_floor(dense & own);
  return std::bit_floor((own & stored) != 0 ? own & stored : own);
}

std::optional<Contraction::Factor> factor_of(const Region& region, NodeId load, AxisSet side,
                                             Contraction& whole) {
  const Strided tensor(region, access_of(region, load));
  const AxisSet dense = tensor.dense_axes();
  const AxisSet line = (dense & whole.depth) != 0 ? whole.depth : side;
  if (!tensor.is_whole() || (dense & line) == 0) return std::nullopt;
  whole.has_maps = whole.has_maps && tensor.has_map(line);
  return Contraction::Factor{load, line == side};
}

}  // namespace

int Contraction::count_factors(Factor Product::* side) const {
  std::set<NodeId> loads;
  for (const Product& product : products) loads.insert((product.*side).load);
  return static_cast<int>(loads.size());
}

bool Contraction::has_transposed(Factor Product::* side) const {
  return std::ranges::any_of(products,
                             [&](const Product& each) { return (each.*side).is_transposed; });
}

Contraction Contraction::turned() const {
  Contraction other = *this;
  std::swap(other.rows, other.columns);
  for (Product& product : other.products) std::swap(product.a, product.b);
  return other;
}

std::variant<Contraction, std::string> contraction_of(const Region& region) {
  std::vector<Operands> terms;
  for (NodeId id = 0; id < std::ssize(region.nodes); ++id) {
    if (!is_fold(region.nodes[id])) continue;
    const std::optional<Operands> term = term_of(region, id);
    if (!term)
      return "it has a fold that is no product of two tensors of one float dtype, or of fp8";
    terms.push_back(*term);
  }
  const char* unlike =
      "it is not made of one or two matrix products of one shape, and of what follows from them";
  const std::vector<AxisSet> sets = region.reduced_sets();
  if (sets.size() != 1 || !std::has_single_bit(sets[0]) || terms.size() > kMostProducts) {
    return unlike;
  }
  const AxisSet depth = sets[0];
  const AxisSet kept = region.all_axes() & ~depth;
  if (region.stores.empty() ||
      std::ranges::any_of(region.stores, [&](const Store& store) { return store.axes != kept; })) {
    return unlike;
  }

  const auto axes_of = [&](NodeId load) { return region.axes_of(access_of(region, load).address); };
  const AxisSet stored = Strided(region, region.stores[0].access).dense_axes();
  const auto [sum, first, second] = terms[0];
  AxisSet rows = side_of(region, first, axes_of(first) & ~axes_of(second), depth, stored);
  AxisSet columns = side_of(region, second, axes_of(second) & ~axes_of(first), depth, stored);
  if (rows == 0 || columns == 0) return "a factor is a vector";
  if ((stored & (rows | columns)) != 0 ? (stored & rows) != 0 : rows > columns) {
    std::swap(rows, columns);
  }

  Contraction whole{rows, columns, depth, kept & ~rows & ~columns};
  whole.element_bytes = size_of(region.nodes[first].dtype);
  const AxisSet tiled = rows | columns | depth;
  for (Operands term : terms) {
    if (axes_of(term.a) & columns) std::swap(term.a, term.b);
    if ((axes_of(term.a) & tiled) != (rows | depth) ||
        (axes_of(term.b) & tiled) != (columns | depth) ||
        size_of(region.nodes[term.a].dtype) != whole.element_bytes) {
      return unlike;
    }
    const auto a = factor_of(region, term.a, rows, whole);
    const auto b = factor_of(region, term.b, columns, whole);
    if (!a || !b)
      return "a factor is not a strided tensor that is dense along its depth or its side";
    whole.products.push_back({term.sum, *a, *b});
  }
  return whole;
}

}  // namespace wf
