// Kernels that are written by hand, and compilers that are scripts.
#pragma once

#include <fstream>

#include "runtime/cpu/compiler.h"
#include "runtime/cpu/executable.h"
#include "tests/runtime/cuda/checks.h"
#include "tests/runtime/cuda/processes.h"

namespace wf::cpu {

class WithCompiler : public testing::Test {
 protected:
  void SetUp() override { SKIP_IF_FAILS(find_compiler()); }
};

inline std::string source_returning(int number) {
  return text("extern \"C\" int answer() {{ return {}; }}", number);
}

// Its function is `wf_test`, and takes this many pointers first.
inline Kernel kernel_with(int pointers) {
  Kernel kernel{.name = "test", .block_shape = {1, 1, 1}};
  for (int i = 0; i < pointers; ++i) kernel.add_buffer({.name = "tensor", .space = Space::Global});
  return kernel;
}

inline uint64_t word_for(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

inline void write_script(const std::string& path, const std::string& commands) {
  std::ofstream(path) << "#!/bin/sh\n" << commands << "\n";
  fs::permissions(path, fs::perms::owner_all);
}

}  // namespace wf::cpu
