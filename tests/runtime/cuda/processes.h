// Temporary folders, and child processes to share them.
#pragma once

#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

namespace wf {

namespace fs = std::filesystem;

class TemporaryFolder {
 public:
  TemporaryFolder() { EXPECT_NE(mkdtemp(path_.data()), nullptr) << path_; }
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_ = fs::temp_directory_path() / "warpfuse-test-XXXXXX";
};

inline std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  for (const auto& file : fs::directory_iterator(folder)) names.insert(file.path().filename());
  return names;
}

// The child exits with 1 if `body` throws or fails an expectation.
inline pid_t start_child(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child != 0) return child;
  const auto& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
  const int earlier = result.total_part_count();
  EXPECT_NO_THROW(body());
  for (int i = earlier; i < result.total_part_count(); ++i) {
    std::cerr << result.GetTestPartResult(i);
  }
  _exit(result.total_part_count() > earlier ? 1 : 0);
}

// As a shell gives it: 128 more than the signal, if one ended the child.
inline int status_of(pid_t child) {
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) return -1;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

inline void in_child(const std::function<void()>& body) {
  EXPECT_EQ(status_of(start_child(body)), 0);
}

// None begins until all exist. Each is given its number.
inline void in_children_at_once(int count, const std::function<void(int)>& body) {
  int gate[2];
  ASSERT_EQ(pipe(gate), 0);
  std::vector<pid_t> children;
  for (int i = 0; i < count; ++i) {
    children.push_back(start_child([&] {
      char nothing = 0;
      close(gate[1]);
      ASSERT_EQ(read(gate[0], &nothing, 1), 0);
      body(i);
    }));
  }
  close(gate[0]);
  close(gate[1]);
  for (const pid_t child : children) EXPECT_EQ(status_of(child), 0);
}

inline void dump_no_core() {
  const rlimit none = {0, 0};
  ASSERT_EQ(setrlimit(RLIMIT_CORE, &none), 0);
}

// A write past this raises SIGXFSZ.
inline void limit_file_size(rlim_t bytes) {
  const rlimit size = {bytes, bytes};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &size), 0);
  dump_no_core();
}

// For the rest of this process's life a system call meets that action, as it may in a sandbox.
inline void intercept(uint32_t call, uint32_t action) {
  std::array<sock_filter, 4> steps = {
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
       BPF_STMT(BPF_RET, action), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter = {steps.size(), steps.data()};
  dump_no_core();
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

}  // namespace wf
