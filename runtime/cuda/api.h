// The part of the CUDA driver API and of NVRTC that we use, declared here so that building needs no
// toolkit. A test holds every line against NVIDIA's headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace wf::cu {

using Result = int;
using DeviceHandle = int;
using Address = unsigned long long;  // NOLINT(google-runtime-int): CUdeviceptr
using Context = struct OpaqueContext*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Event = struct OpaqueEvent*;
using Pool = struct OpaquePool*;
using Stream = void*;
using StreamId = unsigned long long;  // NOLINT(google-runtime-int)

constexpr Result kSuccess = 0;
constexpr Result kOutOfMemory = 2;
constexpr Result kNotInitialized = 3;

// Attributes of a device, of a function and of a pool.
constexpr int kMultiprocessorCount = 16;
constexpr int kL2CacheBytes = 38;
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;
constexpr int kRegistersPerMultiprocessor = 82;
constexpr int kSharedBytesPerBlockOptIn = 97;
constexpr int kRegistersPerThread = 4;
constexpr int kMaxDynamicSharedBytes = 8;
constexpr int kReleaseThreshold = 4;

constexpr int kCaptureModeRelaxed = 2;
constexpr int kCaptureStatusNone = 0;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kHostAllocDeviceMap = 2;
constexpr int kAllocationPinned = 1;
constexpr int kLocationDevice = 1;

// Choices for a tensor map.
constexpr int kMapUint8 = 0;
constexpr int kMapUint16 = 1;
constexpr int kMapUint32 = 2;
constexpr int kMapUint64 = 4;
constexpr int kMapNoInterleave = 0;
constexpr int kMapNoSwizzle = 0;
constexpr int kMapSwizzle128Bytes = 3;
constexpr int kMapPromote128Bytes = 2;
constexpr int kMapPromote256Bytes = 3;
constexpr int kMapFillWithZeros = 0;

// The handles of the streams that nobody creates.
constexpr uintptr_t kStreamLegacy = 1;
constexpr uintptr_t kStreamPerThread = 2;

struct PoolProperties {
  int allocation_type = kAllocationPinned;
  int handle_types = 0;
  int location_type = kLocationDevice;
  int ordinal = 0;
  uint64_t unused[9] = {};
};

constexpr int kStartsEarly = 6;  // an attribute of a launch

struct LaunchAttribute {
  int id = 0;
  alignas(8) int value[16] = {};
};

struct LaunchConfiguration {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  Stream stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

// CUtensorMap. CUDA 12 aligns it to 64 bytes, and CUDA 13 to 128.
struct alignas(128) EncodedMap {
  uint64_t opaque[16];
};

// The library's symbol cuGetProcAddress_v2, which finds all the others.
using GetProcAddress = Result (*)(const char* name, void** function, int version, uint64_t flags,
                                  int* status);

// Each function's name after "cu", the CUDA version that gave it this signature, and its
// parameters.
#define WF_DRIVER_FUNCTIONS(X)                                                                \
  X(Init, 2000, unsigned)                                                                     \
  X(DriverGetVersion, 2020, int*)                                                             \
  X(GetErrorName, 6000, Result, const char**)                                                 \
  X(GetErrorString, 6000, Result, const char**)                                               \
  X(DeviceGetCount, 2000, int*)                                                               \
  X(DeviceGet, 2000, DeviceHandle*, int)                                                      \
  X(DeviceGetName, 2000, char*, int, DeviceHandle)                                            \
  X(DeviceGetAttribute, 2000, int*, int, DeviceHandle)                                        \
  X(DeviceTotalMem, 3020, size_t*, DeviceHandle)                                              \
  X(DevicePrimaryCtxRetain, 7000, Context*, DeviceHandle)                                     \
  X(CtxGetCurrent, 4000, Context*)                                                            \
  X(CtxPushCurrent, 4000, Context)                                                            \
  X(CtxPopCurrent, 4000, Context*)                                                            \
  X(ThreadExchangeStreamCaptureMode, 10010, int*)                                             \
  X(ModuleLoadData, 2000, Module*, const void*)                                               \
  X(ModuleUnload, 2000, Module)                                                               \
  X(ModuleGetFunction, 2000, Function*, Module, const char*)                                  \
  X(FuncGetAttribute, 2020, int*, int, Function)                                              \
  X(FuncSetAttribute, 9000, Function, int, int)                                               \
  X(LaunchKernel, 4000, Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, Stream, void**, void**)                                                         \
  X(LaunchKernelEx, 11060, const LaunchConfiguration*, Function, void**, void**)              \
  X(MemAlloc, 3020, Address*, size_t)                                                         \
  X(MemFree, 3020, Address)                                                                   \
  X(MemHostAlloc, 2020, void**, size_t, unsigned)                                             \
  X(MemPoolCreate, 11020, Pool*, const PoolProperties*)                                       \
  X(MemPoolSetAttribute, 11020, Pool, int, void*)                                             \
  X(MemAllocFromPoolAsync, 11020, Address*, size_t, Pool, Stream)                             \
  X(MemFreeAsync, 11020, Address, Stream)                                                     \
  X(MemcpyAsync, 4000, Address, Address, size_t, Stream)                                      \
  X(MemcpyHtoDAsync, 3020, Address, const void*, size_t, Stream)                              \
  X(MemcpyDtoHAsync, 3020, void*, Address, size_t, Stream)                                    \
  X(StreamCreate, 2000, Stream*, unsigned)                                                    \
  X(StreamDestroy, 4000, Stream)                                                              \
  X(StreamSynchronize, 2000, Stream)                                                          \
  X(StreamIsCapturing, 10000, Stream, int*)                                                   \
  X(StreamGetId, 12000, Stream, StreamId*)                                                    \
  X(EventCreate, 2000, Event*, unsigned)                                                      \
  X(EventDestroy, 4000, Event)                                                                \
  X(EventRecord, 2000, Event, Stream)                                                         \
  X(EventSynchronize, 2000, Event)                                                            \
  X(EventElapsedTime, 2000, float*, Event, Event)

// Likewise those that only some kernels need, and that a driver may lack.
#define WF_OPTIONAL_DRIVER_FUNCTIONS(X)                                              \
  X(TensorMapEncodeTiled, 12000, EncodedMap*, int, uint32_t, void*, const uint64_t*, \
    const uint64_t*, const uint32_t*, const uint32_t*, int, int, int, int)

}  // namespace wf::cu

namespace wf::rtc {

using Result = int;
using Program = struct OpaqueProgram*;

constexpr Result kSuccess = 0;
constexpr Result kOutOfMemory = 1;
constexpr Result kInvalidOption = 5;
constexpr Result kBuiltinsFailure = 7;

// Each function's name after "nvrtc", its result and its parameters.
#define WF_NVRTC_FUNCTIONS(X)                                                           \
  X(Version, Result, int*, int*)                                                        \
  X(GetErrorString, const char*, Result)                                                \
  X(CreateProgram, Result, Program*, const char*, const char*, int, const char* const*, \
    const char* const*)                                                                 \
  X(DestroyProgram, Result, Program*)                                                   \
  X(CompileProgram, Result, Program, int, const char* const*)                           \
  X(GetProgramLogSize, Result, Program, size_t*)                                        \
  X(GetProgramLog, Result, Program, char*)                                              \
  X(GetPTXSize, Result, Program, size_t*)                                               \
  X(GetPTX, Result, Program, char*)                                                     \
  X(GetCUBINSize, Result, Program, size_t*)                                             \
  X(GetCUBIN, Result, Program, char*)

}  // namespace wf::rtc
