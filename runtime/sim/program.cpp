#include "runtime/sim/program.h"

#include <algorithm>
#include <bit>
#include <string>
#include <unordered_map>
#include <utility>

#include "core/error.h"
#include "core/kernel/dump.h"
#include "core/match.h"

namespace wf::sim {
namespace {

class Translator {
 public:
  explicit Translator(Program& program) : program_(program), kernel_(*program.kernel) {}

  void run() {
    variables_[kernel_.thread().name()] = kThreadSlot;
    variables_[Kernel::block().name()] = kBlockSlot;
    first_scalar_ = kFirstArgumentSlot + kernel_.global_count();
    first_divisor_ = first_scalar_ + static_cast<int>(kernel_.scalars.size());
    for (const Index& size : kernel_.sizes) variables_[size.name()] = first_divisor_++;
    program_.slots = free_slot_ = first_divisor_ + static_cast<int>(kernel_.divisors.size());
    program_.arguments = program_.first_map_argument = free_slot_ - kFirstArgumentSlot;
    for (const TensorMap& map : kernel_.tensor_maps) program_.arguments += numbers_of(map).size();
    for (BufferId id = 0; id < kernel_.global_count(); ++id) define_lead(id);
    add_block(kernel_.body);
  }

 private:
  struct Local {
    Slot slot;
    DType dtype;
  };

  // Slots are a stack, which each statement that defines nothing leaves as it found it.
  Slot new_slot() {
    program_.slots = std::max(program_.slots, free_slot_ + 1);
    return free_slot_++;
  }

  Label here() const { return static_cast<Label>(program_.instructions.size()); }

  template <typename Operation>
  Label emit(Operation operation) {
    program_.instructions.push_back({std::move(operation), statement_});
    return here() - 1;
  }

  template <typename Operation>
  void emit_visible(Operation operation) {
    program_.instructions[emit(std::move(operation))].is_visible = true;
  }

  // Emits an operation whose first field is its result.
  template <typename Operation, typename... Fields>
  Slot produce(Fields... fields) {
    const Slot to = new_slot();
    emit(Operation{to, std::move(fields)...});
    return to;
  }

  template <typename Operation>
  void exit_here(Label from) {
    std::get<Operation>(program_.instructions[from].operation).exit = here();
  }

  [[noreturn]] void refuse() const {
    fail(ErrorCode::Internal, "kernel {}: `{}` is not at the thread level", kernel_.name,
         headline(kernel_, *program_.statements[statement_]));
  }

  void define_lead(BufferId id) {
    const Buffer& buffer = kernel_.buffers[id];
    if (!buffer.lead) return;
    const Slot bytes =
        produce<code::Divide>(kFirstArgumentSlot + id, slot_of(kMaxAccessBytes), true);
    variables_[buffer.lead->name()] =
        produce<code::Divide>(bytes, slot_of(size_of(buffer.dtype)), false);
  }

  // Expressions -------------------------------------------------------------------------------

  Slot slot_of(const Atom& atom) {
    if (atom.kind == Atom::Kind::Variable) return variables_.at(atom.name);
    Slot result = slot_of(atom.operands.front());
    for (const Index& operand : std::span(atom.operands).subspan(1)) {
      result =
          atom.kind == Atom::Kind::Product
              ? produce<code::Product>(result, slot_of(operand))
              : produce<code::Divide>(result, slot_of(operand), atom.kind == Atom::Kind::Remainder);
    }
    return result;
  }

  Slot slot_of(const Index& index) {
    if (const Atom* atom = index.as_atom()) return slot_of(*atom);
    std::vector<code::Sum::Addend> addends;
    for (const Term& term : index.terms())
      addends.push_back({term.coefficient, slot_of(*term.atom)});
    return produce<code::Sum>(index.constant(), std::move(addends));
  }

  std::vector<Slot> slots_of(const std::vector<Index>& indices) {
    std::vector<Slot> slots;
    slots.reserve(indices.size());
    for (const Index& index : indices) slots.push_back(slot_of(index));
    return slots;
  }

  code::Elements elements(BufferId buffer, const Index& index, int count = 1) {
    return {buffer, slot_of(index), count};
  }

  code::Elements elements(const Mbarrier& mbarrier) {
    program_.needs_clocks = true;
    return elements(mbarrier.buffer, mbarrier.index);
  }

  // Runs `inside` on the lanes where the guard holds, and leaves only those active.
  template <typename Inside>
  void under(const Guard& guard, Inside inside) {
    std::vector<Label> tests;
    for (const Index& negative : guard.negatives()) {
      tests.push_back(emit(code::KeepNegative{slot_of(negative)}));
    }
    inside();
    for (const Label test : tests) exit_here<code::KeepNegative>(test);
  }

