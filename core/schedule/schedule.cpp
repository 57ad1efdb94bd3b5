// Schedules as text: reading pins and printing them back.
#include "core/schedule/schedule.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <set>

#include "core/error.h"
#include "core/kernel/kernel.h"

namespace wf {
namespace {

constexpr std::array<std::string_view, 7> kFamilies = {"pointwise",  "transpose", "row",   "column",
                                                       "row_column", "general",   "matmul"};
constexpr std::array<std::string_view, 3> kResidents = {"registers", "shared", "reread"};
constexpr std::array<std::string_view, 4> kRealigns = {"none", "flat", "skew", "staged"};
constexpr std::array<std::string_view, 2> kExchanges = {"barrier", "mbarrier"};
constexpr std::array<std::string_view, 3> kLaunches = {"ordinary", "leading", "dependent"};
constexpr std::array<std::string_view, 2> kCacheLevels = {"l2", "l1"};
constexpr std::array<std::string_view, 3> kBufferings = {"none", "pipelined", "warp_specialized"};
constexpr std::array<std::string_view, 4> kLoads = {"plain", "cp_async", "bulk", "tma"};
constexpr std::array<std::string_view, 2> kTails = {"epilogue", "predicated"};
constexpr std::array<std::string_view, 2> kReleases = {"block_sync", "mbarrier"};
constexpr std::array<std::string_view, 3> kAxes = {"x", "y", "z"};
constexpr std::array<std::string_view, 2> kBooleans = {"false", "true"};
constexpr int kMaxPersistentBlocks = 1 << 20;

constexpr std::array kKeys = {
    ScheduleKey{
        "family",
        "The kind of kernel: pointwise, transpose, row, column, row_column, matmul or general."},
    ScheduleKey{"threads", "Threads in a block, as a count or x,y,z: whole warps, at most 1024."},
    ScheduleKey{"vector",
                "Adjacent elements that a thread moves together: 1, 2, 4, 8, 16, or on cpu 32."},
    ScheduleKey{"unroll", "Vectors that a thread holds at once: 1 to 64."},
    ScheduleKey{"resident", "Where a row waits between phases: registers, shared or reread."},
    ScheduleKey{"cluster", "Blocks that share a row or a factor: 1 to 8, from sm_90 on."},
    ScheduleKey{"group", "Results that a thread reduces together under one barrier: 1 to 16."},
    ScheduleKey{"split",
                "Parts that a reduction is cut into, for a second kernel to fold: 1 to 65536."},
    ScheduleKey{"tile", "The rows, columns and depth of a matrix product's tile, as in 96,128,64."},
    ScheduleKey{"buffering", "How loads run ahead of a loop: none, pipelined or warp_specialized."},
    ScheduleKey{"load", "How a ring is filled: plain, cp_async, or from sm_90 on bulk or tma."},
    ScheduleKey{"stages", "Slots in a ring: 2 to 32."},
    ScheduleKey{"prefetch",
                "Steps that loads run ahead: below stages, and from there if negative."},
    ScheduleKey{"cache_in_registers",
                "Whether a slot is copied to registers and freed at once: true or false."},
    ScheduleKey{"tail", "How a pipelined loop ends: epilogue or predicated."},
    ScheduleKey{"slot_release",
                "How a pipelined loop frees a bulk or tma slot: block_sync or mbarrier."},
    ScheduleKey{"issuers", "The warps that issue bulk or tma loads, which are dealt out in turn."},
    ScheduleKey{"specialize_on",
                "The axis along which a block grows by its async group: x, y or z."},
    ScheduleKey{"registers", "Registers for each async and each compute thread, as in 40,232."},
    ScheduleKey{"compute_groups",
                "Parts of the compute threads that take rows of their own: 1 or 2."},
    ScheduleKey{"blocks", "The most blocks of a buffered kernel, which then loop over the tiles."},
    ScheduleKey{"realign", "How rows of odd width get whole vectors: none, flat, skew or staged."},
    ScheduleKey{"exchange",
                "What the blocks of a cluster wait on for a fold: barrier or mbarrier."},
    ScheduleKey{"launch", "How a kernel overlaps its neighbours: ordinary, leading or dependent."},
    ScheduleKey{"lookahead", "Steps, or else blocks, that loads are prefetched ahead: 0 to 4096."},
    ScheduleKey{"lookahead_cache", "The cache that loads are prefetched into: l2 or l1."},
    ScheduleKey{"ping_pong",
                "Whether two compute groups take a product's tiles in turn: true or false."},
};

[[noreturn]] void refuse(std::string_view key, std::string_view value, std::string_view rule) {
  fail(ErrorCode::Schedule, "schedule: {}={} is not valid: {}", key, quote(value), rule);
}

template <typename Enum>
Enum read_choice(std::string_view key, std::string_view value,
                 std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, value);
  if (found == names.end()) refuse(key, value, "choose from " + join(names, ", ", std::identity()));
  return static_cast<Enum>(found - names.begin());
}

// Whole numbers between commas. Empty if anything else is there, or one is out of range.
std::vector<int> read_numbers(std::string_view value, int least, int most) {
  std::vector<int> numbers;
  for (size_t start = 0; start <= value.size();) {
    const size_t comma = std::min(value.find(',', start), value.size());
    std::string_view digits = value.substr(start, comma - start);
    while (digits.starts_with(' ')) digits.remove_prefix(1);
    int& number = numbers.emplace_back();
    const char* end = std::to_address(digits.end());
    const auto [stop, error] = std::from_chars(std::to_address(digits.begin()), end, number);
    if (stop != end || error != std::errc() || number < least || number > most) return {};
    start = comma + 1;
  }
  return numbers;
}

int read_count(std::string_view key, std::string_view value, int least, int most) {
  const std::vector<int> numbers = read_numbers(value, least, most);
  if (numbers.size() != 1) refuse(key, value, text("give a count from {} to {}", least, most));
  return numbers[0];
}

int read_vector(std::string_view value) {
  const std::vector<int> numbers = read_numbers(value, 1, kMaxLanes);
  if (numbers.size() != 1 || !std::has_single_bit(static_cast<unsigned>(numbers[0]))) {
    refuse("vector", value, "choose from 1, 2, 4, 8, 16, 32");
  }
  return numbers[0];
}

BlockShape read_threads(std::string_view value) {
  const std::vector<int> extents = read_numbers(value, 1, kMaxThreads);
  BlockShape shape = {1, 1, 1};
  if (extents.size() <= shape.size()) std::ranges::copy(extents, shape.begin());
  const int count = thread_count(shape);
  if (count > kMaxThreads || count % kWarpSize != 0) {
    refuse("threads", value,
           text("give a count or x,y,z that makes a multiple of {}, at most {}; try 128", kWarpSize,
                kMaxThreads));
  }
  if (shape[2] > kMaxBlockDepth) refuse("threads", value, text("z is at most {}", kMaxBlockDepth));
  return shape;
}

MatmulTile read_tile(std::string_view value) {
  const std::vector<int> sides = read_numbers(value, 1, kMaxTileSide);
  if (sides.size() != 3) {
    refuse("tile", value, text("give rows,columns,depth, each from 1 to {}", kMaxTileSide));
  }
  return {sides[0], sides[1], sides[2]};
}

std::vector<int> read_issuers(std::string_view value) {
  std::vector<int> warps = read_numbers(value, 0, kMaxThreads / kWarpSize - 1);
  if (warps.empty() || std::set(warps.begin(), warps.end()).size() != warps.size()) {
    refuse("issuers", value, "give different warps from 0 to 31, as in 0 or 1,3");
  }
  return warps;
}

RegisterCounts read_registers(std::string_view value) {
  const std::vector<int> counts = read_numbers(value, kFewestRegisters, kMostRegisters);
  if (counts.size() != 2 || counts[0] % kRegisterStep != 0 || counts[1] % kRegisterStep != 0) {
    refuse("registers", value,
           text("give async,compute, each a multiple of {} from {} to {}; try 40,232",
                kRegisterStep, kFewestRegisters, kMostRegisters));
  }
  return {counts[0], counts[1]};
}

// Returns whether the key is one of theirs.
bool set_ring_pin(RingKeys& pins, std::string_view key, std::string_view value) {
  if (key == "buffering") {
    pins.buffering = read_choice<Buffering>(key, value, kBufferings);
  } else if (key == "load") {
    pins.load = read_choice<LoadKind>(key, value, kLoads);
  } else if (key == "stages") {
    pins.stages = read_count(key, value, kFewestStages, kMaxStages);
  } else if (key == "prefetch") {
    pins.prefetch = read_count(key, value, -kMaxStages, kMaxStages - 1);
  } else if (key == "cache_in_registers") {
    pins.cache_in_registers = read_choice<bool>(key, value, kBooleans);
  } else if (key == "tail") {
    pins.tail = read_choice<Tail>(key, value, kTails);
  } else if (key == "slot_release") {
    pins.slot_release = read_choice<SlotRelease>(key, value, kReleases);
  } else if (key == "issuers") {
    pins.issuers = read_issuers(value);
  } else if (key == "specialize_on") {
    pins.specialize_on = read_choice<ThreadAxis>(key, value, kAxes);
  } else if (key == "registers") {
    pins.registers = read_registers(value);
  } else if (key == "compute_groups") {
    pins.compute_groups = read_count(key, value, 1, kMaxComputeGroups);
  } else if (key == "blocks") {
    pins.blocks = read_count(key, value, 1, kMaxPersistentBlocks);
  } else {
    return false;
  }
  return true;
}

std::string text_of(int number) { return std::to_string(number); }
std::string text_of(const std::vector<int>& numbers) {
  return join(numbers, ",", [](int number) { return text_of(number); });
}
std::string text_of(RegisterCounts counts) { return text("{},{}", counts.async, counts.compute); }
std::string text_of(MatmulTile tile) {
  return text("{},{},{}", tile.rows, tile.columns, tile.depth);
}
std::string text_of(const BlockShape& threads) {
  const auto [x, y, z] = threads;
  return y * z == 1 ? text_of(x) : text("{},{},{}", x, y, z);
}
std::string_view text_of(Family value) { return name_of(value); }
std::string_view text_of(Resident value) { return name_of(value); }
std::string_view text_of(Realign value) { return name_of(value); }
std::string_view text_of(Exchange value) { return kExchanges[static_cast<size_t>(value)]; }
std::string_view text_of(LaunchKind value) { return kLaunches[static_cast<size_t>(value)]; }
std::string_view text_of(CacheLevel value) { return kCacheLevels[static_cast<size_t>(value)]; }
std::string_view text_of(bool value) { return kBooleans[value ? 1 : 0]; }
std::string_view text_of(Buffering value) { return kBufferings[static_cast<size_t>(value)]; }
std::string_view text_of(LoadKind value) { return kLoads[static_cast<size_t>(value)]; }
std::string_view text_of(Tail value) { return kTails[static_cast<size_t>(value)]; }
std::string_view text_of(SlotRelease value) { return kReleases[static_cast<size_t>(value)]; }
std::string_view text_of(ThreadAxis value) { return kAxes[static_cast<size_t>(value)]; }

}  // namespace

