#include <fcntl.h>

#include <csignal>

#include "runtime/cpu/processor.h"
#include "runtime/cpu/shared_object.h"
#include "runtime/system/files.h"
#include "tests/runtime/cpu/fixture.h"

namespace wf::cpu {
namespace {

int answer_of(const std::string& object) {
  return reinterpret_cast<int (*)()>(SharedObject(object).function("answer"))();
}

// Each test changes the environment, and so works in a child.
class Compiler : public WithCompiler {
 protected:
  // Makes the compiler a script, in which `real` is the system's.
  std::string use_script(const std::string& commands, const std::string& name = "cxx") {
    if (real.empty()) real = find_compiler();
    write_script(folder / name,
                 text("here='{}'; real() {{ '{}' \"$@\"; }}\n{}", folder.path(), real, commands));
    setenv("WARPFUSE_CXX", (folder / name).c_str(), 1);
    return folder / name;
  }

  void use_cache() {
    setenv("WARPFUSE_CACHE_DIR", (folder / "cache").c_str(), 1);
    setenv("WARPFUSE_CACHE_SIZE", "1M", 1);
  }

  static void expect_failure(ErrorCode code, std::initializer_list<std::string> words) {
    expect_error(code, words, [] { compile_shared_object(source_returning(1)); });
  }

