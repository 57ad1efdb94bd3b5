// The mbarriers of one block. Beside counting, it checks that each use would have met the same
// phase in any other order of warps and copies.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/sim/access.h"
#include "runtime/sim/ordering.h"

namespace wf::sim {

// Each `at` is a request for the one element that holds the mbarrier.
class Mbarriers {
 public:
  Mbarriers(const Program& program, Ordering& ordering);

  void start();
  void finish() const;

  // Its place among all the kernel's mbarriers.
  int number(const Request& at) const;

  void init(const Request& at, int arrivals);
  void arrive(const Request& at, Arrive::After after);
  void expect(const Request& at, int64_t bytes);
  // `load` is the engine's side of the statement at `at`.
  void start_load(const Request& at, const Site& load, int64_t bytes);
  // Likewise for a store from any block of the cluster.
  void start_push(const Request& at, const Site& push, int64_t bytes);
  // Those that the thread has initialised may be used by all once the next rendezvous has ended.
  void publish(const Site& site);
  void pass_rendezvous();
  // False if the thread must go on waiting.
  bool try_wait(const Request& at, int64_t parity, bool for_peers);
  // "phase 2 of m3[1] (parity 0), which lacks 1 of 4 arrivals and 16 bytes"
  std::string describe_phase(const Request& at) const;

  // Engine loads, and arrivals after AsyncMoves, hold their phase open until they land.
  size_t in_flight() const { return in_flight_.size(); }
  void land(size_t which);

  int64_t completions() const { return completions_; }

 private:
  struct Phase {
    std::vector<Site> arrivals;
    bool lands_later = false;  // so that its arrivals alone do not show it to be complete
    bool has_pushes = false;
    Time completed = 0;
  };

  struct State {
    Site init;
    enum class Reach { Block, Published, Cluster } reach = Reach::Block;
    std::string name;
    int arrivals = 0;  // in each phase
    int64_t phase = 0;
    Phase current, last, before_last;
    Ordering::Gathered gathered;
    Ordering::SharedClock released;  // by the last phase

    // Of the current phase.
    int64_t expected_bytes = 0;
    int64_t started_bytes = 0;
    int in_flight = 0;
    std::vector<Site> expects;
    std::vector<Site> waits;  // that have passed

    Site unawaited_load;  // or a peer's store or arrival

    int64_t missing_arrivals() const { return arrivals - std::ssize(current.arrivals); }
  };

  State& initialised(const Request& at);
  int number(const State& state) const { return static_cast<int>(&state - states_.data()); }
  bool knows_complete(const State& state, const Phase& phase, const Site& site) const;
  void check_phase_is_certain(const State& state, const Site& site, const char* problem) const;
  void check_bytes(const State& state, const Site& site) const;
  void start_bytes(State& state, const Site& starter, const Site& mover, int64_t bytes);
  void hold_open(State& state);
  void complete_if_due(State& state);

  const Program& program_;
  Ordering& ordering_;
  std::vector<State> states_;
  std::vector<int> in_flight_;  // the mbarrier of each
  int64_t completions_ = 0;
};

}  // namespace wf::sim
