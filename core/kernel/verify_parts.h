// What the files of the verifier share.
#pragma once

#include <algorithm>
#include <bit>
#include <string_view>

#include "core/kernel/verify.h"

namespace wf {

// Quotes the statement, unless it is null.
[[noreturn]] void reject_kernel(const Kernel& kernel, const Statement* statement,
                                std::string_view problem);

// Everything but the body.
void verify_declarations(const Kernel& kernel, Level level);

// That no buffer's storage is taken while it lives. For a thread-level kernel that is otherwise
// sound.
void verify_sharing(const Kernel& kernel);

inline bool is_power_of_two(int64_t n) {
  return n > 0 && std::has_single_bit(static_cast<uint64_t>(n));
}

// What setmaxnreg takes.
inline bool is_register_count(int count) { return count >= 24 && count <= 256 && count % 8 == 0; }
constexpr std::string_view kNoRegisterCount = "registers are not a multiple of 8 from 24 to 256";

inline int alignment_of(const Buffer& buffer) {
  return std::max(buffer.alignment, size_of(buffer.dtype));
}

}  // namespace wf
