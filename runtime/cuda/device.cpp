#include "runtime/cuda/device.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <limits>
#include <mutex>
#include <vector>

#include "core/codegen/cuda.h"
#include "core/error.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/executable.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/cuda/stream_faults.h"
#include "runtime/system/exit_delay.h"

namespace wf {
namespace {

constexpr int kOldestCapability = 80;

cu::Address address_of(const void* memory) { return std::bit_cast<cu::Address>(memory); }

// A pointer that is made on first use and then read without a lock. A failure is not remembered.
template <typename Pointer>
class Lazy {
 public:
  Pointer get(auto make) {
    if (const Pointer made = pointer_) return made;
    const std::lock_guard lock(mutex_);
    if (pointer_ == nullptr) pointer_ = make();
    return pointer_;
  }

 private:
  std::atomic<Pointer> pointer_ = nullptr;
  std::mutex mutex_;
};

class TimedEvent {
 public:
  explicit TimedEvent(cu::Context context) : context_(context) {
    cu::ContextScope(context_)->EventCreate(&event_, 0);
  }
  ~TimedEvent() {
    cu::release_in(context_, [&](const cu::Driver& api) { api.EventDestroy(event_); });
  }
  TimedEvent(const TimedEvent&) = delete;
  TimedEvent& operator=(const TimedEvent&) = delete;

  void record(Stream stream) { cu::ContextScope(context_)->EventRecord(event_, stream); }

  double seconds_since(const TimedEvent& start) const {
    const cu::ContextScope api(context_);
    const cu::RelaxedCapture relaxed;  // or waiting would spoil another thread's capture
    api->EventSynchronize(event_);
    float milliseconds = 0;
    api->EventElapsedTime(&milliseconds, start.event_, event_);
    return milliseconds * 1e-3;
  }

 private:
  cu::Context context_;
  cu::Event event_ = nullptr;
};

class CudaTimer final : public Timer {
 public:
  explicit CudaTimer(cu::Context context) : start_(context), stop_(context) {}
  void start(Stream stream) override { start_.record(stream); }
  void stop(Stream stream) override { stop_.record(stream); }
  double seconds() override { return stop_.seconds_since(start_); }

 private:
  TimedEvent start_;
  TimedEvent stop_;
};

Target read_target(cu::DeviceHandle handle) {
  const auto attribute = [&](int which) {
    int value = 0;
    cu::driver().DeviceGetAttribute(&value, which, handle);
    return value;
  };
  const int capability = 10 * attribute(cu::kCapabilityMajor) + attribute(cu::kCapabilityMinor);
  // Only sm_90a has wgmma and setmaxnreg.
  return {.architecture = text("sm_{}{}", capability, capability == 90 ? "a" : ""),
          .capability = capability,
          .multiprocessors = attribute(cu::kMultiprocessorCount),
          .shared_bytes = attribute(cu::kSharedBytesPerBlockOptIn),
          .registers = attribute(cu::kRegistersPerMultiprocessor),
          .max_cluster = max_cluster_of(capability)};
}

size_t read_memory_bytes(cu::DeviceHandle handle) {
  size_t bytes = 0;
  cu::driver().DeviceTotalMem(&bytes, handle);
  return bytes;
}

std::string read_description(cu::DeviceHandle handle, const Target& target, size_t bytes) {
  std::array<char, 256> card = {};
  cu::driver().DeviceGetName(card.data(), card.size() - 1, handle);
  return text("{}, {}, {} multiprocessors, {:.1f} GiB", card.data(), target.architecture,
              target.multiprocessors, static_cast<double>(bytes) / (1 << 30));
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : ordinal_(ordinal) {
    const ExitDelay delay;
    const cu::RelaxedCapture relaxed;
    cu::driver().DeviceGet(&handle_, ordinal);
    target_ = read_target(handle_);
    memory_bytes_ = read_memory_bytes(handle_);
    description_ = read_description(handle_, target_, memory_bytes_);
    if (target_.capability < kOldestCapability) {
      fail(ErrorCode::Unavailable, "{} ({}) is too old; use a GPU of sm_{} or later", name(),
           description_, kOldestCapability);
    }
    cu::driver().DevicePrimaryCtxRetain(&context_, handle_);
  }

  std::string name() const override { return text("cuda:{}", ordinal_); }
  std::string description() const override { return description_; }
  Place place() const override { return {Place::kCuda, ordinal_}; }
  const Target& target() const override { return target_; }

  std::shared_ptr<const Executable> build(const Kernel& kernel) override {
    check_limits(kernel);
    const cu::RelaxedCapture relaxed;  // NVRTC calls the driver too, for its cache
    const std::string image = compile_to_cubin(print_cuda(kernel), target_);
    try {
      return load_executable(kernel, image, context_);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::OutOfMemory) throw;
      fail(error.code(), "{}. The kernel was compiled by {}", error.what(), nvrtc_description());
    }
  }

  std::shared_ptr<const Executable> load(const Kernel& kernel, const std::string& image) override {
    check_limits(kernel);
    const cu::RelaxedCapture relaxed;
    return load_executable(kernel, image, context_);
  }

  void* allocate(size_t bytes) override try {
    const cu::RelaxedCapture relaxed;
    cu::Address address = 0;
    enter()->MemAlloc(&address, std::max<size_t>(bytes, 1));  // the driver refuses 0
    return std::bit_cast<void*>(address);
  } catch (const Error& error) {
    rethrow_with_request(error, bytes, "memory");
  }
  void release(void* memory) noexcept override {
    cu::release_in(context_, [&](const cu::Driver& api) { api.MemFree(address_of(memory)); });
  }

