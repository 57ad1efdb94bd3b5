#include "core/lower/warming.h"

#include <algorithm>
#include <ranges>

#include "core/lower/blocks.h"
#include "core/text.h"

namespace wf {
namespace {

// Steps whose moves may be in flight together. Each has shared memory of its own, since two moves
// to one place must not overlap.
constexpr int kStepsInFlight = 2;

// The places along one axis of a tile at which a block touches each of its own sectors.
struct Samples {
  Index axis;
  int64_t run = 1;  // of neighbouring coordinates, all in one block
  int64_t runs = 1;
  int64_t blocks = 1;  // that take runs in turn
  int64_t apart = 1;   // coordinates that lie in one sector

  // A run need not start with a sector, so it may end in one more.
  bool has_tail() const { return apart > 1 && run > apart; }
  int64_t in_run() const { return ceil_div(run, apart) + (has_tail() ? 1 : 0); }
  int64_t count() const { return in_run() * runs; }
};

std::vector<Samples> samples_of(const Layout& layout, const Index& address, DType dtype) {
  std::vector<Samples> all;
  for (const Index& axis : layout.axes()) {
    Samples& samples = all.emplace_back(axis);
    for (const Digit& digit : layout.digits) {
      if (digit.axis != axis) continue;
      if (digit.unit == Unit::Block) {
        samples.blocks = digit.size;
      } else {
        (samples.blocks == 1 ? samples.run : samples.runs) *= digit.size;
      }
    }
    samples.apart = coordinates_in_sector(address, axis, dtype);
  }
  return all;
}

// The axis along which the elements of a word lie.
std::optional<Index> dense_axis(const Layout& layout, const Index& address) {
  for (const Index& axis : layout.axes()) {
    if (address.coefficient(axis) == 1 && !(address - axis).mentions(axis)) return axis;
  }
  return std::nullopt;
}

// The last coordinates along `axis` that the guard's comparisons let pass.
std::vector<Index> limits_of(const Guard& guard, const Index& axis) {
  std::vector<Index> limits;
  for (const Index& negative : guard.negatives()) {
    const int64_t slope = negative.coefficient(axis);
    const Index rest = negative - slope * axis;
    if (slope > 0 && !rest.mentions(axis)) limits.push_back((-1 - rest) / slope);
  }
  return limits;
}

LetLeast name_least(std::string name, std::vector<Index> values) {
  Range range = {Range::kUnbounded, Range::kUnbounded};
  for (const Index& value : values) {
    range = {std::min(range.low, value.range().low), std::min(range.high, value.range().high)};
  }
  return {Index::variable(std::move(name), range), std::move(values)};
}

class Warmer {
 public:
  Warmer(Kernel& kernel, const Copy& load, const Substitution& later)
      : kernel_(kernel),
        tensor_(load.from),
        dtype_(kernel.buffers[load.from].dtype),
        word_(std::max(1, kSmallestAsyncBytes / size_of(dtype_))),
        layout_(kernel.buffers[load.to].layout),
        address_(substitute(load.address, later)),
        guard_(substitute(load.guard, later)),
        dense_(dense_axis(layout_, address_)),
        samples_(samples_of(layout_, address_, dtype_)) {}

  std::optional<Block> run(const Index& step) {
    const int threads = kernel_.threads();
    int64_t count = 1;
    for (const Samples& samples : samples_) count *= samples.count();
    const int64_t held = layout_.size() / layout_.count(Unit::Block);
    const int64_t size = kStepsInFlight * count * word_;
    const bool is_sparse = count > threads && size >= held;
    // Alignment may pad each buffer, the new one too.
    const int64_t room = kernel_.spare_shared_bytes(kMaxAccessBytes) - kMaxAccessBytes;
    if (is_sparse || size * size_of(dtype_) > room || (word_ > 1 && !dense_)) return std::nullopt;

    const Index turn = Index::counter("warming", ceil_div(count, threads));
    const Index number = turn * threads + kernel_.thread();
    Block block;
    const Substitution at = locate(number, block);
    const Index address = substitute(address_, at);
    const Guard is_own = owns_word(at, (address % word_).range());
    if (is_own.never()) return std::nullopt;
    const BufferId sink = kernel_.add_shared("unread", dtype_, size, Sharing::Ring);
    const Index place = (step % kStepsInFlight * count + number) * word_;
    append(block,
           only_if(is_own, {AsyncMove{sink, place, tensor_, address / word_ * word_, word_}}));
    return repeat(turn, only_if(Guard::less(number, count), std::move(block)));
  }

