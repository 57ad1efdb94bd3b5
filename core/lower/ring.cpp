#include "core/lower/ring.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/lower/blocks.h"

namespace wf {
namespace {

// By LoadKind.
constexpr std::array kLoadRules = {
    "load=plain needs a load that takes new elements in each step; try buffering=none",
    "load=cp_async needs a load whose vectors are 4 aligned bytes or more; try a wider vector, or "
    "load=plain",
    "load=bulk needs a load whose tile lies in runs that start at multiples of 16 bytes; try "
    "load=cp_async",
    "load=tma needs a load whose tile is a box, with a base and rising strides that are multiples "
    "of 16 bytes, in a tensor of fewer than 2^31 elements; try load=bulk"};

Copy at_step(Copy copy, const Substitution& step) {
  copy.address = substitute(copy.address, step);
  copy.guard = substitute(copy.guard, step);
  copy.streams = false;
  if (copy.window) {
    copy.window->guard = substitute(copy.window->guard, step);
    for (Window::Dimension& each : copy.window->dimensions)
      each.origin = substitute(each.origin, step);
  }
  return copy;
}

// The tile statement alone, for another tile of the same layout.
Copy into(BufferId tile, const Copy& copy) { return {tile, copy.from, copy.address, copy.guard}; }

// Registers cannot be indexed at run time, so each slot has its own branch.
Block for_slot(const Index& slot, int stages, const std::function<Statement(int)>& statement) {
  Block block = {statement(stages - 1)};
  for (int k = stages - 1; k-- > 0;) {
    block = only_if(Guard::less(slot, k + 1), {statement(k)}, std::move(block));
  }
  return block;
}

bool touches(const Statement& outer, BufferId buffer) {
  bool found = false;
  for_each_within(outer, [&](const Statement& statement) {
    found = found || std::ranges::count(buffers_of(statement), buffer) > 0;
  });
  return found;
}

bool ends_phase(const Statement& statement) {
  return std::holds_alternative<Reduce>(statement.kind()) ||
         std::holds_alternative<Prefix>(statement.kind());
}

}  // namespace

// Choosing ------------------------------------------------------------------------------------

Ring::Ring(Kernel& kernel, For& loop, Index earlier, Teams teams)
    : kernel_(kernel),
      plan_(*std::exchange(loop.ring, std::nullopt)),
      variable_(loop.variable),
      filled_(Index::variable(variable_.name() + "_filled", variable_.range())),
      earlier_(std::move(earlier)),
      teams_(std::move(teams)) {
  for (Statement& statement : std::exchange(loop.body, {})) {
    const auto* copy = std::get_if<Copy>(&statement.kind());
    if (copy != nullptr && copy->streams) {
      members_.push_back(add_member(kernel, *copy, choose_route(*copy)));
      spans_cluster_ = spans_cluster_ || copy->to_cluster;
      continue;
    }
    if (const auto* mma = std::get_if<SharedMma>(&statement.kind())) {
      totals_.insert(totals_.end(), mma->totals.begin(), mma->totals.end());
    } else {
      only_multiplies_ = false;
    }
    loop.body.push_back(std::move(statement));
  }
  for (const Member& member : members_) {
    issuers_ += member.route >= Route::Bulk ? 1 : 0;
    if (member.route != Route::Plain && member.route != Route::CpAsync) continue;
    Kernel trial = kernel;
    const ThreadLoads loads = thread_loads(trial, member, variable_);
    async_moves_ = async_moves_ || loads.any_async;
    plain_moves_ = plain_moves_ || loads.any_plain;
  }
  issuers_ = std::min(issuers_, static_cast<int>(plan_.issuers.size()));
  if (!is_empty() && (is_specialized() || issuers_ > 0)) {
    add_mbarriers();
  } else {
    earlier_ = 0;
  }
}

Ring::Route Ring::wanted_route() const {
  constexpr std::array kRoutes = {Route::Plain, Route::CpAsync, Route::Bulk, Route::Tma};
  const bool needs_no_slot =
      plan_.load == LoadKind::Plain && plan_.cache_in_registers && !is_specialized();
  return needs_no_slot ? Route::Registers : kRoutes.at(static_cast<size_t>(plan_.load));
}

// A load that the plan's kind cannot take, such as one number for each row, goes the best way left.
Ring::Route Ring::choose_route(const Copy& copy) const {
  if (can_take(copy, wanted_route())) return wanted_route();
  if (!is_specialized()) return Route::Registers;
  return can_take(copy, Route::CpAsync) ? Route::CpAsync : Route::Plain;
}

bool Ring::can_take(const Copy& copy, Route route) const {
  if (route <= Route::Plain || kernel_.buffers[copy.to].matrix) return true;
  Kernel trial = kernel_;
  const Member member = add_member(trial, copy, route);
  return route == Route::CpAsync ? thread_loads(trial, member, variable_).any_async
                                 : engine_loads(trial, member, variable_).has_value();
}

Ring::Member Ring::add_member(Kernel& kernel, Copy copy, Route route) const {
  const Buffer tile = kernel.buffers[copy.to];
  Member member{std::move(copy), route};
  if (tile.matrix) {
    member.slots = {member.copy.to};
    member.slot_size = tile.matrix->size();
    kernel.buffers[member.copy.to].size = member.slot_size * plan_.stages;
    kernel.buffers[member.copy.to].sharing = Sharing::Ring;
    return member;
  }
  if (route == Route::Registers) {
    for (int k = 0; k < plan_.stages; ++k) {
      member.slots.push_back(kernel.add_tile("slot", tile.dtype, tile.layout));
    }
    return member;
  }
  const int64_t size =
      is_dense(route) ? dense_size(tile.layout) : tile.size * teams_.compute.size();
  const int64_t unit = (route == Route::Tma ? kBoxAlignment : kBulkAlignment) / size_of(tile.dtype);
  member.slot_size = ceil_div(size, unit) * unit;
  member.slots = {kernel.add_shared("ring", tile.dtype, member.slot_size * plan_.stages,
                                    is_dense(route) ? Sharing::Ring : Sharing::Private)};
  if (!is_dense(route)) member.carried = kernel.add_tile("carried", tile.dtype, tile.layout);
  return member;
}

void Ring::add_mbarriers() {
  full_ = kernel_.add_mbarriers("full", plan_.stages);
  if (is_specialized() || plan_.slot_release == SlotRelease::Mbarrier) {
    empty_ = kernel_.add_mbarriers("empty", plan_.stages);
  }
}

void Ring::check(std::span<const Ring> rings) {
  const RingPlan& plan = rings.front().plan_;
  bool honoured = false;
  int issuers = 0;
  for (const Ring& ring : rings) {
    honoured =
        honoured || std::ranges::count(ring.members_, ring.wanted_route(), &Member::route) > 0;
    issuers = std::max(issuers, ring.issuers_);
  }
  if (!honoured)
    fail(ErrorCode::Schedule, "schedule: {}", kLoadRules.at(static_cast<size_t>(plan.load)));
  if (!uses_engine(plan.load)) return;
  if (issuers < std::ssize(plan.issuers)) {
    fail(ErrorCode::Schedule,
         "schedule: each of the {} issuers needs a bulk or tma load of its own, and there are {}; "
         "try issuers={}",
         plan.issuers.size(), issuers, plan.issuers[0]);
  }
  const int64_t warps = rings.front().loaders().size() / kWarpSize;
  if (std::ranges::max(plan.issuers) >= warps) {
    fail(ErrorCode::Schedule,
         "schedule: issuers are among the {} warps that load, from 0; try issuers={}", warps,
         warps - 1);
  }
}

bool Ring::is_in_registers() const {
  return std::ranges::all_of(members_,
                             [](const Member& member) { return member.route == Route::Registers; });
}

// Filling -------------------------------------------------------------------------------------

Block Ring::initialise() const {
  if (!full_) return {};
  const Index slot = Index::counter("slot", plan_.stages);
  const int batches = (async_moves_ ? 1 : 0) + (plain_moves_ ? 1 : 0);
  Block each = {InitMbarrier{{*full_, slot}, issuers_ + batches * kWarpGroupSize}};
  const int readers = teams_.compute.size() / (totals_.empty() ? 1 : kWarpSize) *
                      (spans_cluster_ ? kernel_.cluster : 1);
  if (empty_) each.emplace_back(InitMbarrier{{*empty_, slot}, readers});
  Block block = repeat(slot, std::move(each));
  if (issuers_ > 0) block.emplace_back(ProxyFence{});
  return block;
}

SlotLoad Ring::load_of(const Member& member, const Index& step) const {
  return {at_step(member.copy, {{variable_, filled_}}), member.slots[0],
          slot_of(step) * member.slot_size};
}

ThreadLoads Ring::thread_loads(Kernel& kernel, const Member& member, const Index& step) const {
  SlotLoad load = load_of(member, step);
  if (kernel.buffers[member.copy.to].matrix) return loads_to_matrix(kernel, load, teams_.compute);
  if (is_specialized())
    return loads_to_dense(kernel, load, teams_.async, member.route == Route::CpAsync);
  load.copy = into(member.carried, load.copy);
  if (member.route == Route::Plain) return {{load.copy}, false, true};
  return async_loads_to_private(kernel, load, teams_.compute);
}

std::optional<Block> Ring::engine_loads(Kernel& kernel, const Member& member,
                                        const Index& step) const {
  const Mbarrier full{full_.value_or(0), slot_of(step)};
  if (kernel.buffers[member.copy.to].matrix)
    return matrix_loads(kernel, load_of(member, step), full);
  return (member.route == Route::Bulk ? bulk_loads : tensor_loads)(kernel, load_of(member, step),
                                                                   full);
}

// A pipeline waits for the slot's last readers. A loader warp waits for those of the step that it
// may not lead by more than the prefetch. A step before the first has parity 1, which passes.
Statement Ring::await_room(const Index& position) const {
  const Index lapped = position + (plan_.stages - room_distance());
  return AwaitPhase{{*empty_, lapped % plan_.stages}, (lapped / plan_.stages + 1) % 2};
}

Block Ring::elected(size_t which, Block body) const {
  const Index warp = loaders().member / kWarpSize;
  const int issuer = plan_.issuers[which];
  return only_if(Guard::at_least(warp, issuer) & Guard::less(warp, issuer + 1),
                 {Elect{std::move(body)}});
}

Block Ring::as_issuer(size_t which, Block body) const {
  return has_lone_issuer() ? std::move(body) : elected(which, std::move(body));
}

Block Ring::as_role(Block async) const {
  return has_lone_issuer() ? elected(0, std::move(async)) : std::move(async);
}

Block Ring::drain(const Index& steps) const {
  if (!spans_cluster_) return {};
  const Index past = Index::counter("past", room_distance());
  return as_issuer(0, {For{past, room_distance(), false, {await_room(steps + past)}}});
}

Block Ring::issue(const Index& step, bool awaits) const {
  std::vector<Block> shares(issuers_);
  size_t dealt = 0;
  for (const Member& member : members_) {
    if (member.route < Route::Bulk) continue;
    append(shares[dealt++ % shares.size()], engine_loads(kernel_, member, step).value());
  }
  Block block;
  for (size_t i = 0; i < shares.size(); ++i) {
    Block body;
    if (awaits) body.push_back(await_room(earlier_ + step));
    // The tensor cores read through the same proxy as the engine writes.
    if (totals_.empty()) body.emplace_back(ProxyFence{});
    append(body, std::move(shares[i]));
    body.emplace_back(Arrive{{*full_, slot_of(step)}});
    append(block, as_issuer(i, std::move(body)));
  }
  return block;
}

Block Ring::fill(const Index& step) const {
  const bool all_load = is_specialized() && (async_moves_ || plain_moves_);
  Block block = {LetIndex{filled_, step}};
  if (all_load) block.push_back(await_room(earlier_ + step));
  append(block, issue(step, empty_ && !all_load));
  for (const Member& member : members_) {
    if (member.route == Route::Registers) {
      const Copy copy = at_step(member.copy, {{variable_, filled_}});
      append(block, for_slot(slot_of(step), plan_.stages,
                             [&](int k) { return into(member.slots[k], copy); }));
    } else if (member.route < Route::Bulk) {
      append(block, thread_loads(kernel_, member, step).block);
    }
  }
  if (!all_load) return block;
  if (async_moves_) block.emplace_back(Arrive{{*full_, slot_of(step)}, Arrive::After::AsyncMoves});
  if (plain_moves_) block.emplace_back(Arrive{{*full_, slot_of(step)}});
  return block;
}

Block Ring::land(const Index& step) const {
  Block block;
  for (const Member& member : members_) {
    if (member.route != Route::Plain) continue;
    block.emplace_back(Copy{member.slots[0], member.carried, place_of(member, step)});
  }
  return block;
}

// Consuming -----------------------------------------------------------------------------------

Index Ring::place_of(const Member& member, const Index& step) const {
  const Buffer& tile = kernel_.buffers[member.copy.to];
  return slot_of(step) * member.slot_size +
         (is_dense(member.route)
              ? dense_place(tile.layout)
              : private_place(tile, teams_.compute, tile.layout.register_number()));
}

Block Ring::take_registers(const Index& step) const {
  Block block;
  for (const Member& member : members_) {
    if (member.route != Route::Registers) continue;
    const DType dtype = kernel_.buffers[member.copy.to].dtype;
    append(block, for_slot(slot_of(step), plan_.stages, [&](int k) {
             return Map{member.copy.to, {Let{0, dtype, TileElement{member.slots[k]}}}};
           }));
  }
  return block;
}

Block Ring::release(const Index& step) const {
  if (!empty_) return full_ ? Block{Barrier{}} : Block{};
  Arrive arrive{{*empty_, slot_of(step)}};
  if (totals_.empty()) return {arrive};
  // The tensor cores read for a whole warp, so one lane tells each block that fills the slot.
  const Index lane = teams_.compute.member % kWarpSize;
  if (spans_cluster_) arrive.peer = lane;
  return only_if(Guard::less(lane, spans_cluster_ ? kernel_.cluster : 1), {arrive});
}

// The tensor cores never idle if a step's products start before those of the step before have
// ended. That step's slot is then released a step late, for which the loads must not be waiting.
// Without mbarriers, it is released by the barrier that hands over the next one.
bool Ring::releases_late() const {
  if (totals_.empty() || (full_ && (!empty_ || !only_multiplies_))) return false;
  return is_specialized() ? plan_.prefetch > 0 : plan_.prefetch < plan_.stages - 1;
}

Block Ring::before_products() const { return full_ ? Block{FenceMmas{totals_}} : Block{Barrier{}}; }

Block Ring::after_products(const Index& step) const {
  if (!full_) return releases_late() ? Block{} : Block{Barrier{}};
  const bool is_late = releases_late();
  Block block = {CommitMmas{}, is_late ? AwaitMmas{1} : AwaitMmas{0, totals_}};
  append(block, is_late ? only_if(Guard::at_least(step, 1), release(step + (plan_.stages - 1)))
                        : release(step));
  return block;
}

// The body's products follow each other.
Block Ring::multiply(const Index& step, Block body) const {
  Block block;
  for (size_t i = 0, done = 0; i < body.size(); ++i) {
    auto* mma = std::get_if<SharedMma>(&body[i].kind());
    if (mma == nullptr) {
      block.push_back(std::move(body[i]));
      continue;
    }
    if (done == 0) append(block, before_products());
    mma->a_start = slot_of(step) * kernel_.buffers[mma->a].matrix->size();
    mma->b_start = slot_of(step) * kernel_.buffers[mma->b].matrix->size();
    block.emplace_back(*mma);
    done += mma->totals.size();
    if (done == totals_.size()) append(block, after_products(step));
  }
  return block;
}

Block Ring::finish(const Index& steps) const {
  if (!releases_late()) return {};
  if (!full_) return {Barrier{}};
  Block block = {AwaitMmas{0, totals_}};
  append(block, release(steps - 1));
  return block;
}

Block Ring::consume(const Index& step, Block body) const {
  Block block;
  if (full_)
    block.emplace_back(AwaitPhase{{*full_, slot_of(step)}, (earlier_ + step) / plan_.stages % 2});
  if (!totals_.empty()) {
    append(block, multiply(step, std::move(body)));
    return block;
  }

  // The reads that go before each statement. What the guard kept out of the slot reads as 0.
  std::vector<Block> reads(body.size() + 1);
  size_t last_read = 0;
  for (const Member& member : members_) {
    if (member.route == Route::Registers) continue;
    const Copy read{member.copy.to, member.slots[0], place_of(member, step), member.copy.guard};
    if (plan_.cache_in_registers) {
      reads[0].emplace_back(read);
      continue;
    }
    bool held = false;
    for (size_t i = 0; i < body.size(); ++i) {
      if (touches(body[i], read.to) && !std::exchange(held, true)) {
        reads[i].emplace_back(read);
        last_read = std::max(last_read, i);
      }
      held = held && !ends_phase(body[i]);
    }
  }
  append(reads[last_read], release(step));

  for (size_t i = 0; i < reads.size(); ++i) {
    append(block, std::move(reads[i]));
    if (i < body.size()) block.push_back(std::move(body[i]));
  }
  return block;
}

}  // namespace wf
