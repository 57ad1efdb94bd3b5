// The loads of a slot that each thread makes for itself.
#include <algorithm>
#include <numeric>

#include "core/lower/moves.h"
#include "core/lower/slots.h"

namespace wf {
namespace {

// Vectors that a loader thread holds at once. They fit in the 40 registers that it often has.
constexpr int64_t kBatch = 4;

using PlaceOf = std::function<Index(const Index& number)>;

// Sends the moves that would fill a tile's registers to their places in the ring instead.
void divert(const Kernel& kernel, Block& block, BufferId ring, const PlaceOf& place_of,
            ThreadLoads& loads) {
  for (Statement& statement : std::exchange(block, {})) {
    for (Block* inner : inner_blocks(statement)) divert(kernel, *inner, ring, place_of, loads);
    const auto* move = std::get_if<Move>(&statement.kind());
    if (move == nullptr) {
      if (!std::holds_alternative<Clear>(statement.kind())) block.push_back(std::move(statement));
    } else if (move->count * size_of(kernel.buffers[ring].dtype) >= kSmallestAsyncBytes) {
      block.emplace_back(
          AsyncMove{ring, place_of(move->to_index), move->from, move->from_index, move->count});
      loads.any_async = true;
    } else {
      block.emplace_back(*move);
      block.emplace_back(
          Move{ring, place_of(move->to_index), move->to, move->to_index, move->count});
      loads.any_plain = true;
    }
  }
}

ThreadLoads async_loads(const Kernel& kernel, const Copy& copy, BufferId ring, const Team& team,
                        const PlaceOf& place_of) {
  ThreadLoads loads;
  loads.block =
      moves_of(kernel, team, copy, coordinates_of(team, kernel.buffers[copy.to].layout), {});
  divert(kernel, loads.block, ring, place_of, loads);
  return loads;
}

}  // namespace

ThreadLoads async_loads_to_private(const Kernel& kernel, const SlotLoad& load, const Team& team) {
  return async_loads(kernel, load.copy, load.ring, team, [&](const Index& number) {
    return load.start + private_place(kernel.buffers[load.copy.to], team, number);
  });
}

// The team goes through the slot in order, with a vector for each thread.
ThreadLoads loads_to_dense(Kernel& kernel, const SlotLoad& load, const Team& team, bool async) {
  const DType dtype = kernel.buffers[load.ring].dtype;
  const int64_t size = dense_size(kernel.buffers[load.copy.to].layout);
  const DenseView view = dense_view(kernel, load.copy);
  std::vector<Index> extents;  // slowest first
  for (const Index& axis : view.axes) extents.insert(extents.begin(), axis.range().high + 1);
  const int64_t width =
      view.axes.empty() ? 1 : std::gcd(extents.back().constant(), kMaxAccessBytes / size_of(dtype));
  const int64_t sweeps = ceil_div(size, width * team.size());
  const int64_t batch = async ? 1 : std::min(sweeps, kBatch);

  const Index element = Index::counter("part", width);
  const Index vector = Index::counter("vector", team.size() * batch);
  const Index round = Index::counter("sweep", ceil_div(sweeps, batch));
  Layout layout;
  layout.add_registers(element, width);
  layout.add_threads(vector, team.size());
  layout.add_registers(vector, batch);
  const Index first = round * (team.size() * batch * width);
  const Index place = first + vector * width + (width > 1 ? element : 0);

  Substitution coordinates;
  const std::vector<Index> unflattened = unflatten(place, extents);
  for (size_t i = 0; i < view.axes.size(); ++i) {
    coordinates.emplace_back(view.axes[i], unflattened[view.axes.size() - 1 - i]);
  }
  const Copy copy{kernel.add_tile("carried", dtype, layout), load.copy.from,
                  substitute(view.address, coordinates),
                  Guard::less(place, size) & substitute(view.guard, coordinates)};
  ThreadLoads loads{{copy, Copy{load.ring, copy.to, load.start + place, copy.guard}}, false, true};
  if (async) {
    loads = async_loads(kernel, copy, load.ring, team, [&](const Index& number) {
      return load.start + first + team.member * width + number;
    });
  }
  loads.block = {
      For{round, round.range().high + 1, async && sweeps <= kBatch, std::move(loads.block)}};
  return loads;
}

}  // namespace wf