  void* allocate_scratch(size_t bytes, Stream stream) override try {
    // A pool grows piece by piece, and so might take all that is free before it failed.
    if (bytes > memory_bytes_) {
      fail(ErrorCode::OutOfMemory, "cuda: out of memory, since the card has only {} bytes",
           memory_bytes_);
    }
    const cu::ContextScope api(context_);
    const cu::RelaxedCapture relaxed;
    const cu::Pool pool = pool_.get([&] { return create_pool(); });
    cu::Address address = 0;
    api->MemAllocFromPoolAsync(&address, std::max<size_t>(bytes, 1), pool, stream);
    return std::bit_cast<void*>(address);
  } catch (const Error& error) {
    rethrow_with_request(error, bytes, "scratch memory");
  }
  void release_scratch(void* memory, Stream stream) noexcept override {
    cu::release_in(context_,
                   [&](const cu::Driver& api) { api.MemFreeAsync(address_of(memory), stream); });
  }

  void upload(void* to, const void* from, size_t bytes, Stream stream) override {
    if (bytes > 0) enter()->MemcpyHtoDAsync(address_of(to), from, bytes, stream);
    enter()->StreamSynchronize(stream);
  }
  void download(void* to, const void* from, size_t bytes, Stream stream) override {
    if (bytes > 0) enter()->MemcpyDtoHAsync(to, address_of(from), bytes, stream);
    synchronize(stream);
  }
  void copy(void* to, const void* from, size_t bytes, Stream stream) override {
    if (bytes > 0) enter()->MemcpyAsync(address_of(to), address_of(from), bytes, stream);
  }

  Stream create_stream() override {
    Stream stream = nullptr;
    enter()->StreamCreate(&stream, cu::kStreamNonBlocking);
    return stream;
  }
  void destroy_stream(Stream stream) noexcept override {
    cu::release_in(context_, [&](const cu::Driver& api) {
      faults_.forget(stream);
      api.StreamDestroy(stream);
    });
  }
  void synchronize(Stream stream) override {
    enter()->StreamSynchronize(stream);
    poll(stream);
  }
  std::unique_ptr<Timer> create_timer() override { return std::make_unique<CudaTimer>(context_); }
  bool is_capturing(Stream stream) override {
    int status = cu::kCaptureStatusNone;
    enter()->StreamIsCapturing(stream, &status);
    return status != cu::kCaptureStatusNone;
  }

  bool can_tune() const override { return true; }
  size_t cache_bytes() const override {
    int bytes = 0;
    cu::driver().DeviceGetAttribute(&bytes, cu::kL2CacheBytes, handle_);
    return bytes;
  }

  FaultWords& fault_words(Stream stream) override { return faults_.words_of(stream, context_); }
  void poll(Stream stream) override { faults_.report(stream, context_); }

 private:
  void check_limits(const Kernel& kernel) const {
    if (kernel.cluster > target_.max_cluster) {
      fail(ErrorCode::Limit, "kernel {} has clusters of {} blocks, and {} allows at most {}",
           kernel.name, kernel.cluster, target_.architecture, target_.max_cluster);
    }
    check_parameters(kernel);
  }

  [[noreturn]] void rethrow_with_request(const Error& error, size_t bytes, const char* kind) const {
    if (error.code() != ErrorCode::OutOfMemory) throw error;
    fail(error.code(), "{}; {} was asked for {} bytes of {}", error.what(), name(), bytes, kind);
  }

  cu::ContextScope enter() const { return cu::ContextScope(context_); }

  // Of our own, because a pool gives its memory back at each synchronise unless its threshold is
  // raised, and the default pool's threshold is the application's to set.
  cu::Pool create_pool() const {
    const cu::PoolProperties properties = {.ordinal = ordinal_};
    cu::Pool pool = nullptr;
    cu::driver().MemPoolCreate(&pool, &properties);
    uint64_t threshold = std::numeric_limits<uint64_t>::max();
    cu::driver().MemPoolSetAttribute(pool, cu::kReleaseThreshold, &threshold);
    return pool;
  }

  int ordinal_;
  cu::DeviceHandle handle_ = 0;
  Target target_;
  size_t memory_bytes_ = 0;
  std::string description_;
  cu::Context context_ = nullptr;
  Lazy<cu::Pool> pool_;
  StreamFaults faults_;
};

}  // namespace

std::string driver_description() {
  int version = 0;
  cu::driver().DriverGetVersion(&version);
  return text("CUDA {}.{} at {}", version / 1000, version % 1000 / 10, cu::driver().path);
}

int cuda_device_count() { return cu::driver().device_count; }

Device& cuda_device(int ordinal) {
  const int count = cuda_device_count();
  if (ordinal < 0 || ordinal >= count) {
    fail(ErrorCode::Unavailable,
         "cuda:{} does not exist: the driver sees {} GPU{}, numbered from 0; check "
         "CUDA_VISIBLE_DEVICES",
         ordinal, count, count == 1 ? "" : "s");
  }
  // Never destroyed, so that handles may be released during exit.
  static auto* const devices = new std::vector<Lazy<Device*>>(count);
  return *(*devices)[ordinal].get([&] { return new CudaDevice(ordinal); });
}

}  // namespace wf
