// Compiles CUDA C++ with NVRTC, which is loaded on first use and needs no GPU. Without NVRTC these
// throw an Unavailable error that says where they looked and what to install, and try again on the
// next call.
#pragma once

#include <string>

#include "core/schedule/target.h"

namespace wf {

// Adds a folder in which to look for libnvrtc. The environment variable WARPFUSE_NVRTC, a file or a
// folder, replaces the whole search.
void add_nvrtc_folder(std::string folder);

// Its version and its path.
std::string nvrtc_description();

// Both kinds of compilation fail if ptxas ignores a setmaxnreg or serialises wgmma. This one goes
// through the disk cache, where a hit needs NVRTC's file to be there but does not load it.
std::string compile_to_cubin(const std::string& source, const Target& target);

struct CompileReport {
  std::string ptx;
  int registers = 0;
  int spill_bytes = 0;  // stored, for each thread
  int stack_bytes = 0;
};

CompileReport compile_for_report(const std::string& source, const Target& target);

}  // namespace wf
