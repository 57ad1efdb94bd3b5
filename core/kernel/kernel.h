// The kernel IR, at two levels.
//
// Families emit loops and tile statements, which the whole block executes together. Lowering turns
// them into thread statements, which are all that printers and `sim` see.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/kernel/async.h"
#include "core/kernel/buffer.h"
#include "core/kernel/buffering.h"
#include "core/kernel/cache_level.h"
#include "core/kernel/launch_kind.h"
#include "core/kernel/tensor_cores.h"
#include "core/region/expression.h"

namespace wf {

using LocalId = int;  // unique in a kernel, and visible to the end of the block that defines it

// Tile level: the element of a register tile that corresponds to the one being computed.
struct TileElement {
  BufferId tile;
};

// Thread level: an element of a register buffer. Only unrolled loops' variables may index it.
struct Read {
  BufferId buffer;
  Index index;
};

// Thread level: `value` as the lane numbered (own lane ^ mask) has it. The whole warp takes part.
struct Shuffle {
  LocalId value;
  int mask;
};

using Expression =
    std::variant<Literal, ScalarArgument, Test, IndexValue, Apply, TileElement, Read, Shuffle>;

struct Let {
  LocalId local;
  DType dtype;
  Expression value;
};

struct Statement;
using Block = std::vector<Statement>;

// Both levels ---------------------------------------------------------------------------------

struct For {
  Index variable;         // counts from 0
  Index extent;           // below 1, the body does not run
  bool unrolled = false;  // needs a constant extent
  Block body;
  std::optional<RingPlan> ring;  // at the tile level, for the streamed copies directly in its body
};

// If it holds a tile statement, the threads that share the tile all take the same branch.
struct If {
  Guard guard;
  Block then;
  Block otherwise;
};

struct LetIndex {
  Index variable;
  Index value;
};

// Waits for every thread of the block or of the cluster, and orders their accesses to memory. That
// of a compute group does not reach the thread level: it becomes a NamedBarrier.
struct Barrier {
  enum class Scope { Group, Block, Cluster };
  Scope scope = Scope::Block;
};

// Half of a cluster barrier that orders no memory. A thread that has passed the Wait knows that all
// have passed the Arrive, and so that every block has started. No cluster barrier may lie between.
struct Rendezvous {
  enum class Half { Arrive, Wait };
  Half half;
};

// A distance in elements. Its factors stay apart, since their product may not fit an index.
struct Lookahead {
  Index stride;
  int64_t count;
};

// Tile level ----------------------------------------------------------------------------------

// For one statement, `variable` has at each element the value that an int64 register tile has
// there. The tile has some of the statement's digits, and its values lie in the variable's range.
struct Binding {
  Index variable;
  BufferId tile;
};

// Moves a register tile to or from global or shared memory. `address` (in elements) and `guard`
// are in terms of the tile's axes or digits. Where the guard fails, no memory is touched and a load
// gives 0. Of a tile that lacks the cluster's digit, rank 0 alone stores to global memory.
// A streamed copy may instead move a window to `address` in a SharedMatrix.
struct Copy {
  BufferId to;
  BufferId from;
  Index address;
  Guard guard;
  std::vector<Binding> bindings;
  Combine combine = Combine::Replace;  // of a store to global memory
  bool to_cluster = false;            // of a store to shared memory: it goes to that of every block
  std::optional<Mbarrier> counts_on;  // of such a store, as in Move
  // Of a load from global memory without bindings: each step of the loop needs new elements, and
  // nothing in the kernel changes them before it.
  bool streams = false;
  // The same elements, if they form one, and it streams or stores the tensor cores' fragments.
  std::optional<Window> window;
  std::optional<Lookahead> lookahead;  // on a CPU, to the elements that a later tile will move
};

// Computes each element of `tile` as the last local of `body`. Tiles that it reads have some of
// its digits, and are broadcast along the rest. They may also have a digit that is the variable of
// an unrolled loop around it.
struct Map {
  BufferId tile;
  std::vector<Let> body;
  std::vector<Binding> bindings;
};

// Folds `from` with `op` over the digits that `to` lacks.
struct Fold {
  BufferId to;
  BufferId from;
  Op op;
};

// Independent folds, which share their barriers.
struct Reduce {
  std::vector<Fold> folds;
};

// Folds `from` with `op` along the one digit that `total` lacks. Each element of `to` gets the fold
// of those before it, and `total` that of them all. If `to` has the digit in warps or blocks,
// `from` may have it in registers.
struct Prefix {
  BufferId to;
  BufferId total;
  BufferId from;
  Op op;
};

// Adds the products of `a` and `b` to `total`, over the digits that it lacks. Each factor has some
// of its digits, and is broadcast along the rest. A product is not rounded before it is added.
struct Mma {
  BufferId total;
  BufferId a;
  BufferId b;
};

// Thread level (Let is one too) ---------------------------------------------------------------

// Names the least of the values, which lies in the variable's range.
struct LetLeast {
  Index variable;
  std::vector<Index> values;
};

// The int64 local must lie in the variable's range.
struct LetLookup {
  Index variable;
  LocalId value;
};

// variable = dividend / kernel.divisors[divisor], by its reciprocal. 0 <= dividend < 2^31.
struct LetQuotient {
  Index variable;
  Index dividend;
  int divisor;
};

// Sets an element of a register buffer.
struct Write {
  BufferId buffer;
  Index index;
  LocalId value;
};

// One access to global or shared memory, from or to a register buffer of the same dtype. It moves
// a power of two of bytes, at most kMaxAccessBytes, and both ends are aligned to that size.
struct Move {
  BufferId to;
  Index to_index;
  BufferId from;
  Index from_index;
  int count;                           // elements
  Combine combine = Combine::Replace;  // any other stores one element to global memory
  std::optional<Index> peer;  // the rank whose shared memory a store goes to, if not its own
  // Of a store of 4 bytes or more to a peer, which may be the block itself. It lands later, and its
  // bytes count towards that block's mbarrier. What came before it is in order once the phase ends.
  std::optional<Mbarrier> counts_on;
};

// Zeroes the registers that a Move of the same index and count would fill.
struct Clear {
  BufferId buffer;
  Index index;
  int count;
};

// Asks the cache for an element of global memory, and changes nothing. A CPU asks for the line that
// lies so far from it, which need not exist.
struct Prefetch {
  BufferId buffer;
  Index index;
  std::optional<Lookahead> lookahead;
};

// Changes nothing, but hides from the CUDA compiler that a register buffer is unchanged, so that it
// keeps the packed elements and not the wider values that were computed from them.
struct KeepPacked {
  BufferId buffer;
};

// Begins the life of a register buffer that has a `storage`, with no element written. It lasts to
// the end of the block, or until another buffer claims that storage.
struct Claim {
  BufferId buffer;
};

// Like a Barrier, for the `threads` that give the same id. It counts whole warps.
struct NamedBarrier {
  static constexpr Range kIds = {1, 15};  // 0 is the block's own
  Index id;
  int threads;
};

// One lane runs the body, the same each time. The whole warp must come here. From sm_90 on.
struct Elect {
  Block body;
};

// Sets the registers of each thread of a hardware warp group, all of which must come here. A count
// above the kernel's `launch_registers` waits until others have given up as many. sm_90a alone.
struct SetRegisters {
  int count;
};

// The kernel's last statement: each thread runs one of the blocks and ends. Unlike those of an If,
// the two make progress side by side, even within one warp.
struct Roles {
  Guard is_async;
  Block async;
  Block compute;
};

struct Statement
    : std::variant<For, Barrier, Rendezvous, Copy, Map, Reduce, Prefix, Mma, Let, If, LetIndex,
                   LetLeast, LetLookup, LetQuotient, Write, Move, Clear, Prefetch, KeepPacked,
                   Claim, NamedBarrier, Elect, SetRegisters, Roles, InitMbarrier, PublishMbarriers,
                   Arrive, ExpectBytes, AwaitPhase, AsyncMove, CommitMoves, AwaitMoves, ProxyFence,
                   BulkMove, TensorMove, TensorStore, CommitStores, AwaitStores, SharedMma,
                   GroupMma, FenceMmas, CommitMmas, AwaitMmas, FragmentMove, WarpMma, WarpBarrier> {
  using variant::variant;
  const variant& kind() const { return *this; }
  variant& kind() { return *this; }
};

// The parameters are, in order: the global buffers, `scalars`, `sizes`, `divisors` and
// `tensor_maps`.
struct Kernel {
  // Where the last tile hangs over the end of some axes.
  struct Edge {
    Guard inside;             // whether an element lies before the end
    std::vector<Index> axes;  // of the tile, each of which leads towards the end
  };

