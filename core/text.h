// Formatting. Only text.cpp sees fmt's implementation, which is slow to compile.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace wf {

std::string format_erased(fmt::string_view pattern, fmt::format_args arguments);

// Arguments are numbers and strings; pass anything else through its to_string.
template <typename... Args>
std::string text(fmt::format_string<Args...> pattern, Args&&... arguments) {
  return format_erased(pattern, fmt::make_format_args(arguments...));
}

template <typename Items, typename Show>
std::string join(const Items& items, std::string_view separator, Show show) {
  std::string joined;
  std::string_view before;
  for (const auto& item : items) {
    joined += before;
    joined += show(item);
    before = separator;
  }
  return joined;
}

// "[8, 4096]"
std::string list_text(std::span<const int64_t> numbers);

// A user's text in double quotes, on one line and as valid UTF-8. Quotes and backslashes get a
// backslash. Control characters, and bytes that are not UTF-8, become \xNN.
std::string quote(std::string_view raw);

}  // namespace wf
