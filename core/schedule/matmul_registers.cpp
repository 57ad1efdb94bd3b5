#include "core/schedule/matmul_registers.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "core/graph/long_ops.h"
#include "core/region/dependence.h"
#include "core/schedule/matmul_program.h"
#include "core/schedule/strided.h"

namespace wf {
namespace {

// Registers of one thread. Two groups beside an async one have fewer than the hardware's limit.
constexpr int kWordsAlone = 255;
constexpr int kWordsShared = 232;

// The rest are fitted to what ptxas 13.0 spills of 25 epilogues, in each form of the kernel.
constexpr int kPositionWords = 24;  // of the tile, and in the ring
constexpr int kUnpairedWords = 16;  // for the guards of a tensor whose elements move one by one
// Threads that load the factors themselves have an address and a guard for each row of a tensor,
// more for vectors of a factor that may be cut short, and in the loop also fragments.
constexpr int kRowWords = 4;
constexpr int kCutVectorWords = 56;
constexpr int kLoopWords = 87;
// ptxas interleaves the elements of a panel, and so the intermediate values of an op that takes
// several instructions. Where there is none, it also starts a panel's loads only as it has room.
constexpr int kShortRoutineWords = 16;
constexpr int kLongRoutineWords = 12;  // for each row
constexpr int kRandomWords = 48;
constexpr int kDeferredWords = 40;

int working_words(Op op, int rows) {
  if (op == Op::RandomBits) return kRandomWords;
  if (op == Op::FastExp || op == Op::FastDivide || op == Op::Divide || op == Op::Sqrt) {
    return kShortRoutineWords;
  }
  return is_long(op) ? kLongRoutineWords * rows : 0;
}

// Counts a thread's registers in the first panel, when all its sums are still held.
class Estimate {
 public:
  Estimate(const Region& region, Contraction whole, const MatmulTile& tile, const MatmulCrew& crew)
      : region_(region),
        whole_(std::move(whole)),
        crew_(crew),
        axes_(node_axes(region)),
        panels_(std::max(1, tile.columns / kLineElements)),
        rows_(tile.rows * kLanesInRow / crew.threads_for_tile()),
        columns_(tile.columns / panels_ / kLanesInRow) {}

  EpilogueRoom room() const {
    const int interleaved = interleaved_words();
    int in_loop = words_beside_sums() - (crew_.by_warps ? kLoopWords : 0);
    int in_panel = words_beside_sums() - result_words() - ahead_words() - interleaved -
                   (crew_.by_warps && !whole_.has_maps ? kCutVectorWords : 0);
    std::map<int, Loads> late;  // by tensor
    for (NodeId id = 0; id < std::ssize(axes_); ++id) {
      const auto* load = std::get_if<Load>(&region_.nodes[id].value);
      if (load == nullptr || (axes_[id] & whole_.depth) != 0) continue;
      const int words = loaded_words(id, load->access);
      in_panel -= words + address_words(load->access);
      if (!region_.lookups_in(load->access).empty()) continue;
      Loads& loads = late[load->access.tensor];
      loads.panel += words;
      loads.tile += words * ((axes_[id] & whole_.columns) != 0 ? panels_ : 1);
    }

    EpilogueRoom room{.fits = in_panel + (interleaved == 0 ? kDeferredWords : 0) >= 0};
    // ptxas fills whatever room it finds with the values of a long routine, and then spills what it
    // cannot load again.
    if (interleaved > kShortRoutineWords) return room;
    while (!late.empty()) {
      const auto smallest =
          std::ranges::min_element(late, {}, [](const auto& each) { return each.second.tile; });
      in_loop -= smallest->second.tile;
      in_panel -= smallest->second.tile - smallest->second.panel;
      if (in_loop < 0 || in_panel < 0) break;
      room.early_tensors.insert(smallest->first);
      late.erase(smallest);
    }
    return room;
  }

 private:
  static constexpr int kLanesInRow = 4;

  // The words of one tensor's.
  struct Loads {
    int panel = 0;
    int tile = 0;
  };

