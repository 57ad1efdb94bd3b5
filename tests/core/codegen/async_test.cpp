// What the statements of circular buffering become.
#include "tests/core/codegen/compiled.h"
#include "tests/core/codegen/ring_samples.h"

namespace wf {
namespace {

using samples::specialized_copy_kernel;

#define SKIP_WITHOUT_ENGINE() \
  if (named_target(GetParam()).capability < 90) GTEST_SKIP() << "it needs sm_90"

TEST(PrintCuda, ATensorThatOnlyAsyncLoadsReadIsConst) {
  for (const LoadKind load : {LoadKind::CpAsync, LoadKind::Bulk, LoadKind::Tma}) {
    EXPECT_HAS(print_cuda(specialized_copy_kernel(load)), "const float* __restrict__ tensor0,");
  }
}

TEST(PrintCuda, RefusesTheBarrierOfAGroup) {
  samples::Writer w("group");
  w.add(Barrier{Barrier::Scope::Group});
  EXPECT_THROW(print_cuda(w.finish()), Error);
}

TEST_P(Compiled, TheLeastOfIndicesIsTakenAtTheirWidth) {
  for (const auto& [dtype, instruction] :
       {std::pair(DType::I32, "min.s32"), {DType::I64, "min.s64"}}) {
    samples::Writer w("least");
    w.kernel.index_dtype = dtype;
    const BufferId out = w.global(DType::I64);
    const Index least = Index::variable("least", {-Range::kUnbounded, 100});
    w.add(LetLeast{least, {100, w.size("a") - 5, w.size("b")}});
    w.store(out, 0, w.let(DType::I64, IndexValue{least}));
    EXPECT_EQ(count_of(instruction, compile(w.finish()).ptx), 2);
  }
}

TEST_P(Compiled, OnlyAnAsyncMoveOfSixteenBytesPassesTheCacheBy) {
  for (const int vector : {1, 2, 4}) {
    const std::string ptx = compile(samples::async_copy_kernel(vector)).ptx;
    EXPECT_HAS(ptx, vector == 4 ? "cp.async.cg.shared.global" : "cp.async.ca.shared.global");
    EXPECT_HAS(ptx, text("], {};", 4 * vector));
    EXPECT_EQ(count_of("cp.async.commit_group;", ptx), 2);
    EXPECT_LT(ptx.find("cp.async.wait_group 1;"), ptx.find("ld.shared")) << ptx;
  }
}

TEST_P(Compiled, RolesMeetAtMbarriersOnEveryArchitecture) {
  const std::string ptx = compile(specialized_copy_kernel(LoadKind::CpAsync)).ptx;
  const bool has_engine = named_target(GetParam()).capability >= 90;
  EXPECT_EQ(count_of("mbarrier.init.", ptx), 4);
  EXPECT_EQ(count_of(has_engine ? "try_wait.parity" : "test_wait.parity", ptx), 2);
  EXPECT_EQ(count_of("fence.proxy.async", ptx), has_engine ? 1 : 0);
  EXPECT_HAS(ptx, "cp.async.mbarrier.arrive.noinc.shared.b64");
  EXPECT_HAS(ptx, "barrier.sync 1, 128;");
  EXPECT_LT(ptx.find("ld.shared"), ptx.find("mbarrier.arrive.shared.b64")) << ptx;
  EXPECT_EQ(count_of(".minnctapersm", ptx), 0);
}

TEST_P(Compiled, ABarrierWhoseIdVariesNamesOnlyTheIdsInItsRange) {
  samples::Writer w("groups");
  w.add(NamedBarrier{2 + w.kernel.thread() / 64, 64});
  const std::string ptx = compile(w.finish()).ptx;
  EXPECT_HAS(ptx, "barrier.sync 2, 64;");
  EXPECT_HAS(ptx, "barrier.sync 3, 64;");
  EXPECT_EQ(count_of("barrier.sync", ptx), 2);
}

TEST_P(Compiled, OneElectedLaneDrivesTheEngineAtBothIndexWidths) {
  SKIP_WITHOUT_ENGINE();
  for (const LoadKind load : {LoadKind::Bulk, LoadKind::Tma}) {
    for (const DType dtype : {DType::I32, DType::I64}) {
      Kernel kernel = specialized_copy_kernel(load);
      kernel.index_dtype = dtype;
      const CompileReport report = compile(kernel);
      EXPECT_HAS(report.ptx, ".extern .shared .align 128 ");
      EXPECT_HAS(report.ptx, "elect.sync _|p, 0xffffffff;");
      EXPECT_HAS(report.ptx, "mbarrier.expect_tx.");
      EXPECT_HAS(report.ptx, load == LoadKind::Bulk ? "cp.async.bulk.shared::cluster.global."
                                                    : "cp.async.bulk.tensor.2d.");
      EXPECT_EQ(count_of("fence.proxy.async.shared::cta;", report.ptx), 2);
      EXPECT_EQ(report.stack_bytes, 0);
    }
  }
}

TEST_P(Compiled, AMapOfAnyRankIsReadFromTheParametersInPlace) {
  SKIP_WITHOUT_ENGINE();
  samples::Writer w("boxes");
  const BufferId in = w.global(DType::BF16);
  const BufferId box = w.shared(DType::BF16, 64);
  const BufferId full = w.shared(DType::I64, 1);
  w.kernel.buffers[box].alignment = kBoxAlignment;
  w.kernel.buffers[full].sharing = Sharing::Mbarriers;
  for (int rank = 1; rank <= kMaxTensorMapRank; ++rank) {
    TensorMap& map = w.kernel.tensor_maps.emplace_back(TensorMap{in, 0, {{64, 1, 64}}});
    map.dimensions.resize(rank, {2, 64, 1});
    w.add(TensorMove{box, 0, rank - 1, std::vector<Index>(rank, Kernel::block()), {full, 0}});
  }
  const CompileReport report = compile(w.finish());
  for (int rank = 1; rank <= kMaxTensorMapRank; ++rank) {
    EXPECT_HAS(report.ptx, text(".param .align 64 .b8 wf_boxes_param_{}[128]", rank));
    EXPECT_HAS(report.ptx, text("cp.async.bulk.tensor.{}d.", rank));
  }
  EXPECT_EQ(count_of(".local", report.ptx), 0);
}

TEST_P(Compiled, AKernelThatSetsRegistersStartsWithAllThatItsThreadsCanHave) {
  SKIP_WITHOUT_ENGINE();
  for (const auto& [threads, launch, compute, compiled] : {std::tuple(256, 248, 256, 255),
                                                           {384, 168, 232, 168},
                                                           {512, 128, 152, 128},
                                                           {640, 96, 104, 96},
                                                           {768, 80, 88, 80},
                                                           {896, 72, 72, 72},
                                                           {1024, 64, 64, 64}}) {
    const CompileReport report =
        compile(specialized_copy_kernel(LoadKind::Tma, threads, launch, {40, compute}));
    EXPECT_EQ(report.registers, compiled);
    EXPECT_HAS(report.ptx, "setmaxnreg.dec.sync.aligned.u32 40;");
    EXPECT_EQ(count_of(text("setmaxnreg.inc.sync.aligned.u32 {};", compute), report.ptx),
              compute > launch ? 1 : 0);
  }
}

}  // namespace
}  // namespace wf
