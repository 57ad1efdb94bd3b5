#include "runtime/cpu/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <latch>
#include <mutex>
#include <thread>

#include "runtime/system/brief_mutex.h"
#include "tests/runtime/cuda/checks.h"
#include "tests/runtime/cuda/processes.h"

namespace wf::cpu {
namespace {

using Task = std::function<void(int64_t, int64_t)>;

void run(int64_t blocks, int threads, const Task& task, int64_t least_blocks = 1) {
  const auto call = [](const void* context, int64_t first, int64_t end) noexcept {
    (*static_cast<const Task*>(context))(first, end);
  };
  run_blocks({call, &task, blocks, threads, least_blocks});
}

bool runs_each_block_once(int64_t blocks, int threads, int64_t least_blocks = 1) {
  std::vector<int> runs(blocks);
  const auto count = [&](int64_t first, int64_t end) {
    for (int64_t block = first; block < end; ++block) ++runs[block];
  };
  run(blocks, threads, count, least_blocks);
  return std::ranges::count(runs, 1) == blocks;
}

// Runs `task` once on each of that many threads, the caller among them. With fewer it would hang.
void on_threads(int threads, const std::function<void()>& task) {
  std::latch all(threads);
  run(threads, threads, [&](int64_t, int64_t) {
    all.arrive_and_wait();
    task();
  });
}

size_t threads_in_process() { return names_in("/proc/self/task").size(); }

TEST(ThreadPool, EachBlockRunsOnce) {
  for (const int threads : {1, 2, 3, 8}) {
    for (const int64_t blocks : {0, 1, 2, 7, 1000}) {
      for (const int64_t least : {1, 3, 5000})
        EXPECT_TRUE(runs_each_block_once(blocks, threads, least)) << threads << " " << blocks;
    }
  }
}

TEST(ThreadPool, StartsOnlyTheThreadsThatWorkAsksForAndUsesNoMore) {
  in_child([] {
    EXPECT_TRUE(runs_each_block_once(100, 1));
    EXPECT_EQ(threads_in_process(), 1);
    on_threads(5, [] {});
    EXPECT_EQ(threads_in_process(), 5);

    std::mutex mutex;
    std::set<std::thread::id> seen;
    run(100, 2, [&](int64_t, int64_t) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      const std::lock_guard lock(mutex);
      seen.insert(std::this_thread::get_id());
    });
    EXPECT_LE(seen.size(), 2);
  });
}

TEST(ThreadPool, OthersTakeTheShareOfAThreadThatIsHeldUp) {
  std::atomic<int64_t> left = 1000;
  run(1000, 2, [&](int64_t first, int64_t end) {
    left -= end - first;
    if (first > 0) return;
    EXPECT_LT(end, 500);
    while (left > 0) std::this_thread::yield();
  });
  EXPECT_EQ(left, 0);
}

TEST(ThreadPool, IdleWorkersSleepAndWakeAgain) {
  on_threads(3, [] {});
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 50);
  on_threads(3, [] {});
}

TEST(ThreadPool, ManyCallersAtOnce) {
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 6; ++caller) {
    callers.emplace_back([caller] {
      for (int i = 0; i < 500; ++i) ASSERT_TRUE(runs_each_block_once(1 + i % 97, 1 + caller % 4));
    });
  }
}

TEST(ThreadPool, CallersWhoseStacksAreTooSmallLeaveItAllToWorkers) {
  const auto call = [](void*) -> void* {
    struct Context {
      std::thread::id caller = std::this_thread::get_id();
      mutable std::atomic<int64_t> done = 0;
    };
    const auto count = [](const void* given, int64_t first, int64_t end) noexcept {
      const auto& context = *static_cast<const Context*>(given);
      if (std::this_thread::get_id() != context.caller) context.done += end - first;
    };
    for (int i = 0; i < 300 && !HasFailure(); ++i) {
      const Context context;
      run_blocks({count, &context, 50, 1 + i % 3, 1, kMostStackBytes});
      EXPECT_EQ(context.done, 50);
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 << 10);
  std::vector<pthread_t> callers(4);
  for (pthread_t& caller : callers)
    ASSERT_EQ(pthread_create(&caller, &attributes, call, nullptr), 0);
  for (const pthread_t caller : callers) pthread_join(caller, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST(ThreadPool, SurvivesAForkWhileAnotherThreadLaunches) {
  std::mutex& plans = brief_mutex();
  const std::jthread launcher([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      run(16, 3, [](int64_t, int64_t) {});
      const std::lock_guard lock(plans);
      std::this_thread::yield();
    }
  });
  for (int i = 0; i < 20; ++i) {
    in_child([&] {
      alarm(60);
      const std::lock_guard lock(plans);
      on_threads(3, [] {});
      EXPECT_TRUE(runs_each_block_once(100, 3));
    });
  }
  on_threads(3, [] {});
}

TEST(ThreadPool, ExitWithLiveWorkersIsClean) {
  in_fresh_process([] { on_threads(4, [] {}); });
}

TEST(ThreadPool, WorkersBlockSignalsAndTheCallerDoesNot) {
  in_child([] {
    const std::thread::id caller = std::this_thread::get_id();
    on_threads(3, [&] {
      sigset_t blocked;
      pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
      for (const int signal : {SIGINT, SIGTERM, SIGCHLD, SIGALRM})
        EXPECT_EQ(sigismember(&blocked, signal) == 1, std::this_thread::get_id() != caller);
    });
  });
}

}  // namespace
}  // namespace wf::cpu
