#pragma once

#include <cstddef>
#include <string_view>

namespace wf {

// The bytes of the character that `bytes` starts with, or 0 if it starts with no valid UTF-8.
size_t character_length(std::string_view bytes);

}  // namespace wf
