// The one interface to the things that run kernels. Every method may be called from any thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "core/kernel/kernel.h"
#include "core/partition/partition.h"
#include "core/schedule/target.h"

namespace wf {

class FaultWords;

// A CUstream; null is the default stream. Devices that run on the host ignore it.
using Stream = void*;

// Where memory lives, as DLPack's device type and ordinal.
struct Place {
  static constexpr int32_t kHost = 1;
  static constexpr int32_t kCuda = 2;
  static constexpr int32_t kPinned = 3;    // the host's, and mapped on every GPU
  static constexpr int32_t kManaged = 13;  // moves to whichever processor touches it
  int32_t type = kHost;
  int32_t ordinal = 0;
  bool operator==(const Place&) const = default;
};

struct Launch {
  int64_t blocks = 1;
  // One for each of the kernel's parameters, with the value in the low bytes. A tensor map takes
  // one for each of its `numbers_of`, in elements, and its address is that of its tensor.
  std::span<const uint64_t> arguments;
  // For each global buffer, the elements that it may touch, for devices that check.
  std::span<const Memory> tensors;
  Stream stream = nullptr;
  uint64_t seed = 0;   // of the order in which `sim` runs warps
  int64_t points = 0;  // the kernel's, by which `cpu` judges whether more threads would pay
};

// A kernel that is ready to run on the device that built it, and stays loaded while this lives.
class Executable {
 public:
  virtual ~Executable() = default;
  // Neither blocks on the GPU nor compiles, and is legal under CUDA graph capture.
  virtual void launch(const Launch& launch) const = 0;
};

// Measures the time between two points of a stream.
class Timer {
 public:
  virtual ~Timer() = default;
  virtual void start(Stream stream) = 0;
  virtual void stop(Stream stream) = 0;
  virtual double seconds() = 0;  // waits for the stop
};

// There is one object for each device, which lives as long as the process.
class Device {
 public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;         // "cuda:0", "cpu", "sim"
  virtual std::string description() const = 0;  // the card, its architecture and its memory
  virtual Place place() const = 0;
  virtual const Target& target() const = 0;

  // Legal while any stream is being captured.
  virtual std::shared_ptr<const Executable> build(const Kernel& kernel) = 0;
  // Likewise from machine code that was compiled ahead, on a device that runs any.
  virtual std::shared_ptr<const Executable> load(const Kernel& kernel,
                                                 const std::string& /*image*/) {
    return build(kernel);
  }

  // Both kinds of memory are aligned to kScratchAlignment.
  virtual void* allocate(size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;
  // For one call: ordered on `stream`, and legal under capture.
  virtual void* allocate_scratch(size_t bytes, Stream stream) = 0;
  virtual void release_scratch(void* memory, Stream stream) noexcept = 0;

  // Ordered on `stream`, and finished on return.
  virtual void upload(void* to, const void* from, size_t bytes, Stream stream) = 0;
  virtual void download(void* to, const void* from, size_t bytes, Stream stream) = 0;
  // Between two places that kernels can reach. Ordered on `stream`, and it does not wait.
  virtual void copy(void* to, const void* from, size_t bytes, Stream stream) = 0;

  virtual Stream create_stream() = 0;
  virtual void destroy_stream(Stream stream) noexcept = 0;
  virtual void synchronize(Stream stream) = 0;
  virtual std::unique_ptr<Timer> create_timer() = 0;
  virtual bool is_capturing(Stream /*stream*/) { return false; }

  // Whether a kernel's time here says how good its schedule is.
  virtual bool can_tune() const { return false; }
  // Of the cache that should be emptied before a run is timed; 0 if none should.
  virtual size_t cache_bytes() const { return 0; }

  // Where the kernels of one call on `stream` report bad indices. Legal under capture.
  virtual FaultWords& fault_words(Stream stream) = 0;
  // Throws an Index error that work on `stream` has reported so far, and forgets it. It never
  // waits. `synchronize` and `download` end with this. On a device that runs on the host there is
  // never one, since the call itself has thrown it.
  virtual void poll(Stream stream) = 0;
};

}  // namespace wf
