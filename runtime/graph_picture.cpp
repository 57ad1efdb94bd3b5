#include "runtime/graph_picture.h"

#include <algorithm>
#include <map>

#include "core/text.h"

namespace wf {
namespace {

using Row = GraphPicture::Row;
using RowOf = std::map<ValueId, size_t>;

// A view's other operands are sizes and positions, which its shape shows well enough.
std::span<const ValueId> shown_operands(const Node& node) {
  const std::span<const ValueId> all = node.operands;
  if (class_of(node.op) == OpClass::Leaf) return {};
  return class_of(node.op) == OpClass::View && node.op != Op::Concat ? all.first(1) : all;
}

// The casts and new axes that an op brings with it would only crowd the picture.
bool is_implied(const Node& node) {
  return node.origin != node.op && (node.op == Op::Cast || node.op == Op::BroadcastTo ||
                                    node.op == Op::ExpandDims || node.op == Op::Squeeze);
}

class RowWriter {
 public:
  RowWriter(const Graph& graph, const Signature& signature, const Sizes& sizes,
            std::vector<Row>& rows)
      : graph_(graph), signature_(signature), sizes_(sizes), rows_(rows) {}

  // The tensors that it is the first to read.
  void add_inputs(const Portion& portion) {
    for (const ValueId value : portion.computed) {
      for (const ValueId operand : shown_operands(graph_[value])) add_if_input(operand);
    }
    for (const Stored& stored : portion.stored) add_if_input(stored.value);
  }

  // Gives the row of each value that it stores.
  std::vector<size_t> add_ops(const Portion& portion) {
    computed_.clear();
    for (const ValueId value : portion.computed) {
      const Node& node = graph_[value];
      if (node.op == Op::Constant) continue;
      const bool is_stored = std::ranges::count(portion.stored, value, &Stored::value) > 0;
      if (is_implied(node) && !is_stored) {
        if (const auto source = row_of(node.operands[0], false)) {
          computed_[value] = *source;
          continue;
        }
      }
      const size_t row = add_row(value, name_of(node.op), shown_operands(node));
      if (node.origin != node.op) rows_[row].origin = name_of(node.origin);
      computed_[value] = row;
    }
    std::vector<size_t> results;
    for (const Stored& stored : portion.stored) {
      const auto own = computed_.find(stored.value);
      const size_t row = own != computed_.end()
                             ? own->second
                             : add_row(stored.value, "copy", std::span(&stored.value, 1));
      in_memory_.emplace(stored.value, row);
      if (!stored.stays) overwritten_[stored.value] = row;
      results.push_back(row);
    }
    return results;
  }

  void add_outputs(const Portion& portion, std::span<const size_t> results) {
    for (size_t i = 0; i < results.size(); ++i) {
      const Stored& stored = portion.stored[i];
      if (stored.kind == Memory::Kind::Scratch || !stored.stays) continue;
      rows_.push_back({label_of(stored), type_of(stored.value), "", {results[i]}});
    }
  }

 private:
  void add_if_input(ValueId value) {
    const Node& node = graph_[value];
    if (node.op != Op::Input || node.weak || in_memory_.contains(value)) return;
    in_memory_[value] = rows_.size();
    rows_.push_back({signature_.inputs[node.attributes[0]].label, type_of(value)});
  }

  // Operands that are numbers stand in the label, and "_" there marks the places of the others.
  size_t add_row(ValueId value, std::string_view name, std::span<const ValueId> operands) {
    Row row{std::string(name), type_of(value)};
    std::vector<std::string> arguments;
    for (const ValueId operand : operands) {
      const bool is_target = graph_[value].op == Op::Put && arguments.empty();
      const std::optional<size_t> source = row_of(operand, is_target);
      if (source) row.operands.push_back(*source);
      arguments.push_back(source ? "_" : number_text(operand));
    }
    if (row.operands.size() < arguments.size())
      row.label += text("({})", join(arguments, ", ", std::identity()));
    rows_.push_back(std::move(row));
    return rows_.size() - 1;
  }

  // A Put may land on a copy, while others read the original.
  std::optional<size_t> row_of(ValueId value, bool is_target) const {
    for (const RowOf* rows : {&computed_, is_target ? &overwritten_ : &in_memory_, &in_memory_}) {
      if (const auto found = rows->find(value); found != rows->end()) return found->second;
    }
    return std::nullopt;
  }

  std::string number_text(ValueId value) const {
    if (const std::optional<Scalar>& known = sizes_.known[value]) return to_string(*known);
    while (graph_[value].op == Op::Cast) value = graph_[value].operands[0];
    const Node& node = graph_[value];
    if (node.op == Op::Input) return signature_.inputs[node.attributes[0]].label;
    return node.shape.empty() ? "a number" : "nothing";  // an empty tensor is never computed
  }

  std::string label_of(const Stored& stored) const {
    if (stored.kind == Memory::Kind::Fault) return "index error, if any";
    if (stored.kind == Memory::Kind::Output) return signature_.outputs[stored.position].label;
    return signature_.inputs[stored.position].label + ", updated";
  }

  std::string type_of(ValueId value) const {
    return text("{} {}", name_of(graph_[value].dtype), list_text(sizes_.shapes[value]));
  }

  const Graph& graph_;
  const Signature& signature_;
  const Sizes& sizes_;
  std::vector<Row>& rows_;
  RowOf computed_;  // by the kernel in hand
  RowOf in_memory_;
  RowOf overwritten_;
};

// A row takes the lane of an operand that ends there, or else the first free one. Gives the count.
size_t assign_lanes(std::vector<Row>& rows) {
  std::vector<size_t> last_use(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) {
    last_use[i] = i;
    for (const size_t operand : rows[i].operands) last_use[operand] = i;
  }
  std::vector<size_t> busy_until;
  for (size_t i = 0; i < rows.size(); ++i) {
    auto lane = std::ranges::find(busy_until, i);
    if (lane == busy_until.end())
      lane = std::ranges::find_if(busy_until, [&](size_t until) { return until < i; });
    rows[i].lane = lane - busy_until.begin();
    busy_until.resize(std::max(busy_until.size(), rows[i].lane + 1));
    busy_until[rows[i].lane] = last_use[i];
  }
  return busy_until.size();
}

}  // namespace

GraphPicture::GraphPicture(const Graph& graph, const Signature& signature, const Sizes& sizes,
                           const Partition& partition) {
  RowWriter writer(graph, signature, sizes, rows);
  for (size_t kernel = 0; kernel < partition.steps.size(); ++kernel) {
    const Portion& portion = partition.steps[kernel].portion;
    if (portion.stored.empty()) {
      outlines.back().end_kernel = kernel + 1;
      continue;
    }
    if (rows.size() >= kMostRows) break;
    writer.add_inputs(portion);
    const size_t first_row = rows.size();
    const std::vector<size_t> results = writer.add_ops(portion);
    outlines.push_back({kernel, kernel + 1, first_row, rows.size()});
    writer.add_outputs(portion, results);
  }
  lanes = assign_lanes(rows);
}

}  // namespace wf
