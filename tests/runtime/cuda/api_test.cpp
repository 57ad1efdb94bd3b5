// Holds our declarations of the driver and of NVRTC against NVIDIA's.
#include "runtime/cuda/api.h"

#include <gtest/gtest.h>

#if __has_include(<cudaTypedefs.h>) && __has_include(<nvrtc.h>)

#include <cuda.h>
#include <cudaTypedefs.h>
#include <nvrtc.h>

#include <type_traits>

namespace wf {
namespace {

// What we write in place of one of NVIDIA's types.
template <typename T>
struct Ours {
  using Type = T;
};
template <typename T>
  requires(std::is_enum_v<T> && sizeof(T) == sizeof(int))
struct Ours<T> {
  using Type = int;
};
template <typename T>
using OursOf = typename Ours<T>::Type;

// clang-format off
template <typename T> struct Ours<T*> { using Type = OursOf<T>*; };
template <typename R, typename... A> struct Ours<R(A...)> { using Type = OursOf<R>(OursOf<A>...); };
template <> struct Ours<CUcontext> { using Type = cu::Context; };
template <> struct Ours<CUmodule> { using Type = cu::Module; };
template <> struct Ours<CUfunction> { using Type = cu::Function; };
template <> struct Ours<CUevent> { using Type = cu::Event; };
template <> struct Ours<CUstream> { using Type = cu::Stream; };
template <> struct Ours<CUmemoryPool> { using Type = cu::Pool; };
template <> struct Ours<const CUmemPoolProps> { using Type = const cu::PoolProperties; };
template <> struct Ours<const CUlaunchConfig> { using Type = const cu::LaunchConfiguration; };
template <> struct Ours<CUtensorMap> { using Type = cu::EncodedMap; };
template <> struct Ours<nvrtcProgram> { using Type = rtc::Program; };
// clang-format on

TEST(Api, DriverFunctionsHaveNvidiasSignaturesAtTheirVersions) {
  using namespace cu;  // NOLINT(google-build-using-namespace)
#define WF_CHECK(name, version, ...)                                                        \
  EXPECT_TRUE((std::is_same_v<OursOf<PFN_cu##name##_v##version>, Result (*)(__VA_ARGS__)>)) \
      << #name;
  WF_DRIVER_FUNCTIONS(WF_CHECK)
  WF_OPTIONAL_DRIVER_FUNCTIONS(WF_CHECK)
#undef WF_CHECK
  EXPECT_TRUE((std::is_same_v<OursOf<PFN_cuGetProcAddress_v12000>, GetProcAddress>));
}

TEST(Api, NvrtcFunctionsHaveNvidiasSignatures) {
  using namespace rtc;  // NOLINT(google-build-using-namespace)
#define WF_CHECK(name, Returned, ...) \
  EXPECT_TRUE((std::is_same_v<OursOf<decltype(nvrtc##name)>, Returned(__VA_ARGS__)>)) << #name;
  WF_NVRTC_FUNCTIONS(WF_CHECK)
#undef WF_CHECK
}

TEST(Api, ALaunchHasNvidiasLayout) {
  EXPECT_EQ(cu::kStartsEarly, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  EXPECT_EQ(sizeof(cu::LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_EQ(offsetof(cu::LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
  using Configuration = cu::LaunchConfiguration;
  EXPECT_EQ(sizeof(Configuration), sizeof(CUlaunchConfig));
  EXPECT_EQ(offsetof(Configuration, block), offsetof(CUlaunchConfig, blockDimX));
  EXPECT_EQ(offsetof(Configuration, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
  EXPECT_EQ(offsetof(Configuration, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(Configuration, attributes), offsetof(CUlaunchConfig, attrs));
  EXPECT_EQ(offsetof(Configuration, attribute_count), offsetof(CUlaunchConfig, numAttrs));
}

TEST(Api, ConstantsHaveNvidiasValues) {
  EXPECT_EQ(cu::kSuccess, CUDA_SUCCESS);
  EXPECT_EQ(cu::kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cu::kNotInitialized, CUDA_ERROR_NOT_INITIALIZED);
  EXPECT_EQ(cu::kMultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_EQ(cu::kL2CacheBytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  EXPECT_EQ(cu::kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_EQ(cu::kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_EQ(cu::kRegistersPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
  EXPECT_EQ(cu::kSharedBytesPerBlockOptIn, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  EXPECT_EQ(cu::kMaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_EQ(cu::kReleaseThreshold, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
  EXPECT_EQ(cu::kCaptureModeRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_EQ(cu::kStreamNonBlocking, CU_STREAM_NON_BLOCKING);
  EXPECT_EQ(cu::kCaptureStatusNone, CU_STREAM_CAPTURE_STATUS_NONE);
  EXPECT_EQ(cu::kStreamLegacy, reinterpret_cast<uintptr_t>(CU_STREAM_LEGACY));
  EXPECT_EQ(cu::kStreamPerThread, reinterpret_cast<uintptr_t>(CU_STREAM_PER_THREAD));
  EXPECT_EQ(cu::kHostAllocDeviceMap, CU_MEMHOSTALLOC_DEVICEMAP);
  EXPECT_EQ(cu::kAllocationPinned, CU_MEM_ALLOCATION_TYPE_PINNED);
  EXPECT_EQ(cu::kLocationDevice, CU_MEM_LOCATION_TYPE_DEVICE);
  EXPECT_EQ(cu::kRegistersPerThread, CU_FUNC_ATTRIBUTE_NUM_REGS);
  EXPECT_EQ(cu::kMapUint8, CU_TENSOR_MAP_DATA_TYPE_UINT8);
  EXPECT_EQ(cu::kMapUint16, CU_TENSOR_MAP_DATA_TYPE_UINT16);
  EXPECT_EQ(cu::kMapUint32, CU_TENSOR_MAP_DATA_TYPE_UINT32);
  EXPECT_EQ(cu::kMapUint64, CU_TENSOR_MAP_DATA_TYPE_UINT64);
  EXPECT_EQ(cu::kMapNoInterleave, CU_TENSOR_MAP_INTERLEAVE_NONE);
  EXPECT_EQ(cu::kMapNoSwizzle, CU_TENSOR_MAP_SWIZZLE_NONE);
  EXPECT_EQ(cu::kMapPromote128Bytes, CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
  EXPECT_EQ(cu::kMapSwizzle128Bytes, CU_TENSOR_MAP_SWIZZLE_128B);
  EXPECT_EQ(cu::kMapPromote256Bytes, CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
  EXPECT_EQ(cu::kMapFillWithZeros, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  EXPECT_EQ(rtc::kSuccess, NVRTC_SUCCESS);
  EXPECT_EQ(rtc::kOutOfMemory, NVRTC_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(rtc::kInvalidOption, NVRTC_ERROR_INVALID_OPTION);
  EXPECT_EQ(rtc::kBuiltinsFailure, NVRTC_ERROR_BUILTIN_OPERATION_FAILURE);
}

TEST(Api, AnEncodedMapCanStandForNvidias) {
  EXPECT_EQ(sizeof(cu::EncodedMap), sizeof(CUtensorMap));
  EXPECT_GE(alignof(cu::EncodedMap), alignof(CUtensorMap));
}

TEST(Api, PoolPropertiesHaveNvidiasLayout) {
  using cu::PoolProperties;
  EXPECT_EQ(sizeof(PoolProperties), sizeof(CUmemPoolProps));
  EXPECT_EQ(alignof(PoolProperties), alignof(CUmemPoolProps));
  EXPECT_EQ(offsetof(PoolProperties, allocation_type), offsetof(CUmemPoolProps, allocType));
  EXPECT_EQ(offsetof(PoolProperties, handle_types), offsetof(CUmemPoolProps, handleTypes));
  EXPECT_EQ(offsetof(PoolProperties, location_type), offsetof(CUmemPoolProps, location.type));
  EXPECT_EQ(offsetof(PoolProperties, ordinal), offsetof(CUmemPoolProps, location.id));
}

}  // namespace
}  // namespace wf

#else

TEST(Api, MatchesNvidiasHeaders) {
  GTEST_SKIP() << "built without NVIDIA's headers: install a CUDA toolkit, or run `make test`";
}

#endif