  Slot slot_of(const Test& test) {
    const Slot saved = produce<code::SaveLanes>();
    under(test.guard, [] {});
    const Slot holds = produce<code::IsActive>();
    emit(code::RestoreLanes{saved});
    return holds;
  }

  Slot slot_of(const Apply& apply, DType dtype) {
    code::Compute compute{new_slot(), apply.op, dtype, apply.operands.size()};
    for (size_t i = 0; i < compute.arity; ++i) {
      const Local& operand = locals_.at(apply.operands[i]);
      compute.operands.at(i) = operand.slot;
      compute.dtypes.at(i) = operand.dtype;
    }
    emit(compute);
    return compute.to;
  }

  Slot slot_of(const LetLeast& let) {
    Slot least = slot_of(let.values.at(0));
    for (const Index& value : std::span(let.values).subspan(1)) {
      least = produce<code::Least>(least, slot_of(value));
    }
    return least;
  }

  Slot slot_of(const Let& let) {
    return match(
        let.value, [&](const Literal& literal) { return produce<code::Fill>(literal.value.bits); },
        [&](const ScalarArgument& argument) { return first_scalar_ + argument.position; },
        [&](const Test& test) { return slot_of(test); },
        [&](const IndexValue& value) { return slot_of(value.index); },
        [&](const Apply& apply) { return slot_of(apply, let.dtype); },
        [&](const TileElement&) -> Slot { refuse(); },
        [&](const Read& read) { return produce<code::Get>(elements(read.buffer, read.index)); },
        [&](const Shuffle& shuffle) {
          return produce<code::Exchange>(locals_.at(shuffle.value).slot, shuffle.mask);
        });
  }

  // Statements --------------------------------------------------------------------------------

  void add_block(const Block& block) {
    const int outer = statement_;
    for (const Statement& statement : block) {
      statement_ = static_cast<int>(program_.statements.size());
      program_.statements.push_back(&statement);
      program_.targets.push_back(nullptr);
      match(
          statement.kind(), [&](const Let& let) { locals_[let.local] = {slot_of(let), let.dtype}; },
          [&](const LetIndex& let) { variables_[let.variable.name()] = slot_of(let.value); },
          [&](const LetLeast& let) { variables_[let.variable.name()] = slot_of(let); },
          [&](const LetLookup& let) {
            variables_[let.variable.name()] = locals_.at(let.value).slot;
          },
          [&](const LetQuotient& let) {
            variables_[let.variable.name()] = produce<code::DivideByReciprocal>(
                slot_of(let.dividend), first_divisor_ + let.divisor);
          },
          [&](const auto& kind) {
            const Slot first_temporary = free_slot_;
            add(kind);
            free_slot_ = first_temporary;
          });
    }
    statement_ = outer;
  }

  void add(const For& loop) {
    const Slot extent = slot_of(loop.extent);
    const Slot saved = produce<code::SaveLanes>();
    const Slot counter = produce<code::Fill>(uint64_t{0});
    variables_[loop.variable.name()] = counter;
    const Label head = emit(code::KeepBelow{counter, extent});
    add_block(loop.body);
    emit(code::Repeat{counter, head});
    exit_here<code::KeepBelow>(head);
    emit(code::RestoreLanes{saved});
  }

  void add(const If& branch) {
    const Slot saved = produce<code::SaveLanes>();
    under(branch.guard, [&] { add_block(branch.then); });
    if (!branch.otherwise.empty()) {
      const Label others = emit(code::KeepOthers{saved});
      add_block(branch.otherwise);
      exit_here<code::KeepOthers>(others);
    }
    emit(code::RestoreLanes{saved});
  }

  void add(const Write& write) {
    emit(code::Put{elements(write.buffer, write.index), locals_.at(write.value).slot});
  }

  void add(const Clear& clear) {
    emit(code::Put{elements(clear.buffer, clear.index, clear.count),
                   produce<code::Fill>(uint64_t{0})});
  }

  void add(const Claim& claim) { emit(code::Take{claim.buffer}); }

  void note_access(BufferId id, int count) {
    const Storage& storage = program_.storage[id];
    if (storage.buffer->space != Space::Shared) return;
    const auto bytes = static_cast<unsigned>(std::max(count, 1) * storage.element_bytes);
    program_.shared_granule = std::min(program_.shared_granule, 1 << std::countr_zero(bytes));
  }

  void note_store(BufferId id) {
    program_.storage[id].written = true;
    program_.targets[statement_] = program_.storage[id].buffer;
  }