std::span<const ScheduleKey> schedule_keys() { return kKeys; }

void set_pin(Pins& pins, std::string_view key, std::string_view value) {
  if (key == "family") {
    pins.family = read_choice<Family>(key, value, kFamilies);
  } else if (key == "threads") {
    pins.threads = read_threads(value);
  } else if (key == "vector") {
    pins.vector = read_vector(value);
  } else if (key == "unroll") {
    pins.unroll = read_count(key, value, 1, kMaxUnroll);
  } else if (key == "cluster") {
    pins.cluster = read_count(key, value, 1, kMaxCluster);
  } else if (key == "group") {
    pins.group = read_count(key, value, 1, kMaxGroup);
  } else if (key == "split") {
    pins.split = read_count(key, value, 1, kMaxSplit);
  } else if (key == "tile") {
    pins.tile = read_tile(value);
  } else if (key == "resident") {
    pins.resident = read_choice<Resident>(key, value, kResidents);
  } else if (key == "realign") {
    pins.realign = read_choice<Realign>(key, value, kRealigns);
  } else if (key == "exchange") {
    pins.exchange = read_choice<Exchange>(key, value, kExchanges);
  } else if (key == "launch") {
    pins.launch = read_choice<LaunchKind>(key, value, kLaunches);
  } else if (key == "lookahead") {
    pins.lookahead = read_count(key, value, 0, kMaxLookahead);
  } else if (key == "lookahead_cache") {
    pins.lookahead_cache = read_choice<CacheLevel>(key, value, kCacheLevels);
  } else if (key == "ping_pong") {
    pins.ping_pong = read_choice<bool>(key, value, kBooleans);
  } else if (!set_ring_pin(pins.ring, key, value)) {
    fail(ErrorCode::Schedule, "schedule: {} is not one of the keys {}", quote(key),
         join(kKeys, ", ", [](const ScheduleKey& known) { return known.name; }));
  }
}

