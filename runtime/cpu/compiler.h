// The system's C++ compiler.
#pragma once

#include <string>

namespace wf::cpu {

// The absolute path of what WARPFUSE_CXX names, or else of the first of c++, g++ and clang++ on
// PATH. It looks afresh each time, and to find none is an Unavailable error.
std::string find_compiler();

// All that decides the shared object which that compiler makes of the source. It runs nothing.
std::string cache_key(const std::string& compiler, const std::string& source);

// The bytes of a shared object for this processor, from the disk cache if it has them. A compiler
// that can build nothing is an Unavailable error; one that refuses only this source, Internal.
std::string compile_shared_object(const std::string& source);

}  // namespace wf::cpu
