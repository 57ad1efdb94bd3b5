#include "core/graph/philox.h"

namespace wf {
namespace {

constexpr int kRounds = 10;
constexpr std::array<uint64_t, 2> kMultipliers = {0xd2511f53, 0xcd9e8d57};
constexpr PhiloxKey kKeySteps = {0x9e3779b9, 0xbb67ae85};

uint32_t low(uint64_t both) { return static_cast<uint32_t>(both); }
uint32_t high(uint64_t both) { return static_cast<uint32_t>(both >> 32); }

}  // namespace

PhiloxWords philox(PhiloxWords counter, PhiloxKey key) {
  for (int round = 0; round < kRounds; ++round) {
    const uint64_t front = kMultipliers[0] * counter[0];
    const uint64_t back = kMultipliers[1] * counter[2];
    counter = {high(back) ^ counter[1] ^ key[0], low(back), high(front) ^ counter[3] ^ key[1],
               low(front)};
    key = {key[0] + kKeySteps[0], key[1] + kKeySteps[1]};
  }
  return counter;
}

uint32_t random_bits(uint64_t seed, uint64_t offset, uint64_t position) {
  const uint64_t group = position / 4;
  return philox({low(group), high(group), low(offset), high(offset)},
                {low(seed), high(seed)})[position % 4];
}

}  // namespace wf
