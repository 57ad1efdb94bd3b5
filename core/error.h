// The one exception type. The C API turns it into a wf_error.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "core/text.h"

namespace wf {

// The values are those of wf_error_code.
enum class ErrorCode {
  Argument = 1,     // a null handle, an unknown name, a wrong count
  DType = 2,        // a dtype that the op or the program does not take
  Shape = 3,        // a rank, size or axis that does not fit
  Device = 4,       // memory on the wrong device, or a failure that the driver reported
  Schedule = 5,     // a pin that cannot be honoured
  Unavailable = 6,  // no driver, no NVRTC, no such GPU
  OutOfMemory = 7,
  Limit = 8,        // past a documented limit
  Fault = 9,        // a kernel did something illegal while it ran
  Internal = 10,    // a bug of ours
  Index = 11,       // an index that is out of range
  File = 12,        // one that cannot be read or written, or that is no saved program
  Unprepared = 13,  // a call that would have to compile, and may not
  Cancelled = 14,   // by the caller's progress callback
};

class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

template <typename... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> pattern, Args&&... arguments) {
  throw Error(code, text(pattern, std::forward<Args>(arguments)...));
}

}  // namespace wf