  std::string name;             // a C identifier
  std::vector<Buffer> buffers;  // the global ones first
  std::vector<DType> scalars;
  std::vector<Index> sizes;            // variables, passed as `index_dtype`
  std::vector<Index> divisors;         // in terms of `sizes`, each passed as its `reciprocal`
  std::vector<TensorMap> tensor_maps;  // a launch gives `numbers_of` each
  DType index_dtype = DType::I32;      // or I64: every Index is computed in it

  Index points = 0;  // that it goes over, in terms of `sizes`: a measure of its work
  Index blocks = 1;  // in terms of `sizes`
  std::optional<Index> most_blocks;                    // likewise: no more than these are launched
  std::array<int, 3> block_shape = {kWarpSize, 1, 1};  // whole warps in all, or one thread
  int cluster = 1;  // consecutive blocks that run together; it divides `blocks`
  LaunchKind launch = LaunchKind::Ordinary;
  int resident_blocks = 0;    // that must fit on a multiprocessor together, if any number must
  RolePlan roles;             // at the tile level
  std::vector<Edge> edges;    // likewise
  bool is_realigned = false;  // so that edges cut vectors in most tiles, and not only in the last
  bool counts_exchanges = false;  // a cluster's, on mbarriers in place of its barrier
  int lookahead = 0;              // tiles, between one that loads and one that it prefetches
  CacheLevel lookahead_cache = CacheLevel::L2;
  int launch_registers = 0;       // for each thread, if any statement sets them
  int64_t most_shared_bytes = 0;  // at the tile level
  int64_t shared_bytes = 0;
  std::vector<RegisterStorage> register_storage;
  Block body;

