#include "core/kernel/vector_width.h"

#include <algorithm>
#include <numeric>

#include "core/kernel/buffer.h"

namespace wf {

int vector_width(const Index& address, const Index& step, DType dtype, int alignment) {
  const Index start = address - step;
  if (start.mentions(step)) return 1;
  const int64_t aligned = std::gcd(alignment, kMaxAccessBytes) / size_of(dtype);
  const int64_t most = std::gcd(aligned, step.range().high + 1);
  const int64_t plain = std::gcd(most, start.divisor());
  if (plain == most) return static_cast<int>(most);
  return static_cast<int>(
      std::max(plain, std::gcd(most, without_remainders(start, most).divisor())));
}

}  // namespace wf
