// The two inserters. Each arranges the steps of a Ring in a loop.
#include <algorithm>

#include "core/error.h"
#include "core/lower/blocks.h"
#include "core/lower/passes.h"
#include "core/lower/ring.h"

namespace wf {
namespace {

// Every thread loads step i + P, and then computes step i.
class Pipeline {
 public:
  Pipeline(const Ring& ring, const For& loop)
      : ring_(ring), loop_(loop), prefetch_(ring.plan().prefetch) {}

  Block run() const {
    const bool has_epilogue = ring_.plan().tail == Tail::Epilogue && prefetch_ > 0;
    Block block = prologue();
    append(block, main_loop(has_epilogue));
    if (has_epilogue) {
      append(block, epilogue());
    } else if (prefetch_ > 0) {
      append(block, await(0));
    }
    return block;
  }

 private:
  Index counter(std::string_view suffix, int64_t extent) const {
    return Index::counter(text("{}_{}", loop_.variable.name(), suffix), extent);
  }

  // A group is committed even for a step past the end, so that the counts stay literal.
  Block commit() const { return ring_.has_async_moves() ? Block{CommitMoves{}} : Block{}; }

  Block await(int pending) const {
    return ring_.has_async_moves() ? Block{AwaitMoves{pending}} : Block{};
  }

  Block prologue() const {
    if (prefetch_ == 0) return {};
    const Index step = counter("first", prefetch_);
    Block load = ring_.fill(step);
    append(load, ring_.land(step));
    Block body = only_if(Guard::less(step, loop_.extent), std::move(load));
    append(body, commit());
    return {For{step, prefetch_, ring_.is_in_registers(), std::move(body)}};
  }

  // `step` is the loop's variable, in a form from which the slot may follow.
  Block iteration(const Index& step, bool always_loads) const {
    const Index ahead = step + prefetch_;
    const Guard loads = always_loads || prefetch_ == 0 ? Guard() : Guard::less(ahead, loop_.extent);
    const auto when_it_loads = [&](Block block) {
      return block.empty() ? block : only_if(loads, std::move(block));
    };
    Block block = prefetch_ > 0 ? ring_.take_registers(step) : Block{};
    append(block, when_it_loads(ring_.fill(ahead)));
    append(block, commit());
    if (prefetch_ == 0) {
      append(block, ring_.land(step));
      append(block, ring_.take_registers(step));
    }
    append(block, await(prefetch_));
    append(block, ring_.consume(step, loop_.body));
    if (prefetch_ > 0) append(block, when_it_loads(ring_.land(ahead)));
    return block;
  }

  // A ring in registers is unrolled, so that each slot is known and no load waits for a later one.
  Block main_loop(bool stops_early) const {
    const Index extent = stops_early ? loop_.extent - prefetch_ : loop_.extent;
    if (!ring_.is_in_registers()) {
      return {For{loop_.variable, extent, false, iteration(loop_.variable, stops_early)}};
    }
    const int stages = ring_.plan().stages;
    const Index lap = counter("lap", loop_.variable.range().high / stages + 1);
    const Index slot = counter("slot", stages);
    const Index step = lap * stages + slot;
    Block body = {LetIndex{loop_.variable, step}};
    append(body, iteration(step, stops_early));
    return {For{lap, (loop_.extent + (stages - 1)) / stages, false,
                repeat(slot, {If{Guard::less(step, extent), std::move(body)}})}};
  }

  // The last P steps, of which a short loop lacks the first few.
  Block epilogue() const {
    const Index last = counter("last", prefetch_);
    Block waits = await(0);
    for (int i = prefetch_ - 1; i-- > 0 && ring_.has_async_moves();) {
      waits = only_if(Guard::less(last, i + 1), await(prefetch_ - 1 - i), std::move(waits));
    }
    const Index step = loop_.extent - prefetch_ + last;
    Block body = {LetIndex{loop_.variable, step}};
    append(body, ring_.take_registers(loop_.variable));
    append(body, ring_.consume(loop_.variable, loop_.body));
    append(waits, only_if(Guard::at_least(step, 0), std::move(body)));
    return {For{last, prefetch_, false, std::move(waits)}};
  }

  const Ring& ring_;
  const For& loop_;
  int prefetch_;
};

bool is_specialized(const For& loop) {
  return loop.ring && loop.ring->buffering == Buffering::WarpSpecialized;
}

bool has_roles(const Block& body) {
  return any_statement(body, [](const Statement& statement) {
    const auto* loop = std::get_if<For>(&statement.kind());
    return loop != nullptr && is_specialized(*loop);
  });
}

// Gives each role its own copy of a specialized loop, and of the loops around it.
class Inserter {
 public:
  explicit Inserter(Kernel& kernel)
      : kernel_(kernel),
        specialized_(has_roles(kernel.body)),
        teams_{specialized_ ? compute_team(kernel, kernel.threads()) : whole_block(kernel),
               role_team(kernel, kWarpGroupSize)} {}

