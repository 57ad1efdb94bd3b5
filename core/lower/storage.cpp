#include <algorithm>

#include "core/lower/blocks.h"
#include "core/lower/lifetimes.h"
#include "core/lower/passes.h"
#include "core/match.h"

namespace wf {
namespace {

// Of a tile that waits between phases. More would take too many registers, unless they are packed.
constexpr int64_t kMostLooseElements = 32;

void infer_alignments(Kernel& kernel) {
  std::vector<int> widest(kernel.buffers.size());  // bytes
  for_each_statement(kernel.body, [&](const Statement& statement) {
    const auto bytes_of = [&](const auto& move) {
      return move.count * size_of(kernel.buffers[move.to].dtype);
    };
    const auto need = [&](BufferId id, int bytes) { widest[id] = std::max(widest[id], bytes); };
    match(
        statement.kind(),
        [&](const Move& move) {
          need(move.to, bytes_of(move));
          need(move.from, bytes_of(move));
        },
        [&](const FragmentMove& move) {
          for (const BufferId id : {move.to, move.from}) need(id, kMaxAccessBytes);
        },
        [&](const AsyncMove& move) { need(move.to, bytes_of(move)); },
        [&](const BulkMove& move) { need(move.to, kBulkAlignment); },
        [&](const TensorMove& move) { need(move.to, kBoxAlignment); }, [](const auto&) {});
  });
  for (BufferId id = kernel.global_count(); id < std::ssize(kernel.buffers); ++id) {
    Buffer& buffer = kernel.buffers[id];
    buffer.alignment =
        buffer.is_swizzled ? kSwizzleBytes : std::max(widest[id], size_of(buffer.dtype));
  }
}

void drop_packing(const Kernel& kernel, Block& block) {
  std::erase_if(block, [&](const Statement& statement) {
    const auto* keep = std::get_if<KeepPacked>(&statement.kind());
    return keep != nullptr && kernel.buffers[keep->buffer].is_loose;
  });
  for (Statement& statement : block) {
    for (Block* inner : inner_blocks(statement)) drop_packing(kernel, *inner);
  }
}

// Masks stay packed. If the CUDA compiler sees that a step's stores and sums share one, it moves
// the sums past the stores, and norm backward over 32768 spills 368 bytes.
void loosen(Kernel& kernel) {
  for (Buffer& buffer : kernel.buffers) {
    const int bytes = size_of(buffer.dtype);
    buffer.is_loose = buffer.space == Space::Registers && bytes < 4 && buffer.alignment == bytes &&
                      buffer.dtype != DType::Bool;
  }
  for_each_statement(kernel.body, [&](const Statement& statement) {
    const auto* keep = std::get_if<KeepPacked>(&statement.kind());
    if (keep != nullptr && kernel.buffers[keep->buffer].size > kMostLooseElements) {
      kernel.buffers[keep->buffer].is_loose = false;
    }
  });
  drop_packing(kernel, kernel.body);
}

// Lives are taken over the kernel's outermost statements, since a loop's steps may overlap in
// different threads. So are barriers, since a loop or a branch may not run.
class SharedPlacer {
 public:
  explicit SharedPlacer(Kernel& kernel) : kernel_(kernel), lives_(lives_in(kernel.body)) {
    for_each_statement(kernel.body, [&](const Statement& statement) {
      const auto* move = std::get_if<Move>(&statement.kind());
      if (move != nullptr && move->peer) pushed_.insert(move->to);
    });
  }

  // The largest first, each as low as it can go.
  void place_all() {
    std::vector<BufferId> order;
    for (BufferId id = 0; id < std::ssize(kernel_.buffers); ++id) {
      if (kernel_.buffers[id].space == Space::Shared) order.push_back(id);
    }
    std::ranges::stable_sort(order, std::greater(),
                             [&](BufferId id) { return kernel_.buffers[id].bytes(); });
    for (const BufferId id : order) place(id);
    // The CUDA compiler widens aligned loads, as of three bytes to four, even past a buffer's end.
    kernel_.shared_bytes = ceil_div(kernel_.shared_bytes, kMaxAccessBytes) * kMaxAccessBytes;
  }

