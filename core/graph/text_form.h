// A graph as text that people can read and every later release can open. docs/text.md has the
// grammar. It holds ops and dtypes by name, so their numbers may change and their names may not.
#pragma once

#include <string>
#include <string_view>

#include "core/graph/builder.h"

namespace wf {

constexpr int kTextVersion = 1;
constexpr size_t kMaxTextBytes = size_t{256} << 20;

// Valid UTF-8 with no NUL, whatever the names hold.
std::string to_text(const Graph& graph);

// Values have the numbers that the text gives them. The text need not be trusted.
GraphBuilder from_text(std::string_view source);

}  // namespace wf
