#include "runtime/cpu/shared_object.h"

#include <cmath>

#include "runtime/system/files.h"
#include "tests/runtime/cpu/fixture.h"

namespace wf::cpu {
namespace {

using SharedObjects = WithCompiler;

int answer_of(const SharedObject& object) {
  return reinterpret_cast<int (*)()>(object.function("answer"))();
}

bool is_mapped(const std::string& name) {
  return read_file("/proc/self/maps").find(name) != std::string::npos;
}

TEST_F(SharedObjects, ThoseThatLiveTogetherAreDistinctAndEachIsUnloaded) {
  const std::string one = compile_shared_object(source_returning(1));
  const std::string two = compile_shared_object(source_returning(2));
  {
    auto first = std::make_optional<SharedObject>(one);
    const SharedObject second(two);
    const SharedObject again(one);
    EXPECT_EQ(answer_of(*first), 1);
    first.reset();
    EXPECT_EQ(answer_of(second), 2);
    EXPECT_EQ(answer_of(again), 1);
    EXPECT_TRUE(is_mapped("memfd:warpfuse"));
  }
  EXPECT_FALSE(is_mapped("memfd:warpfuse"));
}

TEST_F(SharedObjects, LoadFromAFileWhereMemoryIsRefused) {
  const std::string object = compile_shared_object(source_returning(3));
  const TemporaryFolder folder;
  in_child([&] {
    intercept(SYS_memfd_create, SECCOMP_RET_ERRNO | EPERM);
    setenv("TMPDIR", folder.path().c_str(), 1);
    const SharedObject loaded(object);
    EXPECT_EQ(answer_of(loaded), 3);
    EXPECT_TRUE(is_mapped(real_path(folder.path())));
    EXPECT_TRUE(names_in(folder.path()).empty());
  });
}

TEST_F(SharedObjects, ALimitOnFilesIsAnErrorAndNoSignal) {
  const std::string object = compile_shared_object(source_returning(4));
  in_child([&] {
    limit_file_size(1000);
    expect_error(ErrorCode::Unavailable, {"cannot load", "TMPDIR", "too large"},
                 [&] { return SharedObject(object); });
  });
}

TEST_F(SharedObjects, MayCallLibmAndMemcpy) {
  const SharedObject object(compile_shared_object(R"(
    extern "C" double tan(double);
    extern "C" double f(double x, unsigned long n) {
      double y;
      __builtin_memcpy(&y, &x, n);
      return tan(y);
    })"));
  const auto f = reinterpret_cast<double (*)(double, size_t)>(object.function("f"));
  EXPECT_DOUBLE_EQ(f(0.5, 8), std::tan(0.5));
  expect_error(ErrorCode::Internal, {"lacks absent"}, [&] { object.function("absent"); });
}

}  // namespace
}  // namespace wf::cpu