  int threads() const { return block_shape[0] * block_shape[1] * block_shape[2]; }
  // On a CPU a block is one thread, whose registers are arrays that it goes over in SIMD lanes.
  bool is_for_cpu() const { return threads() == 1; }
  int global_count() const;
  bool writes(BufferId global) const;
  // What is left of `most_shared_bytes` if each shared buffer has storage of its own, and
  // `padding`.
  int64_t spare_shared_bytes(int padding = 0) const;
  BufferId add_buffer(Buffer buffer);  // appends its number to the name
  BufferId add_tile(std::string name, DType dtype, Layout layout);
  BufferId add_shared(std::string name, DType dtype, int64_t size,
                      Sharing sharing = Sharing::Block);
  BufferId add_mbarriers(std::string name, int count);

  // The variables "thread" (numbered through the block, x fastest) and "block".
  Index thread() const { return Index::counter("thread", threads()); }
  static Index block() { return Index::counter("block", kMaxBlocks); }
  Index rank() const { return block() % cluster; }
  static constexpr int64_t kMaxBlocks = (int64_t{1} << 31) - 1;
};

// That of its printed function. It has a prefix, because `exp` and `max` have C linkage too.
inline std::string entry_name(const Kernel& kernel) { return "wf_" + kernel.name; }

// For 0 < divisor < 2^31: a multiplier in the low 32 bits and a shift in the high 32, such that
// (uint64(n) * multiplier) >> shift is n / divisor for every 0 <= n < 2^31.
uint64_t reciprocal(int64_t divisor);

// The offset, and then each dimension's extent and stride.
std::vector<Index> numbers_of(const TensorMap& map);

// The digit that a Prefix runs along, as its `to` has it.
Digit digit_of(const Kernel& kernel, const Prefix& prefix);

// The blocks directly inside a statement.
std::vector<Block*> inner_blocks(Statement& statement);
std::vector<const Block*> inner_blocks(const Statement& statement);

// The end of a Copy that is in registers.
BufferId tile_of(const Kernel& kernel, const Copy& copy);

// The buffers that a statement itself reads or writes, leaving aside the blocks inside it and the
// tensors behind maps.
std::vector<BufferId> buffers_of(const Statement& statement);

// The lowest number above those of all the block's Let statements. A Map's own do not count.
LocalId first_free_local(const Block& block);

// Calls `visit` on every statement, outer ones first.
void for_each_statement(const Block& block, const std::function<void(const Statement&)>& visit);
bool any_statement(const Block& block, const std::function<bool(const Statement&)>& holds);

// At any depth.
template <typename Kind>
bool has_statement(const Block& block) {
  return any_statement(block, [](const Statement& statement) {
    return std::holds_alternative<Kind>(statement.kind());
  });
}

}  // namespace wf