  AxisSet sides() const { return whole_.rows | whole_.columns; }

  int elements(AxisSet axes) const {
    return ((axes & whole_.rows) != 0 ? rows_ : 1) * ((axes & whole_.columns) != 0 ? columns_ : 1);
  }

  int words_of(NodeId id, AxisSet axes) const {
    return static_cast<int>(
        ceil_div(int64_t{elements(axes)} * size_of(region_.nodes[id].dtype), 4));
  }

  int words_beside_sums() const {
    const int sums = elements(sides()) * panels_ * static_cast<int>(whole_.products.size()) *
                     words_for_each_sum(whole_.element_bytes);
    return (crew_.by_warps || crew_.groups == 1 ? kWordsAlone : kWordsShared) - kPositionWords -
           sums;
  }

  // A kernel knows what divides the columns only if that is a whole vector of the factors.
  bool has_pairs(const Access& access) const {
    const int64_t bytes = region_.points(whole_.columns).divisor() * whole_.element_bytes;
    return bytes % kMaxAccessBytes == 0 && Strided(region_, access).has_pairs(whole_.columns);
  }

  // Each load has registers of its own, however few its bytes.
  int loaded_words(NodeId id, const Access& access) const {
    return std::max(words_of(id, axes_[id]), elements(axes_[id]) / (has_pairs(access) ? 2 : 1));
  }

  int address_words(const Access& access) const {
    const AxisSet axes = region_.axes_of(access.address) & sides();
    return ((axes & whole_.columns) != 0 && !has_pairs(access) ? kUnpairedWords : 0) +
           (crew_.by_warps && axes == sides() ? kRowWords * rows_ : 0);
  }

  // Unless warp groups multiply, the sums are in ordinary registers, which one result may take
  // over.
  int result_words() const {
    const DType sums = region_.nodes[whole_.products[0].sum].dtype;
    bool has_sums_place = crew_.by_warps;
    int words = 0;
    for (const Store& store : region_.stores) {
      if (region_.reads(store.access.tensor)) continue;  // it takes the old values' place
      words += address_words(store.access);
      if (region_.nodes[store.value].dtype == sums && std::exchange(has_sums_place, false))
        continue;
      words += words_of(store.value, store.axes);
    }
    return words;
  }

  // The node's op, if the epilogue applies it for each result.
  const Apply* for_each_result(NodeId id) const {
    const bool is_full = (axes_[id] & (sides() | whole_.depth)) == sides();
    return is_full ? std::get_if<Apply>(&region_.nodes[id].value) : nullptr;
  }

  // What varies along one side alone is computed ahead of its uses.
  int ahead_words() const {
    std::set<NodeId> ahead;
    for (NodeId id = 0; id < std::ssize(axes_); ++id) {
      const Apply* apply = for_each_result(id);
      if (apply == nullptr) continue;
      for (const NodeId operand : apply->operands) {
        const bool is_computed = std::holds_alternative<Apply>(region_.nodes[operand].value);
        if (is_computed && std::has_single_bit(axes_[operand] & sides())) ahead.insert(operand);
      }
    }
    int words = 0;
    for (const NodeId id : ahead) words += words_of(id, axes_[id]);
    return words;
  }

  int interleaved_words() const {
    int words = 0;
    for (NodeId id = 0; id < std::ssize(axes_); ++id) {
      const Apply* apply = for_each_result(id);
      if (apply != nullptr) words = std::max(words, working_words(apply->op, rows_));
    }
    return words;
  }

  const Region& region_;
  const Contraction whole_;
  const MatmulCrew crew_;
  const std::vector<AxisSet> axes_;
  const int panels_;
  // A thread's, in one panel.
  const int rows_;
  const int columns_;
};

}  // namespace

EpilogueRoom epilogue_room(const Region& region, const Contraction& whole, const MatmulTile& tile,
                           const MatmulCrew& crew) {
  return Estimate(region, is_turned(tile) ? whole.turned() : whole, as_multiplied(tile), crew)
      .room();
}

}  // namespace wf
