#include "runtime/system/disk_cache.h"

#include <sys/stat.h>

#include <chrono>
#include <csignal>

#include "runtime/system/files.h"
#include "tests/runtime/cuda/checks.h"
#include "tests/runtime/cuda/processes.h"

namespace wf {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kBlock = 4096;
constexpr uid_t kNobody = 65534;

class DiskCacheTest : public testing::Test {
 protected:
  std::string only_file() const {
    const auto names = names_in(folder);
    EXPECT_EQ(names.size(), 1U);
    return names.empty() ? "" : folder + "/" + *names.begin();
  }

  void let_pass(std::chrono::seconds time) const {
    for (const auto& file : fs::directory_iterator(folder)) {
      fs::last_write_time(file, file.last_write_time() - time);
    }
  }

  void expect_unused() const {
    const auto before = names_in(folder);
    EXPECT_FALSE(cache.find("key"));
    cache.store("another", "value");
    EXPECT_EQ(names_in(folder), before);
  }

  const TemporaryFolder root;
  const std::string folder = root / "above/cache";
  const DiskCache cache = {folder, 3 * kBlock};
};

TEST_F(DiskCacheTest, FindsWhatAnotherProcessStoredUnderThatKeyAlone) {
  const std::string value("\177ELF\0\377", 6);
  EXPECT_FALSE(cache.find("key"));
  in_child([&] { cache.store("key", value); });
  EXPECT_EQ(cache.find("key"), value);
  EXPECT_FALSE(cache.find("key "));
}

TEST_F(DiskCacheTest, AnyDamageIsAMissThatTheNextStoreMends) {
  cache.store("key", "value");
  const std::string file = only_file();
  const std::string whole = read_file(file);
  std::vector<std::string> damaged = {whole + '\0', std::string(whole.size(), '\0')};
  for (size_t i = 0; i < whole.size(); ++i) {
    damaged.push_back(whole.substr(0, i));
    damaged.emplace_back(whole)[i] ^= 1;
  }
  for (const std::string& contents : damaged) {
    replace_file(file, contents);
    EXPECT_FALSE(cache.find("key")) << quote(contents);
    cache.store("key", "value");
    EXPECT_EQ(cache.find("key"), "value");
  }
}

TEST_F(DiskCacheTest, OneEntryCannotPassForAnother) {
  cache.store("key", "value");
  fs::rename(only_file(), root / "moved");
  cache.store("other", "other value");
  fs::rename(root / "moved", only_file());
  EXPECT_FALSE(cache.find("other"));
}

TEST_F(DiskCacheTest, IsPrivateWhateverTheUmask) {
  in_child([&] {
    umask(0);
    cache.store("key", "value");
  });
  EXPECT_EQ(fs::status(root / "above").permissions(), fs::perms{0700});
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms{0700});
  EXPECT_EQ(fs::status(only_file()).permissions(), fs::perms{0600});
}

TEST_F(DiskCacheTest, WhatOthersMayWriteToIsNotUsed) {
  cache.store("key", "value");
  for (const mode_t mode : {0770, 0707, 01777}) {
    chmod(folder.c_str(), mode);
    expect_unused();
  }
  chmod(folder.c_str(), 0755);
  EXPECT_EQ(cache.find("key"), "value");
  chmod(only_file().c_str(), 0660);
  EXPECT_FALSE(cache.find("key"));
}

TEST_F(DiskCacheTest, WhatAnotherUserOwnsIsNotUsed) {
  cache.store("key", "value");
  if (geteuid() != 0 || chown(only_file().c_str(), kNobody, -1) != 0) {
    GTEST_SKIP() << "only root can give a file away";
  }
  EXPECT_FALSE(cache.find("key"));
  cache.store("key", "value");
  EXPECT_EQ(cache.find("key"), "value");
  ASSERT_EQ(chown(folder.c_str(), kNobody, -1), 0);
  expect_unused();
  in_child([&] {
    for (const char* name : {"WARPFUSE_CACHE_DIR", "WARPFUSE_CACHE_SIZE", "XDG_CACHE_HOME"}) {
      unsetenv(name);
    }
    setenv("HOME", folder.c_str(), 1);
    EXPECT_FALSE(DiskCache::from_environment());
  });
}

TEST_F(DiskCacheTest, EvictsTheLeastRecentlyUsed) {
  for (const char* key : {"a", "b", "c"}) {
    cache.store(key, key);
    let_pass(10s);
  }
  EXPECT_TRUE(cache.find("a"));
  cache.store("d", "d");
  EXPECT_FALSE(cache.find("b"));
  for (const char* key : {"a", "c", "d"}) EXPECT_EQ(cache.find(key), key);

  let_pass(10s);
  cache.store("large", std::string(2 * kBlock, 'x'));
  EXPECT_EQ(names_in(folder).size(), 1U);
  EXPECT_TRUE(cache.find("large"));
}

TEST_F(DiskCacheTest, AValueOverTheLimitEvictsNothing) {
  cache.store("key", "value");
  cache.store("huge", std::string(3 * kBlock, 'x'));
  EXPECT_FALSE(cache.find("huge"));
  EXPECT_TRUE(cache.find("key"));
}

TEST_F(DiskCacheTest, LeavesOtherFilesAlone) {
  cache.store("key", "value");
  const std::set<std::string> others = {"notes.tmp", "my.wfcache", ".warpfuse-settings"};
  for (const std::string& name : others) replace_file(folder + "/" + name, "mine");
  let_pass(24h);
  DiskCache(folder, 1).store("key", "value");
  EXPECT_EQ(names_in(folder), others);
}