std::string_view name_of(Family family) { return kFamilies[static_cast<size_t>(family)]; }

std::string_view name_of(Resident resident) { return kResidents[static_cast<size_t>(resident)]; }

std::string_view name_of(Realign realign) { return kRealigns[static_cast<size_t>(realign)]; }

// The binding stops compiling when a field is added, so that none is left out.
std::vector<std::string> words_of(const Pins& pins) {
  const auto& [family, threads, vector, unroll, resident, cluster, group, split, tile, ring,
               realign, exchange, launch, lookahead, lookahead_cache, ping_pong] = pins;
  std::vector<std::string> words;
  const auto add = [&](std::string_view key, const auto& value) {
    if (value) words.push_back(text("{}={}", key, text_of(*value)));
  };
  add("family", family);
  add("threads", threads);
  add("vector", vector);
  add("unroll", unroll);
  add("resident", resident);
  add("cluster", cluster);
  add("group", group);
  add("split", split);
  add("tile", tile);
  for_each_ring_key(add, ring);
  add("realign", realign);
  add("exchange", exchange);
  add("launch", launch);
  add("lookahead", lookahead);
  add("lookahead_cache", lookahead_cache);
  add("ping_pong", ping_pong);
  return words;
}

std::string to_string(const Schedule& schedule) {
  const auto& [family, threads, vector, unroll, resident, cluster, group, split, tile, ring,
               realign, exchange, launch, lookahead, lookahead_cache, ping_pong] = schedule;
  const auto above_one = [](std::optional<int> count) { return count > 1 ? count : std::nullopt; };
  const auto unless_first = []<typename Enum>(std::optional<Enum> choice) {
    return choice == Enum{} ? std::nullopt : choice;
  };
  const auto block = thread_count(threads) > 1 ? std::optional(threads) : std::nullopt;
  const Pins pins{family,
                  block,
                  vector,
                  unroll,
                  resident,
                  above_one(cluster),
                  group,
                  above_one(split),
                  tile,
                  ring,
                  unless_first(realign),
                  unless_first(exchange),
                  unless_first(std::optional(launch)),
                  unless_first(lookahead),
                  unless_first(lookahead_cache),
                  unless_first(ping_pong)};
  return join(words_of(pins), " ", std::identity());
}

}  // namespace wf
