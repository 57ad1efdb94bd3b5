// How a region is laid over the GPU or the CPU, and the parts of that which a user may pin.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/kernel/cache_level.h"
#include "core/kernel/launch_kind.h"
#include "core/schedule/ring_keys.h"

namespace wf {

enum class Family { Pointwise, Transpose, Row, Column, RowColumn, General, Matmul };
enum class Resident { Registers, Shared, Reread };
// How rows that do not start at multiples of the vector get whole vectors (see vectors.h).
enum class Realign { None, Flat, Skew, Staged };
enum class Exchange { Barrier, Mbarrier };
using BlockShape = std::array<int, 3>;

constexpr int kMaxThreads = 1024;
constexpr int kMaxBlockDepth = 64;  // along z
constexpr int kMaxLanes = 32;       // of a vector on the CPU
constexpr int kMaxUnroll = 64;
constexpr int kMaxCluster = 8;
constexpr int kMaxGroup = 16;
constexpr int kMaxSplit = 65536;
constexpr int kMaxLookahead = 4096;

// What a block of a matrix product takes at once.
struct MatmulTile {
  int rows;
  int columns;
  int depth;
};
constexpr int kMaxTileSide = 256;

inline int thread_count(const BlockShape& shape) { return shape[0] * shape[1] * shape[2]; }

struct Schedule {
  Family family = Family::General;
  BlockShape threads = {128, 1, 1};  // one, on the CPU
  int vector = 1;                    // adjacent elements that a thread moves together
  int unroll = 1;                    // vectors that a thread holds at once
  // Each of these has a value if the family has a use for it.
  std::optional<Resident> resident;  // where a row waits between phases
  std::optional<int> cluster;        // blocks that share a row or a factor
  std::optional<int> group;          // results that a thread brings to one barrier
  std::optional<int> split;  // parts that another kernel folds; the code does not depend on it
  std::optional<MatmulTile> tile;
  RingKeys ring;
  std::optional<Realign> realign;
  std::optional<Exchange> exchange;  // what the blocks of a cluster wait on for each other's folds
  LaunchKind launch = LaunchKind::Ordinary;
  std::optional<int> lookahead;  // tiles whose loads are on their way to a cache
  std::optional<CacheLevel> lookahead_cache;
  std::optional<bool> ping_pong;  // whether the compute groups take a product's tiles in turn
};

struct Pins {
  std::optional<Family> family;
  std::optional<BlockShape> threads;
  std::optional<int> vector;
  std::optional<int> unroll;
  std::optional<Resident> resident;
  std::optional<int> cluster;
  std::optional<int> group;
  std::optional<int> split;
  std::optional<MatmulTile> tile;
  RingKeys ring;
  std::optional<Realign> realign;
  std::optional<Exchange> exchange;
  std::optional<LaunchKind> launch;
  std::optional<int> lookahead;
  std::optional<CacheLevel> lookahead_cache;
  std::optional<bool> ping_pong;
};

// A kernel's own pins take precedence over those for all. Kernels count from 0, in launch order.
struct PlanPins {
  Pins all;
  std::map<int, Pins> kernels;
  bool batch_invariant = false;  // pins the order of every float sum (see fixed_schedule.h)
};

struct ScheduleKey {
  std::string_view name;
  std::string_view help;
};
std::span<const ScheduleKey> schedule_keys();

// Throws for an unknown key or a value that no kernel could take.
void set_pin(Pins& pins, std::string_view key, std::string_view value);

std::string_view name_of(Family family);
std::string_view name_of(Resident resident);
std::string_view name_of(Realign realign);

// "unroll=2" and the like, for each pin.
std::vector<std::string> words_of(const Pins& pins);

// "family=row threads=128 vector=8 unroll=4 resident=registers". A block of several dimensions is
// "threads=32,4,1". A cluster, a split or a block of 1 is left out, as are the keys of rings that
// it lacks, a `lookahead` of 0 and the first values of `realign`, `exchange`, `launch`,
// `lookahead_cache` and `ping_pong`. Each value is one that `set_pin` reads.
std::string to_string(const Schedule& schedule);

}  // namespace wf
