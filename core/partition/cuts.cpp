#include "core/partition/cuts.h"

#include <algorithm>
#include <numeric>

#include "core/region/build.h"
#include "core/region/views.h"

namespace wf {
namespace {

// Of one cone. They lie well below a region's limits, which a launch of one value must never pass.
constexpr int kMostCost = kMaxRegionNodes / 8;
constexpr size_t kMostSources = kMaxRegionTensors / 2;
constexpr int kMostCopies = 16;  // what one reshape of the highest rank can make

// What computing a value from memory takes.
struct Cone {
  int cost = 1;                  // nodes, if every path were under a map of its own
  std::vector<ValueId> sources;  // ascending
  int copies = 1;                // how often the value's index may be repeated in an address
};

// A reshape repeats its index for each boundary between its operand's axes that the result lacks.
int copies_by_reshape(Shape from, Shape to) {
  std::partial_sum(from.begin(), from.end(), from.begin(), std::multiplies<>());
  std::partial_sum(to.begin(), to.end(), to.begin(), std::multiplies<>());
  const auto is_lost = [&](int64_t rows) {
    return rows > 1 && !std::ranges::binary_search(to, rows);
  };
  return 1 + static_cast<int>(std::ranges::count_if(from, is_lost));
}

// For each value, how many nodes read its elements.
std::vector<int> count_users(const Graph& graph) {
  std::vector<int> users(graph.size());
  for (const Node& node : graph.nodes) {
    const std::span<const ValueId> operands = data_operands(node);
    for (auto operand = operands.begin(); operand != operands.end(); ++operand) {
      if (std::find(operands.begin(), operand, *operand) == operand) ++users[*operand];
    }
  }
  return users;
}

class Cutter {
 public:
  Cutter(const Graph& graph, const Sizes& sizes, const Target& target)
      : graph_(graph),
        sizes_(sizes),
        is_for_cpu_(target.is_cpu()),
        users_(count_users(graph)),
        returned_(graph.size()),
        cones_(graph.size()),
        cuts_(graph.size()),
        overwritten_(graph.size()) {
    for (const Port& output : graph.outputs) returned_[output.value] = true;
  }

  std::vector<bool> run(const std::vector<bool>& on_host, const std::vector<Landing>& landings,
                        const Products& products) {
    std::vector<bool> asked_for(graph_.size());
    // A product's terms are never stored. They count as one node, so that no bound cuts them.
    std::vector<bool> is_terms(graph_.size());
    for (const auto& [sum, product] : products) {
      is_terms[graph_[sum].operands[0]] = true;
      for (const ValueId value : product.cuts) asked_for[value] = true;
    }

    for (ValueId value = 0; value < graph_.size(); ++value) {
      const Node& node = graph_[value];
      if (on_host[value] || element_count(sizes_.shapes[value]) == 0) continue;
      if (node.op == Op::Input) cones_[value].sources = {value};
      if (class_of(node.op) == OpClass::Leaf) continue;
      if (landings[value] == Landing::InPlace) overwritten_[node.operands[0]] = true;
      cut_stale_operands(node);
      if (is_terms[value]) {
        cones_[value] = {.sources = cone_of(node).sources};
        continue;
      }
      cones_[value] = bounded_cone(node);
      if (node.op == Op::Reshape) bound_copies(value);
      const bool must_cut = folds(node) || asked_for[value] || landings[value] != Landing::None;
      if (must_cut || is_worth_storing(value)) cut(value);
    }
    return std::move(cuts_);
  }

 private:
  void cut(ValueId value) {
    cuts_[value] = true;
    cones_[value] = {1, {value}};
  }

  // Two users that recompute read the sources twice. Storing reads them once, writes the value and
  // reads it twice. An output is written in any case.
  bool is_worth_storing(ValueId value) const {
    const bool is_shared = users_[value] > 1;
    if (is_for_cpu_ && is_shared && follows_two_passes(value)) return true;
    const double ratio = bytes_read(value) / bytes_of(value);
    return returned_[value] ? ratio > 1 : is_shared && ratio > 3;
  }

  // As a layer norm's result does. Unless the CPU stores it, every later pass computes it again.
  bool follows_two_passes(ValueId value) const {
    const auto is_fold = [&](ValueId source) { return folds(graph_[source]); };
    return std::ranges::count_if(cones_[value].sources, is_fold) >= 2;
  }

  // Those that are made from memory which a Put has changed by now must have been stored before.
  void cut_stale_operands(const Node& node) {
    for (const ValueId operand : data_operands(node)) {
      const auto is_gone = [&](ValueId source) {
        return source != operand && overwritten_[source];
      };
      if (std::ranges::any_of(cones_[operand].sources, is_gone)) cut(operand);
    }
  }

  Cone cone_of(const Node& node) const {
    Cone cone;
    for (const ValueId operand : data_operands(node)) {
      const Cone& inner = cones_[operand];
      cone.cost += inner.cost;
      cone.copies = std::max(cone.copies, inner.copies);
      cone.sources.insert(cone.sources.end(), inner.sources.begin(), inner.sources.end());
    }
    std::ranges::sort(cone.sources);
    cone.sources.erase(std::ranges::unique(cone.sources).begin(), cone.sources.end());
    return cone;
  }

  // Cuts the dearest operands until the node's cone is within the limits.
  Cone bounded_cone(const Node& node) {
    while (true) {
      Cone cone = cone_of(node);
      if (cone.cost <= kMostCost && cone.sources.size() <= kMostSources) return cone;
      const ValueId dearest = std::ranges::max(
          data_operands(node), {}, [&](ValueId operand) { return cones_[operand].cost; });
      if (cones_[dearest].cost == 1) return cone;
      cut(dearest);
    }
  }

  void bound_copies(ValueId reshape) {
    const ValueId operand = graph_[reshape].operands[0];
    const int factor = copies_by_reshape(sizes_.shapes[operand], sizes_.shapes[reshape]);
    if (cones_[operand].copies * factor > kMostCopies) {
      cut(operand);
      cones_[reshape] = cone_of(graph_[reshape]);
    }
    cones_[reshape].copies *= factor;
  }

  double bytes_of(ValueId value) const {
    return static_cast<double>(element_count(sizes_.shapes[value])) * size_of(graph_[value].dtype);
  }

  double bytes_read(ValueId value) const {
    const int64_t count = element_count(sizes_.shapes[value]);
    double bytes = 0;
    for (const ValueId source : cones_[value].sources) {
      const int64_t read = std::min(count, element_count(sizes_.shapes[source]));
      bytes += static_cast<double>(read) * size_of(graph_[source].dtype);
    }
    return bytes;
  }

  const Graph& graph_;
  const Sizes& sizes_;
  bool is_for_cpu_;
  // For each value.
  std::vector<int> users_;
  std::vector<bool> returned_;
  std::vector<Cone> cones_;
  std::vector<bool> cuts_;
  std::vector<bool> overwritten_;
};

}  // namespace

std::vector<bool> choose_cuts(const Graph& graph, const Sizes& sizes,
                              const std::vector<bool>& on_host,
                              const std::vector<Landing>& landings, const Products& products,
                              const Target& target) {
  return Cutter(graph, sizes, target).run(on_host, landings, products);
}

}  // namespace wf
