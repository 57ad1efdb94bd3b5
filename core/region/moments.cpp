#include "core/region/moments.h"

#include <algorithm>
#include <limits>

namespace wf {
namespace {

using enum Op;

// The elements that a reduction folds.
struct Terms {
  NodeId value;
  std::optional<NodeId> mask;
  bool operator==(const Terms&) const = default;
};

const Apply* applying(const Region& region, NodeId id, std::initializer_list<Op> ops) {
  const auto* apply = std::get_if<Apply>(&region.nodes[id].value);
  return apply != nullptr && std::ranges::count(ops, apply->op) > 0 ? apply : nullptr;
}

Terms terms_of(const Region& region, const Reduction& reduction) {
  if (const Apply* where = applying(region, reduction.operand, {Where})) {
    const auto* other = std::get_if<Literal>(&region.nodes[where->operands[2]].value);
    if (other != nullptr && other->value == identity_of(reduction.op, other->value.dtype)) {
      return {where->operands[1], where->operands[0]};
    }
  }
  return {reduction.operand};
}

// A mean is a scaled sum, and a maximum may have a floor.
NodeId fold_behind(const Region& region, const Moment& moment) {
  const Apply* apply = moment.needs_count()
                           ? applying(region, moment.centre, {Multiply, Divide, FastDivide})
                           : applying(region, moment.centre, {Maximum});
  return apply != nullptr ? apply->operands[0] : moment.centre;
}

// A mask may choose nothing. The sum is then 0, and moving it keeps it so only if the centre is
// finite, which takes a floor under the maximum or under the count.
bool has_floor(const Region& region, const Moment& moment) {
  const Apply* mean = applying(region, moment.centre, {Divide, FastDivide});
  const Apply* at_least = applying(region, mean ? mean->operands[1] : moment.centre, {Maximum});
  if (at_least == nullptr) return false;
  const auto* floor = std::get_if<Literal>(&region.nodes[at_least->operands[1]].value);
  return floor != nullptr &&
         floor->value.as_float() > (mean ? 0 : -std::numeric_limits<double>::infinity());
}

}  // namespace

std::optional<Moment> moment_of(const Region& region, std::span<const AxisSet> axes, NodeId id) {
  if (region.order != FoldOrder::Free) return std::nullopt;
  const auto* sum = std::get_if<Reduction>(&region.nodes[id].value);
  if (sum == nullptr || sum->op != Add || !is_float(region.nodes[id].dtype)) return std::nullopt;
  const Terms terms = terms_of(region, *sum);
  const Apply* term = applying(region, terms.value, {Multiply, Exp, FastExp});
  if (term == nullptr || term->operands.front() != term->operands.back()) return std::nullopt;
  const Apply* distance = applying(region, term->operands[0], {Subtract});
  if (distance == nullptr) return std::nullopt;

  const Moment moment{term->op, distance->operands[0], terms.mask, distance->operands[1]};
  const auto* leader = std::get_if<Reduction>(&region.nodes[fold_behind(region, moment)].value);
  const bool fits = leader != nullptr && leader->op == moment.leader() &&
                    leader->axes == sum->axes && (axes[moment.centre] & sum->axes) == 0 &&
                    terms_of(region, *leader) == Terms{moment.x, moment.mask} &&
                    (!moment.mask || has_floor(region, moment));
  return fits ? std::optional(moment) : std::nullopt;
}

int MomentWriter::own_centre(int folded, int count) const {
  const auto at_least = [&](int value, double floor) {
    return add(Apply{Maximum, {value, add(Literal{Scalar::from_float(dtype, floor)})}});
  };
  if (moment.needs_count()) return add(Apply{Divide, {folded, at_least(count, 1)}});
  return at_least(folded, dtype == DType::F32 ? std::numeric_limits<float>::lowest()
                                              : std::numeric_limits<double>::lowest());
}

int MomentWriter::term(int x, int centre) const {
  const int distance = add(Apply{Subtract, {x, centre}});
  return add(Apply{moment.term, std::vector(info_of(moment.term).arity, distance)});
}

// The count comes first in the product, so that an empty share adds 0 even if the square of a
// finite shift would overflow.
int MomentWriter::moved(int sum, int count, int from, int to) const {
  if (!moment.needs_count()) return add(Apply{Multiply, {sum, term(from, to)}});
  const int shift = add(Apply{Subtract, {from, to}});
  return add(Apply{Fma, {add(Apply{Multiply, {count, shift}}), shift, sum}});
}

}  // namespace wf
