#include "runtime/system/files.h"

#include <sys/stat.h>

#include "tests/runtime/cuda/checks.h"
#include "tests/runtime/cuda/processes.h"

namespace wf {
namespace {

class Files : public testing::Test {
 protected:
  int permissions() const { return static_cast<int>(fs::status(path).permissions()); }

  const TemporaryFolder folder;
  const std::string path = folder / "file";
};

TEST_F(Files, AnyBytesComeBack) {
  for (const std::string& bytes : {std::string("a\0\n\377", 4), {}, std::string(300000, 'x')}) {
    replace_file(path, bytes, {.durable = true});
    EXPECT_EQ(read_file(path), bytes);
  }
  EXPECT_EQ(names_in(folder.path()), std::set<std::string>{"file"});
}

TEST_F(Files, ANameWithNoFolderIsInTheCurrentOne) {
  in_child([&] {
    fs::current_path(folder.path());
    replace_file("file", "here", {.durable = true});
  });
  EXPECT_EQ(read_file(path), "here");
}

TEST_F(Files, AnErrorHasThePathAndTheReason) {
  const std::string lost = folder / "no/file";
  expect_error(ErrorCode::File, {"read " + quote(lost), "No such file"}, [&] { read_file(lost); });
  expect_error(ErrorCode::File, {"write " + quote(lost), "No such file"},
               [&] { replace_file(lost, ""); });
  expect_error(ErrorCode::File, {"Is a directory"}, [&] { read_file(folder.path()); });
  expect_error(ErrorCode::File, {"Is a directory"}, [&] { replace_file(folder.path(), ""); });
}

TEST_F(Files, APipeIsNeitherAwaitedNorReplaced) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  expect_error(ErrorCode::File, {"Not a regular file"}, [&] { read_file(path); });
  expect_error(ErrorCode::File, {"Not a regular file"}, [&] { replace_file(path, ""); });
  EXPECT_TRUE(fs::is_fifo(path));
}

TEST_F(Files, AFailedWriteLeavesTheOldFileAndNothingElse) {
  replace_file(path, "old");
  in_child([&] {
    limit_file_size(5000);
    expect_error(ErrorCode::File, {"File too large"},
                 [&] { replace_file(path, std::string(9000, 'x')); });
  });
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(names_in(folder.path()), std::set<std::string>{"file"});
}

TEST_F(Files, PermissionsFollowTheUmaskThenTheOldFileUnlessPrivate) {
  in_child([&] {
    umask(027);
    replace_file(path, "");
    EXPECT_EQ(permissions(), 0640);
    chmod(path.c_str(), 0604);
    replace_file(path, "");
    EXPECT_EQ(permissions(), 0604);
    replace_file(path, "", {.owner_only = true});
    EXPECT_EQ(permissions(), 0600);
  });
}

TEST_F(Files, ALinkIsFollowedUnlessTheFileIsPrivate) {
  replace_file(path, "old");
  fs::create_symlink("file", folder / "link");
  replace_file(folder / "link", "new");
  EXPECT_EQ(read_file(path), "new");
  replace_file(folder / "link", "private", {.owner_only = true});
  EXPECT_EQ(read_file(path), "new");
  EXPECT_EQ(read_file(folder / "link"), "private");
}

TEST_F(Files, ReadersNeverSeePartOfAWrite) {
  constexpr size_t kBytes = 100000;
  replace_file(path, std::string(kBytes, 'a'));
  in_children_at_once(4, [&](int child) {
    for (int turn = 0; turn < 50; ++turn) {
      replace_file(path, std::string(kBytes, static_cast<char>('a' + child)));
      const std::string seen = read_file(path);
      ASSERT_TRUE(seen == std::string(kBytes, seen[0]));
    }
  });
}

}  // namespace
}  // namespace wf
