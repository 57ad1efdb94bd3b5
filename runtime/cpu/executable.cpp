#include "runtime/cpu/executable.h"

#include <alloca.h>
#include <ffi.h>

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "core/error.h"
#include "runtime/cpu/shared_object.h"
#include "runtime/cpu/thread_count.h"
#include "runtime/cpu/thread_pool.h"

namespace wf::cpu {
namespace {

static_assert(std::endian::native == std::endian::little, "an argument is its word's first bytes");

// The cheapest kernel takes about 8 microseconds over so many points, which is what it costs the
// caller to wake a thread.
constexpr int64_t kPointsPerThread = 1 << 16;
// Enough to hide the cost of taking a range and of calling through libffi.
constexpr int64_t kPointsPerRange = 1 << 14;

// `struct { Bits bits; }`. With its size given, libffi never writes to it.
template <typename Bits>
ffi_type* struct_of(ffi_type* bits) {
  static std::array<ffi_type*, 2> members = {bits, nullptr};
  static ffi_type type = {sizeof(Bits), alignof(Bits), FFI_TYPE_STRUCT, members.data()};
  return &type;
}

ffi_type* ffi_type_of(DType dtype) {
  const int width = std::countr_zero(static_cast<unsigned>(size_of(dtype)));
  if (kind_of(dtype) == DTypeKind::Float) {
    return std::array{struct_of<uint8_t>(&ffi_type_uint8), struct_of<uint16_t>(&ffi_type_uint16),
                      &ffi_type_float, &ffi_type_double}[width];
  }
  if (kind_of(dtype) == DTypeKind::Signed)
    return std::array{&ffi_type_sint8, &ffi_type_sint16, &ffi_type_sint32, &ffi_type_sint64}[width];
  return std::array{&ffi_type_uint8, &ffi_type_uint16, &ffi_type_uint32, &ffi_type_uint64}[width];
}

// The last two are the range of blocks.
std::vector<ffi_type*> parameters_of(const Kernel& kernel) {
  std::vector<ffi_type*> types(kernel.global_count(), &ffi_type_pointer);
  for (const DType scalar : kernel.scalars) types.push_back(ffi_type_of(scalar));
  types.insert(types.end(), kernel.sizes.size(), ffi_type_of(kernel.index_dtype));
  types.insert(types.end(), kernel.divisors.size(), &ffi_type_uint64);
  types.insert(types.end(), 2, ffi_type_of(kernel.index_dtype));
  return types;
}

size_t stack_bytes_of(const Kernel& kernel) {
  size_t bytes = 0;
  for (const Buffer& buffer : kernel.buffers) {
    if (buffer.space == Space::Registers) bytes += buffer.bytes();
  }
  if (bytes > kMostStackBytes) {
    fail(ErrorCode::Limit,
         "cpu: kernel {} keeps {} bytes on its stack and may keep {}; pin a smaller tile, or split "
         "the function",
         kernel.name, bytes, kMostStackBytes);
  }
  return bytes;
}

// Such a store is plain arithmetic on memory that another block may change too.
bool combines_stores(const Kernel& kernel) {
  bool combines = false;
  for_each_statement(kernel.body, [&](const Statement& statement) {
    const auto* move = std::get_if<Move>(&statement.kind());
    combines |= move != nullptr && (move->combine == Combine::Add || move->combine == Combine::Max);
  });
  return combines;
}

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(const Kernel& kernel, std::string_view object)
      : stack_bytes_(stack_bytes_of(kernel)),
        is_serial_(combines_stores(kernel)),
        object_(object),
        function_(object_.function(entry_name(kernel))),
        parameters_(parameters_of(kernel)) {
    if (ffi_prep_cif(&signature_, FFI_DEFAULT_ABI, parameters_.size(), &ffi_type_void,
                     parameters_.data()) != FFI_OK) {
      fail(ErrorCode::Internal, "cpu: libffi refused the signature of kernel {}", kernel.name);
    }
  }

  void launch(const Launch& launch) const override {
    if (launch.arguments.size() + 2 != parameters_.size()) {
      fail(ErrorCode::Internal, "cpu: a kernel that takes {} was given {} arguments",
           parameters_.size() - 2, launch.arguments.size());
    }
    const Bound bound = {*this, launch.arguments};
    Work work = {.run = call, .context = &bound, .blocks = launch.blocks};
    work.stack_bytes = stack_bytes_;
    const int64_t useful = std::min(launch.blocks, launch.points / kPointsPerThread);
    if (useful > 1 && !is_serial_) {
      work.threads = static_cast<int>(std::min<int64_t>(useful, thread_count()));
      work.least_blocks = ceil_div(kPointsPerRange * launch.blocks, launch.points);
    }
    run_blocks(work);
  }

 private:
  struct Bound {
    const CpuExecutable& executable;
    std::span<const uint64_t> arguments;
  };

  // libffi only reads the signature and the values.
  static void call(const void* context, int64_t first, int64_t end) noexcept {
    const auto& [self, arguments] = *static_cast<const Bound*>(context);
    auto** addresses = static_cast<void**>(alloca(self.parameters_.size() * sizeof(void*)));
    size_t next = 0;
    for (const uint64_t& word : arguments) addresses[next++] = const_cast<uint64_t*>(&word);
    addresses[next++] = &first;
    addresses[next] = &end;
    ffi_call(const_cast<ffi_cif*>(&self.signature_), self.function_, nullptr, addresses);
  }

  size_t stack_bytes_;
  bool is_serial_;
  SharedObject object_;
  SharedObject::Function function_;
  std::vector<ffi_type*> parameters_;
  ffi_cif signature_ = {};
};

}  // namespace

std::shared_ptr<const Executable> load_executable(const Kernel& kernel, std::string_view object) {
  return std::make_shared<CpuExecutable>(kernel, object);
}

}  // namespace wf::cpu
