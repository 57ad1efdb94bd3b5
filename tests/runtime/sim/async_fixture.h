// The buffers and phrases that tests of mbarriers and of loads that land later have in common.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "tests/runtime/sim/fixture.h"

namespace wf {

inline Block operator+(Block first, const Block& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class SimAsyncFixture : public SimFixture {
 protected:
  void SetUp() override {
    std::iota(input.begin(), input.end(), 0);
    x = global(DType::I32, input, kBulkAlignment);
    y = global(DType::I32, output, kBulkAlignment);
    s = shared(DType::I32, 512, 0, kBoxAlignment);
    m = shared(DType::I64, 8, kernel.shared_bytes, 8);
    kernel.buffers[s].sharing = Sharing::Ring;
    kernel.buffers[m].sharing = Sharing::Mbarriers;
    r = registers(DType::I32, 4);
    thread = set_threads(64);
  }

  If by(int number, Block body) const { return only(thread, number, std::move(body)); }
  Move read(const Index& index) const { return {r, 0, s, index, 1}; }
  Block write(BufferId to, const Index& index) const {
    return {Clear{r, 0, 1}, Move{to, index, r, 0, 1}};
  }
  Arrive arrive(const Index& index = 0) const { return {{m, index}}; }
  AwaitPhase await(const Index& parity, const Index& index = 0) const {
    return {{m, index}, parity};
  }

  // Mbarrier i gets the i-th count of arrivals.
  Block set_up(const std::vector<int>& arrivals) const {
    Block inits;
    for (int i = 0; i < std::ssize(arrivals); ++i)
      inits.push_back(InitMbarrier{{m, i}, arrivals[i]});
    return {by(0, inits + Block{ProxyFence{}}), Barrier{}};
  }

  // Some misuses show in different ways, depending on what runs first.
  void expect_one_of(std::initializer_list<std::string> problems) const {
    for (uint64_t seed = 0; seed < 4 * kSeeds; ++seed) {
      const std::string message = fault(seed);
      EXPECT_TRUE(std::ranges::any_of(
          problems,
          [&](const std::string& problem) { return message.find(problem) != std::string::npos; }))
          << "seed " << seed << ": " << message;
    }
  }

  std::vector<int32_t> input = std::vector<int32_t>(2048);  // each is its own position
  std::vector<int32_t> output = std::vector<int32_t>(1024);
  BufferId x = 0;  // g0
  BufferId y = 0;  // g1
  BufferId s = 0;  // s2
  BufferId m = 0;  // s3
  BufferId r = 0;  // r4
  Index thread;
};

}  // namespace wf
