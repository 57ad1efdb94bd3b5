#include "runtime/cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>

#include "core/error.h"
#include "runtime/cuda/library.h"
#include "runtime/system/environment.h"
#include "runtime/system/exit_delay.h"

namespace wf::cu {
namespace {

constexpr const char* kInstallAdvice =
    "install NVIDIA's driver, release 525 or later, or use the device \"cpu\"";
constexpr const char* kForkAdvice =
    "a process that was forked after its parent used CUDA cannot use it; start it afresh (in "
    "Python, with multiprocessing's \"spawn\" method), or fork before the first use";

std::atomic<bool> forked = false;

std::string describe(const Driver& api, Result result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  api.GetErrorName.unchecked(result, &name);
  api.GetErrorString.unchecked(result, &meaning);
  if (name == nullptr || meaning == nullptr) return text("error {}", result);
  return text("{} ({})", meaning, name);
}

Driver find_functions(void* library) {
  Driver api;
  api.path = path_of(library);
  const auto get_address = reinterpret_cast<GetProcAddress>(dlsym(library, "cuGetProcAddress_v2"));
  const auto lacks = [&](const char* name) {
    fail(ErrorCode::Unavailable, "cuda: the driver {} lacks {}; {}", quote(api.path), name,
         kInstallAdvice);
  };
  if (get_address == nullptr) lacks("cuGetProcAddress_v2");

  // Asking at a later version could give a function of the same name with other parameters.
  const auto find = [&](auto& call, int version) {
    void* address = nullptr;
    int status = 0;
    get_address(call.name, &address, version, 0, &status);
    call.unchecked = reinterpret_cast<decltype(call.unchecked)>(address);
    return call.exists();
  };
#define WF_NEED(function, version, ...) \
  if (!find(api.function, version)) lacks(api.function.name);
#define WF_FIND(function, version, ...) find(api.function, version);
  WF_DRIVER_FUNCTIONS(WF_NEED)
  WF_OPTIONAL_DRIVER_FUNCTIONS(WF_FIND)
#undef WF_FIND
#undef WF_NEED
  return api;
}

Driver load_driver() {
  const ExitDelay delay;
  const std::string file = environment("WARPFUSE_CUDA_DRIVER").value_or("libcuda.so.1");
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    fail(ErrorCode::Unavailable, "cuda: cannot load the NVIDIA driver {} ({}); {}", quote(file),
         dlerror(), kInstallAdvice);
  }
  Driver api = find_functions(library);
  if (const Result result = api.Init.unchecked(0); result != kSuccess) {
    // This is how the driver answers a child whose parent started it, through another library.
    const bool inherited = result == kNotInitialized;
    fail(ErrorCode::Unavailable, "cuda: the driver did not start: cuInit: {}; {}",
         describe(api, result),
         inherited ? kForkAdvice : "check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  if (const Result result = api.DeviceGetCount.unchecked(&api.device_count); result != kSuccess) {
    fail(ErrorCode::Unavailable, "cuda: cuDeviceGetCount: {}", describe(api, result));
  }
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  delay_exit_handlers();
  return api;
}

}  // namespace

void check_not_forked() {
  if (forked) fail(ErrorCode::Unavailable, "cuda: {}", kForkAdvice);
}

const Driver& driver() {
  check_not_forked();
  // An initialiser that throws runs again on the next call. Destructors at exit may still need it.
  static const Driver* const loaded = new Driver(load_driver());
  return *loaded;
}

void fail_call(const char* name, Result result) {
  fail(result == kOutOfMemory ? ErrorCode::OutOfMemory : ErrorCode::Device, "cuda: {}: {}", name,
       describe(driver(), result));
}

ContextScope::ContextScope(Context context) : driver_(driver()) {
  Context current = nullptr;
  driver_.CtxGetCurrent(&current);
  if (current == context) return;
  driver_.CtxPushCurrent(context);
  pushed_ = true;
}

ContextScope::~ContextScope() {
  Context popped = nullptr;
  if (pushed_) driver_.CtxPopCurrent.unchecked(&popped);
}

RelaxedCapture::RelaxedCapture() : driver_(driver()) {
  driver_.ThreadExchangeStreamCaptureMode(&mode_);
}

RelaxedCapture::~RelaxedCapture() { driver_.ThreadExchangeStreamCaptureMode.unchecked(&mode_); }

}  // namespace wf::cu
