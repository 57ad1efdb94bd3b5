#include "runtime/system/exit_delay.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "core/error.h"

namespace wf {
namespace {

// To load a kernel waits for the GPU, and one that hangs must not keep the process alive.
constexpr std::chrono::seconds kLongestWait{30};
constexpr std::chrono::milliseconds kPollTime{1};

// There is no lock, since a signal's handler may exit and a fork may come at any time.
constinit std::atomic<int> delays = 0;
constinit std::atomic<bool> is_exiting = false;
constinit thread_local int own_delays = 0;
constinit thread_local bool exits_here = false;

void wait_for_other_threads() {
  if (is_exiting.exchange(true)) return;
  exits_here = true;
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  while (delays > own_delays && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(kPollTime);
  }
}

struct WaitsWhenDestroyed {
  ~WaitsWhenDestroyed() { wait_for_other_threads(); }
};

// Exit destroys its caller's thread-locals first, and nothing else destroys the main thread's.
[[gnu::constructor]] void watch_exits_and_forks() {
  if (syscall(SYS_gettid) == getpid()) {
    thread_local const WaitsWhenDestroyed watch;
  }
  pthread_atfork(nullptr, nullptr, [] { delays = own_delays; });
}

}  // namespace

ExitDelay::ExitDelay() {
  ++delays;
  if (is_exiting && !exits_here) {
    --delays;
    fail(ErrorCode::Unavailable, "the process is exiting, so nothing more is compiled or loaded");
  }
  ++own_delays;
}

ExitDelay::~ExitDelay() {
  --own_delays;
  --delays;
}

void delay_exit_handlers() {
  on_exit([](int /*status*/, void* /*data*/) { wait_for_other_threads(); }, nullptr);
}

}  // namespace wf
