#include "runtime/cuda/executable.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/codegen/cuda.h"
#include "core/error.h"
#include "runtime/cuda/device.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/tensor_map.h"
#include "runtime/system/exit_delay.h"

namespace wf {
namespace {

// What every driver allows. A launch lists the parameters' addresses, and encodes the maps, on the
// stack.
constexpr int64_t kMaxParameterBytes = 4096;
constexpr size_t kMaxParameters = kMaxParameterBytes / 4;
constexpr size_t kMaxTensorMaps = kMaxParameterBytes / sizeof(cu::EncodedMap);
constexpr int kMapParameterAlignment = 64;

// A thread is given registers in multiples of this.
constexpr int kRegisterGranule = 8;

// A kernel may use more dynamic shared memory than this only if it asks.
constexpr int64_t kDefaultSharedBytes = int64_t{48} * 1024;

// The parameters before the tensor maps, each of which is one argument.
size_t plain_count(const Kernel& kernel) {
  return kernel.global_count() + kernel.scalars.size() + kernel.sizes.size() +
         kernel.divisors.size();
}

int64_t parameter_bytes(const Kernel& kernel) {
  int64_t bytes = 0;
  const auto add = [&](size_t count, int64_t size, int64_t alignment) {
    if (count > 0)
      bytes = ceil_div(bytes, alignment) * alignment + static_cast<int64_t>(count) * size;
  };
  add(kernel.global_count(), 8, 8);
  for (const DType scalar : kernel.scalars) add(1, size_of(scalar), size_of(scalar));
  add(kernel.sizes.size(), size_of(kernel.index_dtype), size_of(kernel.index_dtype));
  add(kernel.divisors.size(), 8, 8);
  add(kernel.tensor_maps.size(), sizeof(cu::EncodedMap), kMapParameterAlignment);
  return bytes;
}

// With fewer registers than were planned, setmaxnreg.inc waits for ever; and it may not lower their
// count. A count that equals the planned one prints no instruction, and so asks for nothing.
void check_registers(const Kernel& kernel, int compiled) {
  const int64_t given = ceil_div(compiled, kRegisterGranule) * kRegisterGranule;
  const int planned = kernel.launch_registers;
  for_each_statement(kernel.body, [&](const Statement& statement) {
    const auto* set = std::get_if<SetRegisters>(&statement.kind());
    if (set == nullptr || set->count == planned) return;
    if (given >= planned && (set->count < planned || set->count >= given)) return;
    fail(ErrorCode::Internal,
         "cuda: kernel {} sets a role's registers to {} from a planned {} for each thread, but "
         "NVRTC gave it {}, and it could hang; leave `registers` out of the schedule",
         kernel.name, set->count, planned, compiled);
  });
}

class LoadedModule {
 public:
  LoadedModule(cu::Context context, const std::string& image) : context_(context) {
    const cu::ContextScope api(context);
    try {
      api->ModuleLoadData(&module_, image.data());
    } catch (const Error& error) {
      if (error.code() == ErrorCode::OutOfMemory) throw;
      fail(error.code(),
           "{}; the driver is that of {}. If the kernel's NVRTC has a higher major version, update "
           "the driver, or set WARPFUSE_NVRTC to an older NVRTC, such as that of `pip install "
           "nvidia-cuda-nvrtc-cu12`",
           error.what(), driver_description());
    }
  }
  // The driver lets the kernels that are in flight finish before it frees their code.
  ~LoadedModule() {
    cu::release_in(context_, [&](const cu::Driver& api) { api.ModuleUnload(module_); });
  }
  LoadedModule(const LoadedModule&) = delete;
  LoadedModule& operator=(const LoadedModule&) = delete;

  cu::Module get() const { return module_; }

 private:
  cu::Context context_;
  cu::Module module_ = nullptr;
};

class CudaExecutable final : public Executable {
 public:
  CudaExecutable(const Kernel& kernel, const std::string& image, cu::Context context)
      : context_(context),
        module_(context, image),
        block_shape_(kernel.block_shape),
        cluster_(kernel.cluster),
        is_dependent_(kernel.launch == LaunchKind::Dependent),
        shared_bytes_(static_cast<int>(kernel.shared_bytes)),
        plain_count_(plain_count(kernel)),
        argument_count_(plain_count_) {
    for (const TensorMap& map : kernel.tensor_maps) {
      argument_count_ += maps_.emplace_back(kernel, map).number_count();
    }
    const cu::ContextScope api(context);
    // Under lazy loading this is the call that puts the code on the device, so no launch has to.
    api->ModuleGetFunction(&function_, module_.get(), entry_name(kernel).c_str());
    if (shared_bytes_ > kDefaultSharedBytes) {
      api->FuncSetAttribute(function_, cu::kMaxDynamicSharedBytes, shared_bytes_);
    }
    if (kernel.launch_registers != 0) {
      int registers = 0;
      api->FuncGetAttribute(&registers, cu::kRegistersPerThread, function_);
      check_registers(kernel, registers);
    }
  }

