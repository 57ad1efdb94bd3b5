#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace wf {

// What scheduling and compiling need to know of a GPU, or of the CPU.
struct Target {
  std::string architecture;  // as NVRTC names it: "sm_80", "sm_90a"; or "cpu"
  int capability = 0;        // 80, 90
  int multiprocessors = 0;
  int64_t shared_bytes = 0;  // the most that one block may have
  int registers = 0;         // 32-bit, in one multiprocessor
  int max_cluster = 1;       // blocks

  bool is_cpu() const { return architecture == "cpu"; }
};

// It is the same for every processor and every count of threads, and so is the order of each sum.
inline Target cpu_target() { return {"cpu"}; }

// The largest cluster that every card of that capability can run.
constexpr int max_cluster_of(int capability) { return capability >= 90 ? 8 : 1; }

// Those that clusters of this size are sure to fill. A cluster lies within one of the card's
// processing clusters, whose sizes differ from card to card.
inline int multiprocessors_for(const Target& target, int cluster) {
  return cluster <= 2 ? target.multiprocessors : target.multiprocessors * 7 / 8;
}

// The blocks that a multiprocessor has registers for, at `words` for each thread. A warp takes its
// registers, in eights, from one quarter of them.
inline int blocks_that_fit(const Target& target, int threads, int words) {
  const int warps_in_quarter = target.registers / 4 / ((words + 7) / 8 * 8 * 32);
  return 4 * warps_in_quarter / (threads / 32);
}

// The best-known card of that architecture. An unknown name is an error that lists the known ones.
Target named_target(std::string_view architecture);

}  // namespace wf
