#include "runtime/system/loader.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "runtime/cuda/library.h"
#include "runtime/system/files.h"

namespace wf {
namespace {

constexpr const char* kLibrary = "libm.so.6";

std::string file_by_dlopen() { return path_of(dlopen(kLibrary, RTLD_NOW)); }

TEST(Loader, ForetellsTheFileThatDlopenOpens) {
  const std::vector<std::string> files = files_for_library(kLibrary);
  ASSERT_EQ(files.size(), 1U);
  EXPECT_TRUE(std::filesystem::equivalent(files[0], file_by_dlopen())) << files[0];
  EXPECT_EQ(files_for_library(files[0]), files);
  EXPECT_TRUE(files_for_library("libnowhere.so.1").empty());
  EXPECT_TRUE(files_for_library("/no/such/libm.so.6").empty());
}

TEST(Loader, ReadsItsCacheAndMakesNothingUpFromPartOfOne) {
  if (!std::filesystem::exists("/etc/ld.so.cache")) GTEST_SKIP() << "the loader has no cache";
  const std::string cache = read_file("/etc/ld.so.cache");
  const auto found = find_in_loader_cache(cache, kLibrary);
  ASSERT_TRUE(found);
  EXPECT_TRUE(std::filesystem::equivalent(*found, file_by_dlopen())) << *found;
  EXPECT_FALSE(find_in_loader_cache(cache, "libm.so."));
  for (size_t size = 0; size < cache.size(); size += 1 + size / 64) {
    EXPECT_EQ(find_in_loader_cache(cache.substr(0, size), kLibrary).value_or(*found), *found);
  }
}

}  // namespace
}  // namespace wf
