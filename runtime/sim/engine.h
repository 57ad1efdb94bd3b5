// The copy engine: its rules for tensor maps, loads and stores, and the bytes that they move.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runtime/device.h"
#include "runtime/sim/memory.h"

namespace wf::sim {

class Engine {
 public:
  struct Place {
    BufferId buffer;
    int64_t index;
  };

  // Refuses a tensor map that the driver would, whether or not a statement uses it.
  Engine(const Program& program, const Launch& launch, CheckedMemory& memory);

  // These return the bytes that the load counts. They move them at once: an access that could tell
  // is a race.
  int64_t load_run(const Site& load, Place to, Place from, int64_t count);
  // `rank` is that of the block whose shared memory it goes to.
  int64_t load_box(const Site& load, int rank, Place to, int map, std::span<const int64_t> origin);
  void store_box(const Site& store, Place from, int map, std::span<const int64_t> origin);

 private:
  struct Dimension {
    int64_t extent, stride, box;
  };
  struct BoundMap {
    Place first;
    std::vector<Dimension> dimensions;
    int64_t box_elements = 1;
    bool is_swizzled = false;
  };

  void check_map(const BoundMap& map, uintptr_t base) const;
  std::byte* access_box(const Site& site, Direction direction, int rank, Place place,
                        const BoundMap& map, std::span<const int64_t> origin);
  void copy_rows(const Site& site, Direction on_tensor, std::byte* box, const BoundMap& map,
                 std::span<const int64_t> origin);
  std::byte* access(const Site& load, Direction direction, Place place, int64_t count,
                    int alignment);
  int element_bytes(Place place) const { return program_.storage[place.buffer].element_bytes; }

  const Program& program_;
  CheckedMemory& memory_;
  std::vector<BoundMap> maps_;
};

}  // namespace wf::sim
