#include "runtime/graph_picture.h"

#include <algorithm>
#include <map>

#include "core/region/views.h"
#include "core/text.h"

namespace wf {
namespace {

using Row = GraphPicture::Row;
using RowOf = std::map<ValueId, size_t>;

// A view's other operands are sizes and positions, which its shape shows well enough.
std::span<const ValueId> shown_operands(const Node& node) {
  const std::span<const ValueId> all = node.operands;
  if (class_of(node.op) == OpClass::Leaf) return {};
  return is_plain_view(node) ? all.first(1) : all;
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
        if (const auto source = row_of(node.operands[0])) {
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
      if (stored.overwriter) landing_[*stored.overwriter] = row;
      // A copy that is made for a Put has no other reader.
      if (!stored.overwriter || graph_[stored.value].op == Op::Put)
        in_memory_.emplace(stored.value, row);
      results.push_back(row);
    }
    return results;
  }

  void add_outputs(const Portion& portion, std::span<const size_t> results) {
    for (size_t i = 0; i < results.size(); ++i) {
      const Stored& stored = portion.stored[i];
      if (stored.kind == Memory::Kind::Scratch) continue;
      Row row{label_of(stored), type_of(stored.value), "", {results[i]}};
      if (stored.overwriter) {
        unfinished_[row.label] = row;
      } else {
        unfinished_.erase(row.label);
        rows_.push_back(std::move(row));
      }
    }
  }

  // A Put of no values may have no launch, and then what it would land on is the result.
  void add_unfinished_outputs() {
    for (const auto& [label, row] : unfinished_) rows_.push_back(row);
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
      const bool lands = arguments.empty() && landing_.contains(value);
      const std::optional<size_t> source = lands ? landing_.at(value) : row_of(operand);
      if (source) row.operands.push_back(*source);
      arguments.push_back(source ? "_" : number_text(operand));
    }
    if (row.operands.size() < arguments.size())
      row.label += text("({})", join(arguments, ", ", std::identity()));
    rows_.push_back(std::move(row));
    return rows_.size() - 1;
  }

  std::optional<size_t> row_of(ValueId value) const {
    for (;; value = graph_[value].operands[0]) {
      for (const RowOf* rows : {&computed_, &in_memory_}) {
        if (const auto found = rows->find(value); found != rows->end()) return found->second;
      }
      const Node& node = graph_[value];
      if (node.op != Op::Put || element_count(sizes_.shapes[node.operands[1]]) > 0)
        return std::nullopt;
      // It stores no values and has no launch, so it stands for what it would land on.
      if (landing_.contains(value)) return landing_.at(value);
    }
  }

  std::string number_text(ValueId value) const {
    if (const std::optional<Scalar>& known = sizes_.known[value]) return to_string(*known);
    while (graph_[value].op == Op::Cast) value = graph_[value].operands[0];
    const Node& node = graph_[value];
    if (node.op == Op::Input) return signature_.inputs[node.attributes[0]].label;
    return node.shape.empty() ? "a number" : "nothing";  // it is empty, or never read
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
  std::map<std::string, Row> unfinished_;  // by label: the results that a Put has yet to land on
  RowOf landing_;                          // for a Put: the row that it is stored over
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
  if (!outlines.empty() && outlines.back().end_kernel == partition.steps.size())
    writer.add_unfinished_outputs();
  lanes = assign_lanes(rows);
}

}  // namespace wf
