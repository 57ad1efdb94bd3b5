#include <algorithm>

#include "core/lower/passes.h"
#include "core/lower/thread_view.h"

namespace wf {
namespace {

// What tells one tile from the next.
struct Counter {
  Index variable;
  Index extent;
  int64_t ahead;
};

// A load that every block repeats finds its elements in the cache already.
const Copy* as_far_load(const Kernel& kernel, const Statement& statement, const Counter& counter) {
  const auto* copy = std::get_if<Copy>(&statement.kind());
  const bool is_far = copy != nullptr && kernel.buffers[copy->from].space == Space::Global &&
                      copy->bindings.empty() && copy->address.mentions(counter.variable) &&
                      (copy->address.mentions(Kernel::block()) || kernel.blocks == kernel.cluster);
  return is_far ? copy : nullptr;
}

// One for each vector of the later tile.
Block prefetches(const Kernel& kernel, const Copy& load, const Counter& counter) {
  const Layout& layout = kernel.buffers[load.to].layout;
  const auto later = [&](const auto& value) {
    return substitute(substitute(value, {{counter.variable, counter.variable + counter.ahead}}),
                      coordinates_of(whole_block(kernel), layout));
  };
  Index address = later(load.address);
  Guard guard = later(load.guard);
  Layout registers = registers_of(layout);
  if (!registers.digits.empty()) {
    const Index along = registers.digits[0].variable;
    if (std::abs(address.coefficient(along)) == 1) {
      address = substitute(address, {{along, 0}});
      guard = substitute(guard, {{along, 0}});
      registers.digits.erase(registers.digits.begin());
    }
  }
  return for_each_register(registers, only_if(guard, {Prefetch{load.from, address}}));
}

// They follow the tile's own loads, which are wanted first.
void add_prefetches(const Kernel& kernel, Block& block, const Counter& counter) {
  Block all;
  auto place = block.end();
  for (auto statement = block.begin(); statement != block.end(); ++statement) {
    const Copy* load = as_far_load(kernel, *statement, counter);
    if (load == nullptr) continue;
    append(all, prefetches(kernel, *load, counter));
    place = std::next(statement);
  }
  if (all.empty()) return;
  const Guard exists = Guard::less(counter.variable + counter.ahead, counter.extent);
  const Block guarded = only_if(exists, std::move(all));
  block.insert(place, guarded.begin(), guarded.end());
}

}  // namespace

Kernel look_ahead(Kernel kernel) {
  if (kernel.lookahead == 0) return kernel;
  bool loops = false;
  for (Statement& statement : kernel.body) {
    auto* loop = std::get_if<For>(&statement.kind());
    if (loop == nullptr) continue;
    loops = true;
    add_prefetches(kernel, loop->body, {loop->variable, loop->extent, kernel.lookahead});
  }
  if (!loops) {
    const int64_t ahead = int64_t{kernel.lookahead} * kernel.cluster;
    add_prefetches(kernel, kernel.body, {Kernel::block(), kernel.blocks, ahead});
  }
  return kernel;
}

}  // namespace wf
