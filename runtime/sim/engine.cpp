#include "runtime/sim/engine.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/text.h"

namespace wf::sim {
namespace {

// The limits of cuTensorMapEncodeTiled.
constexpr int64_t kMaxExtent = int64_t{1} << 32;
constexpr int64_t kStrideLimit = int64_t{1} << 40;  // bytes

}  // namespace

Engine::Engine(const Program& program, const Launch& launch, CheckedMemory& memory)
    : program_(program), memory_(memory) {
  size_t position = program.first_map_argument;
  const auto next = [&] { return static_cast<int64_t>(launch.arguments[position++]); };
  for (const TensorMap& declared : program.kernel->tensor_maps) {
    BoundMap map{{declared.tensor, next()}};
    for (const TensorMap::Dimension& dimension : declared.dimensions) {
      map.dimensions.push_back({next(), next(), dimension.box});
    }
    map.is_swizzled = declared.is_swizzled;
    check_map(map, launch.arguments[declared.tensor]);
    for (const Dimension& dimension : map.dimensions) map.box_elements *= dimension.box;
    maps_.push_back(std::move(map));
  }
}

void Engine::check_map(const BoundMap& map, uintptr_t base) const {
  const auto refuse = [&](const std::string& problem) {
    fault(program_, text("bad tensor map: map{} {}", maps_.size(), problem));
  };
  const int bytes = element_bytes(map.first);
  if (map.dimensions.empty() || map.dimensions.size() > kMaxTensorMapRank) {
    refuse(text("has {} dimensions, not 1 to {}", map.dimensions.size(), kMaxTensorMapRank));
  }
  if (const uintptr_t past = (base + map.first.index * bytes) % kBulkAlignment; past != 0) {
    refuse(text("begins {} bytes past a multiple of {}", past, kBulkAlignment));
  }
  for (size_t i = 0; i < map.dimensions.size(); ++i) {
    const auto [extent, stride, box] = map.dimensions[i];
    if (extent < 1 || extent > kMaxExtent)
      refuse(text("has an extent of {}, not 1 to 2^32", extent));
    if (box < 1 || box > kMaxBoxEdge) {
      refuse(text("has a box edge of {}, not 1 to {}", box, kMaxBoxEdge));
    }
    if (i == 0) {
      if (stride != 1) refuse(text("has a first stride of {}, not 1", stride));
      if (box * bytes % kBulkAlignment != 0) {
        refuse(text("has a first edge of {} bytes, not a multiple of {}", box * bytes,
                    kBulkAlignment));
      }
      if (map.is_swizzled && box * bytes != kLineBytes) {
        refuse(text("is swizzled, with a first edge of {} bytes, not {}", box * bytes, kLineBytes));
      }
    } else if (stride < 1 || stride >= kStrideLimit / bytes ||
               stride * bytes % kBulkAlignment != 0) {
      refuse(text("has a stride of {} elements, not a positive multiple of {} bytes below 2^40",
                  stride, kBulkAlignment));
    }
  }
}

std::byte* Engine::access(const Site& load, Direction direction, Place place, int64_t count,
                          int alignment) {
  const Storage& storage = program_.storage[place.buffer];
  if (count > program_.kernel->shared_bytes) {
    fault(program_, load,
          text("out of bounds: loads {} elements, but the block has {} shared bytes", count,
               program_.kernel->shared_bytes));
  }
  return memory_.access(
      place.buffer, {load, direction, storage, place.index, static_cast<int>(count)}, alignment);
}

int64_t Engine::load_run(const Site& load, Place to, Place from, int64_t count) {
  const int bytes = element_bytes(to);
  if (count < 1 || count % (kBulkAlignment / bytes) != 0) {
    fault(program_, load,
          text("misaligned: {} elements are not a positive multiple of {} bytes", count,
               kBulkAlignment));
  }
  const std::byte* source = access(load, Direction::Read, from, count, kBulkAlignment);
  std::memcpy(access(load, Direction::Write, to, count, kBulkAlignment), source, count * bytes);
  return count * bytes;
}

std::byte* Engine::access_box(const Site& site, Direction direction, int rank, Place place,
                              const BoundMap& map, std::span<const int64_t> origin) {
  const int bytes = element_bytes(place);
  if (origin.size() != map.dimensions.size() || std::ranges::any_of(origin, [](int64_t at) {
        return at < 0 || !std::in_range<int32_t>(at);
      })) {
    fault(program_, site,
          text("out of bounds: the origin ({}) is not {} coordinates in [0, 2^31)",
               join(origin, ", ", [](int64_t at) { return std::to_string(at); }),
               map.dimensions.size()));
  }
  if (origin[0] * bytes % kBulkAlignment != 0) {
    fault(program_, site,
          text("misaligned: the box begins {} bytes into a row, which is not a multiple of {}",
               origin[0] * bytes, kBulkAlignment));
  }
  const Request request{
      site, direction, program_.storage[place.buffer], place.index,
      static_cast<int>(std::min(map.box_elements, program_.kernel->shared_bytes + 1))};
  memory_.check_peer(rank, request);
  return memory_.access_shared(rank, request, map.is_swizzled ? kSwizzleBytes : kBoxAlignment);
}

// Between the tensor and a box, for the elements that lie within the extents.
void Engine::copy_rows(const Site& site, Direction on_tensor, std::byte* box, const BoundMap& map,
                       std::span<const int64_t> origin) {
  const int bytes = element_bytes(map.first);
  const int64_t edge = map.dimensions[0].box;
  const int64_t count = std::min(edge, map.dimensions[0].extent - origin[0]);
  for (int64_t row = 0; count > 0 && row < map.box_elements / edge; ++row) {
    Place place{map.first.buffer, map.first.index + origin[0]};
    bool inside = true;
    int64_t rest = row;
    for (size_t i = 1; inside && i < origin.size(); ++i) {
      const Dimension& dimension = map.dimensions[i];
      const int64_t coordinate = origin[i] + rest % dimension.box;
      rest /= dimension.box;
      inside = coordinate < dimension.extent;
      if (inside) place.index += coordinate * dimension.stride;
    }
    if (!inside) continue;
    std::byte* tensor = access(site, on_tensor, place, count, kBulkAlignment);
    for (int64_t done = 0; done < count * bytes; done += kBulkAlignment) {
      const int64_t offset = row * edge * bytes + done;
      std::byte* piece = box + (map.is_swizzled ? swizzled(offset) : offset);
      const int64_t length = std::min<int64_t>(kBulkAlignment, count * bytes - done);
      if (on_tensor == Direction::Read) {
        std::memcpy(piece, tensor + done, length);
      } else {
        std::memcpy(tensor + done, piece, length);
      }
    }
  }
}

int64_t Engine::load_box(const Site& load, int rank, Place to, int map_number,
                         std::span<const int64_t> origin) {
  const BoundMap& map = maps_.at(map_number);
  const int64_t bytes = map.box_elements * element_bytes(to);
  std::byte* box = access_box(load, Direction::Write, rank, to, map, origin);
  std::memset(box, 0, bytes);
  copy_rows(load, Direction::Read, box, map, origin);
  return bytes;
}

void Engine::store_box(const Site& store, Place from, int map_number,
                       std::span<const int64_t> origin) {
  const BoundMap& map = maps_.at(map_number);
  const int rank = store.block % program_.kernel->cluster;
  copy_rows(store, Direction::Write, access_box(store, Direction::Read, rank, from, map, origin),
            map, origin);
}

}  // namespace wf::sim
