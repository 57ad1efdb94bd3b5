#include "runtime/system/brief_mutex.h"

#include <pthread.h>

#include <array>
#include <atomic>

namespace wf {
namespace {

struct alignas(64) OnItsOwnLine {
  std::mutex mutex;
};

constinit std::array<OnItsOwnLine, 32> mutexes;

void lock_all() {
  for (auto& [mutex] : mutexes) mutex.lock();
}

void unlock_all() {
  for (auto& [mutex] : mutexes) mutex.unlock();
}

[[gnu::constructor]] void watch_forks() { pthread_atfork(lock_all, unlock_all, unlock_all); }

}  // namespace

std::mutex& brief_mutex() {
  static constinit std::atomic<size_t> given = 0;
  return mutexes[given++ % mutexes.size()].mutex;
}

}  // namespace wf
