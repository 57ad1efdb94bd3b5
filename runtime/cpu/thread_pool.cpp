#include "runtime/cpu/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <memory>
#include <mutex>
#include <system_error>

#include "core/error.h"
#include "runtime/cpu/stack.h"

namespace wf::cpu {
namespace {

// About what it costs to sleep and be woken. It bridges the gap between the kernels of one call.
constexpr std::chrono::microseconds kSpinTime{50};

// Returns whether it came true.
bool spin_until(const auto& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  return true;
}

// Work in progress, on its caller's stack.
struct Job {
  const Work& work;
  int seats;  // for more workers; the job is in the pool's queue while it has any
  Job* next_in_queue = nullptr;
  std::atomic<int> workers = 0;
  std::atomic<int64_t> next_block = 0;

  // Ranges shrink with what is left: long ones stream well, and short ones let all end together.
  void drain() {
    const int64_t shares = work.threads == 1 ? 1 : 2 * work.threads;
    for (int64_t first = next_block; first < work.blocks;) {
      const int64_t left = work.blocks - first;
      const int64_t end = first + std::min(left, std::max(left / shares, work.least_blocks));
      if (!next_block.compare_exchange_weak(first, end)) continue;
      work.run(work.context, first, end);
      first = next_block;
    }
  }

  bool is_done() const { return next_block == work.blocks && workers == 0; }
};

// Never destroyed, so its workers may sleep through the process's exit.
class Pool {
 public:
  void run(const Work& work, bool caller_helps) {
    Job job{work, caller_helps ? work.threads - 1 : work.threads};
    post(job, caller_helps);
    if (caller_helps) {
      job.drain();
      const std::lock_guard lock(mutex_);
      withdraw(job);
    }
    // A worker withdraws the job before it leaves, and touches it no more once it has.
    if (spin_until([&] { return job.is_done(); })) return;
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [&] { return job.is_done(); });
  }

 private:
  void post(Job& job, bool caller_helps) {
    const int seats = job.seats;
    std::unique_lock lock(mutex_);
    for (; workers_ < seats; ++workers_) {
      const int problem = start_worker();
      if (problem == 0) continue;
      if (caller_helps || workers_ > 0) break;
      fail(ErrorCode::OutOfMemory,
           "cpu: a kernel needs {} bytes of stack, which the calling thread lacks, and no other "
           "can be started ({}); call from a thread with a larger stack",
           job.work.stack_bytes, std::generic_category().message(problem));
    }
    *link_to(nullptr) = &job;
    has_work_ = true;
    const int to_wake = seats - spinning_;
    lock.unlock();
    for (int i = 0; i < to_wake; ++i) posted_.notify_one();
  }

  Job** link_to(const Job* job) {
    Job** link = &queue_;
    while (*link != job) link = &(*link)->next_in_queue;
    return link;
  }

  void withdraw(Job& job) {
    if (job.seats == 0) return;
    job.seats = 0;
    *link_to(&job) = job.next_in_queue;
    has_work_ = queue_ != nullptr;
  }

  // Returns errno. The thread inherits a mask that leaves every signal to the host's own threads.
  int start_worker() {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 * kMostStackBytes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread = {};
    const auto start = [](void* pool) -> void* { static_cast<Pool*>(pool)->serve(); };
    const int problem = pthread_create(&thread, &attributes, start, this);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
    return problem;
  }

  // Sheds what it has inherited from the caller that happened to start it.
  static void become_worker() {
    pthread_setname_np(pthread_self(), "warpfuse-cpu");
    if (cpu_set_t allowed; sched_getaffinity(getpid(), sizeof(allowed), &allowed) == 0)
      sched_setaffinity(0, sizeof(allowed), &allowed);
  }

  [[noreturn]] void serve() {
    become_worker();
    std::unique_lock lock(mutex_);
    while (true) {
      await_work(lock);
      Job& job = *queue_;
      ++job.workers;
      if (job.seats == 1) {
        withdraw(job);
      } else {
        --job.seats;
      }
      // Two callers may have counted on the same spinning worker.
      if (queue_ != nullptr && spinning_ == 0) posted_.notify_one();
      lock.unlock();
      job.drain();
      lock.lock();
      withdraw(job);
      if (--job.workers == 0) finished_.notify_all();
    }
  }

  void await_work(std::unique_lock<std::mutex>& lock) {
    if (queue_ != nullptr) return;
    ++spinning_;
    lock.unlock();
    // To block on the lock that the caller is about to let go would be to sleep after all.
    if (!spin_until([&] { return has_work_ && lock.try_lock(); })) lock.lock();
    --spinning_;
    posted_.wait(lock, [&] { return queue_ != nullptr; });
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable finished_;
  Job* queue_ = nullptr;
  std::atomic<bool> has_work_ = false;  // whether there is a queue, for those without the lock
  int workers_ = 0;
  int spinning_ = 0;
};

constinit std::atomic<Pool*> current_pool = nullptr;

// A child has none of the workers, and the lock may be held for ever, so it abandons the pool.
[[gnu::constructor]] void watch_forks() {
  pthread_atfork(nullptr, nullptr, [] { current_pool = nullptr; });
}

Pool& pool() {
  Pool* known = current_pool;
  if (known != nullptr) return *known;
  auto fresh = std::make_unique<Pool>();
  return current_pool.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
}

}  // namespace

void run_blocks(const Work& work) {
  if (work.blocks == 0) return;
  const bool caller_helps = stack_has_room(work.stack_bytes);
  if (caller_helps && work.threads == 1) return work.run(work.context, 0, work.blocks);
  pool().run(work, caller_helps);
}

}  // namespace wf::cpu
