// The barriers of one block that only some of its warps take part in.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/sim/ordering.h"

namespace wf::sim {

// Each `warp` is the site of a whole warp's lane 0.
class NamedBarriers {
 public:
  NamedBarriers(const Program& program, Ordering& ordering)
      : program_(program), ordering_(ordering) {}

  void start();
  void arrive(const Site& warp, int64_t id, int threads);
  bool holds(const Site& warp, int64_t id) const;
  // "barrier 2, which has 32 of its 64 threads"
  std::string describe_barrier(int64_t id) const;

  int64_t completions() const { return completions_; }

 private:
  struct State {
    std::vector<Site> warps;  // that are waiting
    int threads = 0;
    Time completed = 0;
  };

  void check_arrival(const Site& warp, int id, int threads) const;
  void open(int id);

  const Program& program_;
  Ordering& ordering_;
  std::array<State, kBarrierIds> states_;
  int64_t completions_ = 0;
};

}  // namespace wf::sim
