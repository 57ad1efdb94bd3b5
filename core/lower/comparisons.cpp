#include <algorithm>
#include <map>

#include "core/lower/passes.h"

namespace wf {
namespace {

// No position comes near the first, and no offset near the second. So to hold a number within
// either changes no comparison.
constexpr int64_t kFarPosition = int64_t{1} << 62;
constexpr int64_t kFarOffset = int64_t{1} << 30;

bool compares(Op op) { return op >= Op::Equal && op <= Op::GreaterEqual; }

class Narrower {
 public:
  explicit Narrower(const Kernel& kernel) : next_local_(first_free_local(kernel.body)) {}

  void rewrite(Block& block) {
    std::map<LocalId, Expression> values;
    for (Statement& statement : std::exchange(block, {})) {
      const auto* loop = std::get_if<For>(&statement.kind());
      const bool is_unrolled = loop != nullptr && loop->unrolled;
      if (is_unrolled) unrolled_.push_back(loop->variable);
      for (Block* inner : inner_blocks(statement)) rewrite(*inner);
      if (is_unrolled) unrolled_.pop_back();
      if (auto* let = std::get_if<Let>(&statement.kind())) {
        auto* apply = std::get_if<Apply>(&let->value);
        if (apply == nullptr) values.emplace(let->local, let->value);
        if (apply != nullptr && compares(apply->op)) narrow(apply->operands, values, block);
      }
      block.push_back(std::move(statement));
    }
  }

 private:
  void narrow(std::vector<LocalId>& operands, const std::map<LocalId, Expression>& values,
              Block& block) {
    if (!values.contains(operands[0]) || !values.contains(operands[1])) return;
    const int side = std::holds_alternative<IndexValue>(values.at(operands[0])) ? 0 : 1;
    const auto* position = std::get_if<IndexValue>(&values.at(operands[side]));
    const Expression& number = values.at(operands[1 - side]);
    const auto* read = std::get_if<Read>(&number);
    if (position == nullptr || (!read && !std::holds_alternative<ScalarArgument>(number))) return;

    // Along these the number stays the same.
    Index offset = 0;
    for (const Index& variable : unrolled_) {
      if (read != nullptr && read->index.mentions(variable)) continue;
      offset = offset + variable * position->index.coefficient(variable);
    }
    const Index start = position->index - offset;
    const bool is_shared = !unrolled_.empty() && offset.mentions(unrolled_.back()) &&
                           !start.mentions(unrolled_.back());
    if (!is_shared || offset.range().low <= -kFarOffset || offset.range().high >= kFarOffset)
      return;

    const LocalId first = add(block, IndexValue{start});
    const LocalId held = within(block, operands[1 - side], kFarPosition);
    const LocalId distance = add(block, Apply{Op::Subtract, {held, first}});
    operands[1 - side] = narrowed(block, within(block, distance, kFarOffset));
    operands[side] = narrowed(block, add(block, IndexValue{offset}));
  }

  LocalId add(Block& block, Expression value, DType dtype = DType::I64) {
    block.emplace_back(Let{next_local_, dtype, std::move(value)});
    return next_local_++;
  }

  LocalId within(Block& block, LocalId x, int64_t bound) {
    for (const auto& [op, limit] : {std::pair(Op::Maximum, -bound), {Op::Minimum, bound}}) {
      x = add(block, Apply{op, {x, add(block, Literal{Scalar::from_int(DType::I64, limit)})}});
    }
    return x;
  }

  LocalId narrowed(Block& block, LocalId x) { return add(block, Apply{Op::Cast, {x}}, DType::I32); }

  LocalId next_local_;
  std::vector<Index> unrolled_;  // the variables of the enclosing unrolled loops
};

}  // namespace

Kernel narrow_comparisons(Kernel kernel) {
  Narrower(kernel).rewrite(kernel.body);
  return kernel;
}

}  // namespace wf
