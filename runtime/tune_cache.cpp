#include "runtime/tune_cache.h"

#include <deque>
#include <limits>
#include <unordered_map>

#include "core/error.h"
#include "runtime/bytes.h"
#include "runtime/system/brief_mutex.h"
#include "runtime/system/digest.h"
#include "runtime/system/disk_cache.h"

namespace wf {
namespace {

// Another layout of the value needs another tag.
constexpr std::string_view kTag = "tuned pins 1\n";

struct Settled {
  std::mutex& mutex = brief_mutex();
  std::unordered_map<std::string, Verdict> verdicts;
  std::deque<std::string> keys;  // oldest first
};

// Never destroyed: another thread may make a call while the process exits.
Settled& settled() {
  static auto* const all = new Settled;
  return *all;
}

std::string encode(const TunedPins& pins) {
  ByteWriter writer;
  writer.list(pins, [&](const auto& kernel) {
    writer.number(kernel.first);
    writer.list(kernel.second, [&](const auto& pin) {
      writer.string(pin.first);
      writer.string(pin.second);
    });
  });
  return writer.take();
}

std::optional<TunedPins> decode(std::string_view bytes) try {
  ByteReader reader(bytes);
  const auto read_pin = [&] { return PinWords::value_type{reader.string(), reader.string()}; };
  const auto kernels = reader.list([&] {
    const int kernel = reader.position(std::numeric_limits<int>::max());
    const auto pins = reader.list(read_pin);
    return std::pair(kernel, PinWords(pins.begin(), pins.end()));
  });
  reader.expect_end();
  return TunedPins(kernels.begin(), kernels.end());
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

TuneCacheEntry::TuneCacheEntry(const Device& device, const Candidates& candidates)
    : key_(std::string(kTag) + digest_of(device.description() + '\n' + candidates.identity())) {}

std::optional<Verdict> TuneCacheEntry::find_in_process() const {
  auto& [mutex, verdicts, keys] = settled();
  const std::lock_guard lock(mutex);
  const auto found = verdicts.find(key_);
  return found == verdicts.end() ? std::nullopt : std::optional(found->second);
}

Verdict TuneCacheEntry::settle(const Verdict& verdict) const {
  auto& [mutex, verdicts, keys] = settled();
  const std::lock_guard lock(mutex);
  const auto [entry, added] = verdicts.try_emplace(key_, verdict);
  if (added) keys.push_back(key_);
  if (keys.size() > kMaxVerdicts) {
    verdicts.erase(keys.front());
    keys.pop_front();
  }
  return entry->second;
}

std::optional<TunedPins> TuneCacheEntry::find_on_disk() const {
  const std::optional<DiskCache> cache = DiskCache::from_environment();
  const std::optional<std::string> bytes = cache ? cache->find(key_) : std::nullopt;
  return bytes ? decode(*bytes) : std::nullopt;
}

void TuneCacheEntry::store_on_disk(const TunedPins& pins) const {
  if (const auto cache = DiskCache::from_environment()) cache->store(key_, encode(pins));
}

}  // namespace wf
