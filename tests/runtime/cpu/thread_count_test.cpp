#include "runtime/cpu/thread_count.h"

#include <sched.h>

#include "tests/runtime/cpu/fixture.h"

namespace wf::cpu {
namespace {

TEST(ThreadCount, ASettingComesBeforeTheVariableUntilItIsZero) {
  in_child([] {
    setenv("WARPFUSE_CPU_THREADS", "37", 1);
    EXPECT_EQ(thread_count(), 37);
    set_thread_count(5);
    expect_error(ErrorCode::Argument, {"-1", "1024"}, [] { set_thread_count(-1); });
    expect_error(ErrorCode::Argument, {"1025"}, [] { set_thread_count(1025); });
    EXPECT_EQ(thread_count(), 5);
    in_child([] { EXPECT_EQ(thread_count(), 5); });
    set_thread_count(0);
    EXPECT_EQ(thread_count(), 37);
  });
}

TEST(ThreadCount, AVariableThatIsNoCountIsAnError) {
  in_child([] {
    for (const char* value : {"many", "-2", "2.5", "2 ", "1025", "99999999999"}) {
      setenv("WARPFUSE_CPU_THREADS", value, 1);
      expect_error(ErrorCode::Argument, {"WARPFUSE_CPU_THREADS", quote(value)}, thread_count);
    }
  });
}

TEST(ThreadCount, AChildCountsItsOwnProcessors) {
  ASSERT_GE(thread_count(), 1);
  in_child([] {
    unsetenv("WARPFUSE_CPU_THREADS");
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(thread_count(), 1);
  });
}

TEST(ThreadCount, TheQuotaIsTheTightestOnTheWayToTheRoot) {
  const TemporaryFolder root;
  const auto write = [&](const std::string& path, const char* contents) {
    fs::create_directories(fs::path(root / path).parent_path());
    std::ofstream(root / path) << contents << "\n";
  };
  write("pod/job/cpu.max", "max 100000");
  EXPECT_EQ(quota_of("0::/pod/job\n", root.path()), std::nullopt);
  write("cpu.max", "800000 100000");
  EXPECT_EQ(quota_of("0::/\n", root.path()), 8);
  write("pod/cpu.max", "250000 100000");
  EXPECT_EQ(quota_of("0::/pod/job\n", root.path()), 3);

  const std::string version1 = "5:cpuset:/pod\n4:cpu,cpuacct:/unseen/job\n";
  write("cpu,cpuacct/cpu.cfs_period_us", "100000");
  write("cpu,cpuacct/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(quota_of(version1, root.path()), std::nullopt);
  write("cpu,cpuacct/cpu.cfs_quota_us", "50000");
  EXPECT_EQ(quota_of(version1, root.path()), 1);
}

}  // namespace
}  // namespace wf::cpu
