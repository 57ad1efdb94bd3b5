// The CUDA driver, loaded on first use, and the state that a thread needs in order to call it.
#pragma once

#include <exception>
#include <string>

#include "runtime/cuda/api.h"

namespace wf::cu {

// Throws a Device or OutOfMemory error with the driver's own text.
[[noreturn]] void fail_call(const char* name, Result result);

template <typename... Parameters>
struct Call {
  const char* name;
  Result (*unchecked)(Parameters...) = nullptr;

  bool exists() const { return unchecked != nullptr; }

  void operator()(Parameters... arguments) const {
    const Result result = unchecked(arguments...);
    if (result != kSuccess) fail_call(name, result);
  }
};

struct Driver {
#define WF_DECLARE(name, version, ...) Call<__VA_ARGS__> name{"cu" #name};
  WF_DRIVER_FUNCTIONS(WF_DECLARE)
  WF_OPTIONAL_DRIVER_FUNCTIONS(WF_DECLARE)
#undef WF_DECLARE
  std::string path;
  int device_count = 0;
};

// Initialised, and never unloaded. The environment variable WARPFUSE_CUDA_DRIVER may name its file.
// Throws an Unavailable error if there is none, or in a child forked after it was initialised.
const Driver& driver();

// Throws as `driver` does in such a child, which inherits none of the driver's pinned memory.
void check_not_forked();

// Makes a context current, and afterwards leaves the thread with the one it had, or with none.
class ContextScope {
 public:
  explicit ContextScope(Context context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

  const Driver* operator->() const { return &driver_; }

 private:
  const Driver& driver_;
  bool pushed_ = false;
};

// Lets this thread make the calls, such as allocating or loading, that would otherwise fail and
// spoil a stream capture that it or another thread has begun.
class RelaxedCapture {
 public:
  RelaxedCapture();
  ~RelaxedCapture();
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  const Driver& driver_;
  int mode_ = kCaptureModeRelaxed;
};

// Runs `free` on the driver for a destructor, which has nobody to tell of a failure. In a forked
// child, or once the driver has shut down at exit, it does nothing: the resource is already gone.
template <typename Free>
void release_in(Context context, Free free) noexcept {
  try {
    const ContextScope scope(context);
    const RelaxedCapture relaxed;
    free(driver());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace wf::cu
