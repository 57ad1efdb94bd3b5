#include "tests/runtime/cuda/fake/driver.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>

#include "runtime/cuda/api.h"

#define WF_EXPORT __attribute__((visibility("default")))

extern "C" {
WF_EXPORT wf::FakeDriver fake_driver;
}

namespace wf::cu {
namespace {

constexpr std::array kCapabilities = {90, 86, 75};
constexpr size_t kPageBytes = 4096;
constexpr size_t kMemoryBytes = size_t{80} << 30;

std::mutex one_call_at_a_time;
pid_t started_in = 0;

// What the functions do besides being recorded. Those that are not here only succeed.
struct Behaviour {
  static void Init(unsigned) { started_in = getpid(); }
  static void DeviceGetCount(int* count) { *count = kCapabilities.size(); }
  static void DeviceGet(DeviceHandle* handle, int ordinal) { *handle = ordinal; }
  static void DeviceGetName(char* name, int size, DeviceHandle) { strncpy(name, "Fake", size); }
  static void DeviceTotalMem(size_t* bytes, DeviceHandle) { *bytes = kMemoryBytes; }
  static void DeviceGetAttribute(int* value, int which, DeviceHandle handle) {
    const std::map<int, int> attributes = {{kCapabilityMajor, kCapabilities.at(handle) / 10},
                                           {kCapabilityMinor, kCapabilities.at(handle) % 10},
                                           {kMultiprocessorCount, 7},
                                           {kL2CacheBytes, 1 << 20},
                                           {kSharedBytesPerBlockOptIn, 100000},
                                           {kRegistersPerMultiprocessor, 65536}};
    *value = attributes.at(which);
  }
  static void GetErrorName(Result, const char** name) { *name = "FAKE_ERROR"; }
  static void GetErrorString(Result, const char** meaning) { *meaning = "as asked"; }
  static void DevicePrimaryCtxRetain(Context* context, DeviceHandle handle) {
    *context = std::bit_cast<Context>(uintptr_t{100} + handle);
  }
  static void CtxGetCurrent(Context* context) {
    const auto& stack = fake_driver.contexts;
    *context = stack.empty() ? nullptr : std::bit_cast<Context>(stack.back());
  }
  static void CtxPushCurrent(Context context) {
    fake_driver.contexts.push_back(std::bit_cast<uintptr_t>(context));
  }
  static void CtxPopCurrent(Context*) { fake_driver.contexts.pop_back(); }
  static void ThreadExchangeStreamCaptureMode(int* mode) {
    std::swap(*mode, fake_driver.capture_mode);
  }
  static void MemPoolCreate(Pool* pool, const PoolProperties*) {
    *pool = std::bit_cast<Pool>(uintptr_t{1});
  }
  // Addresses that do not overlap, with nothing behind them.
  static Result MemAlloc(Address* address, size_t bytes) {
    if (bytes > kMemoryBytes) return kOutOfMemory;
    static Address next = Address{1} << 40;
    *address = next;
    next += (bytes / kPageBytes + 1) * kPageBytes;
    return kSuccess;
  }
  // A forked child inherits none of it.
  static void MemHostAlloc(void** memory, size_t bytes, unsigned) {
    *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(*memory, bytes, MADV_DONTFORK);
    std::memset(*memory, 0xa5, bytes);
  }
  static void StreamIsCapturing(Stream stream, int* status) {
    *status = stream == fake_driver.capturing ? 1 : kCaptureStatusNone;
  }
  static void StreamGetId(Stream stream, StreamId* id) {
    *id = std::bit_cast<uintptr_t>(stream) + (fake_driver.generation << 48);
  }
  static void FuncGetAttribute(int* value, int which, Function) {
    *value = which == kRegistersPerThread ? fake_driver.registers : -1;
  }
  static void TensorMapEncodeTiled(EncodedMap* map, int type, uint32_t rank, void* address,
                                   const uint64_t* extents, const uint64_t* strides,
                                   const uint32_t* box, const uint32_t* steps, int interleave,
                                   int swizzle, int promotion, int fill) {
    *map = {{fake_driver.maps.size()}};
    fake_driver.maps.push_back({type,
                                std::bit_cast<uint64_t>(address),
                                {extents, extents + rank},
                                {strides, strides + rank - 1},
                                {box, box + rank},
                                {steps, steps + rank},
                                {interleave, swizzle, promotion, fill}});
  }
  static void LaunchKernel(Function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x,
                           unsigned y, unsigned z, unsigned shared, Stream stream, void** arguments,
                           void**) {
    fake_driver.launched = {grid_x,
                            grid_y,
                            grid_z,
                            x,
                            y,
                            z,
                            shared,
                            std::bit_cast<uint64_t>(stream),
                            *static_cast<uint64_t*>(arguments[0]),
                            *static_cast<uint32_t*>(arguments[1])};
    for (const int i : fake_driver.watched)
      fake_driver.seen.push_back(*static_cast<uint64_t*>(arguments[i]));
  }
  // The attributes' ids and values follow what an ordinary launch records.
  static void LaunchKernelEx(const LaunchConfiguration* launch, Function function, void** arguments,
                             void**) {
    const auto& [grid, block, shared, stream, attributes, count] = *launch;
    LaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2], shared, stream,
                 arguments, nullptr);
    for (unsigned i = 0; i < count; ++i) {
      fake_driver.launched.push_back(attributes[i].id);
      fake_driver.launched.push_back(attributes[i].value[0]);
    }
  }
};

Result record(const std::string& name) {
  std::string call = name;
  if (!fake_driver.contexts.empty()) call += " in " + std::to_string(fake_driver.contexts.back());
  if (fake_driver.capture_mode == kCaptureModeRelaxed) call += ", relaxed";
  fake_driver.calls.push_back(call);
  if (name == "cuInit" && started_in != 0 && started_in != getpid()) return kNotInitialized;
  return name == fake_driver.failing ? fake_driver.failure : kSuccess;
}

template <typename B>
void* find(const std::string& wanted, int wanted_version) {
#define WF_FIND(name, version, ...)                                \
  if (wanted == "cu" #name && wanted_version == (version)) {       \
    Result (*function)(__VA_ARGS__) = [](auto... arguments) {      \
      const std::lock_guard lock(one_call_at_a_time);              \
      const Result result = record("cu" #name);                    \
      if constexpr (requires { Result{B::name(arguments...)}; }) { \
        if (result == kSuccess) return B::name(arguments...);      \
      } else if constexpr (requires { B::name(arguments...); }) {  \
        if (result == kSuccess) B::name(arguments...);             \
      }                                                            \
      return result;                                               \
    };                                                             \
    return reinterpret_cast<void*>(function);                      \
  }
  WF_DRIVER_FUNCTIONS(WF_FIND)
  WF_OPTIONAL_DRIVER_FUNCTIONS(WF_FIND)
#undef WF_FIND
  return nullptr;
}

}  // namespace

extern "C" WF_EXPORT Result cuGetProcAddress_v2(const char* name, void** function, int version,
                                                uint64_t, int*) {
  *function = name == fake_driver.missing ? nullptr : find<Behaviour>(name, version);
  return kSuccess;
}

}  // namespace wf::cu
