// Cuts a graph's text into lines and tokens, and knows where it is.
#pragma once

#include <charconv>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/error.h"

namespace wf {

// The number that the whole of `word` spells, if it fits.
template <typename Number, typename... Format>
std::optional<Number> parse_number(std::string_view word, Format... format) {
  Number number{};
  const char* end = std::to_address(word.end());
  const auto [stop, problem] =
      std::from_chars(std::to_address(word.begin()), end, number, format...);
  return problem == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

// A token is a word, a name in quotes, or any other one character. It is empty at a line's end.
class Scanner {
 public:
  explicit Scanner(std::string_view source);

  // Goes to the next line that has a token, and returns whether there is one.
  bool next_line();
  void expect_end_of_line() const;

  std::string_view token() const { return line_.substr(start_, length_); }
  void advance();
  // Advances if this is the token.
  bool accept(std::string_view wanted);
  void expect(std::string_view wanted);
  // The bytes of a name in quotes; none if the token is something else.
  std::string accept_name();

  // Advances past a token that has a `meaning`, and refuses one that has none.
  template <typename Meaning>
  Meaning take(const std::optional<Meaning>& meaning, std::string_view expected) {
    if (!meaning) refuse_token(expected);
    advance();
    return *meaning;
  }

  [[noreturn]] void refuse_token(std::string_view expected) const;
  [[noreturn]] void refuse_line(ErrorCode code, std::string_view message) const;

 private:
  [[noreturn]] void refuse_at(size_t position, size_t length, std::string_view expected) const;
  char escaped_byte(size_t& position) const;

  std::string_view rest_;  // after this line
  std::string_view line_;
  size_t line_number_ = 0;
  bool ended_ = false;
  size_t start_ = 0;  // of the token, in the line
  size_t length_ = 0;
};

}  // namespace wf