 private:
  // An element's word may reach this far to either side of it.
  int64_t margin(const Index& axis) const { return axis == dense_ ? word_ - 1 : 0; }

  // The coordinates of the sample with this number. `block` gets what they need named.
  Substitution locate(const Index& number, Block& block) const {
    std::vector<Index> extents;
    for (const Samples& samples : std::views::reverse(samples_)) {
      extents.insert(extents.end(), {samples.runs, samples.in_run()});
    }
    const std::vector<Index> digits = unflatten(number, extents);
    auto digit = digits.rbegin();
    Substitution at;
    std::vector<Index> ends;
    for (const Samples& samples : samples_) {
      const Index& within = *digit++;
      const Index rank = samples.blocks > 1 ? kernel_.rank() : 0;
      const Index start = (*digit++ * samples.blocks + rank) * samples.run;
      at.emplace_back(samples.axis, start + within * samples.apart + margin(samples.axis));
      ends.push_back(start + samples.run - 1);
    }
    // The last sample of a run, or of a row that ends sooner, steps back to its last element. One
    // sector that is missed keeps the whole block waiting at its next barrier.
    for (size_t i = 0; i < samples_.size(); ++i) {
      if (!samples_[i].has_tail()) continue;
      auto& [axis, coordinate] = at[i];
      std::vector<Index> values = {coordinate, ends[i] - margin(axis)};
      for (const Index& limit : limits_of(guard_, axis)) {
        values.push_back(substitute(limit, at) - margin(axis));
      }
      LetLeast least = name_least(text("{}_warmed", axis.name()), std::move(values));
      coordinate = least.variable;
      block.emplace_back(std::move(least));
    }
    return at;
  }

  // Whether the tile loads each element of the word around the one `at`, which lies `depth`
  // elements into it.
  Guard owns_word(const Substitution& at, Range depth) const {
    Guard guard;
    for (int64_t shift = -depth.high; shift < word_ - depth.low; ++shift) {
      Substitution shifted = at;
      for (auto& [axis, coordinate] : shifted) {
        if (axis == dense_) coordinate = coordinate + shift;
        guard =
            guard & Guard::at_least(coordinate, 0) & Guard::less(coordinate, layout_.extent(axis));
      }
      guard = guard & substitute(guard_, shifted);
    }
    return guard;
  }

  Kernel& kernel_;
  BufferId tensor_;
  DType dtype_;
  int word_;  // elements
  Layout layout_;
  Index address_;
  Guard guard_;
  std::optional<Index> dense_;
  std::vector<Samples> samples_;
};

}  // namespace

int64_t coordinates_in_sector(const Index& address, const Index& axis, DType dtype) {
  const int64_t gap = std::abs(address.coefficient(axis)) * size_of(dtype);
  return gap == 0 ? 1 : std::max<int64_t>(kSectorBytes / gap, 1);
}

std::optional<Block> warming_moves(Kernel& kernel, const Copy& load, const Index& step,
                                   int64_t ahead) {
  if (kernel.writes(load.from) || kernel.buffers[load.from].alignment < kSmallestAsyncBytes) {
    return std::nullopt;
  }
  return Warmer(kernel, load, {{step, step + ahead}}).run(step);
}

Block as_one_group(Block moves) {
  moves.insert(moves.begin(), AwaitMoves{kStepsInFlight - 1});
  moves.emplace_back(CommitMoves{});
  return moves;
}

}  // namespace wf
