#define FMT_HEADER_ONLY
#include "core/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/utf8.h"

namespace wf {
namespace {

// Unicode's control characters, and the two separators at which editors also break a line. UTF-8
// sorts as its code points do.
bool is_control(std::string_view character) {
  return character < " " || (character >= "\x7f" && character <= "\u009f") ||
         character == "\u2028" || character == "\u2029";
}

}  // namespace

std::string format_erased(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string list_text(std::span<const int64_t> numbers) {
  return "[" + join(numbers, ", ", [](int64_t n) { return std::to_string(n); }) + "]";
}

std::string quote(std::string_view raw) {
  std::string quoted = "\"";
  while (!raw.empty()) {
    const size_t length = character_length(raw);
    const std::string_view character = raw.substr(0, std::max<size_t>(length, 1));
    if (length == 0 || is_control(character)) {
      for (const char byte : character) quoted += text("\\x{:02x}", static_cast<uint8_t>(byte));
    } else {
      if (character == "\"" || character == "\\") quoted += '\\';
      quoted += character;
    }
    raw.remove_prefix(character.size());
  }
  return quoted + '"';
}

}  // namespace wf
