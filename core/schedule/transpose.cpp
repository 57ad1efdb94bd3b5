// The transpose family: no reduction, and tensors that disagree on the fastest axis. A block takes
// a square of the two axes. It computes as the pointwise family would, and each tensor that runs
// the other way is moved in vectors along its own fastest axis, through shared memory.
#include <algorithm>

#include "core/error.h"
#include "core/schedule/detours.h"
#include "core/schedule/family.h"
#include "core/schedule/measures.h"
#include "core/schedule/tile_program.h"
#include "core/schedule/vectors.h"

namespace wf {
namespace {

constexpr int kThreads = 128;
// With fewer elements along either axis, most of a square is empty.
constexpr int kShortestSide = 16;

// Vectors along one side of the square, which makes runs of 128 bytes or more if they are
// 16-byte ones.
int lanes_for(int vector) { return std::clamp(64 / vector, 8, kWarpSize); }
int side_for(int vector) { return lanes_for(vector) * vector; }

// Whether an address is dense along `row`, and strides along `column`.
bool is_turned(const Index& address, const Index& row, const Index& column) {
  return address.coefficient(row) == 1 && address.mentions(column) &&
         std::abs(address.coefficient(column)) != 1;
}

bool runs_along(const Region& region, const Access& access, size_t axis) {
  return is_turned(access.address, region.axes[axis].variable, region.axes.back().variable) &&
         region.lookups_in(access).empty();
}

int64_t shared_bytes(const Region& region, int vector) {
  const size_t axis = *turned_axis(region);
  std::vector<const Access*> turned = region.accesses();
  std::erase_if(turned, [&](const Access* access) { return !runs_along(region, *access, axis); });
  return int64_t{point_bytes(region, turned)} * side_for(vector) * side_for(vector);
}

std::optional<std::string> decline(const Region& region, const Target& target) {
  if (!region.reduced_sets().empty()) return "it has a reduction or a scan";
  const std::optional<size_t> axis = turned_axis(region);
  if (!axis) return "its tensors agree on the fastest axis";
  if (std::min(region.axes[*axis].extent.constant(), region.axes.back().extent.constant()) <
      kShortestSide) {
    return text("one of its two fastest axes is shorter than {}", kShortestSide);
  }
  if (shared_bytes(region, choose_vector(region, region.fastest_axis(), {})) >
      target.shared_bytes / 2) {
    return "too many of its tensors would go through shared memory";
  }
  return std::nullopt;
}

Choice choose(const Region& region, const Target& target, const Pins& pins) {
  const int vector = choose_vector(region, region.fastest_axis(), pins.vector);
  const int vectors = side_for(vector) * lanes_for(vector);
  const int threads = pins.threads  ? thread_count(*pins.threads)
                      : pins.unroll ? vectors / *pins.unroll
                                    : kThreads;
  const int unroll = pins.unroll.value_or(vectors / threads);
  if (threads * unroll != vectors || threads < kWarpSize || threads > kMaxThreads) {
    fail(ErrorCode::Schedule,
         "schedule: a transpose with vector={} needs threads x unroll = {}; try threads={} "
         "unroll={}",
         vector, vectors, kThreads, vectors / kThreads);
  }
  if (shared_bytes(region, vector) > target.shared_bytes) {
    fail(ErrorCode::Schedule,
         "schedule: a transpose with vector={} needs {} bytes of shared memory, and {} has {}",
         vector, shared_bytes(region, vector), target.architecture, target.shared_bytes);
  }
  return {{Family::Transpose, pins.threads.value_or(BlockShape{threads, 1, 1}), vector, unroll},
          {vector}};
}

// The square as the turned tensors see it.
struct TurnedSquare {
  Layout layout;
  Substitution coordinates;  // of the tiling's tile axes
  Index shared_address;      // in terms of the tiling's tile axes
};

TurnedSquare turn(const Tiling& tiling, const Schedule& schedule) {
  const int vector = schedule.vector;
  const int lanes = lanes_for(vector);
  const int side = side_for(vector);
  const Index along = Index::counter("along", side);  // the turned axis
  const Index across = Index::counter("across", side);
  TurnedSquare square;
  square.layout.add_registers(along, vector);
  square.layout.add_threads(along, lanes);
  square.layout.add_threads(across, side / schedule.unroll);
  square.layout.add_registers(across, schedule.unroll);

  const std::vector<Index>& column_axes = tiling.spans[0].tile_axes;
  const Index& row = tiling.spans[1].tile_axes[0];
  const Index& lane = column_axes.back();
  square.coordinates = {{row, along}, {lane, across / vector}};
  if (vector > 1) square.coordinates.emplace_back(column_axes[0], across % vector);
  const Index column = vector > 1 ? lane * vector + column_axes[0] : lane;
  // Each group of lines is rotated by one more vector, so the lanes that walk across the lines
  // meet different banks.
  square.shared_address = column * side + (row / vector + lane) % lanes * vector + row % vector;
  return square;
}

void route_through_shared(Kernel& kernel, const Tiling& tiling, const TurnedSquare& square) {
  add_detours(kernel, [&](const Copy& copy) -> std::optional<Detour> {
    if (!is_turned(copy.address, tiling.spans[1].tile_axes[0], tiling.spans[0].tile_axes[0])) {
      return std::nullopt;
    }
    return Detour{square.layout, substitute(copy.address, square.coordinates),
                  substitute(copy.guard, square.coordinates),
                  substitute(square.shared_address, square.coordinates), square.shared_address};
  });
}

Kernel program(const Region& region, const Schedule& schedule) {
  const AxisSet columns = region.fastest_axis();
  const AxisSet rows = axis_bit(*turned_axis(region));
  const int side = side_for(schedule.vector);
  const Tiling tiling(
      region, {{columns, "col", {schedule.vector, lanes_for(schedule.vector)}, Walk::Blocks},
               {rows, "row", {1, side / schedule.unroll, schedule.unroll}, Walk::Blocks},
               {region.all_axes() & ~columns & ~rows, "plane", {}, Walk::Blocks}});
  Kernel kernel = tile_program(region, tiling);
  route_through_shared(kernel, tiling, turn(tiling, schedule));
  return kernel;
}

}  // namespace

// It is found from unit strides alone, which canonical regions keep.
std::optional<size_t> turned_axis(const Region& region) {
  std::vector<const Access*> accesses = region.loads();
  for (const Store& store : region.stores) accesses.push_back(&store.access);
  for (size_t axis = std::max<size_t>(region.axes.size(), 1) - 1; axis-- > 0;) {
    const auto turned = [&](const Access* access) { return runs_along(region, *access, axis); };
    if (std::ranges::any_of(accesses, turned)) return axis;
  }
  return std::nullopt;
}

const FamilyRules kTransposeFamily = {decline, choose, program};

}  // namespace wf
