#include "core/kernel/kernel.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "core/error.h"
#include "core/match.h"

namespace wf {
namespace {

template <typename Result, typename AnyStatement>
std::vector<Result*> blocks_of(AnyStatement& statement) {
  if (auto* loop = std::get_if<For>(&statement.kind())) return {&loop->body};
  if (auto* branch = std::get_if<If>(&statement.kind())) return {&branch->then, &branch->otherwise};
  if (auto* elect = std::get_if<Elect>(&statement.kind())) return {&elect->body};
  if (auto* roles = std::get_if<Roles>(&statement.kind())) return {&roles->async, &roles->compute};
  return {};
}

using Buffers = std::vector<BufferId>;

Buffers with_tiles(Buffers buffers, const std::vector<Binding>& bindings) {
  for (const Binding& binding : bindings) buffers.push_back(binding.tile);
  return buffers;
}

Buffers with_factors(Buffers totals, BufferId a, BufferId b) {
  totals.insert(totals.end(), {a, b});
  return totals;
}

Buffers tiles_of(const Map& map) {
  Buffers tiles = {map.tile};
  for (const Let& let : map.body) {
    if (const auto* element = std::get_if<TileElement>(&let.value)) tiles.push_back(element->tile);
  }
  return with_tiles(std::move(tiles), map.bindings);
}

Buffers tiles_of(const Reduce& reduce) {
  Buffers tiles;
  for (const Fold& fold : reduce.folds) tiles.insert(tiles.end(), {fold.from, fold.to});
  return tiles;
}

}  // namespace

int Kernel::global_count() const {
  return static_cast<int>(std::ranges::count(buffers, Space::Global, &Buffer::space));
}

int64_t Kernel::spare_shared_bytes(int padding) const {
  int64_t spare = most_shared_bytes;
  for (const Buffer& buffer : buffers) {
    if (buffer.space == Space::Shared) spare -= buffer.bytes() + padding;
  }
  return spare;
}

bool Kernel::writes(BufferId global) const {
  bool written = false;
  for_each_statement(body, [&](const Statement& statement) {
    if (const auto* copy = std::get_if<Copy>(&statement.kind())) written |= copy->to == global;
    if (const auto* move = std::get_if<Move>(&statement.kind())) written |= move->to == global;
    if (const auto* store = std::get_if<TensorStore>(&statement.kind()))
      written |= tensor_maps[store->map].tensor == global;
  });
  return written;
}

BufferId Kernel::add_buffer(Buffer buffer) {
  const auto id = static_cast<BufferId>(buffers.size());
  buffer.name += std::to_string(id);
  buffers.push_back(std::move(buffer));
  return id;
}

BufferId Kernel::add_tile(std::string name, DType dtype, Layout layout) {
  const int64_t size = layout.count(Unit::Register);
  return add_buffer({.name = std::move(name),
                     .dtype = dtype,
                     .size = size,
                     .alignment = size_of(dtype),
                     .layout = std::move(layout)});
}

// It may be accessed in vectors of any width: storage is assigned later, to suit the accesses.
BufferId Kernel::add_shared(std::string name, DType dtype, int64_t size, Sharing sharing) {
  return add_buffer({.name = std::move(name),
                     .dtype = dtype,
                     .space = Space::Shared,
                     .size = size,
                     .alignment = kMaxAccessBytes,
                     .sharing = sharing});
}

BufferId Kernel::add_mbarriers(std::string name, int count) {
  return add_shared(std::move(name), DType::I64, count, Sharing::Mbarriers);
}

// With 2^bits >= divisor, the multiplier's excess over 2^shift / divisor is below 1, so it adds
// less than 1 / divisor to any quotient of a 31-bit number.
uint64_t reciprocal(int64_t divisor) {
  if (divisor < 1 || divisor > std::numeric_limits<int32_t>::max()) {
    fail(ErrorCode::Internal, "kernel: the divisor {} has no 32-bit reciprocal", divisor);
  }
  const auto d = static_cast<uint64_t>(divisor);
  const uint64_t shift = 31 + std::bit_width(d - 1);
  const uint64_t multiplier = ((uint64_t{1} << shift) + d - 1) / d;
  return shift << 32 | multiplier;
}

std::vector<Index> numbers_of(const TensorMap& map) {
  std::vector<Index> numbers = {map.offset};
  for (const TensorMap::Dimension& dimension : map.dimensions) {
    numbers.insert(numbers.end(), {dimension.extent, dimension.stride});
  }
  return numbers;
}

Digit digit_of(const Kernel& kernel, const Prefix& prefix) {
  const Layout& total = kernel.buffers[prefix.total].layout;
  const Layout along =
      kernel.buffers[prefix.to].layout.keep([&](const Digit& digit) { return !total.has(digit); });
  if (along.digits.size() != 1) {
    fail(ErrorCode::Internal, "kernel {}: a prefix runs along {}", kernel.name, to_string(along));
  }
  return along.digits[0];
}

std::vector<Block*> inner_blocks(Statement& statement) { return blocks_of<Block>(statement); }

std::vector<const Block*> inner_blocks(const Statement& statement) {
  return blocks_of<const Block>(statement);
}

BufferId tile_of(const Kernel& kernel, const Copy& copy) {
  return kernel.buffers[copy.to].space == Space::Registers ? copy.to : copy.from;
}

std::vector<BufferId> buffers_of(const Statement& statement) {
  return match(
      statement.kind(),
      [](const Copy& copy) { return with_tiles({copy.from, copy.to}, copy.bindings); },
      [](const Map& map) { return tiles_of(map); },
      [](const Reduce& reduce) { return tiles_of(reduce); },
      [](const Prefix& prefix) { return Buffers{prefix.from, prefix.to, prefix.total}; },
      [](const Mma& mma) { return Buffers{mma.a, mma.b, mma.total}; },
      [](const Let& let) {
        const auto* read = std::get_if<Read>(&let.value);
        return read == nullptr ? Buffers{} : Buffers{read->buffer};
      },
      [](const Write& write) { return Buffers{write.buffer}; },
      [](const Move& move) {
        return move.counts_on ? Buffers{move.from, move.to, move.counts_on->buffer}
                              : Buffers{move.from, move.to};
      },
      [](const Clear& clear) { return Buffers{clear.buffer}; },
      [](const Prefetch& prefetch) { return Buffers{prefetch.buffer}; },
      [](const KeepPacked& keep) { return Buffers{keep.buffer}; },
      [](const AsyncMove& move) { return Buffers{move.from, move.to}; },
      [](const BulkMove& move) { return Buffers{move.from, move.to, move.mbarrier.buffer}; },
      [](const TensorMove& move) { return Buffers{move.to, move.mbarrier.buffer}; },
      [](const TensorStore& store) { return Buffers{store.from}; },
      [](const SharedMma& mma) { return with_factors(mma.totals, mma.a, mma.b); },
      [](const GroupMma& mma) { return with_factors(mma.totals, mma.a.buffer, mma.b.buffer); },
      [](const WarpMma& mma) { return Buffers{mma.total, mma.a, mma.b}; },
      [](const FenceMmas& fence) { return fence.totals; },
      [](const AwaitMmas& await) { return await.totals; },
      [](const FragmentMove& move) { return Buffers{move.from, move.to}; },
      [](const auto& other) {
        if constexpr (requires { other.mbarrier; }) return Buffers{other.mbarrier.buffer};
        return Buffers{};
      });
}

void for_each_statement(const Block& block, const std::function<void(const Statement&)>& visit) {
  for (const Statement& statement : block) {
    visit(statement);
    for (const Block* inner : inner_blocks(statement)) for_each_statement(*inner, visit);
  }
}

bool any_statement(const Block& block, const std::function<bool(const Statement&)>& holds) {
  bool found = false;
  for_each_statement(block, [&](const Statement& statement) { found = found || holds(statement); });
  return found;
}

LocalId first_free_local(const Block& block) {
  LocalId free = 0;
  for_each_statement(block, [&](const Statement& statement) {
    if (const auto* let = std::get_if<Let>(&statement.kind()))
      free = std::max(free, let->local + 1);
  });
  return free;
}

}  // namespace wf