  TemporaryFolder folder;
  std::string real;
};

TEST_F(Compiler, AMissingOneSaysWhatToInstallAndIsSoughtAgain) {
  in_child([&] {
    const std::string path = getenv("PATH");
    const std::string found = find_compiler();
    unsetenv("WARPFUSE_CXX");
    setenv("PATH", folder.path().c_str(), 1);
    expect_failure(ErrorCode::Unavailable, {folder.path(), "install g++", "WARPFUSE_CXX"});
    setenv("PATH", path.c_str(), 1);
    setenv("WARPFUSE_CXX", "g++ -O0", 1);
    expect_failure(ErrorCode::Unavailable, {"\"g++ -O0\"", "no arguments"});
    setenv("WARPFUSE_CXX", found.c_str(), 1);
    EXPECT_EQ(answer_of(compile_shared_object(source_returning(1))), 1);
  });
}

TEST_F(Compiler, TheSearchKeepsItsOrderAndPassesOverRelativeFolders) {
  in_child([&] {
    unsetenv("WARPFUSE_CXX");
    setenv("PATH", text(":.:{}", folder.path()).c_str(), 1);
    fs::create_directory(folder / "work");
    fs::current_path(folder / "work");
    write_script(folder / "work/c++", "");
    for (const char* name : {"clang++", "g++", "c++"}) {
      write_script(folder / name, "");
      EXPECT_EQ(find_compiler(), folder / name);
    }
    setenv("WARPFUSE_CXX", "g++", 1);
    EXPECT_EQ(find_compiler(), folder / "g++");
    setenv("WARPFUSE_CXX", "./c++", 1);
    EXPECT_EQ(find_compiler(), real_path(folder / "work/c++"));
  });
}

TEST_F(Compiler, OneThatBuildsNothingIsUnavailableAndIsQuoted) {
  in_child([&] {
    const std::string script = use_script("printf 'no cc1plus \\377' >&2; exit 3");
    expect_failure(ErrorCode::Unavailable, {script, "install", "status 3", "no cc1plus \\xff"});
    use_script("exit 0");
    expect_failure(ErrorCode::Unavailable, {"cannot build a shared library"});
    use_script("kill -KILL $$");
    expect_failure(ErrorCode::Unavailable, {"signal 9"});
    std::ofstream(script) << "echo this is no program";
    expect_failure(ErrorCode::Unavailable, {"could not be started"});
  });
}

TEST_F(Compiler, ARefusedSourceIsOurFaultAndNothingIsPrinted) {
  testing::internal::CaptureStderr();
  expect_error(ErrorCode::Internal, {"refused a kernel", "unheard_of", "int x = unheard_of;"},
               [] { compile_shared_object("int x = unheard_of;"); });
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST_F(Compiler, OneThatGivesUpOnASoundSourceIsUnavailable) {
  in_child([&] {
    use_script(
        "[ -e \"$here/ran\" ] && { real \"$@\"; exit; }; touch \"$here/ran\"; echo Killed; exit 1");
    expect_failure(ErrorCode::Unavailable, {"want of memory", "status 1", "Killed"});
  });
}

TEST_F(Compiler, PathsAreNeverReadByAShell) {
  in_child([&] {
    const std::string odd = "a b;$(x) `y` \"z\" *&";
    use_script("real \"$@\"", odd + "++");
    fs::create_directory(folder / odd);
    setenv("TMPDIR", (folder / odd).c_str(), 1);
    EXPECT_EQ(answer_of(compile_shared_object(source_returning(2))), 2);
  });
}

TEST_F(Compiler, WorksInAPrivateFolderThatIsRemoved) {
  in_child([&] {
    use_script("stat -c '%a %n' \"$TMPDIR\" > \"$here/seen\"; mkdir -p a/b; real \"$@\"");
    fs::create_directory(folder / "tmp");
    setenv("TMPDIR", (folder / "tmp").c_str(), 1);
    compile_shared_object(source_returning(3));
    EXPECT_TRUE(read_file(folder / "seen").starts_with("700 " + real_path(folder / "tmp") + "/"));
    use_script("exit 1");
    expect_failure(ErrorCode::Unavailable, {"status 1"});
    EXPECT_TRUE(names_in(folder / "tmp").empty());
  });
}

TEST_F(Compiler, AMissingTemporaryFolderIsPassedOver) {
  in_child([&] {
    setenv("TMPDIR", (folder / "missing").c_str(), 1);
    EXPECT_EQ(answer_of(compile_shared_object(source_returning(4))), 4);
  });
}

TEST_F(Compiler, LeaksNoDescriptorToTheHostOrTheCompiler) {
  in_child([&] {
    ASSERT_EQ(dup2(open("/dev/null", O_RDONLY), 77), 77);
    use_script("ls /proc/$$/fd > \"$here/seen\"; real \"$@\"");
    const auto before = names_in("/proc/self/fd");
    const SharedObject loaded(compile_shared_object(source_returning(5)));
    EXPECT_EQ(names_in("/proc/self/fd"), before);
#if __GLIBC__ == 2 && __GLIBC_MINOR__ >= 34
    EXPECT_EQ(read_file(folder / "seen").find("77"), std::string::npos);
#endif
  });
}

TEST_F(Compiler, AHostMayIgnoreSigchldOrCloseItsStreams) {
  in_child([&] {
    signal(SIGCHLD, SIG_IGN);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    EXPECT_EQ(answer_of(compile_shared_object(source_returning(6))), 6);
    expect_error(ErrorCode::Internal, {"refused"}, [] { compile_shared_object("?"); });
    use_script("real \"$@\"; truncate -s 2000 kernel.so; exit 1");
    expect_failure(ErrorCode::Unavailable, {"cannot build"});
  });
}

TEST_F(Compiler, AHitInTheCacheStartsNothing) {
  in_child([&] {
    use_cache();
    use_script("printf x >> \"$here/runs\"; real \"$@\"");
    for (const int number : {7, 8, 7, 8})
      EXPECT_EQ(answer_of(compile_shared_object(source_returning(number))), number);
    EXPECT_EQ(read_file(folder / "runs"), "xx");

    use_script("printf y >> \"$here/runs\"; real \"$@\" # an upgrade");
    compile_shared_object(source_returning(7));
    EXPECT_EQ(read_file(folder / "runs"), "xxy");
  });
}

TEST_F(Compiler, AFailureIsNotCached) {
  in_child([&] {
    use_cache();
    use_script("[ -e \"$here/mended\" ] && real \"$@\"");
    expect_failure(ErrorCode::Unavailable, {"cannot build"});
    std::ofstream(folder / "mended").put('x');
    EXPECT_EQ(answer_of(compile_shared_object(source_returning(1))), 1);
  });
}

TEST_F(Compiler, TheKeyHasTheFlagsAndTheProcessorAndIsTheSameOnEveryCore) {
  const std::string key = cache_key(find_compiler(), "source");
  for (const std::string& part : {std::string("-march=native"), processor_identity()})
    EXPECT_NE(key.find(part), std::string::npos) << part;
  EXPECT_GT(processor_identity().size(), processor_name().size() + 8);

  for (int core = 0; core < 4; ++core) {
    in_child([&] {
      cpu_set_t one;
      CPU_ZERO(&one);
      CPU_SET(core, &one);
      sched_setaffinity(0, sizeof(one), &one);
      EXPECT_EQ(cache_key(find_compiler(), "source"), key);
    });
  }
}

}  // namespace
}  // namespace wf::cpu
