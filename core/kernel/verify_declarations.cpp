#include <unordered_set>
#include <utility>

#include "core/error.h"
#include "core/kernel/dump.h"
#include "core/kernel/verify_parts.h"

namespace wf {
namespace {

template <typename... Args>
[[noreturn]] void reject(const Kernel& kernel, fmt::format_string<Args...> pattern,
                         Args&&... arguments) {
  reject_kernel(kernel, nullptr, text(pattern, std::forward<Args>(arguments)...));
}

void check_launch(const Kernel& kernel) {
  if (kernel.threads() <= 0 || (kernel.threads() % kWarpSize != 0 && !kernel.is_for_cpu())) {
    reject(kernel, "{} threads are not whole warps", kernel.threads());
  }
  if (kernel.cluster < 1) reject(kernel, "a cluster cannot have {} blocks", kernel.cluster);
  if (kernel.index_dtype != DType::I32 && kernel.index_dtype != DType::I64) {
    reject(kernel, "indices cannot be {}", name_of(kernel.index_dtype));
  }
  if (kernel.launch_registers != 0 && !is_register_count(kernel.launch_registers)) {
    reject(kernel, "{} {}", kernel.launch_registers, kNoRegisterCount);
  }
}

void check_buffer(const Kernel& kernel, const Buffer& buffer) {
  if (!is_power_of_two(buffer.alignment)) {
    reject(kernel, "the alignment of {}, {}, is not a power of two", buffer.name, buffer.alignment);
  }
  if (buffer.sharing != Sharing::Block && buffer.space != Space::Shared) {
    reject(kernel, "{} has a rule for sharing, but is not in shared memory", buffer.name);
  }
  if (buffer.lead && buffer.space != Space::Global) {
    reject(kernel, "{} has a lead, but is not in global memory", buffer.name);
  }
  if (buffer.sharing == Sharing::Mbarriers && buffer.dtype != DType::I64) {
    reject(kernel, "the mbarriers of {} are {}, not int64", buffer.name, name_of(buffer.dtype));
  }
  const int64_t blocks = buffer.layout.count(Unit::Block);
  if (blocks != 1 && blocks != kernel.cluster) {
    reject(kernel, "{} spans {} blocks, but a cluster has {}", buffer.name, blocks, kernel.cluster);
  }
}

void check_placement(const Kernel& kernel, const Buffer& shared) {
  const int64_t end = shared.offset + shared.bytes();
  if (shared.offset < 0 || end > kernel.shared_bytes) {
    reject(kernel, "{} takes bytes {} to {} of {} shared bytes", shared.name, shared.offset, end,
           kernel.shared_bytes);
  }
  if (shared.offset % alignment_of(shared) != 0) {
    reject(kernel, "{} is at byte {}, but needs alignment {}", shared.name, shared.offset,
           alignment_of(shared));
  }
}

void check_storage(const Kernel& kernel, const Buffer& buffer, int number) {
  if (buffer.space != Space::Registers || number < 0 ||
      std::cmp_greater_equal(number, kernel.register_storage.size())) {
    reject(kernel, "{} cannot be in storage{}", buffer.name, number);
  }
  const auto [bytes, alignment] = kernel.register_storage[number];
  if (bytes < buffer.bytes()) {
    reject(kernel, "{} takes {} bytes, but storage{} has {}", buffer.name, buffer.bytes(), number,
           bytes);
  }
  if (!is_power_of_two(alignment) || alignment < alignment_of(buffer)) {
    reject(kernel, "{} needs alignment {}, but storage{} has {}", buffer.name, alignment_of(buffer),
           number, alignment);
  }
}

}  // namespace

void reject_kernel(const Kernel& kernel, const Statement* statement, std::string_view problem) {
  fail(ErrorCode::Internal, "kernel {} is malformed{}: {}", kernel.name,
       statement == nullptr ? "" : text(" at `{}`", headline(kernel, *statement)), problem);
}

void verify_declarations(const Kernel& kernel, Level level) {
  check_launch(kernel);
  std::unordered_set<std::string_view> names;
  bool past_globals = false;
  for (const Buffer& buffer : kernel.buffers) {
    if (!names.insert(buffer.name).second) reject(kernel, "two buffers are named {}", buffer.name);
    if (buffer.space != Space::Global) {
      past_globals = true;
    } else if (past_globals) {
      reject(kernel, "the global buffer {} follows one that is not", buffer.name);
    }
    check_buffer(kernel, buffer);
    if (buffer.storage) check_storage(kernel, buffer, *buffer.storage);
    if (buffer.space == Space::Shared && level == Level::Thread) check_placement(kernel, buffer);
  }
}

}  // namespace wf
