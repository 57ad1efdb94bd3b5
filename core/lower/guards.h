// What a guard says of many elements at once.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/index/guard.h"

namespace wf {

// Holds only if the guard holds for every value of `counter`, and exactly then unless that stands
// in a division. Nothing if it cannot be written.
std::optional<Guard> throughout(const Guard& guard, const Index& counter);
std::optional<Guard> throughout_all(const Guard& guard, const std::vector<Index>& counters);

// Holds if the guard does for any value of `counter`, and perhaps also if it does not.
Guard anywhere(const Guard& guard, const Index& counter);

// Takes out the comparisons that `is_needless` picks, and returns whether there were any.
bool drop_comparisons(Guard& guard, const std::function<bool(const Index& negative)>& is_needless);

}  // namespace wf
