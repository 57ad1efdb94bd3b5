// The loads of a slot that each thread makes for itself.
#include <algorithm>
#include <array>
#include <numeric>

#include "core/lower/blocks.h"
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
    if (const auto* clear = std::get_if<Clear>(&statement.kind())) {
      // Any other slot is read under the load's guard.
      if (!kernel.buffers[ring].matrix) continue;
      append(block, {*clear, Move{ring, place_of(clear->index), clear->buffer, clear->index,
                                  clear->count}});
    } else if (move == nullptr) {
      block.push_back(std::move(statement));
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

// Each thread holds `batch` of the vectors, whose elements `element` counts.
Layout batch_layout(const Index& element, const Index& vector, const Team& team, int64_t batch) {
  Layout layout;
  layout.add_registers(element, element.range().high + 1);
  layout.add_threads(vector, team.size());
  layout.add_registers(vector, batch);
  return layout;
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
  const Layout layout = batch_layout(element, vector, team, batch);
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

// Each thread takes 16 bytes of a line. Elements that must move one by one are gathered first, a
// batch at a time.
ThreadLoads loads_to_matrix(Kernel& kernel, const SlotLoad& load, const Team& team) {
  const Window& window = load.copy.window.value();
  const SharedMatrix matrix = kernel.buffers[load.ring].matrix.value();
  const DType dtype = kernel.buffers[load.ring].dtype;
  const int64_t width = kMaxAccessBytes / size_of(dtype);
  const int64_t height = window.dimensions[1].edge;
  const int64_t sweeps = window.dimensions[0].edge * height / width / team.size();
  const Index element = Index::counter("part", width);

  const auto loads_in_batches = [&](int64_t batch, bool async) {
    const Index vector = Index::counter("vector", team.size() * batch);
    const Index round = Index::counter("sweep", sweeps / batch);
    const Layout layout = batch_layout(element, vector, team, batch);
    const Index number = round * (team.size() * batch) + (async ? team.member : vector);
    const Index along = number * width % matrix.line;
    const Index line = number * width / matrix.line % height;
    const Index panel = number * width / matrix.line / height;
    const Index place =
        load.start + load.copy.address + (panel * matrix.lines() + line) * matrix.line + along;
    const std::array<Index, 2> within = {panel * matrix.line + along + element, line};

    Copy copy{kernel.add_tile("carried", dtype, layout), load.copy.from, window.offset};
    for (size_t i = 0; i < window.dimensions.size(); ++i) {
      const auto& [extent, stride, origin, edge] = window.dimensions[i];
      const Index position = origin + (i < within.size() ? within[i] : 0);
      copy.address = copy.address + position * stride;
      if (i < within.size()) copy.guard = copy.guard & Guard::less(position, extent);
    }
    ThreadLoads loads{{copy, Copy{load.ring, copy.to, place + element}}, false, true};
    if (async) {
      loads = async_loads(kernel, copy, load.ring, team,
                          [&](const Index& offset) { return place + offset; });
    }
    loads.block = {For{round, sweeps / batch, async, std::move(loads.block)}};
    return loads;
  };
  ThreadLoads loads = loads_in_batches(1, true);
  if (loads.any_async) return loads;
  kernel.buffers.pop_back();
  return loads_in_batches(std::gcd(sweeps, kBatch), false);
}

}  // namespace wf