  void run() {
    Roles roles = rewrite(std::exchange(kernel_.body, {}), 0);
    if (!rings_.empty()) Ring::check(rings_);
    Block setup;
    for (const Ring& ring : rings_) append(setup, ring.initialise());
    append(setup, std::move(setup_));
    const bool spans_cluster = std::ranges::any_of(rings_, &Ring::spans_cluster);
    if (spans_cluster) setup.emplace_back(PublishMbarriers{});
    if (!setup.empty()) {
      kernel_.body = {If{Guard::less(kernel_.thread(), 1), std::move(setup)}, Barrier{}};
    }
    if (spans_cluster) {
      append(kernel_.body,
             {Rendezvous{Rendezvous::Half::Arrive}, Rendezvous{Rendezvous::Half::Wait}});
    }
    append(specialized_ ? roles.async : roles.compute, std::move(ending_));
    if (!specialized_) return append(kernel_.body, std::move(roles.compute));
    // No thread may end while its loads are in flight.
    if (drains_) append(roles.async, {CommitMoves{}, AwaitMoves{0}});
    if (rings_.size() == 1) roles.async = rings_[0].as_role(std::move(roles.async));
    kernel_.body.emplace_back(std::move(roles));
  }

 private:
  // `runs` counts how often the block has run before.
  Roles rewrite(Block block, const Index& runs) {
    Roles roles;
    Block names;  // that the loads may need
    for (Statement& statement : block) {
      if (auto* loop = std::get_if<For>(&statement.kind())) {
        insert(std::move(*loop), runs, roles);
        continue;
      }
      if (std::holds_alternative<LetIndex>(statement.kind())) names.push_back(statement);
      roles.compute.push_back(std::move(statement));
    }
    if (!roles.async.empty()) roles.async.insert(roles.async.begin(), names.begin(), names.end());
    return roles;
  }

  void insert(For loop, const Index& runs, Roles& outer) {
    const Index earlier = runs * loop.extent;
    open_.push_back(&loop);
    if (loop.ring) check_runs_are_alike();
    Roles inner = rewrite(std::move(loop.body), earlier + loop.variable);
    open_.pop_back();
    loop.body = std::move(inner.compute);
    const bool specialized = is_specialized(loop);
    const Ring* ring = loop.ring ? &rings_.emplace_back(kernel_, loop, earlier, teams_) : nullptr;
    if (ring != nullptr && ring->is_empty()) ring = nullptr;

    if (ring != nullptr && specialized) {
      Block fill = ring->fill(loop.variable);
      append(fill, std::move(inner.async));
      inner.async = std::move(fill);
      loop.body = ring->consume(loop.variable, std::move(loop.body));
      drains_ = drains_ || ring->has_async_moves();
    }
    if (!inner.async.empty()) {
      outer.async.emplace_back(For{loop.variable, loop.extent, false, std::move(inner.async)});
    }
    if (ring == nullptr) {
      const bool alternates = kernel_.roles.ping_pong && open_.empty();
      outer.compute.emplace_back(alternates ? every_other_step(std::move(loop)) : std::move(loop));
      return;
    }
    append(outer.compute, !specialized              ? Pipeline(*ring, loop).run()
                          : kernel_.roles.ping_pong ? in_turn(loop)
                                                    : Block{loop});
    append(outer.compute, ring->finish(loop.extent));
    Index steps = loop.extent;
    for (const For* around : open_) steps = steps * around->extent;
    append(ending_, ring->drain(steps));
  }

  // Ping-pong: one group's epilogue runs behind the other's inner loop.
  static For every_other_step(For loop) {
    const Index own = Index::counter("own_" + loop.variable.name(), loop.variable.range().high);
    loop.body.insert(loop.body.begin(), LetIndex{loop.variable, own * 2 + own_group()});
    return {own, (loop.extent + 1 - own_group()) / 2, false, std::move(loop.body)};
  }

  // A group waits until the other has come through its run of the ring, since a slot's parity does
  // not tell one lap from the next but one. The baton passes inside the loop: between the loop and
  // the wait for its last products, it makes ptxas run them one at a time.
  Block in_turn(For loop) {
    const BufferId batons = kernel_.add_mbarriers("baton", 2);
    for (const int group : {0, 1}) {
      setup_.emplace_back(InitMbarrier{{batons, group}, teams_.compute.size()});
    }
    const Index parity = (open_.front()->variable / 2 + own_group() + 1) % 2;
    append(loop.body, only_if(Guard::at_least(loop.variable + 1, loop.extent),
                              {Arrive{{batons, 1 - own_group()}}}));
    return {AwaitPhase{{batons, own_group()}, parity}, std::move(loop)};
  }

  // A ring's place at the start of a run is a product of counts, and a wrong one would hang.
  void check_runs_are_alike() const {
    for (const For* loop : open_) {
      for (const For* outer : open_) {
        if (!loop->extent.mentions(outer->variable)) continue;
        fail(ErrorCode::Internal,
             "the ring of loop {} cannot count its earlier steps, since the extent of {} varies "
             "with {}",
             open_.back()->variable.name(), loop->variable.name(), outer->variable.name());
      }
    }
  }

  Kernel& kernel_;
  bool specialized_;
  Teams teams_;
  std::vector<Ring> rings_;
  std::vector<const For*> open_;  // outermost first
  bool drains_ = false;
  Block setup_;   // besides that of the rings
  Block ending_;  // of the role that fills them
};

}  // namespace

Kernel insert_circular_buffers(Kernel kernel) {
  Inserter(kernel).run();
  return kernel;
}

}  // namespace wf
