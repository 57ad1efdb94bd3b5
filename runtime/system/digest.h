#pragma once

#include <string>
#include <string_view>

namespace wf {

// 16 bytes that depend on all of these: their XXH3-128, highest byte first.
std::string digest_of(std::string_view bytes);

}  // namespace wf
