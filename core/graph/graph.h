// The graph: primitives in the order they were added, so operands always come first.
//
// Ranks and dtypes are fixed. A size may be symbolic: known only once the inputs' shapes are (see
// sizes.h). Sizes are values too: Dim reads one, arithmetic combines them, and views take them as
// operands.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/graph/scalar.h"

namespace wf {

constexpr int kMaxRank = 16;
constexpr int kMaxNodes = 1'000'000;
// Of one Concat node. More are joined as a tree, which can be cut into kernels.
constexpr size_t kMaxPieces = 16;
constexpr int64_t kSymbolic = -1;

using Shape = std::vector<int64_t>;
using ValueId = int32_t;

// op                    operands          attributes
// Input                                   position among the inputs
// Constant                                (see `literal`)
// Dim                   x                 axis
// Iota                  size
// Empty                 sizes...
// elementwise           as op.h says; they broadcast by NumPy's rule, symbolic sizes too
// Fma                   a, b, c           for errors: the product's origin, whether c came first
// BroadcastTo, Reshape  x, sizes...       (one size of a Reshape may be -1)
// ExpandDims, Squeeze   x                 axes, ascending, of the side that has them
// PermuteDims           x                 for each axis of the result, the axis of x
// Slice                 x, start, stop    axis, step (ends as in Python)
// Select                x, position       axis, which is dropped
// Concat                pieces...         axis
// Sum, Prod, Max, Min   x                 axes, ascending, which are kept with size 1
// CumulativeSum, ..Prod x                 axis
// Gather                x, positions      axis
// Window                x, start, length  axis
// Put                   x, values, starts...   a Combine, steps...
//
// Axes are never negative. The operand of a reduction or a scan is never a 16- or 8-bit float.
//
// Positions and starts are int64 data, counted from the front. A Gather's broadcast against x on
// every other axis, and may have a lower rank. A Window's start has rank 0. Both are clamped, so
// that the elements lie in x, and an x without elements gives zeros.
//
// A Put has a start and a step for each axis of x, and values of x's rank and dtype. The value at
// coordinates e goes to starts[k][e] + steps[k] * e[k] on each axis k, or nowhere if that is out of
// range. The starts broadcast to the values, and have rank 0 unless their step is 0.
struct Node {
  Op op = Op::Constant;
  Op origin = Op::Constant;  // what the user asked for; errors and kernel names quote it
  DType dtype = DType::F32;
  // A Python-like number (bool, int64 or float64 of rank 0), which never widens a tensor.
  bool weak = false;
  Shape shape;
  std::vector<ValueId> operands;
  std::vector<int64_t> attributes;
  Scalar literal;
};

struct Port {
  ValueId value;
  std::string name;  // the user's text; may be empty
};

// The call fails unless every element of `record`, which an IndexFault made, is 0.
struct Check {
  ValueId record;
  Op origin;
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<Port> inputs;  // a weak input is a run-time scalar
  std::vector<Port> outputs;
  // By an input's position: what a call leaves in it, in its dtype and shape. Every node that reads
  // the input sees what it held before.
  std::map<int, ValueId> updates;
  std::vector<Check> checks;

  const Node& operator[](ValueId value) const { return nodes[value]; }
  ValueId size() const { return static_cast<ValueId>(nodes.size()); }
};

inline Combine combine_of(const Node& put) { return static_cast<Combine>(put.attributes[0]); }
inline ValueId start_of(const Node& put, size_t axis) { return put.operands[axis + 2]; }
inline int64_t step_of(const Node& put, size_t axis) { return put.attributes[axis + 1]; }

// "[8, ?, 4096]"
std::string shape_text(const Shape& shape);

}  // namespace wf
