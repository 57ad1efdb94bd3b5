#include "core/partition/scratch.h"

#include <algorithm>
#include <limits>

#include "core/error.h"

namespace wf {
namespace {

// The free parts of the scratch memory.
class Arena {
 public:
  int64_t take_lowest(int64_t bytes) {
    const auto gap = std::ranges::find_if(
        gaps_, [&](const auto& entry) { return entry.first - entry.second >= bytes; });
    if (gap == gaps_.end()) {
      fail(ErrorCode::Limit,
           "the values between kernels need 2^63 bytes of scratch memory or more; split the "
           "tensors over several calls");
    }
    const int64_t start = std::exchange(gap->second, gap->second + bytes);
    if (gap->first == gap->second) gaps_.erase(gap);
    return start;
  }

  void give_back(int64_t start, int64_t bytes) {
    const int64_t end = start + bytes;
    if (const auto below = gaps_.extract(start)) start = below.mapped();
    const auto above = gaps_.upper_bound(end);
    gaps_[above->second == end ? above->first : end] = start;
  }

 private:
  std::map<int64_t, int64_t> gaps_ = {{std::numeric_limits<int64_t>::max(), 0}};  // starts, by end
};

}  // namespace

ScratchLayout lay_out_scratch(const Tasks& tasks, const std::vector<Fused>& launches) {
  std::vector<size_t> last_use(tasks.size());
  for (size_t i = 0; i < launches.size(); ++i) {
    for (const int slot : launches[i].bound.memories) last_use[slot] = i;
  }
  const auto room_for = [&](int slot) {
    return ceil_div(tasks.bytes(slot), kScratchAlignment) * kScratchAlignment;
  };

  ScratchLayout layout;
  Arena arena;
  for (size_t i = 0; i < launches.size(); ++i) {
    for (const int result : launches[i].results) {
      const int slot = tasks[result].storage.memory;
      if (tasks[slot].memory.kind != Memory::Kind::Scratch || tasks[result].predecessor) continue;
      const int64_t offset = layout.offsets[slot] = arena.take_lowest(room_for(slot));
      layout.bytes = std::max(layout.bytes, offset + room_for(slot));
    }
    for (const int slot : launches[i].bound.memories) {
      if (tasks[slot].memory.kind == Memory::Kind::Scratch && last_use[slot] == i) {
        arena.give_back(layout.offsets.at(slot), room_for(slot));
      }
    }
  }
  return layout;
}

}  // namespace wf
