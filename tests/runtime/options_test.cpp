#include "runtime/options.h"

#include <gtest/gtest.h>

#include "core/error.h"

namespace wf {
namespace {

std::string refusal(Options& options, std::string_view key, std::string_view value) {
  try {
    set_option(options, key, value);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Options, EachKeySetsItsField) {
  Options options;
  set_option(options, "math", "precise");
  set_option(options, "sim.seed", "18446744073709551615");
  set_option(options, "schedule.vector", "4");
  set_option(options, "schedule.12.unroll", "2");
  set_option(options, "batch_invariant", "true");
  EXPECT_TRUE(options.pins.batch_invariant);
  EXPECT_EQ(options.math, Math::Precise);
  EXPECT_EQ(options.sim_seed, UINT64_MAX);
  EXPECT_EQ(options.pins.all.vector, 4);
  EXPECT_EQ(options.pins.all.unroll, std::nullopt);
  EXPECT_EQ(options.pins.kernels.at(12).unroll, 2);
}

TEST(Options, MalformedKeysAreUnknown) {
  Options options;
  for (const char* key :
       {"", "schedule", "schedule.", "schedule.1", "schedule.1.", "vector", "schedule..vector",
        "schedule.-1.vector", "schedule.1x.vector", "schedule.99999999999.vector",
        "schedule.1.2.vector", "schedule.0.math"}) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "unknown key " + quote(key),
                        refusal(options, key, "4"));
  }
}

TEST(Options, ABadValueSaysWhatIsValidAndChangesNothing) {
  Options options;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "fast, precise", refusal(options, "math", "exact"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "true, false",
                      refusal(options, "batch_invariant", "1"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "pointwise, transpose, row",
                      refusal(options, "schedule.3.family", "column-ish"));
  for (const char* seed : {"", "-1", "1.5", " 1", "18446744073709551616"}) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "whole number", refusal(options, "sim.seed", seed));
  }
  EXPECT_EQ(options.math, Math::Fast);
  EXPECT_EQ(options.sim_seed, 0);
  EXPECT_TRUE(options.pins.kernels.empty());
}

}  // namespace
}  // namespace wf
