#include "core/codegen/cuda.h"

#include <gtest/gtest.h>

#include "core/codegen/expression.h"
#include "core/codegen/prelude.h"
#include "tests/core/codegen/compiled.h"
#include "tests/core/codegen/samples.h"

namespace wf {
namespace {

TEST(PrintCuda, OnlyTensorsThatAreNotWrittenAreConstAndRestrict) {
  const std::string source = print_cuda(samples::norm_kernel(DType::BF16, 4));
  EXPECT_HAS(source,
             "extern \"C\" __global__ void __launch_bounds__(128) wf_norm_of_bfloat16(\n"
             "    const bfloat16* __restrict__ tensor0,\n"
             "    const bfloat16* __restrict__ tensor1,\n"
             "    bfloat16* tensor2,\n"
             "    int32 vectors) {\n");
  EXPECT_HAS(print_cuda(samples::counting_kernel()), "\n    int32* tensor0,");
}

TEST(PrintCuda, EveryLoopSaysWhetherItIsUnrolled) {
  EXPECT_HAS(print_cuda(samples::counting_kernel()), "#pragma unroll 1\n  for (int32 i");
  EXPECT_HAS(print_cuda(samples::norm_kernel(DType::F32, 4)), "#pragma unroll\n  for (int32 i");
}

TEST(PrintCuda, AKernelWithWideIndicesHasNoNarrowIndexVariable) {
  const std::string source = print_cuda(samples::index_kernel(DType::I64));
  for (const char* variable : {"shift,", "width,", "thread =", "block =", "i =", "row ="}) {
    EXPECT_HAS(source, std::string("int64 ") + variable);
  }
}

TEST(PrintCuda, RefusesATileLevelKernel) {
  samples::Writer w("tiles");
  w.add(Reduce{});
  EXPECT_THROW(print_cuda(w.finish()), Error);
}

TEST(Prelude, HoldsWhatTheCodeNamesAndWhatThatNeedsAndNothingElse) {
  const Piece machine[] = {{"near", "int8 near;"}, {"far", "int16 far;"}, {"top", "near top;"}};
  EXPECT_EQ(prelude_for("top + farther;  // far", machine),
            "using int8 = signed char;\nint8 near;\nnear top;\n");
}

TEST(Literals, ThoseThatDecimalCannotSpellAreGivenAsBits) {
  EXPECT_EQ(literal_text({DType::F32, 0x80000000}), "-0.0f");
  EXPECT_EQ(literal_text({DType::F32, 0xff7fffff}), "-3.4028235e+38f");
  EXPECT_EQ(literal_text({DType::F32, 0xff800000}),
            "bitcast<float>(uint32(0xff800000)) /* -inf */");
  EXPECT_EQ(literal_text({DType::F64, 1}), "bitcast<double>(uint64(0x1)) /* 5e-324 */");
  EXPECT_EQ(literal_text({DType::BF16, 0x3fc0}), "bfloat16{0x3fc0} /* 1.5 */");
  EXPECT_EQ(literal_text({DType::I64, uint64_t{1} << 63}), "-9223372036854775807 - 1");
  EXPECT_EQ(literal_text({DType::U64, ~uint64_t{0}}), "18446744073709551615u");
}

INSTANTIATE_TEST_SUITE_P(For, Compiled, testing::Values("sm_80", "sm_90a"),
                         [](const auto& test) { return test.param; });

TEST_P(Compiled, EveryPrimitiveAndCastOnEveryDtypeReachesItsStore) {
  for (const DType dtype : all_dtypes()) {
    const CompileReport report = compile(samples::primitives_kernel(dtype));
    EXPECT_GE(count_of("st.global", report.ptx), samples::primitives_on(dtype).size())
        << name_of(dtype);
  }
}

// PTX spells a constant as a signed decimal integer.
TEST_P(Compiled, WideLiteralsKeepTheirBits) {
  for (const DType dtype : {DType::F32, DType::F64, DType::I32, DType::I64, DType::U64}) {
    const std::string ptx = compile(samples::literals_kernel(dtype)).ptx;
    for (const Scalar value : samples::edge_values(dtype)) {
      const Scalar as_integer = {size_of(dtype) == 4 ? DType::I32 : DType::I64, value.bits};
      EXPECT_GT(count_of(text(", {};", as_integer.as_int()), ptx), 0)
          << name_of(dtype) << " " << to_string(value);
    }
  }
}

TEST_P(Compiled, ElementsOfEverySizeStayInRegistersThroughEveryAccessWidth) {
  for (const DType dtype : {DType::Bool, DType::F8E4M3, DType::BF16, DType::F32, DType::I64}) {
    for (int count = 1; count * size_of(dtype) <= kMaxAccessBytes; count *= 2) {
      const CompileReport report = compile(samples::exchange_kernel(dtype, count));
      EXPECT_EQ(report.stack_bytes, 0) << count << " of " << name_of(dtype);
    }
  }
}

TEST_P(Compiled, AStoreToAPeerIsOneInstructionAtEveryWidth) {
  if (named_target(GetParam()).max_cluster == 1) GTEST_SKIP() << "it has no clusters";
  for (const auto& [bytes, suffix] :
       {std::pair(1, "b8"), {2, "b16"}, {4, "b32"}, {8, "v2.b32"}, {16, "v4.b32"}}) {
    const CompileReport report = compile(samples::relay_kernel(bytes));
    EXPECT_HAS(report.ptx, ".reqnctapercluster 3, 1, 1");
    EXPECT_HAS(report.ptx, text("st.shared::cluster.{} ", suffix));
    EXPECT_EQ(count_of("st.shared", report.ptx), 1);
    EXPECT_EQ(count_of("mapa.", report.ptx), 1);
    EXPECT_EQ(count_of("barrier.cluster.", report.ptx), 4);
    EXPECT_EQ(report.stack_bytes, 0);
  }
}

TEST_P(Compiled, AKernelMayBeNamedAfterAFunctionOfCuda) {
  EXPECT_HAS(compile(samples::Writer("exp").finish()).ptx, ".entry wf_exp(");
}

TEST_P(Compiled, IndicesDivideAtBothWidths) {
  EXPECT_HAS(compile(samples::index_kernel(DType::I32)).ptx, "rem.s32");
  EXPECT_HAS(compile(samples::index_kernel(DType::I64)).ptx, "rem.s64");
}

TEST_P(Compiled, ANormMovesSixteenBytesAtATime) {
  for (const DType dtype : {DType::F8E4M3, DType::F16, DType::BF16, DType::F32}) {
    const std::string ptx = compile(samples::norm_kernel(dtype, 4)).ptx;
    EXPECT_EQ(count_of("ld.global", ptx), 8) << ptx;
    EXPECT_EQ(count_of("ld.global.nc.v4", ptx), 8);
    EXPECT_EQ(count_of("st.global", ptx), 4);
    EXPECT_EQ(count_of("st.global.v4", ptx), 4);
  }
}

TEST_P(Compiled, AResidentRowTakesFewerRegistersThanItHasElements) {
  constexpr int kVectors = 16;
  for (const DType dtype : {DType::F16, DType::BF16}) {
    const CompileReport report = compile(samples::norm_kernel(dtype, kVectors));
    EXPECT_LT(report.registers, 8 * kVectors) << name_of(dtype);
    EXPECT_EQ(report.spill_bytes, 0);
  }
}

}  // namespace
}  // namespace wf
