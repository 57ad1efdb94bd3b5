#include "core/lower/thread_view.h"

#include <map>

#include "core/lower/blocks.h"

namespace wf {
namespace {

// How far apart in the block the threads are that a lane or warp digit tells apart.
int64_t thread_stride(const Digit& digit) {
  return digit.unit == Unit::Warp ? digit.stride * kWarpSize : digit.stride;
}

}  // namespace

Layout registers_of(const Layout& layout) {
  return layout.keep([](const Digit& digit) { return digit.unit == Unit::Register; });
}

Index value_of(const Team& team, const Digit& digit) {
  if (digit.unit == Unit::Block) return team.rank;
  return team.member / thread_stride(digit) % digit.size;
}

Substitution coordinates_of(const Team& team, const Layout& layout) {
  Substitution digits;
  for (const Digit& digit : layout.digits) {
    if (digit.unit != Unit::Register) digits.emplace_back(digit.variable, value_of(team, digit));
  }
  Substitution coordinates;
  for (const Index& axis : layout.axes()) {
    coordinates.emplace_back(axis, substitute(layout.coordinate(axis), digits));
  }
  coordinates.insert(coordinates.end(), digits.begin(), digits.end());
  return coordinates;
}

Replicas replicas_of(const Team& team, const Layout& layout) {
  std::map<int64_t, int64_t> sizes = {{team.size(), 1}};  // by stride
  for (const Digit& digit : layout.digits) {
    if (digit.unit == Unit::Lane || digit.unit == Unit::Warp)
      sizes[thread_stride(digit)] = digit.size;
  }
  Replicas replicas;
  int64_t covered = 1;
  for (const auto& [stride, size] : sizes) {
    const int64_t gap = stride / covered;
    const Index missing_digit = team.member / covered % gap;
    replicas = {replicas.count * gap, replicas.number + missing_digit * replicas.count,
                replicas.is_first & Guard::less(missing_digit, 1)};
    covered = stride * size;
  }
  return replicas;
}

Block for_each_register(const Layout& layout, Block body) {
  for (const Digit& digit : registers_of(layout).digits) {
    body = repeat(digit.variable, std::move(body));
  }
  return body;
}

}  // namespace wf
