// Asks the verifier about changes to the examples.
#pragma once

#include <gtest/gtest.h>

#include "core/error.h"
#include "core/kernel/verify.h"
#include "tests/core/kernel/examples.h"

namespace wf {

template <typename Example, Level kLevel>
class Verify : public testing::Test, protected Example {
 protected:
  // What the verifier says of the example with these statements added; nothing if it accepts.
  std::string complaint(const Block& added = {}) const {
    Kernel changed = this->kernel;
    changed.body.insert(changed.body.end(), added.begin(), added.end());
    try {
      verify(changed, kLevel);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::Internal);
      return error.what();
    }
    return "";
  }

  void rejects(const Block& added, const std::string& reason) const {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, reason, complaint(added));
  }

  // Likewise for a change to the kernel's declarations, which is then undone.
  void rejects_change(const std::function<void()>& change, const std::string& reason) {
    const Kernel original = this->kernel;
    change();
    rejects({}, reason);
    this->kernel = original;
  }
};

using VerifyTiles = Verify<TileExample, Level::Tile>;
using VerifyThreads = Verify<ThreadExample, Level::Thread>;

}  // namespace wf
