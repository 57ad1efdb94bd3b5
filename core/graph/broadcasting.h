// What the shape rules share.
#pragma once

#include "core/graph/graph.h"

namespace wf {

// A symbolic size may turn out to equal any other.
inline bool differ(int64_t a, int64_t b) { return a != b && a != kSymbolic && b != kSymbolic; }

// Of axis -back. Broadcasting lines shapes up at the right, and gives a missing axis size 1.
inline int64_t size_from_end(const Shape& shape, size_t back) {
  return back <= shape.size() ? shape[shape.size() - back] : 1;
}

}  // namespace wf
