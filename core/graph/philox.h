// The source of random bits: Philox4x32-10, from Salmon and others, "Parallel Random Numbers: As
// Easy as 1, 2, 3". It has no state, so any thread can find any word of a stream.
#pragma once

#include <array>
#include <cstdint>

namespace wf {

using PhiloxWords = std::array<uint32_t, 4>;
using PhiloxKey = std::array<uint32_t, 2>;

PhiloxWords philox(PhiloxWords counter, PhiloxKey key);

// Word `position` of the stream that a seed and an offset name. The key is the seed, and the
// counter is position / 4 and then the offset, each with its low half first.
uint32_t random_bits(uint64_t seed, uint64_t offset, uint64_t position);

}  // namespace wf
