#include "runtime/sim/warp.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

#include "core/text.h"

namespace wf::sim {
namespace {

static_assert(std::endian::native == std::endian::little, "values sit in a word's low bytes");

uint64_t scalar_argument(DType dtype, uint64_t argument) {
  uint64_t bits = 0;
  std::memcpy(&bits, &argument, size_of(dtype));
  return dtype == DType::Bool && bits != 0 ? 1 : bits;
}

uint64_t size_argument(DType index_dtype, uint64_t argument) {
  return index_dtype == DType::I32 ? int64_t{static_cast<int32_t>(argument)} : argument;
}

}  // namespace

Warp::Warp(const Program& program, std::span<const uint64_t> arguments, Machine& machine,
           std::span<BlockState> cluster, int rank, int number)
    : program_(program),
      ordering_(machine.ordering),
      memory_(machine.memory),
      engine_(machine.engine),
      cluster_(cluster),
      block_state_(cluster[rank]),
      registers_(program),
      slots_(program.slots),
      first_thread_(number * kWarpSize) {
  std::iota(slots_[kThreadSlot].begin(), slots_[kThreadSlot].end(), first_thread_);

  const Kernel& kernel = *program.kernel;
  size_t position = 0;
  const auto bind_next = [&](uint64_t value) {
    slots_[kFirstArgumentSlot + position++].fill(value);
  };
  for (int i = 0; i < kernel.global_count(); ++i) bind_next(arguments[position]);
  for (const DType dtype : kernel.scalars) bind_next(scalar_argument(dtype, arguments[position]));
  for (size_t i = 0; i < kernel.sizes.size(); ++i) {
    bind_next(size_argument(kernel.index_dtype, arguments[position]));
  }
  while (position < program.first_map_argument) bind_next(arguments[position]);
}

void Warp::start(int32_t block, Time now) {
  slots_[kBlockSlot].fill(block);
  registers_.forget();
  block_ = block;
  time_ = now;
  arrived_ = has_role_ = false;
  lanes_ = active_ = kAllLanes;
  next_ = 0;
  state_ = State::Ready;
}

Warp::State Warp::advance() {
  while (std::cmp_less(next_, program_.instructions.size())) {
    const auto& [operation, statement, is_visible] = program_.instructions[next_++];
    statement_ = statement;
    std::visit([this](const auto& kind) { execute(kind); }, operation);
    if (is_visible || state_ != State::Ready) return state_;
  }
  if (program_.has_async_moves || program_.has_warp_agents) {
    for (const WaitGroups& groups : block_state_.queues) {
      for_active_lanes([&](int lane) { groups.finish(first_thread_ + lane); });
    }
  }
  return state_ = State::Finished;
}

void Warp::pass_barrier(Time now) {
  time_ = now;
  state_ = State::Ready;
}

void Warp::check_whole_warp(const char* what) const {
  if (active_ == kAllLanes) return;
  const bool is_strand = lanes_ != kAllLanes;
  fault(program_, site(std::countr_zero(active_)),
        text("divergent {}: thread {} of the same warp {}", what,
             first_thread_ + std::countr_one(is_strand ? lanes_ : active_),
             is_strand ? "has the other role" : "does not reach it"));
}

// Indices -------------------------------------------------------------------------------------

void Warp::check_width(Slot slot) const {
  if (program_.kernel->index_dtype != DType::I32) return;
  // One vectorised pass clears nearly every case: shifted by 2^31, what fits has no high bits.
  uint64_t shifted = 0;
  for (const uint64_t value : slots_[slot]) shifted |= value + (uint64_t{1} << 31);
  if (shifted >> 32 == 0) return;
  for_active_lanes([&](int lane) {
    if (std::in_range<int32_t>(index(slot, lane))) return;
    fault(program_, site(lane),
          text("index overflow: {} does not fit in 32 bits", index(slot, lane)));
  });
}

void Warp::execute(const code::Sum& sum) {
  Values total;
  total.fill(sum.constant);
  for (const auto [coefficient, slot] : sum.addends) {
    for (int lane = 0; lane < kWarpSize; ++lane) total[lane] += coefficient * slots_[slot][lane];
  }
  slots_[sum.to] = total;
  check_width(sum.to);
}

void Warp::execute(const code::Product& product) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    slots_[product.to][lane] = slots_[product.a][lane] * slots_[product.b][lane];
  }
  check_width(product.to);
}

