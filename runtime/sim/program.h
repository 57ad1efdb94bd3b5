// A thread-level kernel as a flat list of instructions, each of which acts on a warp's active
// lanes.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "core/kernel/kernel.h"

namespace wf::sim {

// The place of a local or an index, which holds 64 bits for each lane. Only the lanes that set a
// slot go on to read it, so an instruction is free to set the inactive lanes too.
using Slot = int;
using Label = int;  // an instruction's position

// The first slots. The kernel's arguments follow them, in order.
constexpr Slot kThreadSlot = 0;
constexpr Slot kBlockSlot = 1;
constexpr Slot kFirstArgumentSlot = 2;

// A thread commits and waits for each kind of work that ends later in groups of its own.
enum class Queue { Moves, Mmas, Stores };
constexpr size_t kQueues = 3;

namespace code {

// Indices.
struct Sum {
  struct Addend {
    int64_t coefficient;
    Slot slot;
  };
  Slot to;
  int64_t constant;
  std::vector<Addend> addends;
};
struct Product {
  Slot to, a, b;
};
struct Least {
  Slot to, a, b;
};
struct Divide {
  Slot to, dividend, divisor;
  bool remainder;
};
struct DivideByReciprocal {
  Slot to, dividend, reciprocal;
};

// Locals.
struct Fill {
  Slot to;
  uint64_t bits;
};
struct Compute {
  static constexpr size_t kMaxOperands = 3;
  Slot to;
  Op op;
  DType dtype;
  size_t arity;
  std::array<Slot, kMaxOperands> operands;
  std::array<DType, kMaxOperands> dtypes;
};
struct Exchange {
  Slot to, from;
  int mask;
};
struct IsActive {
  Slot to;
};

// Registers and memory.
struct Elements {
  BufferId buffer;
  Slot index;
  int count;
};
struct Get {
  Slot to;
  Elements from;
};
struct Put {
  Elements to;
  Slot from;
};
struct Take {
  BufferId buffer;
};
struct Load {
  Elements registers, memory;
};
struct Store {
  Elements memory, registers;
  Combine combine;
  std::optional<Slot> peer;
};

// Control. A branch or a loop saves the set of active lanes, narrows it, and restores it at its
// end. An instruction with an `exit` jumps there if it leaves no lane active.
struct SaveLanes {
  Slot to;
};
struct RestoreLanes {
  Slot saved;
};
struct KeepNegative {
  Slot value;
  Label exit;
};
struct KeepOthers {
  Slot saved;
  Label exit;
};
struct KeepBelow {
  Slot counter, extent;
  Label exit;
};
struct Repeat {
  Slot counter;
  Label head;
};
struct Arrive {};
struct Wait {
  enum class For { Block, Cluster, Arrivals };
  For what;
};
struct KeepElected {};
// The active lanes go on as the async role, and the rest of those saved as the compute role.
struct TakeRoles {
  Slot saved;
  Label compute;
};
struct Exit {};

// Mbarriers and loads that land later.
struct InitMbarrier {
  Elements mbarrier;
  int arrivals;
};
struct Publish {};
struct Push {
  Elements memory, registers, mbarrier;
  Slot peer;
};
struct ArriveOn {
  Elements mbarrier;
  wf::Arrive::After after;
  std::optional<Slot> peer;
};
struct ExpectBytes {
  Elements mbarrier;
  Slot bytes;
};
struct AsyncLoad {
  Elements to, from;
};
struct Commit {
  Queue queue;
};
struct AwaitGroups {
  Queue queue;
  int pending;
};
struct Fence {};
struct LoadRun {
  Elements to, from, mbarrier;
  Slot count;
};
struct LoadBox {
  Elements to, mbarrier;
  int map;
  bool to_cluster;
  std::vector<Slot> origin;
};
struct StoreBox {
  Elements from;
  int map;
  std::vector<Slot> origin;
};

// The tensor cores.
struct Multiply {
  const GroupMma* mma;
  Slot index, a, b;
};
struct FenceTotals {};
struct MoveFragments {
  Elements memory, registers;
  bool loads, transposes;
};
struct MultiplyFragments {
  Elements total, a, b;
};
struct MeetLanes {};

// Waits on part of a block. Each Await holds the warp, and is tried again, until it can pass.
struct AwaitPhase {
  Elements mbarrier;
  Slot parity;
  bool for_peers;
};
struct ArriveNamed {
  Slot id;
  int threads;
};
struct AwaitNamed {
  Slot id;
};
struct RequestRegisters {
  int count;
};
struct AwaitRegisters {};

}  // namespace code

struct Instruction {
  std::variant<code::Sum, code::Product, code::Least, code::Divide, code::DivideByReciprocal,
               code::Fill, code::Compute, code::Exchange, code::IsActive, code::Get, code::Put,
               code::Take, code::Load, code::Store, code::SaveLanes, code::RestoreLanes,
               code::KeepNegative, code::KeepOthers, code::KeepBelow, code::Repeat, code::Arrive,
               code::Wait, code::KeepElected, code::TakeRoles, code::Exit, code::InitMbarrier,
               code::Publish, code::Push, code::ArriveOn, code::ExpectBytes, code::AsyncLoad,
               code::Commit, code::AwaitGroups, code::Fence, code::LoadRun, code::LoadBox,
               code::AwaitPhase, code::ArriveNamed, code::AwaitNamed, code::RequestRegisters,
               code::AwaitRegisters, code::StoreBox, code::Multiply, code::FenceTotals,
               code::MoveFragments, code::MultiplyFragments, code::MeetLanes>
      operation;
  int statement;            // its position in Program::statements
  bool is_visible = false;  // to other warps, so that one of them may run next
};

struct Storage {
  const Buffer* buffer;
  int element_bytes;
  int alignment;           // bytes: the buffer's own, or less if its register storage has less
  bool written;            // of a global buffer: whether any statement stores to it
  int64_t first_register;  // of a register buffer: its place among a thread's registers
  int first_mbarrier = 0;  // of a buffer of mbarriers: its place among the kernel's
  bool meets_mbarriers = false;  // of a shared buffer: whether any of its bytes may hold one
};

struct Program {
  std::unique_ptr<const Kernel> kernel;      // what the pointers below point into
  std::vector<const Statement*> statements;  // for faults to quote
  std::vector<const Buffer*> targets;  // for each statement, the memory that it writes, or null
  std::vector<Storage> storage;        // for each buffer
  std::vector<Instruction> instructions;
  size_t arguments = 0;
  size_t first_map_argument = 0;
  int slots = 0;
  int64_t registers = 0;                 // elements for each thread
  int shared_granule = kMaxAccessBytes;  // bytes: the narrowest access to shared memory
  int mbarriers = 0;
  bool needs_clocks = false;  // whether more than block and cluster barriers order its accesses
  bool has_async_moves = false;
  bool has_engine_loads = false;
  bool has_pushes = false;       // stores that count towards a peer's mbarrier
  bool has_warp_agents = false;  // GroupMmas or TensorStores
  bool spans_cluster = false;    // it arrives at its peers' mbarriers, or loads for them
};

// For a kernel whose variables, locals and buffers all resolve, as `verify` ensures.
Program translate(const Kernel& kernel);

}  // namespace wf::sim
