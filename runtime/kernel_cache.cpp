#include "runtime/kernel_cache.h"

#include <unistd.h>

namespace wf {
namespace {

// A lock that counts as free in any process but its holder's.
class BuildTurn {
 public:
  explicit BuildTurn(std::atomic<pid_t>& holder) : holder_(holder) {
    const pid_t own = getpid();
    while (holder_.exchange(own) == own) holder_.wait(own);
  }
  ~BuildTurn() {
    holder_ = 0;
    holder_.notify_all();
  }
  BuildTurn(const BuildTurn&) = delete;
  BuildTurn& operator=(const BuildTurn&) = delete;

 private:
  std::atomic<pid_t>& holder_;
};

}  // namespace

void KernelSlot::build(const std::function<CompiledKernel()>& compile) {
  const BuildTurn turn(builder_);
  if (built()) return;
  CompiledKernel made = compile();
  const std::lock_guard lock(filling_);
  compiled_ = std::move(made);
  built_.store(true, std::memory_order_release);
}

std::shared_ptr<KernelSlot> KernelCache::hold(const std::string& key) {
  const auto entry = add_holder(key);
  return {&entry->slot, [this, entry](KernelSlot*) { drop_holder(entry); }};
}

KernelCache::Entries::iterator KernelCache::add_holder(const std::string& key) {
  const std::lock_guard lock(mutex_);
  auto found = entries_.find(key);
  if (found == entries_.end()) {
    Entries fresh;
    const Entry& added = fresh.emplace_back(key);
    found = entries_.emplace(added.key, fresh.begin()).first;
    held_.splice(held_.end(), fresh);
  } else if (found->second->holders == 0) {
    held_.splice(held_.end(), idle_, found->second);
  }
  ++found->second->holders;
  return found->second;
}

void KernelCache::drop_holder(Entries::iterator entry) noexcept {
  Entries dropped;  // outlives the lock, since unloading a kernel may wait for the GPU
  const std::lock_guard lock(mutex_);
  if (--entry->holders > 0) return;
  Entries& next = entry->slot.built() ? idle_ : dropped;
  next.splice(next.end(), held_, entry);
  if (idle_.size() > idle_limit_) dropped.splice(dropped.end(), idle_, idle_.begin());
  for (const Entry& gone : dropped) entries_.erase(gone.key);
}

KernelCache& kernel_cache() {
  constexpr size_t kIdleKernels = 256;
  // Never destroyed: programs may be released, and the driver shut down, in any order at exit.
  static auto* const cache = new KernelCache(kIdleKernels);
  return *cache;
}

}  // namespace wf
