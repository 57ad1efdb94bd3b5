// For tests that read printed CUDA, and the PTX that each architecture makes of it.
#pragma once

#include <gtest/gtest.h>

#include "core/codegen/cuda.h"
#include "core/error.h"
#include "core/kernel/verify.h"
#include "runtime/cuda/nvrtc.h"

namespace wf {

inline int count_of(const std::string& part, const std::string& whole) {
  int count = 0;
  for (size_t at = whole.find(part); at != std::string::npos; at = whole.find(part, at + 1))
    ++count;
  return count;
}

#define EXPECT_HAS(whole, part) EXPECT_GT(count_of(part, whole), 0) << (whole)

class Compiled : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    try {
      nvrtc_description();
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
  }

  static CompileReport compile(const Kernel& kernel) {
    verify(kernel, Level::Thread);
    return compile_for_report(print_cuda(kernel), named_target(GetParam()));
  }
};

}  // namespace wf
