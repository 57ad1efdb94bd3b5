#include <algorithm>
#include <numeric>

#include "core/lower/blocks.h"
#include "core/lower/passes.h"

namespace wf {
namespace {

bool is_across_warps(const Digit& digit) {
  return digit.unit == Unit::Warp || digit.unit == Unit::Block;
}

// `tile` with the digits that `kept` lacks as its slowest registers.
Layout gathered(const Layout& tile, const Layout& kept) {
  Layout layout = tile.keep([&](const Digit& digit) { return kept.has(digit); });
  for (const Digit& digit : tile.digits) {
    if (kept.has(digit)) continue;
    layout.digits.push_back({digit.axis, digit.variable, digit.size, Unit::Register, 0});
  }
  return layout;
}

// The same, but idle lanes take a block of the cluster each. A thread would otherwise fold up to
// 256 partial results, which is more work than its share of the row.
Layout gathered_by_lanes(const Layout& tile, const Layout& kept) {
  Layout layout = gathered(tile, kept);
  const auto block = std::ranges::find(tile.digits, Unit::Block, &Digit::unit);
  if (block == tile.digits.end() || kept.has(*block) || kept.count(Unit::Lane) > 1 ||
      kWarpSize % block->size != 0) {
    return layout;
  }
  *std::ranges::find(layout.digits, block->variable, &Digit::variable) = {
      block->axis, block->variable, block->size, Unit::Lane, 1};
  return layout;
}

// Shared memory holds the readers' registers, cut into vectors: the first of every thread, then the
// second. So both sides move whole vectors, and neighbouring lanes meet different banks.
Index exchange_address(const Layout& readers, DType dtype) {
  const Layout threads = readers.keep(
      [](const Digit& digit) { return digit.unit == Unit::Lane || digit.unit == Unit::Warp; });
  const int64_t width = std::gcd(readers.count(Unit::Register), kMaxAccessBytes / size_of(dtype));
  const Index number = readers.register_number();
  return number % width + (threads.number() + number / width * threads.size()) * width;
}

class Exchanger {
 public:
  explicit Exchanger(Kernel& kernel) : kernel_(kernel) {}

  void rewrite(Block& block) {
    for (Statement& statement : std::exchange(block, {})) {
      for (Block* inner : inner_blocks(statement)) rewrite(*inner);
      if (const auto* reduce = std::get_if<Reduce>(&statement.kind())) {
        expand(*reduce, block);
      } else if (const auto* prefix = std::get_if<Prefix>(&statement.kind())) {
        expand(*prefix, block);
      } else {
        block.push_back(std::move(statement));
      }
    }
  }

 private:
  // Gives each warp the elements of `tile` along the digits that `kept` lacks, as `gather` lays
  // them out.
  BufferId share(BufferId tile, const Layout& kept, Layout (*gather)(const Layout&, const Layout&),
                 Block& writes, Block& reads) {
    const DType dtype = kernel_.buffers[tile].dtype;
    const Layout readers = gather(kernel_.buffers[tile].layout, kept);
    const bool to_cluster = crosses_blocks(tile, kept);
    const BufferId shared = kernel_.add_shared(
        "exchange", dtype, readers.size() / readers.count(Unit::Block),
        !to_cluster && tells_groups_apart(kept) ? Sharing::Group : Sharing::Block);
    const BufferId partials = kernel_.add_tile("partials", dtype, readers);
    const Index address = exchange_address(readers, dtype);
    writes.emplace_back(
        Copy{.to = shared, .from = tile, .address = address, .to_cluster = to_cluster});
    reads.emplace_back(Copy{partials, shared, address});
    return partials;
  }

  // Whether threads of different compute groups hold different elements.
  bool tells_groups_apart(const Layout& layout) const {
    const int groups = kernel_.roles.compute_groups;
    return groups > 1 && std::ranges::any_of(layout.digits, [&](const Digit& digit) {
             return digit.unit == Unit::Warp && digit.size % groups == 0 &&
                    digit.stride * digit.size * kWarpSize == kernel_.threads();
           });
  }

  bool crosses_blocks(BufferId tile, const Layout& kept) const {
    return kernel_.buffers[tile].layout.count(Unit::Block) > kept.count(Unit::Block);
  }

  void expand(Prefix prefix, Block& block) {
    if (is_across_warps(digit_of(kernel_, prefix))) {
      const Layout kept = kernel_.buffers[prefix.total].layout;
      prefix.from = share(prefix.from, kept, gathered, block, block);
    }
    block.emplace_back(prefix);
  }

  void expand(Reduce reduce, Block& block) {
    // The barrier for the first fold serves the others if it is the widest.
    std::ranges::stable_partition(reduce.folds, [&](const Fold& fold) {
      return crosses_blocks(fold.from, kernel_.buffers[fold.to].layout);
    });
    Reduce within_warps;
    Reduce afterwards;
    Block writes;
    Block reads;
    for (const Fold& fold : reduce.folds) {
      const DType dtype = kernel_.buffers[fold.to].dtype;
      const Layout kept = kernel_.buffers[fold.to].layout;
      const Layout by_warp = kernel_.buffers[fold.from].layout.keep(
          [&](const Digit& digit) { return kept.has(digit) || is_across_warps(digit); });
      if (by_warp.size() == kept.size()) {
        within_warps.folds.push_back(fold);
        continue;
      }
      const BufferId partial = kernel_.add_tile("partial", dtype, by_warp);
      within_warps.folds.push_back({partial, fold.from, fold.op});
      const BufferId partials = share(partial, kept, gathered_by_lanes, writes, reads);
      afterwards.folds.push_back({fold.to, partials, fold.op});
    }
    block.emplace_back(std::move(within_warps));
    append(block, std::move(writes));
    append(block, std::move(reads));
    if (!afterwards.folds.empty()) block.emplace_back(std::move(afterwards));
  }

  Kernel& kernel_;
};

}  // namespace

Kernel exchange_between_warps(Kernel kernel) {
  Exchanger(kernel).rewrite(kernel.body);
  return kernel;
}

}  // namespace wf
