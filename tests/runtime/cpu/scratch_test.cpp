#include "runtime/cpu/scratch.h"

#include <algorithm>
#include <thread>

#include "runtime/cpu/device.h"
#include "tests/runtime/cuda/checks.h"

namespace wf::cpu {
namespace {

TEST(ScratchPool, ReusesWhatIsLargeEnoughAndFreesWhatIsNot) {
  ScratchPool pool(cpu_device(), 10000);
  void* first = pool.take(1000);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first) % kScratchAlignment, 0);
  pool.give_back(first);
  EXPECT_EQ(pool.take(900), first);
  EXPECT_EQ(pool.idle_bytes(), 0);
  pool.give_back(first);
  pool.give_back(pool.take(3000));
  EXPECT_EQ(pool.idle_bytes(), 3000);
}

TEST(ScratchPool, KeepsNoMoreThanItsLimit) {
  ScratchPool pool(cpu_device(), 10000);
  for (void* memory : {pool.take(20000), pool.take(6000), pool.take(5000), pool.take(4000)})
    pool.give_back(memory);
  EXPECT_EQ(pool.idle_bytes(), 10000);
}

TEST(ScratchPool, CallersAtOnceNeverShareMemory) {
  ScratchPool pool(cpu_device(), 10000);
  std::vector<std::jthread> callers;
  for (char mark = 0; mark < 24; ++mark) {
    callers.emplace_back([&pool, mark] {
      for (size_t size = 1; size < 300; ++size) {
        const std::span memory(static_cast<char*>(pool.take(size)), size);
        std::ranges::fill(memory, mark);
        std::this_thread::yield();
        EXPECT_EQ(std::ranges::count(memory, mark), size);
        pool.give_back(memory.data());
      }
    });
  }
}

TEST(ScratchPool, AnImpossibleSizeIsAnError) {
  expect_error(ErrorCode::OutOfMemory, {"cpu: cannot allocate"},
               [] { cpu_device().allocate_scratch(SIZE_MAX, nullptr); });
}

}  // namespace
}  // namespace wf::cpu
