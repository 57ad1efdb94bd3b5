// A warp's 16 rows of one panel make a box. It writes that to a slot, and one of its lanes starts
// the engine's store, so no warp waits for another.
#include <algorithm>
#include <map>

#include "core/lower/blocks.h"
#include "core/lower/passes.h"
#include "core/lower/slots.h"
#include "core/position_in.h"

namespace wf {
namespace {

constexpr int64_t kBoxElements = int64_t{kWarpRows} * kLineElements;
constexpr int64_t kBoxBytes = int64_t{kWarpRows} * kLineBytes;
constexpr int kBoxRegisters = kBoxElements / kWarpSize;  // elements
// For each warp and tile. Every store has a map, and the maps must fit among the parameters.
constexpr int64_t kMostBoxes = 16;

class Stager {
 public:
  Stager(Kernel& kernel, Team team, int warps)
      : kernel_(kernel), team_(std::move(team)), warps_(warps) {}

  void run(Block& body) {
    std::map<DType, int64_t> boxes;
    count_boxes(body, 1, boxes);
    if (boxes.empty()) return;
    // The slots are one buffer, so any other dtype is stored by the threads.
    const auto [dtype, count] = *boxes.begin();
    if (count > kMostBoxes) return;
    // Each tile then starts at the first slot.
    slots_ = std::min(count, kernel_.spare_shared_bytes() / (warps_ * kBoxBytes));
    if (slots_ < 1) return;
    while (count % slots_ != 0) --slots_;
    staged_ = kernel_.add_shared("staged", dtype, warps_ * slots_ * kBoxElements, Sharing::Ring);
    kernel_.buffers[staged_].is_swizzled = true;
    rewrite(body, 0);
    body.emplace_back(Elect{{AwaitStores{0}}});
  }

 private:
  std::optional<TensorMap> map_for(const Statement& statement) const {
    const auto* copy = std::get_if<Copy>(&statement.kind());
    if (copy == nullptr || !copy->window || copy->combine != Combine::Replace) return std::nullopt;
    const Buffer& tensor = kernel_.buffers[copy->to];
    const std::vector<Window::Dimension>& dimensions = copy->window->dimensions;
    // The engine is not trusted to cut a piece of 16 bytes at the end of a row.
    if (size_of(tensor.dtype) != 2 || dimensions.size() < 2 ||
        dimensions[0].edge != kLineElements ||
        dimensions[0].extent.divisor() % FragmentMove::kCount != 0) {
      return std::nullopt;
    }
    return map_of_lines(kernel_, copy->to, *copy->window, kWarpRows);
  }

  int64_t boxes_in(const Copy& copy) const {
    return kernel_.buffers[copy.from].size / kBoxRegisters;
  }

  // For one warp and one tile.
  void count_boxes(const Block& block, int64_t runs, std::map<DType, int64_t>& boxes) const {
    for (const Statement& statement : block) {
      if (const auto* loop = std::get_if<For>(&statement.kind())) {
        count_boxes(loop->body, loop->unrolled ? runs * loop->extent.constant() : runs, boxes);
      } else if (const auto* branch = std::get_if<If>(&statement.kind())) {
        count_boxes(branch->then, runs, boxes);
      } else if (map_for(statement)) {
        const Copy& copy = std::get<Copy>(statement.kind());
        boxes[kernel_.buffers[copy.to].dtype] += runs * boxes_in(copy);
      }
    }
  }

  // `box` numbers the block's first among those of the tile.
  void rewrite(Block& block, Index box) {
    const DType dtype = kernel_.buffers[staged_].dtype;
    for (Statement& statement : std::exchange(block, {})) {
      if (auto* loop = std::get_if<For>(&statement.kind())) {
        std::map<DType, int64_t> each;
        if (loop->unrolled) count_boxes(loop->body, 1, each);
        rewrite(loop->body, box + loop->variable * each[dtype]);
        box = box + loop->extent * each[dtype];
      } else if (auto* branch = std::get_if<If>(&statement.kind())) {
        std::map<DType, int64_t> inside;
        count_boxes(branch->then, 1, inside);
        rewrite(branch->then, box);
        box = box + inside[dtype];
        // A box that is skipped still has a group, so that the waits count right.
        if (inside[dtype] > 0) branch->otherwise = {Elect{Block(inside[dtype], CommitStores{})}};
      } else if (const std::optional<TensorMap> map = map_for(statement);
                 map && kernel_.buffers[map->tensor].dtype == dtype) {
        const Copy& copy = std::get<Copy>(statement.kind());
        append(block, store(copy, position_in(kernel_.tensor_maps, *map), box));
        box = box + boxes_in(copy);
        continue;
      }
      block.push_back(std::move(statement));
    }
  }

  Block store(const Copy& copy, int map, const Index& first_box) const {
    const Index lap = Index::counter("lap", boxes_in(copy));
    const Index piece = Index::counter("piece", kBoxRegisters / FragmentMove::kCount);
    const Index lane = team_.member % kWarpSize;
    const Index warp = team_.member / kWarpSize;
    const int team_warps = team_.size() / kWarpSize;
    const Index owner = warps_ > team_warps ? own_group() * team_warps + warp : warp;
    const Index slot = (owner * slots_ + (first_box + lap) % slots_) * kBoxElements;
    const Index place =
        lane % kWarpRows * kLineElements + (piece * 2 + lane / kWarpRows) * FragmentMove::kCount;
    TensorStore start{map, corner_of(*copy.window), staged_, slot};
    start.origin[1] = start.origin[1] + (lap * team_warps + warp) * kWarpRows;

    Block block = {Elect{{AwaitStores{static_cast<int>(slots_) - 1}}}, WarpBarrier{}};
    append(block,
           repeat(piece, {FragmentMove{staged_, slot + place, copy.from,
                                       lap * kBoxRegisters + piece * FragmentMove::kCount}}));
    append(block, {ProxyFence{}, WarpBarrier{}, Elect{{std::move(start), CommitStores{}}}});
    return repeat(lap, std::move(block));
  }

  Kernel& kernel_;
  Team team_;
  int warps_;  // that compute
  int64_t slots_ = 0;
  BufferId staged_ = -1;
};

}  // namespace

Kernel stage_stores(Kernel kernel) {
  if (kernel.tensor_maps.empty()) return kernel;  // its target may have no copy engine
  Roles* roles = roles_of(kernel);
  const int computing = kernel.threads() - (roles == nullptr ? 0 : kWarpGroupSize);
  Stager(kernel, roles == nullptr ? whole_block(kernel) : compute_team(kernel, computing),
         computing / kWarpSize)
      .run(roles == nullptr ? kernel.body : roles->compute);
  return kernel;
}

}  // namespace wf
