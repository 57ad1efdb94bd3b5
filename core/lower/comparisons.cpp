#include <functional>
#include <map>

#include "core/lower/blocks.h"
#include "core/lower/element_writer.h"
#include "core/lower/passes.h"

namespace wf {
namespace {

// No position comes near the first, and no offset near the second. So to hold a number within
// either changes no comparison.
constexpr int64_t kFarPosition = int64_t{1} << 62;
constexpr int64_t kFarOffset = int64_t{1} << 30;

bool compares(Op op) { return op >= Op::Equal && op <= Op::GreaterEqual; }

class Narrower : ElementWriter {
 public:
  using ElementWriter::ElementWriter;

  void change(Let& let, Block& before, const std::vector<Index>& unrolled) {
    auto* applied = std::get_if<Apply>(&let.value);
    if (applied == nullptr) {
      leaves_.emplace(let.local, let.value);
    } else if (compares(applied->op)) {
      narrow(applied->operands, before, unrolled);
    }
  }

 private:
  void narrow(std::vector<LocalId>& operands, Block& block, const std::vector<Index>& unrolled) {
    if (!leaves_.contains(operands[0]) || !leaves_.contains(operands[1])) return;
    const int side = std::holds_alternative<IndexValue>(leaves_.at(operands[0])) ? 0 : 1;
    const auto* position = std::get_if<IndexValue>(&leaves_.at(operands[side]));
    const Expression& number = leaves_.at(operands[1 - side]);
    const auto* read = std::get_if<Read>(&number);
    if (position == nullptr || (!read && !std::holds_alternative<ScalarArgument>(number))) return;

    // Along these the number stays the same.
    Index offset = 0;
    for (const Index& variable : unrolled) {
      if (read != nullptr && read->index.mentions(variable)) continue;
      offset = offset + variable * position->index.coefficient(variable);
    }
    const Index start = position->index - offset;
    const bool is_shared =
        !unrolled.empty() && offset.mentions(unrolled.back()) && !start.mentions(unrolled.back());
    if (!is_shared || offset.range().low <= -kFarOffset || offset.range().high >= kFarOffset)
      return;

    const LocalId first = index(block, start);
    const LocalId held = within(block, operands[1 - side], kFarPosition);
    const LocalId distance = apply(block, DType::I64, Op::Subtract, {held, first});
    operands[1 - side] = apply(block, DType::I32, Op::Cast, {within(block, distance, kFarOffset)});
    operands[side] = apply(block, DType::I32, Op::Cast, {index(block, offset)});
  }

  LocalId within(Block& block, LocalId x, int64_t bound) {
    return with_constant(block, Op::Minimum, with_constant(block, Op::Maximum, x, -bound), bound);
  }

  std::map<LocalId, Expression> leaves_;  // the locals that apply no op
};

}  // namespace

Kernel narrow_comparisons(Kernel kernel) {
  Narrower narrower(kernel);
  change_each_let(kernel.body, std::bind_front(&Narrower::change, &narrower));
  return kernel;
}

}  // namespace wf
