#include "core/graph/text_scanner.h"

#include <algorithm>

#include "core/utf8.h"

namespace wf {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";  // what a web page makes of a space
constexpr size_t kMostQuoted = 40;                      // bytes of a token, in an error

bool is_in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '%' || c == '.' || c == '+' || c == '-';
}

size_t space_length(std::string_view rest) {
  if (rest.starts_with(' ') || rest.starts_with('\t')) return 1;
  return rest.starts_with(kNoBreakSpace) ? kNoBreakSpace.size() : 0;
}

// A name that is never closed runs to the end of the line.
size_t name_length(std::string_view rest) {
  size_t length = 1;
  while (length < rest.size() && rest[length] != '"') length += rest[length] == '\\' ? 2 : 1;
  return std::min(length + 1, rest.size());
}

size_t token_length(std::string_view rest) {
  if (rest.empty() || rest[0] == '#') return 0;
  if (rest[0] == '"') return name_length(rest);
  if (is_in_word(rest[0])) return std::ranges::find_if_not(rest, is_in_word) - rest.begin();
  return std::max<size_t>(character_length(rest), 1);
}

// Little- or big-endian, with or without a byte-order mark.
bool is_utf16(std::string_view source) {
  return source.starts_with("\xff\xfe") || source.starts_with("\xfe\xff") ||
         (source.size() >= 2 && (source[0] == 0) != (source[1] == 0));
}

}  // namespace

Scanner::Scanner(std::string_view source) : rest_(source) {
  if (is_utf16(source)) {
    fail(ErrorCode::Argument, "graph text: it seems to be UTF-16 or UTF-32; save it as UTF-8");
  }
  while (rest_.starts_with(kByteOrderMark)) rest_.remove_prefix(kByteOrderMark.size());
}

bool Scanner::next_line() {
  do {
    ended_ = rest_.empty();
    const auto is_break = [](char c) { return c == '\n' || c == '\r'; };
    line_ = {rest_.begin(), std::ranges::find_if(rest_, is_break)};
    rest_.remove_prefix(line_.size());
    if (rest_.starts_with('\r')) rest_.remove_prefix(1);
    if (rest_.starts_with('\n')) rest_.remove_prefix(1);
    ++line_number_;
    start_ = length_ = 0;
    advance();
  } while (token().empty() && !ended_);
  return !ended_;
}

void Scanner::expect_end_of_line() const {
  if (!token().empty()) refuse_token("the end of the line");
}

void Scanner::advance() {
  start_ += length_;
  while (const size_t space = space_length(line_.substr(start_))) start_ += space;
  length_ = token_length(line_.substr(start_));
}

bool Scanner::accept(std::string_view wanted) {
  if (token() != wanted) return false;
  advance();
  return true;
}

void Scanner::expect(std::string_view wanted) {
  if (!accept(wanted)) refuse_token(quote(wanted));
}

std::string Scanner::accept_name() {
  std::string name;
  if (!token().starts_with('"')) return name;
  for (size_t position = start_ + 1; !line_.substr(position).starts_with('"');) {
    if (position == line_.size()) refuse_at(position, 0, "the quote that closes the name");
    if (line_[position] == '\\') {
      name += escaped_byte(position);
      continue;
    }
    // Such a byte is the mark of a file that was saved in another encoding.
    const size_t length = character_length(line_.substr(position));
    if (length == 0) refuse_at(position, 1, "UTF-8; save the text as that");
    name += line_.substr(position, length);
    position += length;
  }
  advance();
  return name;
}

char Scanner::escaped_byte(size_t& position) const {
  const std::string_view escape = line_.substr(position, 4);
  if (escape.starts_with(R"(\")") || escape.starts_with(R"(\\)")) {
    position += 2;
    return escape[1];
  }
  const bool is_hex = escape.size() == 4 && escape[1] == 'x';
  const auto byte = is_hex ? parse_number<uint8_t>(escape.substr(2), 16) : std::nullopt;
  if (!byte) refuse_at(position, escape.size(), R"(\", \\ or \x and two hexadecimal digits)");
  position += escape.size();
  return static_cast<char>(*byte);
}

void Scanner::refuse_token(std::string_view expected) const {
  refuse_at(start_, length_, expected);
}

void Scanner::refuse_line(ErrorCode code, std::string_view message) const {
  fail(code, "graph text, line {}: {}", line_number_, message);
}

void Scanner::refuse_at(size_t position, size_t length, std::string_view expected) const {
  if (ended_) fail(ErrorCode::Argument, "graph text: it stops before {}", expected);
  const auto starts_character = [](char c) { return (c & 0xc0) != 0x80; };
  const auto column = std::ranges::count_if(line_.substr(0, position), starts_character) + 1;
  const std::string found = length == 0
                                ? "the end of the line"
                                : quote(line_.substr(position, std::min(length, kMostQuoted)));
  fail(ErrorCode::Argument, "graph text, line {}, column {}: found {}{}, and expected {}",
       line_number_, column, found, length > kMostQuoted ? "..." : "", expected);
}

}  // namespace wf
