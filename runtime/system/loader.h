// What the dynamic loader would do, or has done, told without loading anything.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace wf {

// The file that dlopen would open for a path or a bare name: none if it would find nothing, and
// several if we cannot tell which. Subfolders for kinds of processor are not searched.
std::vector<std::string> files_for_library(const std::string& name);

// The path that the contents of /etc/ld.so.cache give for a name.
std::optional<std::string> find_in_loader_cache(std::string_view cache, std::string_view name);

// Whether the file that is mapped at this address is known still to have its name.
bool is_mapped_from_existing_file(const void* address);

}  // namespace wf
