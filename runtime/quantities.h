// Numbers with their units, for people to read.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/text.h"

namespace wf {

// "1 kernel", "4,096 blocks"
inline std::string counted(int64_t count, std::string_view noun) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return text("{} {}{}", digits, noun, count == 1 ? "" : "s");
}

inline std::string duration(double seconds) {
  return seconds < 1e-3 ? text("{:.1f} us", seconds * 1e6) : text("{:.2f} ms", seconds * 1e3);
}

inline std::string bandwidth_text(double bytes_per_second) {
  const double gigabytes = bytes_per_second / 1e9;
  return text("{:.{}f} GB/s", gigabytes, gigabytes < 100 ? 2 : 0);
}

}  // namespace wf