  void launch(const Launch& launch) const override {
    if (launch.arguments.size() != argument_count_) {
      fail(ErrorCode::Internal, "cuda: a kernel that takes {} was given {} arguments",
           argument_count_, launch.arguments.size());
    }
    if (launch.blocks > Kernel::kMaxBlocks) {
      fail(ErrorCode::Limit, "cuda: a launch needs {} blocks and may have {}; split the tensors",
           launch.blocks, Kernel::kMaxBlocks);
    }
    // The size is compiled into the kernel, so an ordinary launch forms the clusters.
    if (cluster_ > 1 && launch.blocks % cluster_ != 0) {
      fail(ErrorCode::Internal, "cuda: {} blocks are not whole clusters of {}", launch.blocks,
           cluster_);
    }
    if (launch.blocks == 0) return;

    // The driver only reads them, each for as many low bytes as its parameter has.
    std::array<void*, kMaxParameters> addresses;  // NOLINT(*-member-init): too slow to clear
    for (size_t i = 0; i < plain_count_; ++i) {
      addresses[i] = const_cast<uint64_t*>(&launch.arguments[i]);
    }
    const cu::ContextScope api(context_);
    std::array<cu::EncodedMap, kMaxTensorMaps> encoded;  // NOLINT(*-member-init): likewise
    for (size_t i = 0, first = plain_count_; i < maps_.size(); ++i) {
      maps_[i].encode(cu::driver(), launch.arguments, first, encoded[i]);
      addresses[plain_count_ + i] = &encoded[i];
      first += maps_[i].number_count();
    }
    if (is_dependent_) return launch_early(launch, addresses.data());
    const auto [x, y, z] = block_shape_;
    api->LaunchKernel(function_, launch.blocks, 1, 1, x, y, z, shared_bytes_, launch.stream,
                      addresses.data(), nullptr);
  }

 private:
  void launch_early(const Launch& launch, void** addresses) const {
    cu::LaunchAttribute early{cu::kStartsEarly, {1}};
    cu::LaunchConfiguration configuration{.grid = {static_cast<unsigned>(launch.blocks), 1, 1},
                                          .shared_bytes = static_cast<unsigned>(shared_bytes_),
                                          .stream = launch.stream,
                                          .attributes = &early,
                                          .attribute_count = 1};
    std::ranges::copy(block_shape_, configuration.block);
    cu::driver().LaunchKernelEx(&configuration, function_, addresses, nullptr);
  }

  cu::Context context_;
  LoadedModule module_;
  cu::Function function_ = nullptr;
  std::array<int, 3> block_shape_;
  int cluster_;
  bool is_dependent_;
  int shared_bytes_;
  size_t plain_count_;
  size_t argument_count_;
  std::vector<TensorMapEncoder> maps_;
};

}  // namespace

void check_parameters(const Kernel& kernel) {
  const size_t maps = kernel.tensor_maps.size();
  if (const size_t count = plain_count(kernel) + maps; count > kMaxParameters) {
    fail(ErrorCode::Limit, "cuda: kernel {} has {} parameters and may have {}; split the function",
         kernel.name, count, kMaxParameters);
  }
  if (maps == 0) return;
  if (const int64_t bytes = parameter_bytes(kernel); bytes > kMaxParameterBytes) {
    fail(ErrorCode::Limit,
         "cuda: with its {} tensor maps, kernel {} has {} bytes of parameters and may have {}; "
         "choose another kind of load, or split the function",
         maps, kernel.name, bytes, kMaxParameterBytes);
  }
  const cu::Driver& api = cu::driver();
  if (!api.TensorMapEncodeTiled.exists()) {
    fail(ErrorCode::Unavailable,
         "cuda: kernel {} has tensor maps, and the driver {} lacks {}; update it, or choose "
         "another kind of load",
         kernel.name, quote(api.path), api.TensorMapEncodeTiled.name);
  }
}

std::shared_ptr<const Executable> load_executable(const Kernel& kernel, const std::string& image,
                                                  cu::Context context) {
  const ExitDelay delay;
  return std::make_shared<CudaExecutable>(kernel, image, context);
}

}  // namespace wf
