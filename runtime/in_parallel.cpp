#include "runtime/in_parallel.h"

#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace wf {

void in_parallel(size_t count, const std::function<void(size_t)>& task) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < count; i = next++) task(i);
  };
  std::vector<std::future<void>> workers;  // each waits for its thread, even if `work` throws
  for (size_t i = 1; i < count && i < std::thread::hardware_concurrency(); ++i) {
    workers.push_back(std::async(work));
  }
  work();
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace wf