void Warp::execute(const code::Least& least) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    slots_[least.to][lane] = std::min(index(least.a, lane), index(least.b, lane));
  }
}

void Warp::execute(const code::Divide& divide) {
  for_active_lanes([&](int lane) {
    const int64_t dividend = index(divide.dividend, lane);
    const int64_t divisor = index(divide.divisor, lane);
    if (divisor <= 0) {
      fault(program_, site(lane), text("bad divisor: an index is divided by {}", divisor));
    }
    const int64_t borrow = dividend % divisor < 0 ? 1 : 0;
    slots_[divide.to][lane] =
        divide.remainder ? dividend % divisor + borrow * divisor : dividend / divisor - borrow;
  });
}

void Warp::execute(const code::DivideByReciprocal& divide) {
  const uint64_t multiplier = static_cast<uint32_t>(slots_[divide.reciprocal][0]);
  const uint64_t shift = slots_[divide.reciprocal][0] >> 32;
  for_active_lanes([&](int lane) {
    const int64_t dividend = index(divide.dividend, lane);
    if (dividend < 0 || dividend > std::numeric_limits<int32_t>::max()) {
      fault(program_, site(lane), text("bad dividend: {} is outside [0, 2^31)", dividend));
    }
    if (shift >= 64) {
      fault(program_, site(lane), text("bad divisor: its reciprocal shifts by {}", shift));
    }
    slots_[divide.to][lane] = (dividend * multiplier) >> shift;
  });
}

// Locals --------------------------------------------------------------------------------------

void Warp::execute(const code::Fill& fill) { slots_[fill.to].fill(fill.bits); }

void Warp::execute(const code::Compute& compute) {
  std::array<Scalar, code::Compute::kMaxOperands> operands;
  for (size_t i = 0; i < compute.arity; ++i) operands[i].dtype = compute.dtypes[i];
  for_active_lanes([&](int lane) {
    for (size_t i = 0; i < compute.arity; ++i) operands[i].bits = slots_[compute.operands[i]][lane];
    slots_[compute.to][lane] =
        evaluate(compute.op, compute.dtype, std::span(operands).first(compute.arity)).bits;
  });
}

void Warp::execute(const code::Exchange& exchange) {
  check_whole_warp("shuffle");
  for (int lane = 0; lane < kWarpSize; ++lane) {
    slots_[exchange.to][lane] = slots_[exchange.from][lane ^ exchange.mask];
  }
}

void Warp::execute(const code::IsActive& test) {
  for (int lane = 0; lane < kWarpSize; ++lane) slots_[test.to][lane] = (active_ >> lane) & 1;
}

// Registers and memory ------------------------------------------------------------------------

std::span<uint64_t> Warp::register_vector(const Request& request) {
  const std::span<uint64_t> elements = registers_.access(request);
  check_alignment(program_, request, request.bytes());
  return elements;
}

void Warp::execute(const code::Get& get) {
  const bool is_bool = program_.storage[get.from.buffer].buffer->dtype == DType::Bool;
  for_active_lanes([&](int lane) {
    const uint64_t bits = registers_.access(request(Direction::Read, get.from, lane)).front();
    slots_[get.to][lane] = is_bool && bits != 0 ? 1 : bits;
  });
}

void Warp::execute(const code::Put& put) {
  for_active_lanes([&](int lane) {
    std::ranges::fill(registers_.access(request(Direction::Write, put.to, lane)),
                      slots_[put.from][lane]);
  });
}

void Warp::execute(const code::Take& take) {
  for_active_lanes([&](int lane) { registers_.claim(program_.storage[take.buffer], lane); });
}

