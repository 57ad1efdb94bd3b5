#include <algorithm>

#include "core/lower/blocks.h"
#include "core/lower/passes.h"
#include "core/lower/thread_view.h"
#include "core/lower/warming.h"

namespace wf {
namespace {

// What tells one tile from the next.
struct Counter {
  Index variable;
  Index extent;
  int64_t ahead;
  CacheLevel cache;  // that the two tiles share
};

// A load that every block repeats finds its elements in the cache already.
const Copy* as_far_load(const Kernel& kernel, const Statement& statement, const Counter& counter) {
  const auto* copy = std::get_if<Copy>(&statement.kind());
  const bool is_far = copy != nullptr && kernel.buffers[copy->from].space == Space::Global &&
                      copy->bindings.empty() && copy->address.mentions(counter.variable) &&
                      (copy->address.mentions(Kernel::block()) || kernel.blocks == kernel.cluster);
  return is_far ? copy : nullptr;
}

// One for each sector of the later tile. So that few serve, a thread takes neighbouring elements of
// each axis, and not those that it will load.
Block prefetches(const Kernel& kernel, const Copy& load, const Counter& counter) {
  const Layout& layout = kernel.buffers[load.to].layout;
  const Team team = whole_block(kernel);
  Substitution later = {{counter.variable, counter.variable + counter.ahead}};
  std::vector<Index> turns;
  for (const Index& axis : layout.axes()) {
    Index holder = 0;
    int64_t holders = 1;
    for (const Digit& digit : layout.digits) {
      if (digit.axis != axis || digit.unit == Unit::Register) continue;
      holder = holder + value_of(team, digit) * std::exchange(holders, holders * digit.size);
    }
    const int64_t held = layout.extent(axis) / holders;
    const int64_t in_sector =
        coordinates_in_sector(load.address, axis, kernel.buffers[load.from].dtype);
    turns.push_back(Index::counter(axis.name() + "_ahead", ceil_div(held, in_sector)));
    later.emplace_back(axis, holder * held + turns.back() * in_sector);
  }
  Block block = only_if(substitute(load.guard, later),
                        {Prefetch{load.from, substitute(load.address, later)}});
  for (const Index& turn : turns) block = repeat(turn, std::move(block));
  return block;
}

// They follow the tile's own loads, which are wanted first. Returns whether any is a move, which
// the kernel must wait for.
bool add_prefetches(Kernel& kernel, Block& block, const Counter& counter) {
  Block hints;
  Block moves;
  ptrdiff_t after_loads = 0;
  for (ptrdiff_t i = 0; i < std::ssize(block); ++i) {
    const Copy* load = as_far_load(kernel, block[i], counter);
    if (load == nullptr) continue;
    std::optional<Block> warming;
    if (counter.cache == CacheLevel::L1) {
      warming = warming_moves(kernel, *load, counter.variable, counter.ahead);
    }
    if (warming) {
      append(moves, std::move(*warming));
    } else {
      append(hints, prefetches(kernel, *load, counter));
    }
    after_loads = i + 1;
  }
  const Guard exists = Guard::less(counter.variable + counter.ahead, counter.extent);
  if (!moves.empty()) {
    // The CUDA compiler puts some loads off until their first use, and a load behind a move seems
    // to wait for it. On an H100, layer norm backward over 8193 takes 1.29 x copy with the moves
    // beside the loads, and 1.06 with them at the first fold.
    const auto folds = [](const Statement& next) {
      return std::holds_alternative<Reduce>(next.kind());
    };
    auto place = std::find_if(block.begin() + after_loads, block.end(), folds);
    if (place == block.end()) place = block.begin() + after_loads;
    const Block group = as_one_group(only_if(exists, moves));
    block.insert(place, group.begin(), group.end());
  }
  if (!hints.empty()) {
    const Block guarded = only_if(exists, std::move(hints));
    block.insert(block.begin() + after_loads, guarded.begin(), guarded.end());
  }
  return !moves.empty();
}

}  // namespace

Kernel look_ahead(Kernel kernel) {
  if (kernel.lookahead == 0) return kernel;
  bool loops = false;
  bool moves = false;
  for (Statement& statement : kernel.body) {
    auto* loop = std::get_if<For>(&statement.kind());
    if (loop == nullptr) continue;
    loops = true;
    moves |=
        add_prefetches(kernel, loop->body,
                       {loop->variable, loop->extent, kernel.lookahead, kernel.lookahead_cache});
  }
  if (moves) kernel.body.emplace_back(AwaitMoves{0});
  if (!loops) {
    const int64_t ahead = int64_t{kernel.lookahead} * kernel.cluster;
    add_prefetches(kernel, kernel.body, {Kernel::block(), kernel.blocks, ahead, CacheLevel::L2});
  }
  return kernel;
}

}  // namespace wf
