#include "core/schedule/target.h"

#include <array>

#include "core/error.h"

namespace wf {
namespace {

struct Card {
  std::string_view architecture;
  int capability;
  int multiprocessors;
  int64_t shared_kib;
};

constexpr int kRegisters = 65536;

constexpr std::array kCards = {
    Card{"sm_80", 80, 108, 163},    // A100
    Card{"sm_86", 86, 84, 99},      // A40
    Card{"sm_89", 89, 142, 99},     // L40S
    Card{"sm_90", 90, 132, 227},    // H100, without its own instructions
    Card{"sm_90a", 90, 132, 227},   // H100
    Card{"sm_100", 100, 148, 227},  // B200
    Card{"sm_120", 120, 170, 99},   // RTX 5090
};

}  // namespace

Target named_target(std::string_view architecture) {
  for (const Card& card : kCards) {
    if (card.architecture != architecture) continue;
    return {std::string(architecture), card.capability, card.multiprocessors,
            card.shared_kib * 1024,    kRegisters,      max_cluster_of(card.capability)};
  }
  fail(ErrorCode::Argument, "target: {} is not one of {}", quote(architecture),
       join(kCards, ", ", [](const Card& card) { return card.architecture; }));
}

}  // namespace wf