  void add(const Move& move) {
    const code::Elements to = elements(move.to, move.to_index, move.count);
    const code::Elements from = elements(move.from, move.from_index, move.count);
    for (const BufferId id : {move.to, move.from}) note_access(id, move.count);
    if (kernel_.buffers.at(move.to).space == Space::Registers) {
      emit_visible(code::Load{to, from});
    } else if (move.peer && move.counts_on) {
      program_.has_pushes = true;
      note_store(move.to);
      emit_visible(code::Push{to, from, elements(*move.counts_on), slot_of(*move.peer)});
    } else {
      note_store(move.to);
      emit_visible(code::Store{to, from, move.combine,
                               move.peer ? std::optional(slot_of(*move.peer)) : std::nullopt});
    }
  }

  void add(const Barrier& barrier) {
    if (barrier.scope == Barrier::Scope::Group) refuse();
    const bool own = barrier.scope == Barrier::Scope::Block;
    emit(code::Wait{own ? code::Wait::For::Block : code::Wait::For::Cluster});
  }

  void add(const Rendezvous& rendezvous) {
    if (rendezvous.half == Rendezvous::Half::Arrive) {
      emit(code::Arrive{});
    } else {
      emit(code::Wait{code::Wait::For::Arrivals});
    }
  }

  void add(const NamedBarrier& barrier) {
    program_.needs_clocks = true;
    const Slot id = slot_of(barrier.id);
    emit(code::ArriveNamed{id, barrier.threads});
    emit_visible(code::AwaitNamed{id});
  }

  void add(const SetRegisters& set) {
    emit(code::RequestRegisters{set.count});
    emit_visible(code::AwaitRegisters{});
  }

  void add(const Elect& elect) {
    const Slot saved = produce<code::SaveLanes>();
    emit(code::KeepElected{});
    add_block(elect.body);
    emit(code::RestoreLanes{saved});
  }

  void add(const Roles& roles) {
    const Slot saved = produce<code::SaveLanes>();
    under(roles.is_async, [] {});
    const Label take = emit(code::TakeRoles{saved});
    add_block(roles.async);
    emit(code::Exit{});
    std::get<code::TakeRoles>(program_.instructions[take].operation).compute = here();
    add_block(roles.compute);
    emit(code::Exit{});
  }

  void add(const InitMbarrier& init) {
    note_access(init.mbarrier.buffer, 1);
    note_store(init.mbarrier.buffer);
    emit_visible(code::InitMbarrier{elements(init.mbarrier), init.arrivals});
  }

  void add(const PublishMbarriers& /*publish*/) { emit(code::Publish{}); }

  void add(const Arrive& arrive) {
    if (arrive.after == Arrive::After::AsyncMoves) program_.has_async_moves = true;
    if (arrive.peer) program_.spans_cluster = true;
    emit_visible(code::ArriveOn{elements(arrive.mbarrier), arrive.after,
                                arrive.peer ? std::optional(slot_of(*arrive.peer)) : std::nullopt});
  }

  void add(const ExpectBytes& expect) {
    emit_visible(code::ExpectBytes{elements(expect.mbarrier), slot_of(expect.bytes)});
  }

  void add(const AwaitPhase& await) {
    emit_visible(
        code::AwaitPhase{elements(await.mbarrier), slot_of(await.parity), await.for_peers});
  }

  void add(const AsyncMove& move) {
    program_.needs_clocks = program_.has_async_moves = true;
    note_access(move.to, move.count);
    note_store(move.to);
    emit_visible(code::AsyncLoad{elements(move.to, move.to_index, move.count),
                                 elements(move.from, move.from_index, move.count)});
  }

  void add(const CommitMoves& /*commit*/) {
    program_.needs_clocks = program_.has_async_moves = true;
    emit(code::Commit{Queue::Moves});
  }

  void add(const AwaitMoves& await) { emit(code::AwaitGroups{Queue::Moves, await.pending}); }

  void add(const ProxyFence& /*fence*/) {
    program_.needs_clocks = true;
    emit(code::Fence{});
  }

  void add(const BulkMove& move) {
    program_.has_engine_loads = true;
    note_store(move.to);
    emit_visible(code::LoadRun{elements(move.to, move.to_index),
                               elements(move.from, move.from_index), elements(move.mbarrier),
                               slot_of(move.count)});
  }

  void add(const TensorMove& move) {
    program_.has_engine_loads = true;
    note_store(move.to);
    if (move.to_cluster) program_.spans_cluster = true;
    emit_visible(code::LoadBox{elements(move.to, move.to_index), elements(move.mbarrier), move.map,
                               move.to_cluster, slots_of(move.origin)});
  }

  template <typename Operation>
  void emit_for_agent(Operation operation) {
    program_.needs_clocks = program_.has_engine_loads = program_.has_warp_agents = true;
    emit_visible(std::move(operation));
  }

