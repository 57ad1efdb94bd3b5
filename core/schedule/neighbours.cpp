#include "core/schedule/neighbours.h"

#include "core/text.h"

namespace wf {
namespace {

using Neighbours = std::vector<PinWords>;

int half_of(int count) { return (count + 1) / 2; }

void add_scaled(Neighbours& all, const std::string& key, std::optional<int> count) {
  if (!count) return;
  all.push_back({{key, std::to_string(*count * 2)}});
  if (*count > 1) all.push_back({{key, std::to_string(half_of(*count))}});
}

std::string triple(int first, int second, int third) {
  return text("{},{},{}", first, second, third);
}

void add_blocks(Neighbours& all, const Schedule& schedule) {
  const auto [x, y, z] = schedule.threads;
  const std::string larger = y > 1 ? triple(x, y * 2, z) : triple(x * 2, y, z);
  const std::string smaller = y > 1 ? triple(x, half_of(y), z) : triple(half_of(x), y, z);
  all.push_back({{"threads", larger}});
  all.push_back({{"threads", smaller}});
  // The same tile over more threads or fewer, which is all that a row in registers may allow.
  all.push_back({{"threads", larger}, {"unroll", std::to_string(half_of(schedule.unroll))}});
  all.push_back({{"threads", smaller}, {"unroll", std::to_string(schedule.unroll * 2)}});
  if (y == 1) return;
  all.push_back({{"threads", triple(x * 2, half_of(y), z)}});
  all.push_back({{"threads", triple(half_of(x), y * 2, z)}});
}

void add_residents(Neighbours& all, Resident now) {
  for (const Resident other : {Resident::Registers, Resident::Shared, Resident::Reread}) {
    if (other != now) all.push_back({{"resident", std::string(name_of(other))}});
  }
}

void add_realignments(Neighbours& all, Realign now) {
  for (const Realign other : {Realign::None, Realign::Flat, Realign::Skew, Realign::Staged}) {
    if (other != now) all.push_back({{"realign", std::string(name_of(other))}});
  }
}

void add_rings(Neighbours& all, const RingKeys& ring) {
  if (ring.is_buffered()) all.push_back({{"buffering", "none"}});
  if (ring.buffering != Buffering::Pipelined) all.push_back({{"buffering", "pipelined"}});
  if (!ring.is_specialized()) all.push_back({{"buffering", "warp_specialized"}});
  if (!ring.stages) return;
  for (const int step : {1, -1}) all.push_back({{"stages", std::to_string(*ring.stages + step)}});
}

void add_tiles(Neighbours& all, MatmulTile tile) {
  const auto [rows, columns, depth] = tile;
  for (const std::string& sides :
       {triple(half_of(rows), columns, depth), triple(rows * 2, columns, depth),
        triple(rows, half_of(columns), depth), triple(rows, columns * 2, depth),
        triple(rows, columns, half_of(depth)), triple(rows, columns, depth * 2)}) {
    all.push_back({{"tile", sides}});
  }
}

}  // namespace

std::vector<PinWords> neighbours_of(const Schedule& schedule, const Target& target) {
  Neighbours all;
  if (schedule.tile) add_tiles(all, *schedule.tile);
  add_scaled(all, "unroll", schedule.unroll);
  add_scaled(all, "split", schedule.split);
  add_scaled(all, "group", schedule.group);
  if (!target.is_cpu()) {
    add_blocks(all, schedule);
    if (schedule.resident) add_residents(all, *schedule.resident);
    add_scaled(all, "cluster", schedule.cluster);
    add_rings(all, schedule.ring);
    if (schedule.family == Family::RowColumn && schedule.lookahead) {
      all.push_back({{"lookahead", schedule.lookahead == 0 ? "1" : "0"}});
    }
    if (schedule.lookahead_cache) {
      all.push_back(
          {{"lookahead_cache", schedule.lookahead_cache == CacheLevel::L1 ? "l2" : "l1"}});
    }
    if (schedule.ping_pong) all.push_back({{"ping_pong", *schedule.ping_pong ? "false" : "true"}});
    // Rows that are whole vectors as they lie have nothing to gain.
    if (schedule.realign && (schedule.realign != Realign::None || schedule.vector <= 2)) {
      add_realignments(all, *schedule.realign);
    }
  }
  add_scaled(all, "vector", schedule.vector);
  return all;
}

}  // namespace wf
