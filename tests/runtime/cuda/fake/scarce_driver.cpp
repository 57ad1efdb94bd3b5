// Passes every call on to another driver, real or fake, except the one that a test has chosen to
// run out of memory. So a real card need not be filled.
#include <dlfcn.h>

#include <atomic>
#include <string_view>

#include "runtime/cuda/api.h"

namespace wf::cu {
namespace {

GetProcAddress inner = nullptr;

// One for each function, which `Tag` tells from others with the same parameters.
template <typename Tag, typename... Parameters>
struct Relay {
  static inline std::atomic<bool> is_short = false;
  static inline Result (*target)(Parameters...) = nullptr;

  static Result call(Parameters... arguments) {
    return is_short.exchange(false) ? kOutOfMemory : target(arguments...);
  }
  static void stand_in_for(void** function) {
    target = reinterpret_cast<decltype(target)>(*function);
    *function = reinterpret_cast<void*>(call);
  }
};

#define WF_DECLARE(name, version, ...) using name##Relay = Relay<struct name##Tag, __VA_ARGS__>;
WF_DRIVER_FUNCTIONS(WF_DECLARE)
#undef WF_DECLARE

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// Returns whether that file is a driver.
bool relay_to(const char* file) {
  void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return false;
  inner = reinterpret_cast<GetProcAddress>(dlsym(library, "cuGetProcAddress_v2"));
  return inner != nullptr;
}

// The next call of the function with this name fails.
void run_short_in(const char* wanted) {
#define WF_ARM(name, ...) name##Relay::is_short = std::string_view(wanted) == "cu" #name;
  WF_DRIVER_FUNCTIONS(WF_ARM)
#undef WF_ARM
}

Result cuGetProcAddress_v2(const char* wanted, void** function, int version, uint64_t flags,
                           int* status) {
  const Result result = inner(wanted, function, version, flags, status);
  const std::string_view found = result == kSuccess && *function != nullptr ? wanted : "";
#define WF_RELAY(name, ...) \
  if (found == "cu" #name) name##Relay::stand_in_for(function);
  WF_DRIVER_FUNCTIONS(WF_RELAY)
#undef WF_RELAY
  return result;
}
}
#pragma GCC visibility pop

}  // namespace wf::cu
