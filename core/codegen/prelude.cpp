#include "core/codegen/prelude.h"

#include <algorithm>
#include <initializer_list>
#include <unordered_set>
#include <vector>

namespace wf {
namespace {

using Words = std::unordered_set<std::string_view>;

bool in_word(char c) {
  return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Those outside line comments.
void add_words(std::string_view code, Words& words) {
  while (!code.empty()) {
    size_t length = std::ranges::find_if_not(code, in_word) - code.begin();
    if (length > 0) {
      words.insert(code.substr(0, length));
    } else {
      length = code.starts_with("//") ? std::min(code.find('\n'), code.size()) : 1;
    }
    code.remove_prefix(length);
  }
}

std::string needed_by(std::string_view code, std::initializer_list<std::span<const Piece>> lists) {
  std::vector<Piece> pieces;
  for (const auto list : lists) pieces.insert(pieces.end(), list.begin(), list.end());

  Words used;
  Words printed;
  add_words(code, used);
  std::string prelude;
  for (auto piece = pieces.rbegin(); piece != pieces.rend(); ++piece) {
    if (!used.contains(piece->name) || !printed.insert(piece->name).second) continue;
    add_words(piece->source, used);
    prelude.insert(0, std::string(piece->source) + "\n");
  }
  return prelude;
}

}  // namespace

std::string prelude_for(std::string_view code, std::span<const Piece> machine_pieces) {
  return needed_by(code, {portable_pieces(), machine_pieces});
}

std::string cpu_prelude_for(std::string_view code) {
  return needed_by(code,
                   {cpu_builtin_pieces(), portable_pieces(), cpu_pieces(), cpu_math_pieces()});
}

}  // namespace wf
