// In a loop an exchange has two slots, which take turns, and a block barrier comes before its
// pushes. A block that pushes step i + 2 has had every peer's push of step i + 1. That followed the
// peer's barrier, and so all its reads of step i, whose slot is then free.
#include <algorithm>
#include <map>

#include "core/lower/blocks.h"
#include "core/lower/passes.h"

namespace wf {
namespace {

constexpr int kSlotsInLoop = 2;

bool is_push(const Statement& statement) {
  const auto* copy = std::get_if<Copy>(&statement.kind());
  return copy != nullptr && copy->to_cluster;
}

class Counter {
 public:
  explicit Counter(Kernel& kernel) : kernel_(kernel) {}

  void run() {
    rewrite(kernel_.body, 0);
    if (setup_.empty()) return;
    setup_.emplace_back(PublishMbarriers{});
    kernel_.body.insert(kernel_.body.begin(), by_first_thread(std::move(setup_)));
  }

 private:
  If by_first_thread(Block body) const {
    return {Guard::less(kernel_.thread(), 1), std::move(body)};
  }

  // `runs` counts how often the block has run before.
  void rewrite(Block& block, const Index& runs) {
    Block statements = std::exchange(block, {});
    for (auto next = statements.begin(); next != statements.end();) {
      if (is_push(*next)) {
        const auto end = std::find_if_not(next, statements.end(), is_push);
        append(block, exchange(Block(std::exchange(next, end), end), runs));
        continue;
      }
      if (auto* loop = std::get_if<For>(&next->kind())) {
        rewrite(loop->body, runs * loop->extent + loop->variable);
      } else if (auto* read = std::get_if<Copy>(&next->kind());
                 read && starts_.contains(read->from)) {
        read->address = read->address + starts_.at(read->from);
      }
      block.push_back(std::move(*next++));
    }
  }

  // Pushes that stand together share one mbarrier. Each fills its buffer in every block.
  Block exchange(Block pushes, const Index& runs) {
    const int slots = runs == 0 ? 1 : kSlotsInLoop;
    const Mbarrier arrived{add_mbarriers(slots), runs % slots};
    int64_t bytes = 0;
    for (Statement& statement : pushes) {
      Copy& push = std::get<Copy>(statement.kind());
      Buffer& buffer = kernel_.buffers[push.to];
      bytes += buffer.bytes();
      const Index& start = starts_[push.to] = arrived.index * buffer.size;
      buffer.size *= slots;
      buffer.sharing = Sharing::Ring;
      push.address = push.address + start;
      push.counts_on = arrived;
    }
    Block block = slots > 1 ? Block{Barrier{}} : Block{};
    append(block, std::move(pushes));
    // After the barrier that comes before the first push, and that publishes the mbarriers.
    block.emplace_back(by_first_thread({ExpectBytes{arrived, bytes}, Arrive{arrived}}));
    block.emplace_back(AwaitPhase{arrived, runs / slots % 2, true});
    return block;
  }

  BufferId add_mbarriers(int count) {
    const BufferId id = kernel_.add_mbarriers("arrived", count);
    for (int slot = 0; slot < count; ++slot) setup_.emplace_back(InitMbarrier{{id, slot}, 1});
    return id;
  }

  Kernel& kernel_;
  Block setup_;
  std::map<BufferId, Index> starts_;  // of the current slot, in each buffer that is pushed to
};

}  // namespace

Kernel count_exchanges(Kernel kernel) {
  if (kernel.counts_exchanges) Counter(kernel).run();
  return kernel;
}

}  // namespace wf