  void add(const TensorStore& store) {
    note_store(kernel_.tensor_maps.at(store.map).tensor);
    emit_for_agent(
        code::StoreBox{elements(store.from, store.from_index), store.map, slots_of(store.origin)});
  }

  void add(const GroupMma& mma) {
    emit_for_agent(
        code::Multiply{&mma, slot_of(mma.index), slot_of(mma.a.index), slot_of(mma.b.index)});
  }

  void add(const FragmentMove& move) {
    const code::Elements to = elements(move.to, move.to_index, FragmentMove::kCount);
    const code::Elements from = elements(move.from, move.from_index, FragmentMove::kCount);
    const bool loads = kernel_.buffers.at(move.to).space == Space::Registers;
    if (!loads) note_store(move.to);
    emit_visible(code::MoveFragments{loads ? from : to, loads ? to : from, loads, move.transposes});
  }

  void add(const WarpMma& mma) {
    constexpr int kCount = FragmentMove::kCount;
    emit(code::MultiplyFragments{elements(mma.total, mma.index, kCount / 2),
                                 elements(mma.a, mma.a_index, kCount),
                                 elements(mma.b, mma.b_index, kCount / 2)});
  }

  void add(const WarpBarrier& /*barrier*/) {
    program_.needs_clocks = true;
    emit(code::MeetLanes{});
  }

  void add(const CommitStores& /*commit*/) { emit_for_agent(code::Commit{Queue::Stores}); }
  void add(const AwaitStores& await) { emit(code::AwaitGroups{Queue::Stores, await.pending}); }
  void add(const FenceMmas& /*fence*/) { emit(code::FenceTotals{}); }
  void add(const CommitMmas& /*commit*/) { emit_for_agent(code::Commit{Queue::Mmas}); }
  void add(const AwaitMmas& await) { emit(code::AwaitGroups{Queue::Mmas, await.pending}); }

  void add(const KeepPacked& /*keep*/) {}
  void add(const Prefetch& /*prefetch*/) {}
  void add(const Copy& /*copy*/) const { refuse(); }
  void add(const Map& /*map*/) const { refuse(); }
  void add(const Reduce& /*reduce*/) const { refuse(); }
  void add(const Prefix& /*prefix*/) const { refuse(); }
  void add(const Mma& /*mma*/) const { refuse(); }
  void add(const SharedMma& /*mma*/) const { refuse(); }

  Program& program_;
  const Kernel& kernel_;
  std::unordered_map<std::string, Slot> variables_;
  std::unordered_map<LocalId, Local> locals_;
  Slot first_scalar_ = 0;
  Slot first_divisor_ = 0;
  Slot free_slot_ = 0;
  int statement_ = 0;
};

// Buffers that claim the same storage lie on top of each other.
void lay_out(Program& program) {
  const Kernel& kernel = *program.kernel;
  std::vector<int64_t> sizes(kernel.register_storage.size());
  for (const Buffer& buffer : kernel.buffers) {
    if (buffer.storage)
      sizes.at(*buffer.storage) = std::max(sizes.at(*buffer.storage), buffer.size);
  }
  std::vector<int64_t> starts;
  starts.reserve(sizes.size());
  for (const int64_t size : sizes)
    starts.push_back(std::exchange(program.registers, program.registers + size));

  for (const Buffer& buffer : kernel.buffers) {
    Storage storage{&buffer, size_of(buffer.dtype), buffer.alignment, false, program.registers};
    if (buffer.storage) {
      storage.first_register = starts[*buffer.storage];
      storage.alignment =
          std::min(storage.alignment, kernel.register_storage[*buffer.storage].alignment);
    } else if (buffer.space == Space::Registers) {
      program.registers += buffer.size;
    }
    program.storage.push_back(storage);
  }
}

void number_mbarriers(Program& program) {
  for (Storage& storage : program.storage) {
    const Buffer& mbarriers = *storage.buffer;
    if (mbarriers.sharing != Sharing::Mbarriers) continue;
    storage.first_mbarrier = program.mbarriers;
    program.mbarriers += static_cast<int>(mbarriers.size);
    for (Storage& other : program.storage) {
      const Buffer& buffer = *other.buffer;
      other.meets_mbarriers |= buffer.space == Space::Shared &&
                               buffer.offset < mbarriers.offset + mbarriers.bytes() &&
                               mbarriers.offset < buffer.offset + buffer.bytes();
    }
  }
}

}  // namespace

Program translate(const Kernel& kernel) {
  Program program{std::make_unique<const Kernel>(kernel)};
  lay_out(program);
  number_mbarriers(program);
  Translator(program).run();
  return program;
}

}  // namespace wf::sim