 private:
  void place(BufferId id) {
    Buffer& buffer = kernel_.buffers[id];
    buffer.offset = 0;
    for (const auto& [offset, other] : placed_) {
      if (buffer.offset + buffer.bytes() <= offset) break;
      if (are_apart(id, other)) continue;
      const int64_t end = offset + kernel_.buffers[other].bytes();
      buffer.offset = std::max(buffer.offset, ceil_div(end, buffer.alignment) * buffer.alignment);
    }
    placed_.emplace(buffer.offset, id);
    kernel_.shared_bytes = std::max(kernel_.shared_bytes, buffer.offset + buffer.bytes());
  }

  // Whether a barrier between their lives holds every thread that touches either.
  bool are_apart(BufferId a, BufferId b) const {
    if (!lives_.contains(a) || !lives_.contains(b)) return true;
    // Loads that are in flight pass barriers, and an mbarrier is never given back.
    const auto lingers = [&](BufferId id) { return kernel_.buffers[id].sharing >= Sharing::Ring; };
    if (lingers(a) || lingers(b)) return false;
    const bool remote = pushed_.contains(a) || pushed_.contains(b);
    const size_t end = std::max(lives_.at(a).first, lives_.at(b).first);
    for (size_t i = std::min(lives_.at(a).last, lives_.at(b).last); i < end; ++i) {
      const auto* barrier = std::get_if<Barrier>(&kernel_.body[i].kind());
      if (barrier != nullptr && (!remote || barrier->scope == Barrier::Scope::Cluster)) return true;
    }
    return false;
  }

  Kernel& kernel_;
  std::map<BufferId, Life> lives_;
  std::set<BufferId> pushed_;                // those that other blocks store to
  std::multimap<int64_t, BufferId> placed_;  // by offset
};

class RegisterAllocator {
 public:
  explicit RegisterAllocator(Kernel& kernel) : kernel_(kernel) {}

  // A buffer that one step of a loop makes and uses up is claimed inside the loop. Any other that
  // the loop touches has its storage already, and keeps it throughout.
  void allocate(Block& block) {
    std::vector<std::vector<BufferId>> born(block.size());
    std::vector<std::vector<BufferId>> dying(block.size());
    std::map<size_t, std::set<BufferId>> carried;
    for (size_t i = 0; i < block.size(); ++i) {
      if (is_rolled_loop(block[i]))
        carried[i] = carried_by(kernel_, std::get<For>(block[i].kind()));
    }
    for (const auto& [id, life] : lives_in(block)) {
      const Buffer& buffer = kernel_.buffers[id];
      if (buffer.space != Space::Registers || buffer.storage || buffer.is_loose) continue;
      if (std::holds_alternative<Roles>(block[life.first].kind())) continue;
      const auto loop = carried.find(life.first);
      if (life.first == life.last && loop != carried.end() && !loop->second.contains(id)) continue;
      born[life.first].push_back(id);
      dying[life.last].push_back(id);
    }

    Block statements = std::exchange(block, {});
    for (size_t i = 0; i < statements.size(); ++i) {
      for (const BufferId id : born[i]) block.emplace_back(claim(id));
      if (is_rolled_loop(statements[i]) || std::holds_alternative<Roles>(statements[i].kind())) {
        for (Block* inner : inner_blocks(statements[i])) allocate(*inner);
      }
      block.push_back(std::move(statements[i]));
      for (const BufferId id : dying[i]) free_.insert(held_.at(id));
    }
  }

 private:
  // Takes the free storage that is nearest in size, and grows it to suit.
  Claim claim(BufferId id) {
    Buffer& buffer = kernel_.buffers[id];
    std::vector<RegisterStorage>& pool = kernel_.register_storage;
    if (free_.empty()) {
      free_.insert(static_cast<int>(pool.size()));
      pool.emplace_back();
    }
    const auto misfit = [&](int number) { return std::abs(pool[number].bytes - buffer.bytes()); };
    const int number = std::ranges::min(free_, {}, misfit);
    free_.erase(number);
    pool[number] = {std::max(pool[number].bytes, buffer.bytes()),
                    std::max(pool[number].alignment, buffer.alignment)};
    buffer.storage = held_[id] = number;
    return {id};
  }

  Kernel& kernel_;
  std::map<BufferId, int> held_;
  std::set<int> free_;
};

}  // namespace

Kernel assign_storage(Kernel kernel) {
  infer_alignments(kernel);
  loosen(kernel);
  SharedPlacer(kernel).place_all();
  RegisterAllocator(kernel).allocate(kernel.body);
  return kernel;
}

}  // namespace wf
