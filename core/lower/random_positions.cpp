#include <bit>
#include <functional>

#include "core/lower/blocks.h"
#include "core/lower/element_writer.h"
#include "core/lower/passes.h"

namespace wf {
namespace {

// Every position is below 2^60. Without this mask NVRTC turns a 64-bit index back into a sum.
constexpr int64_t kGroupMask = (int64_t{1} << 60) - 1;

// A float64 takes two words, so for it a pair of neighbours is a whole group.
void split(ElementWriter& writer, Let& let, Block& before, const std::vector<Index>& unrolled) {
  // A skew hides that neighbours share a group, and makes the positions before a row negative.
  // Nothing uses those.
  const bool is_realigned = writer.kernel().is_realigned;
  const auto* value = std::get_if<IndexValue>(&let.value);
  if (value == nullptr || (value->index.range().low < 0 && !is_realigned)) return;
  const Index position = value->index;
  Substitution at_start;
  for (const Index& variable : unrolled) at_start.emplace_back(variable, 0);
  for (const unsigned width : {4, 2}) {
    const Index place = without_remainders(position, width) % width;
    if (place.is_constant() || !substitute(place, at_start).is_constant()) continue;
    const LocalId group =
        writer.index(before, (is_realigned ? position - place : position) / width);
    const LocalId masked = writer.with_constant(before, Op::BitwiseAnd, group, kGroupMask);
    const LocalId first =
        writer.with_constant(before, Op::BitwiseLeftShift, masked, std::countr_zero(width));
    let.value = Apply{Op::BitwiseOr, {first, writer.index(before, place)}};
    return;
  }
}

}  // namespace

Kernel split_positions(Kernel kernel) {
  const bool draws = any_statement(kernel.body, [](const Statement& statement) {
    const auto* let = std::get_if<Let>(&statement.kind());
    const auto* apply = let ? std::get_if<Apply>(&let->value) : nullptr;
    return apply != nullptr && apply->op == Op::RandomBits;
  });
  if (!draws) return kernel;
  ElementWriter writer(kernel);
  change_each_let(kernel.body, std::bind_front(split, std::ref(writer)));
  return kernel;
}

}  // namespace wf
