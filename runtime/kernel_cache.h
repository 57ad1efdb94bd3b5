// Compiled kernels, shared by every program in the process.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "runtime/device.h"
#include "runtime/system/brief_mutex.h"

namespace wf {

struct CompiledKernel {
  Kernel kernel;  // without its body
  std::shared_ptr<const Executable> executable;
};

// The place of one kernel in the cache. It is empty until a build succeeds.
class KernelSlot {
 public:
  bool built() const { return built_.load(std::memory_order_acquire); }
  const CompiledKernel& compiled() const { return compiled_; }

  // Calls `compile` unless the slot is full. Of several threads, one calls it and the rest wait.
  // A forked child does not wait for a thread of its parent's.
  void build(const std::function<CompiledKernel()>& compile);

 private:
  std::atomic<pid_t> builder_ = 0;  // the process of the thread that is building, if one is
  std::mutex& filling_ = brief_mutex();
  std::atomic<bool> built_ = false;
  CompiledKernel compiled_;
};

class KernelCache {
 public:
  // Of the kernels that nobody holds, the `idle_limit` that were let go last stay loaded.
  explicit KernelCache(size_t idle_limit) : idle_limit_(idle_limit) {}

  // The key's slot, which stays in the cache while the result lives. It never waits for a build.
  std::shared_ptr<KernelSlot> hold(const std::string& key);

 private:
  struct Entry {
    explicit Entry(std::string name) : key(std::move(name)) {}
    std::string key;
    size_t holders = 0;
    KernelSlot slot;
  };
  using Entries = std::list<Entry>;

  Entries::iterator add_holder(const std::string& key);
  void drop_holder(Entries::iterator entry) noexcept;

  size_t idle_limit_;
  std::mutex& mutex_ = brief_mutex();
  Entries held_;
  Entries idle_;  // oldest first
  std::unordered_map<std::string_view, Entries::iterator> entries_;
};

// The process's own.
KernelCache& kernel_cache();

}  // namespace wf