TEST_F(DiskCacheTest, AWriterKilledMidwayHarmsNothingAndIsCleanedUpAfter) {
  cache.store("key", "value");
  const std::string file = only_file();
  const pid_t writer = start_child([&] {
    intercept(SYS_write, SECCOMP_RET_KILL_PROCESS);
    replace_file(file, std::string(200, 'x'), {.owner_only = true});
  });
  ASSERT_EQ(status_of(writer), 128 + SIGSYS);
  EXPECT_EQ(cache.find("key"), "value");

  cache.store("key", "value");
  EXPECT_EQ(names_in(folder).size(), 2U) << "so young a file may have a live writer";
  let_pass(11min);
  cache.store("key", "value");
  EXPECT_EQ(only_file(), file);
}

TEST_F(DiskCacheTest, AReadOnlyFolderStillHits) {
  in_child([&] {
    // Permissions do not bind root.
    if (geteuid() == 0 && chown(root.path().c_str(), kNobody, -1) == 0) {
      ASSERT_EQ(setuid(kNobody), 0);
    }
    cache.store("key", "value");
    chmod(folder.c_str(), 0500);
    cache.store("another", "value");
    DiskCache(folder + "/below", kBlock).store("another", "value");
    EXPECT_EQ(cache.find("key"), "value");
    EXPECT_EQ(names_in(folder).size(), 1U);
    chmod(folder.c_str(), 0700);
  });
}

TEST_F(DiskCacheTest, NoRoomForAFileOnlyLosesThatEntry) {
  cache.store("key", "value");
  in_child([&] {
    limit_file_size(100);
    cache.store("another", std::string(200, 'x'));
  });
  EXPECT_EQ(cache.find("key"), "value");
  EXPECT_EQ(names_in(folder).size(), 1U);
}

TEST_F(DiskCacheTest, AFileWhereTheFolderShouldBeIsAMiss) {
  replace_file(root / "above", "mine");
  for (const DiskCache& blocked : {cache, DiskCache(root / "above", kBlock)}) {
    blocked.store("key", "value");
    EXPECT_FALSE(blocked.find("key"));
  }
  EXPECT_EQ(read_file(root / "above"), "mine");
}

TEST_F(DiskCacheTest, ManyProcessesGetOnlyWholeValuesAndKeepToTheLimit) {
  constexpr uint64_t kLimit = 24 * kBlock;
  const DiskCache shared(folder, kLimit);
  in_children_at_once(8, [&](int child) {
    int hits = 0;
    for (int turn = 0; turn < 200; ++turn) {
      const int number = (turn / 2 * (2 * child + 1)) % 32;
      const std::string key = std::to_string(number);
      const std::string value(500 * (number + 1), static_cast<char>('A' + number));
      if (const auto found = shared.find(key)) {
        ASSERT_TRUE(*found == value) << key;
        ++hits;
      } else {
        shared.store(key, value);
      }
    }
    EXPECT_GT(hits, 0);
  });
  uint64_t total = 0;
  for (const auto& file : fs::directory_iterator(folder)) {
    EXPECT_EQ(file.path().extension(), ".wfcache");
    total += file.file_size();
  }
  EXPECT_GT(total, 0U);
  EXPECT_LE(total, kLimit);
}

TEST(DiskCacheSettings, AreOffInTests) { EXPECT_FALSE(DiskCache::from_environment()); }

TEST(DiskCacheSettings, TheFolderIsTheChosenOneThenXdgsThenTheHomes) {
  in_child([] {
    const auto folder = [] { return DiskCache::from_environment().value().folder(); };
    unsetenv("WARPFUSE_CACHE_SIZE");
    setenv("WARPFUSE_CACHE_DIR", "/no/chosen", 1);
    setenv("XDG_CACHE_HOME", "/no/xdg", 1);
    setenv("HOME", "/no/home", 1);
    EXPECT_EQ(folder(), "/no/chosen");
    setenv("WARPFUSE_CACHE_DIR", "", 1);
    EXPECT_EQ(folder(), "/no/xdg/warpfuse");
    setenv("XDG_CACHE_HOME", "relative", 1);
    EXPECT_EQ(folder(), "/no/home/.cache/warpfuse");
    unsetenv("HOME");
    EXPECT_FALSE(DiskCache::from_environment());
  });
}

TEST(DiskCacheSettings, TheSizeHasUnitsAndAWrongOneIsNamed) {
  in_child([] {
    const auto limit = [](const char* size) {
      setenv("WARPFUSE_CACHE_SIZE", size, 1);
      return DiskCache::from_environment().value().limit_bytes();
    };
    setenv("WARPFUSE_CACHE_DIR", "/no/chosen", 1);
    EXPECT_EQ(limit(""), 67108864U);
    EXPECT_EQ(limit("5000"), 5000U);
    EXPECT_EQ(limit("3K"), 3072U);
    EXPECT_EQ(limit("2M"), 2097152U);
    EXPECT_EQ(limit("5G"), 5368709120U);
    for (const char* wrong : {"off", "-1", "1.5G", "M", "1 M", "99999999999G"}) {
      expect_error(ErrorCode::Argument, {"WARPFUSE_CACHE_SIZE", quote(wrong)},
                   [&] { limit(wrong); });
    }
  });
}

}  // namespace
}  // namespace wf
