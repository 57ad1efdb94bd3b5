// The loads of a slot that one thread hands to the copy engine.
#include <algorithm>

#include "core/lower/blocks.h"
#include "core/lower/guards.h"
#include "core/lower/slots.h"
#include "core/position_in.h"
#include "core/text.h"

namespace wf {
namespace {

int64_t extent_of(const Index& counter) { return counter.range().high + 1; }

Block loop_over(const Index& counter, Block body) {
  return {For{counter, extent_of(counter), false, std::move(body)}};
}

bool is_aligned(const Index& elements, DType dtype) {
  return elements.divisor() * size_of(dtype) % kBulkAlignment == 0;
}

// Elements that lie side by side both in the tensor and in the slot.
struct Run {
  int64_t length = 1;
  Index address;
  Guard guard;                // under which it has any
  std::vector<Index> limits;  // on their number
};

// The run along the first `count` axes, if they make one that guards cut only at its far end.
std::optional<Run> run_along(const DenseView& view, size_t count) {
  const std::span<const Index> axes(view.axes.data(), count);
  Substitution at_start;
  for (const Index& axis : axes) at_start.emplace_back(axis, 0);
  // The position among those axes from `first` on, in units of a step along that one.
  const auto position = [&](size_t first) {
    Index sum = 0;
    for (size_t i = count; i-- > first;) sum = sum * extent_of(axes[i]) + axes[i];
    return sum;
  };

  Run run{extent_of(position(0)), substitute(view.address, at_start)};
  if (view.address != run.address + position(0)) return std::nullopt;
  for (const Index& negative : view.guard.negatives()) {
    const Index start = substitute(negative, at_start);
    run.guard = run.guard & Guard::less(start, 0);
    if (negative == start) continue;
    size_t first = 0;
    while (!negative.mentions(axes[first])) ++first;
    if (negative != start + position(first)) return std::nullopt;
    run.limits.push_back(-start * (run.length / extent_of(position(first))));
  }
  return run;
}

Block bulk_move(const SlotLoad& load, const Index& to, const Index& from, const Index& count,
                DType dtype, const Mbarrier& full) {
  return {ExpectBytes{full, count * size_of(dtype)},
          BulkMove{load.ring, to, load.copy.from, from, count, full}};
}

// The engine takes whole units of 16 bytes, and the issuer itself moves what is left of a run.
Block move_run(Kernel& kernel, const SlotLoad& load, const Run& run, const Index& to,
               const Mbarrier& full) {
  const DType dtype = kernel.buffers[load.ring].dtype;
  if (run.limits.empty()) return bulk_move(load, to, run.address, run.length, dtype, full);

  const int unit = kBulkAlignment / size_of(dtype);
  const bool whole =
      std::ranges::all_of(run.limits, [&](const Index& limit) { return is_aligned(limit, dtype); });
  const int scale = whole ? unit : 1;
  LetLeast least{Index::variable(text("length_{}", load.ring), {1, run.length / scale}),
                 {run.length / scale}};
  for (const Index& limit : run.limits) least.values.push_back(limit / scale);
  const Index length = least.variable * scale;
  const Index bulk = length / unit * unit;
  Block block = {std::move(least)};
  append(block,
         only_if(Guard::at_least(bulk, 1), bulk_move(load, to, run.address, bulk, dtype, full)));
  if (whole) return block;

  const BufferId carried = kernel.add_tile("carried", dtype, {});
  const Index rest = Index::counter("rest", unit);
  block.emplace_back(For{rest,
                         length % unit,
                         false,
                         {Move{carried, 0, load.copy.from, run.address + bulk + rest, 1},
                          Move{load.ring, to + bulk + rest, carried, 0, 1}}});
  return block;
}

// The box's edges: those of the tile, up to the first that is too long. That one is cut evenly, so
// that each box starts at an aligned place.
std::optional<std::vector<int>> box_for(const Window& window, DType dtype) {
  std::vector<int> box(window.dimensions.size(), 1);
  int64_t bytes = size_of(dtype);
  for (size_t i = 0; i < box.size(); ++i) {
    const int64_t edge = window.dimensions[i].edge;
    if (edge <= kMaxBoxEdge) {
      box[i] = static_cast<int>(edge);
      bytes *= edge;
      continue;
    }
    for (box[i] = kMaxBoxEdge; box[i] > 0; --box[i]) {
      if (edge % box[i] == 0 && bytes * box[i] % kBoxAlignment == 0) return box;
    }
    return std::nullopt;
  }
  return box;
}

std::optional<TensorMap> map_with_box(const Kernel& kernel, BufferId id, const Window& window,
                                      const std::vector<int>& box) {
  const Buffer& tensor = kernel.buffers[id];
  const std::vector<Window::Dimension>& dimensions = window.dimensions;
  if (dimensions.empty() || dimensions.size() > kMaxTensorMapRank) return std::nullopt;

  TensorMap map{id, window.offset};
  bool fits = tensor.alignment >= kBulkAlignment && is_aligned(map.offset, tensor.dtype) &&
              is_aligned(box.front(), tensor.dtype);
  for (size_t i = 0; i < dimensions.size(); ++i) {
    const auto& [extent, stride, origin, edge] = dimensions[i];
    fits =
        fits && (i == 0 ? stride == 1 : stride.range().low > 0 && is_aligned(stride, tensor.dtype));
    map.dimensions.push_back({extent, stride, box[i]});
  }
  return fits ? std::optional(map) : std::nullopt;
}

std::optional<TensorMap> map_for(const Kernel& kernel, const Copy& copy) {
  // Coordinates have 32 bits.
  if (!copy.window || kernel.index_dtype != DType::I32) return std::nullopt;
  const auto box = box_for(*copy.window, kernel.buffers[copy.from].dtype);
  int64_t elements = 1;
  for (const Window::Dimension& dimension : copy.window->dimensions) elements *= dimension.edge;
  if (!box || elements != dense_size(kernel.buffers[copy.to].layout)) return std::nullopt;
  return map_with_box(kernel, copy.from, *copy.window, *box);
}

Block move_boxes(const Kernel& kernel, const SlotLoad& load, int map, const Mbarrier& full) {
  TensorMove move{load.ring, load.start, map, {}, full};
  std::vector<Index> counters;
  int64_t stride = 1;
  int64_t bytes = size_of(kernel.buffers[load.ring].dtype);
  for (size_t i = 0; i < load.copy.window->dimensions.size(); ++i) {
    const Window::Dimension& dimension = load.copy.window->dimensions[i];
    const int edge = kernel.tensor_maps[map].dimensions[i].box;
    Index offset = 0;
    if (edge < dimension.edge) {
      offset =
          counters.emplace_back(Index::counter(text("box{}", i), dimension.edge / edge)) * edge;
    }
    move.origin.push_back(dimension.origin + offset);
    move.to_index = move.to_index + offset * stride;
    stride *= dimension.edge;
    bytes *= edge;
  }
  Block boxes = {std::move(move)};
  for (const Index& counter : counters) {
    boxes = loop_over(counter, std::move(boxes));
    bytes *= extent_of(counter);
  }
  boxes.insert(boxes.begin(), ExpectBytes{full, bytes});
  return boxes;
}

}  // namespace

std::optional<Block> bulk_loads(Kernel& kernel, const SlotLoad& load, const Mbarrier& full) {
  const DenseView view = dense_view(kernel, load.copy);
  const DType dtype = kernel.buffers[load.ring].dtype;
  if (kernel.buffers[load.copy.from].alignment < kBulkAlignment) return std::nullopt;
  for (size_t count = view.axes.size(); count > 0; --count) {
    const std::optional<Run> run = run_along(view, count);
    if (!run || !is_aligned(run->length, dtype) || !is_aligned(run->address, dtype)) continue;
    const std::span<const Index> outer = std::span(view.axes).subspan(count);
    Index to = load.start;
    int64_t stride = run->length;
    for (const Index& axis : outer)
      to = to + axis * std::exchange(stride, stride * extent_of(axis));
    Block block = only_if(run->guard, move_run(kernel, load, *run, to, full));
    for (const Index& axis : outer) block = loop_over(axis, std::move(block));
    return block;
  }
  return std::nullopt;
}

// A map knows only its extents. A tile that any other guard cuts goes in runs.
std::optional<Block> tensor_loads(Kernel& kernel, const SlotLoad& load, const Mbarrier& full) {
  const std::optional<TensorMap> map = map_for(kernel, load.copy);
  if (!map) return std::nullopt;
  const DenseView view = dense_view(kernel, load.copy);
  const std::optional<Guard> uncut =
      throughout_all(substitute(load.copy.window->guard, view.from_tile), view.axes);
  if (!uncut || uncut->never()) return std::nullopt;
  std::optional<Block> runs = uncut->always() ? Block() : bulk_loads(kernel, load, full);
  if (!runs) return std::nullopt;
  return only_if(*uncut, move_boxes(kernel, load, position_in(kernel.tensor_maps, *map), full),
                 std::move(*runs));
}

std::optional<TensorMap> map_of_lines(const Kernel& kernel, BufferId tensor, const Window& window,
                                      int lines) {
  std::vector<int> box = {kLineBytes / size_of(kernel.buffers[tensor].dtype), lines};
  box.resize(window.dimensions.size(), 1);
  std::optional<TensorMap> map = map_with_box(kernel, tensor, window, box);
  if (map) map->is_swizzled = true;
  return map;
}

std::vector<Index> corner_of(const Window& window) {
  std::vector<Index> corner;
  for (const Window::Dimension& dimension : window.dimensions) corner.push_back(dimension.origin);
  return corner;
}

Block matrix_loads(Kernel& kernel, const SlotLoad& load, const Mbarrier& full) {
  const Window& window = load.copy.window.value();
  const SharedMatrix matrix = kernel.buffers[load.ring].matrix.value();
  const int64_t panels = window.dimensions[0].edge / matrix.line;
  const int64_t height = window.dimensions[1].edge;
  const auto lines = static_cast<int>(height / (load.copy.to_cluster ? kernel.cluster : 1));
  const TensorMap map = map_of_lines(kernel, load.copy.from, window, lines).value();
  const Index panel = Index::counter("box", panels);
  const Index line = load.copy.to_cluster ? kernel.rank() * lines : 0;
  const Index place = (panel * matrix.lines() + line) * matrix.line;
  TensorMove move{load.ring,
                  load.start + load.copy.address + place,
                  position_in(kernel.tensor_maps, map),
                  corner_of(window),
                  full,
                  load.copy.to_cluster};
  move.origin[0] = move.origin[0] + panel * matrix.line;
  move.origin[1] = move.origin[1] + line;
  Block block = {ExpectBytes{full, panels * height * kLineBytes}};
  append(block, repeat(panel, {std::move(move)}));
  return block;
}

}  // namespace wf
