#include "core/graph/factors.h"

#include <algorithm>

#include "core/error.h"
#include "core/graph/broadcasting.h"
#include "core/graph/sizes.h"

namespace wf {
namespace {

bool remove_inserted(Shape& shape, size_t back) {
  if (back > shape.size() || size_from_end(shape, back) != 1) return false;
  shape.erase(shape.end() - static_cast<ptrdiff_t>(back));
  return true;
}

void transpose(Shape& shape) {
  if (shape.size() > 1) std::swap(shape.end()[-1], shape.end()[-2]);
}

// Returns whether they had a form of the table.
bool restore_shapes(Shape& a, Shape& b) {
  if (a.size() < 2 || b.size() < 2) return a.size() == 1 && b.size() == 1;
  if (!remove_inserted(a, 1)) return false;
  if (a.size() > 1 && b.size() > 2) return remove_inserted(b, 3);
  if (!remove_inserted(b, 1)) return false;
  transpose(b);
  return true;
}

// Each operand is within the limit, so this fits.
__int128 count_products(const Shape& a, const Shape& b) {
  __int128 count = 1;
  for (size_t back = 1; back <= std::max(a.size(), b.size()); ++back) {
    count *= std::max({size_from_end(a, back), size_from_end(b, back), int64_t{1}});
  }
  return count;
}

}  // namespace

void check_factors(Op origin, Shape a, Shape b) {
  const __int128 products = count_products(a, b);
  if (!restore_shapes(a, b)) return;
  if (origin == Op::Linear) transpose(b);
  const auto subject = [&] {
    return origin == Op::Linear ? text("linear: x of shape {} and a weight of shape {}",
                                       shape_text(a), shape_text(b))
                                : text("matmul: shapes {} and {}", shape_text(a), shape_text(b));
  };
  const size_t contracted = origin == Op::Linear || b.size() == 1 ? 1 : 2;
  if (differ(a.back(), size_from_end(b, contracted))) {
    fail(ErrorCode::Shape,
         "{} do not multiply (axis -1 has size {} and axis -{} has {}, which must be equal)",
         subject(), a.back(), contracted, size_from_end(b, contracted));
  }
  for (size_t back = 3; back <= std::min(a.size(), b.size()); ++back) {
    const int64_t m = size_from_end(a, back);
    const int64_t n = size_from_end(b, back);
    if (!differ(m, n) || m == 1 || n == 1) continue;
    fail(ErrorCode::Shape, "{} have batch axes that do not broadcast (axis -{}: {} against {})",
         subject(), back, m, n);
  }
  if (products >= kElementLimit) {
    fail(ErrorCode::Limit, "{} take 2^60 multiplications or more; split the work", subject());
  }
}

}  // namespace wf
