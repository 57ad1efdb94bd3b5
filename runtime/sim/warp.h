#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/sim/block_state.h"
#include "runtime/sim/engine.h"
#include "runtime/sim/memory.h"
#include "runtime/sim/program.h"
#include "runtime/sim/registers.h"

namespace wf::sim {

// What all the warps of a launch share.
struct Machine {
  Machine(const Program& program, const Launch& launch, ScratchTable& scratch)
      : ordering(program),
        memory(program, launch, scratch, ordering),
        engine(program, launch, memory) {}

  Ordering ordering;
  CheckedMemory memory;
  Engine engine;
};

// The state of 32 threads, and what each instruction does to it. Where they take two roles, each
// role's lanes go on as a Warp of their own: a strand.
class Warp {
 public:
  enum class State {
    Ready,
    Waiting,  // at a barrier of the block or the cluster
    Held,     // by something in its BlockState
    Forking,
    Finished,
  };

  Warp(const Program& program, std::span<const uint64_t> arguments, Machine& machine,
       std::span<BlockState> cluster, int rank, int number);

  // Begins the kernel afresh, as part of this block.
  void start(int32_t block, Time now);
  // Runs until it has done something that another warp can see, or is no longer Ready.
  State advance();
  void pass_barrier(Time now);
  // While it is Forking: keeps the async lanes, and returns the strand of the others.
  Warp fork();

  // While it is Held.
  State retry();
  Site held_site() const;
  std::string describe_hold() const;

  State state() const { return state_; }
  code::Wait::For awaited() const { return awaited_; }  // while it is Waiting
  // At the statement that the warp executed last.
  Site site(int lane = 0) const {
    const auto thread = static_cast<int16_t>(first_thread_ + lane);
    return {block_, thread, thread, statement_, time_};
  }
  BlockState& block_state() const { return block_state_; }

 private:
  using Lanes = uint32_t;  // bit i stands for lane i
  using Values = std::array<uint64_t, kWarpSize>;
  static constexpr Lanes kAllLanes = ~Lanes{0};

  void execute(const code::Sum& sum);
  void execute(const code::Product& product);
  void execute(const code::Least& least);
  void execute(const code::Divide& divide);
  void execute(const code::DivideByReciprocal& divide);
  void execute(const code::Fill& fill);
  void execute(const code::Compute& compute);
  void execute(const code::Exchange& exchange);
  void execute(const code::IsActive& test);
  void execute(const code::Get& get);
  void execute(const code::Put& put);
  void execute(const code::Take& take);
  void execute(const code::Load& load);
  void execute(const code::Store& store);
  void execute(const code::SaveLanes& save);
  void execute(const code::RestoreLanes& restore);
  void execute(const code::KeepNegative& keep);
  void execute(const code::KeepOthers& keep);
  void execute(const code::KeepBelow& keep);
  void execute(const code::Repeat& repeat);
  void execute(const code::Arrive& arrive);
  void execute(const code::Wait& wait);
  void execute(const code::KeepElected& keep);
  void execute(const code::TakeRoles& roles);
  void execute(const code::Exit& exit);
  void execute(const code::InitMbarrier& init);
  void execute(const code::Publish& publish);
  void execute(const code::Push& push);
  void execute(const code::ArriveOn& arrive);
  void execute(const code::ExpectBytes& expect);
  void execute(const code::AsyncLoad& load);
  void execute(const code::Commit& commit);
  void execute(const code::AwaitGroups& await);
  void execute(const code::Fence& fence);
  void execute(const code::LoadRun& run);
  void execute(const code::LoadBox& box);
  void execute(const code::AwaitPhase& await);
  void execute(const code::ArriveNamed& arrive);
  void execute(const code::AwaitNamed& await);
  void execute(const code::RequestRegisters& registers);
  void execute(const code::AwaitRegisters& await);
  void execute(const code::StoreBox& box);
  void execute(const code::Multiply& multiply);
  void execute(const code::FenceTotals& fence);
  void execute(const code::MoveFragments& move);
  void execute(const code::MultiplyFragments& multiply);
  void execute(const code::MeetLanes& meet);

  template <typename Visit>
  void for_active_lanes(Visit visit) const {
    for (Lanes rest = active_; rest != 0; rest &= rest - 1) visit(std::countr_zero(rest));
  }
  template <typename Move>
  void start_engine_loads(const code::Elements& mbarrier, int rank, Move move);
  int own_rank() const { return static_cast<int>(&block_state_ - cluster_.data()); }
  std::vector<int64_t> indices(const std::vector<Slot>& slots, int lane) const;
  // So many positions along its side from `first` on, each kMmaDepthBytes deep.
  std::vector<float> read_factor(const MatrixDescriptor& factor, Slot start, int first, int count);
  void hold_if(bool held);
  template <typename Predicate>
  void keep_lanes(Label exit, Predicate wanted);
  int64_t index(Slot slot, int lane) const { return static_cast<int64_t>(slots_[slot][lane]); }
  Request request(Direction direction, const code::Elements& elements, int lane) const {
    const Storage& storage = program_.storage[elements.buffer];
    return {site(lane), direction, storage, swizzled(storage, index(elements.index, lane)),
            elements.count};
  }
  std::span<uint64_t> register_vector(const Request& request);
  void store_vector(std::byte* to, const code::Elements& registers, int lane);
  void combine(const code::Store& store, int lane);
  void check_width(Slot slot) const;
  void check_whole_warp(const char* what) const;

  const Program& program_;
  Ordering& ordering_;
  CheckedMemory& memory_;
  Engine& engine_;
  std::span<BlockState> cluster_;
  BlockState& block_state_;
  Registers registers_;
  std::vector<Values> slots_;
  int32_t first_thread_;
  int32_t block_ = 0;
  int32_t statement_ = 0;
  Time time_ = 0;
  Label next_ = 0;
  Lanes lanes_ = kAllLanes;  // fewer in a strand
  Lanes active_ = kAllLanes;
  Lanes held_lanes_ = 0;  // by an mbarrier
  bool has_role_ = false;
  State state_ = State::Ready;
  code::Wait::For awaited_ = code::Wait::For::Block;
  bool arrived_ = false;  // at a rendezvous, whose other half is still to come
};

}  // namespace wf::sim
