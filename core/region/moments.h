// Sums that need another reduction's result, and yet can be made in the same pass over the data.
//
// A moment is the sum of (x - centre)^2 about the mean of x, or of exp(x - centre) about its
// maximum. A share of the elements can be summed about a centre of its own, and the sum moved to
// any other centre afterwards. Step by step along a loop, that is Welford's variance and the online
// softmax.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "core/region/region.h"

namespace wf {

struct Moment {
  Op term;  // Multiply, for squares, or else the exponential that the graph uses
  NodeId x;
  std::optional<NodeId> mask;  // a bool: elements count only where it holds
  NodeId centre;               // the same for all of them

  bool needs_count() const { return term == Op::Multiply; }
  // What x is folded with to find a centre.
  Op leader() const { return needs_count() ? Op::Add : Op::Maximum; }
};

// The moment that a node is, if it is one. `axes` are those of `node_axes`. A region with a fixed
// order has none, since a sum's bits would depend on whether its centre is found in the same
// kernel.
std::optional<Moment> moment_of(const Region& region, std::span<const AxisSet> axes, NodeId id);

// Writes a moment's arithmetic as a region's nodes or a kernel's locals, whichever `add` makes.
struct MomentWriter {
  const Moment& moment;
  DType dtype;
  std::function<int(std::variant<Literal, Apply>)> add;

  // From the fold of a share's elements, and their count. It is finite even if there are none.
  int own_centre(int folded, int count) const;
  int term(int x, int centre) const;
  // The sum of a share about its own centre `from`, as it would be about `to`.
  int moved(int sum, int count, int from, int to) const;
};

}  // namespace wf
