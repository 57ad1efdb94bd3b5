// From a user's indices to the positions that Gather, Window and Put take.
#pragma once

#include "core/graph/builder.h"

namespace wf {

// Int64 and counted from the front, for runs of `reach` elements along an axis of `size`; a
// negative reach runs towards the front. In the Error mode it adds the check. It never clamps.
ValueId to_positions(Expansion& ex, ValueId indices, ValueId size, ValueId reach, OutOfRange mode);

// Whether 0 <= positions < size.
ValueId lie_inside(Expansion& ex, ValueId positions, ValueId size);

// With axes of size 1 at the end, so that its last axis so far lines up with `axis` of x.
ValueId align_with(Expansion& ex, ValueId positions, ValueId x, int64_t axis);

}  // namespace wf
