// What every entry point needs: reference counts, checks on C parameters, and the guard that keeps
// exceptions from crossing into the caller, and the caller's floating-point modes from crossing in.
#pragma once

#include <warpfuse/warpfuse.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "core/error.h"
#include "runtime/system/floating_point.h"

namespace wf::capi {

// The base of every handle.
struct Counted {
  mutable std::atomic<size_t> references = 1;
};

inline void retain(const Counted* handle) {
  if (handle != nullptr) handle->references.fetch_add(1, std::memory_order_relaxed);
}

template <typename Handle>
void release(const Handle* handle) {
  if (handle != nullptr && handle->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    delete handle;
  }
}

// A mistake in the C parameters themselves. Its message is given after the function's name.
class ParameterError : public Error {
 public:
  using Error::Error;
};

template <typename... Args>
[[noreturn]] void refuse(ErrorCode code, fmt::format_string<Args...> pattern, Args&&... arguments) {
  throw ParameterError(code, text(pattern, std::forward<Args>(arguments)...));
}

// The exception that is being handled.
wf_error* current_error(const char* function) noexcept;

template <typename Body>
wf_error* guard(const char* function, Body body) noexcept {
  const DefaultFloatingPoint modes;
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_error(function);
  }
}

void require(const auto* pointer, std::string_view parameter) {
  if (pointer == nullptr) refuse(ErrorCode::Argument, "{} is NULL", parameter);
}

template <typename T>
T& required(T* pointer, std::string_view parameter) {
  require(pointer, parameter);
  return *pointer;
}

inline std::string_view required_text(const char* string, std::string_view parameter) {
  require(string, parameter);
  return string;
}

// An empty array may be NULL.
template <typename T>
std::span<T> required_array(T* elements, size_t count, std::string_view parameter) {
  if (count > 0) require(elements, parameter);
  return {elements, count};
}

// The guard for a function with one out-parameter, which is checked first and written last.
template <typename Result, typename Body>
wf_error* produce(const char* function, Result* result, std::string_view parameter,
                  Body body) noexcept {
  return guard(function, [&] {
    require(result, parameter);
    *result = body();
  });
}

// How many bytes of a struct that starts with its size both we and the caller know. Every field
// is as wide as that size, and one that is cut short is left out.
template <typename Struct>
size_t common_size(const Struct* versioned, std::string_view parameter) {
  const size_t size = versioned->struct_size;
  if (size < sizeof(size_t)) {
    refuse(ErrorCode::Argument, "{0}->struct_size is {1}; set it to sizeof(*{0})", parameter, size);
  }
  return std::min(size - size % sizeof(size_t), sizeof(Struct));
}

}  // namespace wf::capi
