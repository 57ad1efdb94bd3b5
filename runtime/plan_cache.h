#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/system/brief_mutex.h"

namespace wf {

class Launcher;

// A program's most recently used plans. Its lock is never held while one is made or loaded.
class PlanCache {
 public:
  // Words that the caller owns, and their hash.
  struct Key {
    explicit Key(std::span<const int64_t> key_words);
    bool operator==(const Key& other) const;

    std::span<const int64_t> words;
    uint64_t hash;
  };

  explicit PlanCache(size_t limit) : limit_(limit) {}

  // Null if there is none. It allocates nothing.
  std::shared_ptr<Launcher> find(const Key& key);

  // Returns the key's launcher, which is another thread's if that came first.
  std::shared_ptr<Launcher> insert(const Key& key, std::shared_ptr<Launcher> launcher);

 private:
  struct Entry {
    std::vector<int64_t> words;
    std::shared_ptr<Launcher> launcher;
  };
  using Entries = std::list<Entry>;

  struct Hash {
    size_t operator()(const Key& key) const noexcept { return key.hash; }
  };

  size_t limit_;
  std::mutex& mutex_ = brief_mutex();
  Entries recent_;  // oldest first
  std::unordered_map<Key, Entries::iterator, Hash> entries_;
};

}  // namespace wf
