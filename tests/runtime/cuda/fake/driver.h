// A stand-in for the CUDA driver that runs nothing and records how it is called. Its devices are an
// sm_90, an sm_86 and an sm_75 of 80 GiB, whose primary contexts are the numbers 100 to 102.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace wf {

// What cuTensorMapEncodeTiled was given.
struct FakeMap {
  int type = 0;
  uint64_t address = 0;
  std::vector<uint64_t> extents;
  std::vector<uint64_t> strides;
  std::vector<uint32_t> box;
  std::vector<uint32_t> steps;
  std::vector<int> choices;  // the interleave, the swizzle, the promotion and the fill

  bool operator==(const FakeMap&) const = default;
};

// The library's symbol `fake_driver`.
struct FakeDriver {
  // As "cuMemAlloc in 100, relaxed", with the current context if there is one.
  std::vector<std::string> calls;
  std::vector<uintptr_t> contexts;  // the thread's stack
  int capture_mode = 0;
  void* capturing = nullptr;  // a stream
  uint64_t generation = 0;    // part of every stream's id: a new one stands for reused handles

  std::string failing;  // the name of a function that returns `failure`
  int failure = 0;
  std::string missing;  // the name of a function that it does not have

  std::vector<uint64_t> launched;  // the grid, the block, the shared bytes, the stream, 2 arguments

  int registers = 0;  // for each thread of any function

  std::vector<FakeMap> maps;  // each is encoded as its position here
  std::vector<int> watched;   // the parameters of a launch whose first 8 bytes go to `seen`
  std::vector<uint64_t> seen;
};

}  // namespace wf