void Warp::execute(const code::Load& load) {
  const int bytes = program_.storage[load.memory.buffer].element_bytes;
  for_active_lanes([&](int lane) {
    const std::byte* from =
        memory_.access(load.memory.buffer, request(Direction::Read, load.memory, lane));
    for (uint64_t& element : register_vector(request(Direction::Write, load.registers, lane))) {
      element = 0;
      std::memcpy(&element, from, bytes);
      from += bytes;
    }
  });
}

void Warp::combine(const code::Store& store, int lane) {
  const DType dtype = program_.storage[store.memory.buffer].buffer->dtype;
  std::array<Scalar, 2> both = {
      Scalar{dtype},
      {dtype, registers_.access(request(Direction::Read, store.registers, lane))[0]}};
  if (store.combine == Combine::Mark && both[1].bits == 0) return;
  std::byte* to =
      memory_.access(store.memory.buffer,
                     request(store.combine == Combine::Mark ? Direction::Mark : Direction::Combine,
                             store.memory, lane));
  if (store.combine != Combine::Mark) {
    std::memcpy(&both[0].bits, to, size_of(dtype));
    both[1] = evaluate(store.combine == Combine::Add ? Op::Add : Op::Maximum, dtype, both);
  }
  std::memcpy(to, &both[1].bits, size_of(dtype));
}

void Warp::execute(const code::Store& store) {
  if (store.combine != Combine::Replace) {
    return for_active_lanes([&](int lane) { combine(store, lane); });
  }
  for_active_lanes([&](int lane) {
    const Request write = request(Direction::Write, store.memory, lane);
    store_vector(store.peer ? memory_.access_peer(index(*store.peer, lane), write)
                            : memory_.access(store.memory.buffer, write),
                 store.registers, lane);
  });
}

void Warp::store_vector(std::byte* to, const code::Elements& registers, int lane) {
  const int bytes = program_.storage[registers.buffer].element_bytes;
  for (const uint64_t element : register_vector(request(Direction::Read, registers, lane))) {
    std::memcpy(to, &element, bytes);
    to += bytes;
  }
}

// Control -------------------------------------------------------------------------------------

template <typename Predicate>
void Warp::keep_lanes(Label exit, Predicate wanted) {
  Lanes kept = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) kept |= Lanes{wanted(lane)} << lane;
  active_ &= kept;
  if (active_ == 0) next_ = exit;
}

void Warp::execute(const code::SaveLanes& save) { slots_[save.to][0] = active_; }

void Warp::execute(const code::RestoreLanes& restore) {
  active_ = static_cast<Lanes>(slots_[restore.saved][0]);
}

void Warp::execute(const code::KeepNegative& keep) {
  keep_lanes(keep.exit, [&](int lane) { return index(keep.value, lane) < 0; });
}

void Warp::execute(const code::KeepOthers& keep) {
  active_ = static_cast<Lanes>(slots_[keep.saved][0]) & ~active_;
  if (active_ == 0) next_ = keep.exit;
}

void Warp::execute(const code::KeepBelow& keep) {
  keep_lanes(keep.exit,
             [&](int lane) { return index(keep.counter, lane) < index(keep.extent, lane); });
}

void Warp::execute(const code::Repeat& repeat) {
  for (uint64_t& counter : slots_[repeat.counter]) ++counter;
  next_ = repeat.head;
}

void Warp::execute(const code::Arrive& /*arrive*/) {
  check_whole_warp("barrier");
  if (std::exchange(arrived_, true)) {
    fault(program_, site(), "misused barrier: the thread has arrived before, and not yet waited");
  }
}

// A cluster has one barrier in hardware, at which each thread arrives and waits by turns.
void Warp::execute(const code::Wait& wait) {
  if (has_role_) {
    fault(program_, site(std::countr_zero(active_)),
          "deadlock: this barrier is within one role, so the threads of the other never reach it");
  }
  check_whole_warp("barrier");
  if (wait.what == code::Wait::For::Cluster) execute(code::Arrive{});
  if (wait.what != code::Wait::For::Block && !std::exchange(arrived_, false)) {
    fault(program_, site(), "misused barrier: the thread waits without having arrived");
  }
  awaited_ = wait.what;
  state_ = State::Waiting;
}

}  // namespace wf::sim
