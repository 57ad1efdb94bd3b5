// The envelope of a saved program, which tells a whole one from anything else.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace wf {

constexpr uint32_t kSavedVersion = 1;

std::string seal(std::string_view contents);

// The contents. Throws a File error for a file that is foreign, newer, cut short or altered.
std::string_view unseal(std::string_view file);

}  // namespace wf
