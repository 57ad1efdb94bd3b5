#include "runtime/sim/mbarriers.h"

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace wf::sim {
namespace {

constexpr int64_t kMaxCount = (1 << 20) - 1;  // the hardware's, of a phase's arrivals or bytes

std::string name_of(const Request& at) { return text("{}[{}]", at.storage.buffer->name, at.index); }

}  // namespace

Mbarriers::Mbarriers(const Program& program, Ordering& ordering)
    : program_(program), ordering_(ordering), states_(program.mbarriers) {}

void Mbarriers::start() { std::ranges::fill(states_, State{}); }

void Mbarriers::finish() const {
  for (const State& state : states_) {
    if (state.unawaited_load.exists()) {
      fault(program_, state.unawaited_load,
            text("no drain: the block ends, and no thread has waited on {} for this {}", state.name,
                 ordering_.is_push(state.unawaited_load)       ? "store"
                 : ordering_.is_by_proxy(state.unawaited_load) ? "load"
                                                               : "arrival"));
    }
    if (state.expected_bytes > 0) {
      fault(program_, state.expects.back(),
            text("no drain: the block ends while {} expects {} bytes", state.name,
                 state.expected_bytes));
    }
  }
}

int Mbarriers::number(const Request& at) const {
  if (at.storage.buffer->sharing != Sharing::Mbarriers) {
    fault(program_, at.site,
          text("misused mbarrier: {} is not a buffer of mbarriers", at.storage.buffer->name));
  }
  check_bounds(program_, at);
  return at.storage.first_mbarrier + static_cast<int>(at.index);
}

void Mbarriers::init(const Request& at, int arrivals) {
  State& state = states_[number(at)];
  if (state.init.exists()) {
    fault(program_, at.site,
          text("misused mbarrier: {} was already initialised by {}", state.name,
               describe(program_, state.init)));
  }
  if (arrivals < 1 || arrivals > kMaxCount) {
    fault(program_, at.site,
          text("misused mbarrier: a phase has 1 to {} arrivals, not {}", kMaxCount, arrivals));
  }
  state.init = at.site;
  state.name = name_of(at);
  state.arrivals = arrivals;
  state.gathered = ordering_.nothing();
}

Mbarriers::State& Mbarriers::initialised(const Request& at) {
  State& state = states_[number(at)];
  if (!state.init.exists()) {
    fault(program_, at.site, text("uninitialised mbarrier: nothing has set up {}", name_of(at)));
  }
  if (state.reach != State::Reach::Cluster && !ordering_.precedes(state.init, at.site)) {
    fault(program_, at.site,
          text("uninitialised mbarrier: {} is set up by {}, with no barrier between", state.name,
               describe(program_, state.init)));
  }
  return state;
}

bool Mbarriers::knows_complete(const State& state, const Phase& phase, const Site& site) const {
  const int agent = ordering_.mbarrier_agent(state.init.block, number(state));
  if (ordering_.has_acquired(state.init.block, agent, phase.completed, site)) return true;
  return !phase.lands_later && site.block == state.init.block &&
         std::ranges::all_of(phase.arrivals, [&](const Site& arrival) {
           return ordering_.has_passed(arrival, site);
         });
}

void Mbarriers::check_phase_is_certain(const State& state, const Site& site,
                                       const char* problem) const {
  if (knows_complete(state, state.last, site)) return;
  fault(program_, site,
        text("{}: nothing orders this after phase {} of {}, which has all its {} arrivals", problem,
             state.phase - 1, state.name, state.arrivals));
}

// Until the last arrival, a load may run ahead of the statement that expects its bytes.
void Mbarriers::check_bytes(const State& state, const Site& site) const {
  if (state.missing_arrivals() > 0 || state.started_bytes <= state.expected_bytes) return;
  fault(program_, site,
        text("unexpected bytes: phase {} of {} has all its arrivals and expects {} bytes, but its "
             "loads bring {}",
             state.phase, state.name, state.expected_bytes, state.started_bytes));
}

void Mbarriers::arrive(const Request& at, Arrive::After after) {
  State& state = initialised(at);
  if (state.missing_arrivals() == 0) {
    fault(program_, at.site,
          text("too many arrivals: phase {} of {} has all its {} arrivals", state.phase, state.name,
               state.arrivals));
  }
  check_phase_is_certain(state, at.site, "too many arrivals");
  state.current.arrivals.push_back(at.site);
  if (at.site.block != state.init.block) state.unawaited_load = at.site;
  if (after == Arrive::After::Accesses) {
    ordering_.release(at.site, state.gathered);
  } else {
    ordering_.release_async_moves(at.site, state.gathered);
    hold_open(state);
  }
  if (state.missing_arrivals() > 0) return;

  for (const Site& expect : state.expects) {
    if (ordering_.has_passed(expect, state.gathered.clock)) continue;
    fault(program_, expect,
          text("unexpected bytes: nothing orders this before the last arrival in phase {} of {}",
               state.phase, state.name));
  }
  check_bytes(state, at.site);
  complete_if_due(state);
}

void Mbarriers::expect(const Request& at, int64_t bytes) {
  State& state = initialised(at);
  if (bytes < 0 || bytes > kMaxCount - state.expected_bytes) {
    fault(program_, at.site,
          text("misused mbarrier: a phase expects 0 to {} bytes, and this adds {} to {}", kMaxCount,
               bytes, state.expected_bytes));
  }
  if (state.missing_arrivals() == 0) {
    fault(program_, at.site,
          text("unexpected bytes: phase {} of {} has all its arrivals, and may have completed",
               state.phase, state.name));
  }
  check_phase_is_certain(state, at.site, "unexpected bytes");
  state.expected_bytes += bytes;
  state.expects.push_back(at.site);
}

void Mbarriers::start_load(const Request& at, const Site& load, int64_t bytes) {
  State& state = initialised(at);
  const bool is_own = at.site.block == state.init.block;
  if (is_own && !ordering_.is_fenced(state.init, at.site)) {
    fault(program_, at.site,
          text("no proxy fence: the engine uses {}, which is set up by {}, with no fence between",
               state.name, describe(program_, state.init)));
  }
  if (!is_own) ordering_.pass_on(at.site, state.gathered);
  start_bytes(state, at.site, load, bytes);
}

void Mbarriers::start_push(const Request& at, const Site& push, int64_t bytes) {
  State& state = initialised(at);
  state.current.has_pushes = true;
  ordering_.release_to_peer(at.site, state.gathered);
  start_bytes(state, at.site, push, bytes);
}

void Mbarriers::start_bytes(State& state, const Site& starter, const Site& mover, int64_t bytes) {
  check_phase_is_certain(state, starter, "unexpected bytes");
  state.started_bytes += bytes;
  check_bytes(state, starter);
  state.unawaited_load = mover;
  hold_open(state);
}

void Mbarriers::publish(const Site& site) {
  for (State& state : states_) {
    if (state.init.exists() && state.init.thread == site.thread) {
      state.reach = std::max(state.reach, State::Reach::Published);
    }
  }
}

void Mbarriers::pass_rendezvous() {
  for (State& state : states_) {
    if (state.reach == State::Reach::Published) state.reach = State::Reach::Cluster;
  }
}

bool Mbarriers::try_wait(const Request& at, int64_t parity, bool for_peers) {
  State& state = initialised(at);
  if (parity != 0 && parity != 1) {
    fault(program_, at.site, text("misused mbarrier: a parity is 0 or 1, not {}", parity));
  }
  if (state.phase % 2 == parity) return false;
  if (!knows_complete(state, state.before_last, at.site)) {
    fault(
        program_, at.site,
        text("lapped waiter: this passes on phase {} of {}, but nothing orders it after phase {}, "
             "so it could pass on an earlier one",
             state.phase - 1, state.name, state.phase - 2));
  }
  if (state.last.has_pushes && !for_peers) {
    fault(program_, at.site,
          text("misused mbarrier: other blocks store towards {}, and this waits for its own alone",
               state.name));
  }
  state.waits.push_back(at.site);
  if (state.phase > 0) ordering_.acquire(at.site, state.released);
  if (state.unawaited_load.time < state.last.completed) state.unawaited_load = {};
  return true;
}

std::string Mbarriers::describe_phase(const Request& at) const {
  const State& state = states_[number(at)];
  return text("phase {} of {} (parity {}), which lacks {} of {} arrivals and {} bytes", state.phase,
              state.name, state.phase % 2, state.missing_arrivals(), state.arrivals,
              state.expected_bytes - state.started_bytes);
}

void Mbarriers::hold_open(State& state) {
  state.current.lands_later = true;
  ++state.in_flight;
  in_flight_.push_back(number(state));
}

void Mbarriers::land(size_t which) {
  State& state = states_[std::exchange(in_flight_[which], in_flight_.back())];
  in_flight_.pop_back();
  --state.in_flight;
  complete_if_due(state);
}

void Mbarriers::complete_if_due(State& state) {
  if (state.missing_arrivals() > 0 || state.in_flight > 0 ||
      state.started_bytes < state.expected_bytes) {
    return;
  }
  for (const Site& wait : state.waits) {
    if (ordering_.has_passed(wait, state.gathered.clock)) continue;
    fault(
        program_, wait,
        text("lapped waiter: this passes during phase {} of {}, but nothing keeps that phase from "
             "completing first",
             state.phase, state.name));
  }
  const int agent = ordering_.mbarrier_agent(state.init.block, number(state));
  state.released = ordering_.complete(state.gathered, agent);
  state.current.completed = (*state.released)[agent];
  std::swap(state.before_last, state.last);
  std::swap(state.last, state.current);
  state.current.arrivals.clear();
  state.current.lands_later = state.current.has_pushes = false;
  state.expected_bytes = state.started_bytes = 0;
  state.expects.clear();
  state.waits.clear();
  ++state.phase;
  ++completions_;
}

}  // namespace wf::sim
