// Text that is well spelled, and is not a graph.
#include "tests/core/graph/fixture.h"

namespace wf {
namespace {

constexpr ErrorCode kArgument = ErrorCode::Argument;
constexpr ErrorCode kDType = ErrorCode::DType;
constexpr ErrorCode kShape = ErrorCode::Shape;
constexpr ErrorCode kLimit = ErrorCode::Limit;

constexpr std::string_view kStart = R"(warpfuse graph 1
%0: float32[?, 4] = input 0
%1: int64[?, 4] = input 1
%2: float16[4] = input 2
%3: bool[4] = input 3
%4: int64 = input 4
%5: int64 = 4
%6: float32[] = 2
%7: int64[4] = empty(%5)
%8: int64 = dim(%1) [0]
%9: int16[4] = astype(%3)
)";

struct Case {
  std::string_view line;  // the twelfth
  ErrorCode code;
  std::string_view message;  // how it starts
};

void expect_refusals(std::string_view prefix, std::initializer_list<Case> cases) {
  for (const Case& refused : cases) {
    SCOPED_TRACE(refused.line);
    const std::string source = text("{}{}{}\nend", kStart, prefix, refused.line);
    const std::string expected = text("graph text, line 12: {}", refused.message);
    EXPECT_EQ(error_of(refused.code, [&] { from_text(source); }).substr(0, expected.size()),
              expected);
  }
}

void expect_bad_nodes(std::initializer_list<Case> cases) { expect_refusals("%10: ", cases); }

TEST(Validate, CountsOperandsAndAttributes) {
  expect_bad_nodes({
      {"float32[?, 4] = add(%0)", kArgument, "add: takes 2 operands, not 1"},
      {"float32[?, 4] = exp(%0) [1]", kArgument, "exp: takes 0 attributes, not 1"},
      {"float32[?, 4] = fma(%0, %0, %0)", kArgument, "fma: takes 2 attributes, not 0"},
      {"float32[?, 4] = fma(%0, %0, %0) [add, 2]", kArgument, "fma: its last attribute"},
      {"float32[] = reshape()", kArgument, "reshape: needs an operand"},
      {"float32[?, 4] = sum(%0)", kArgument, "sum: takes 1 attribute, not 0"},
      {"float32[?, 4] = cumulative_sum(%0) [0, 1]", kArgument, "cumulative_sum: takes 1"},
      {"float32[?, 4] = slice(%0, %5, %5) [0]", kArgument, "slice: takes 2 attributes"},
      {"float32[?, 4] = put(%0, %0, %5) [replace, 1]", kArgument, "put: takes 4 operands"},
      {"float32[?, 4] = put(%0, %0, %5, %5)", kArgument, "put: takes 3 attributes"},
      {"int64[4] = iota()", kArgument, "iota: takes 1 operand, not 0"},
      {"float32[?, 4] = softmax(%0) [1]", kArgument, "softmax: is not a primitive"},
  });
}

TEST(Validate, HoldsEachOpToItsDTypes) {
  expect_bad_nodes({
      {"float32[?, 4] = add(%0, %1)", kDType, "add: %1 must be float32, not int64"},
      {"float32[?, 4] = less(%0, %0)", kDType, "less: gives bool, not float32"},
      {"float16[4] = add(%2, %2)", kDType, "add: is not a primitive on float16"},
      {"bool[4] = add(%3, %3)", kDType, "add: is not a primitive on bool"},
      {"int64[?, 4] = exp(%1)", kDType, "exp: is not a primitive on int64"},
      {"int64[?, 4] = floor(%1)", kDType, "floor: is not a primitive on int64"},
      {"float32[] = bitwise_or(%6, %6)", kDType, "bitwise_or: is not a primitive"},
      {"bool[4] = bitwise_left_shift(%3, %3)", kDType, "bitwise_left_shift: is not"},
      {"float32[] = where(%6, %6, %6)", kDType, "where: %6 must be bool"},
      {"float32[4] = where(%3, %6, %2)", kDType, "where: %2 must be float32"},
      {"float64[] = bitcast(%6)", kDType, "bitcast: cannot make float64 of float32"},
      {"int8[4] = bitcast(%3)", kDType, "bitcast: cannot make int8 of bool"},
      {"float32[] = random_bits(%6, %6, %6)", kDType, "random_bits: is not a primitive"},
      {"float32[] = index_fault(%6, %6, %6)", kDType, "index_fault: is not a primitive"},
      {"float16[1] = max(%2) [0]", kDType, "max: is not a primitive on float16"},
      {"int16[1] = sum(%9) [0]", kDType, "sum: is not a primitive on int16"},
      {"bool[4] = cumulative_prod(%3) [0]", kDType, "cumulative_prod: is not"},
      {"int64[4] = reshape(%2, %5)", kDType, "reshape: gives float16, not int64"},
      {"float16[8] = concat(%2, %3) [0]", kDType, "concat: %3 must be float16"},
      {"int32[4] = iota(%5)", kDType, "iota: gives int64, not int32"},
      {"float16[4] = gather(%2, %9) [0]", kDType, "gather: %9 must be int64"},
      {"float16[4] = put(%2, %3, %5) [replace, 1]", kDType, "put: %3 must be float16"},
      {"float16[4] = put(%2, %2, %5) [add, 1]", kDType, "put: cannot combine float16 by add"},
      {"float32[] = put(%6, %6) [max]", kDType, "put: cannot combine float32 by max"},
  });
}

TEST(Validate, ChecksAxesRanksAndShapes) {
  expect_bad_nodes({
      {"int64 = dim(%0) [2]", kShape, "dim: axis 2 is out of range for rank 2"},
      {"float32[?, 1] = sum(%0) [-1]", kShape, "sum: axis -1 is out of range"},
      {"float32[1, 1] = sum(%0) [1, 0]", kShape, "sum: axes must ascend"},
      {"float32[?, 4, 1] = expand_dims(%0) [3]", kShape, "expand_dims: axis 3 is out"},
      {"float32[] = squeeze(%0) [0, 0]", kShape, "squeeze: axes must ascend"},
      {"float32[4, 4] = permute_dims(%0) [1, 1]", kShape, "permute_dims: axes [1, 1] name"},
      {"float32[] = select(%6, %5) [0]", kShape, "select: axis 0 is out of range"},
      {"float32[] = concat(%6) [0]", kShape, "concat: axis 0 is out of range"},
      {"float16[4] = slice(%2, %5, %5) [0, 0]", kArgument, "slice: the step cannot be 0"},
      {"float16[4] = gather(%2, %1) [0]", kShape, "gather: %1 has rank 2, and may"},
      {"float32[4, 4] = window(%0, %1, %5) [0]", kShape, "window: %1 has rank 2"},
      {"float32[?, 4] = put(%0, %6, %5, %5) [replace, 1, 1]", kShape, "put: %6 must have rank 2"},
      {"float32[?, 4] = put(%0, %0, %1, %5) [replace, 1, 1]", kShape, "put: %1 has rank 2"},
      {"float16[4] = put(%2, %2, %5) [replace, -9223372036854775808]", kLimit, "put: a step of"},
      {"float32[] = fast_exp(%6)", kShape, "fast_exp: needs an axis"},
      {"float32[4] = 1", kShape, "constant: has rank 0, not shape [4]"},
      {"float32[8, 4] = exp(%0)", kShape, "exp: gives shape [?, 4], not [8, 4]"},
      {"float32[?] = exp(%0)", kShape, "exp: gives shape [?, 4], not [?]"},
      {"float16[4, 4] = reshape(%2, %5, %5)", kShape, "reshape: shape [4] cannot become"},
  });
}

TEST(Validate, SizesFollowFromSizesAndNumbersFromNumbers) {
  expect_bad_nodes({
      {"float16[?] = reshape(%2, %4)", kArgument, "reshape: %4 must be an integer that follows"},
      {"float16[?] = broadcast_to(%2, %6)", kArgument, "broadcast_to: %6 must be an integer"},
      {"float16[?] = slice(%2, %5, %4) [0, 1]", kArgument, "slice: %4 must be an integer"},
      {"float16[] = select(%2, %4) [0]", kArgument, "select: %4 must be an integer"},
      {"float16[?] = window(%2, %4, %4) [0]", kArgument, "window: %4 must be an integer"},
      {"int64[?] = iota(%1)", kArgument, "iota: %1 must be an integer"},
      {"int64[?] = empty(%4)", kArgument, "empty: %4 must be an integer"},
      {"float32 = 1", kDType, "constant: a number is bool, int64 or float64"},
      {"int32 = input 5", kDType, "input: a number is bool, int64 or float64"},
      {"float64 = astype(%6)", kDType, "astype: only an elementwise op on numbers"},
      {"int64 = reshape(%5)", kDType, "reshape: only an elementwise op on numbers"},
      {"int64[] = dim(%0) [0]", kDType, "dim: gives a number"},
      {"int64[4] = negative(%7)", kArgument, "negative: %7 is made by empty"},
  });
}

TEST(Validate, ChecksResults) {
  expect_refusals(
      "",
      {
          {"output 0 = %7", kArgument, "output: %7 is made by empty"},
          {"update %6 = %6", kArgument, "update: %6 is not an input tensor"},
          {"update %4 = %5", kArgument, "update: %4 is not an input tensor"},
          {"update %0 = %1", kDType, "update: %1 must be float32, not int64"},
          {"update %0 = %6", kShape, "update: %6 of shape [] is not sure to fit"},
          {"check %1 for add", kArgument, "check: add is not an op that checks indices"},
          {"check %6 for take", kArgument, "check: %6 must be an index_fault or an int64 constant"},
          {"check %1 for take", kArgument, "check: %1 must be an index_fault"},
      });
}

TEST(Validate, AnUpdateHasTheSizesOfItsOwnInput) {
  const auto update_with = [](std::string_view lines) {
    from_text(text("{}%10: int64 = dim(%0) [0]\n{}\nupdate %0 = %11\nend", kStart, lines));
  };
  update_with("%11: float32[?, 4] = broadcast_to(%6, %10, %5)");
  update_with("%11: float32[?, 4] = put(%0, %0, %1, %5) [add, 0, 1]");
  error_of(kShape, [&] { update_with("%11: float32[?, 4] = broadcast_to(%6, %8, %5)"); });
  error_of(kShape, [&] { update_with("%11: float32[?, 4] = astype(%1)"); });
  error_of(kArgument, [&] { update_with("%11: float32[?, 4] = exp(%0)\nupdate %0 = %0"); });
}

}  // namespace
}  // namespace wf
