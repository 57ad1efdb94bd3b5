#include <bit>

#include "core/lower/passes.h"

namespace wf {
namespace {

// Every position is below 2^60. Without this mask NVRTC turns a 64-bit index back into a sum.
constexpr int64_t kGroupMask = (int64_t{1} << 60) - 1;

class Splitter {
 public:
  explicit Splitter(const Kernel& kernel)
      : next_local_(first_free_local(kernel.body)), is_realigned_(kernel.is_realigned) {}

  void rewrite(Block& block) {
    for (Statement& statement : std::exchange(block, {})) {
      if (auto* let = std::get_if<Let>(&statement.kind())) split(*let, block);
      if (auto* loop = std::get_if<For>(&statement.kind())) rewrite(*loop);
      if (auto* branch = std::get_if<If>(&statement.kind())) {
        rewrite(branch->then);
        rewrite(branch->otherwise);
      }
      block.push_back(std::move(statement));
    }
  }

 private:
  void rewrite(For& loop) {
    if (loop.unrolled) unrolled_.emplace_back(loop.variable, 0);
    rewrite(loop.body);
    if (loop.unrolled) unrolled_.pop_back();
  }

  // A float64 takes two words, so for it a pair of neighbours is a whole group.
  void split(Let& let, Block& block) {
    const auto* position = std::get_if<IndexValue>(&let.value);
    if (position == nullptr || (position->index.range().low < 0 && !is_realigned_)) return;
    for (const unsigned width : {4, 2}) {
      const Index place = without_remainders(position->index, width) % width;
      if (place.is_constant() || !substitute(place, unrolled_).is_constant()) continue;
      const LocalId group = add(
          block, IndexValue{(is_realigned_ ? position->index - place : position->index) / width});
      const LocalId masked = with_constant(block, Op::BitwiseAnd, group, kGroupMask);
      const LocalId first =
          with_constant(block, Op::BitwiseLeftShift, masked, std::countr_zero(width));
      let.value = Apply{Op::BitwiseOr, {first, add(block, IndexValue{place})}};
      return;
    }
  }

  LocalId add(Block& block, Expression value) {
    block.emplace_back(Let{next_local_, DType::I64, std::move(value)});
    return next_local_++;
  }

  LocalId with_constant(Block& block, Op op, LocalId x, int64_t constant) {
    return add(block, Apply{op, {x, add(block, Literal{Scalar::from_int(DType::I64, constant)})}});
  }

  LocalId next_local_;
  // A skew hides that neighbours share a group, and makes the positions before a row negative.
  // Nothing uses those.
  bool is_realigned_;
  Substitution unrolled_;  // the enclosing unrolled loops, each at its start
};

}  // namespace

Kernel split_positions(Kernel kernel) {
  const bool draws = any_statement(kernel.body, [](const Statement& statement) {
    const auto* let = std::get_if<Let>(&statement.kind());
    const auto* apply = let ? std::get_if<Apply>(&let->value) : nullptr;
    return apply != nullptr && apply->op == Op::RandomBits;
  });
  if (draws) Splitter(kernel).rewrite(kernel.body);
  return kernel;
}

}  // namespace wf
