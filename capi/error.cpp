#include <new>

#include "capi/boundary.h"

using namespace wf;
using namespace wf::capi;

struct wf_error : Counted {
  ErrorCode code;
  std::string message;
};

static_assert(WF_ERROR_ARGUMENT == static_cast<int>(ErrorCode::Argument));
static_assert(WF_ERROR_DTYPE == static_cast<int>(ErrorCode::DType));
static_assert(WF_ERROR_SHAPE == static_cast<int>(ErrorCode::Shape));
static_assert(WF_ERROR_DEVICE == static_cast<int>(ErrorCode::Device));
static_assert(WF_ERROR_SCHEDULE == static_cast<int>(ErrorCode::Schedule));
static_assert(WF_ERROR_UNAVAILABLE == static_cast<int>(ErrorCode::Unavailable));
static_assert(WF_ERROR_OUT_OF_MEMORY == static_cast<int>(ErrorCode::OutOfMemory));
static_assert(WF_ERROR_LIMIT == static_cast<int>(ErrorCode::Limit));
static_assert(WF_ERROR_FAULT == static_cast<int>(ErrorCode::Fault));
static_assert(WF_ERROR_INTERNAL == static_cast<int>(ErrorCode::Internal));
static_assert(WF_ERROR_INDEX == static_cast<int>(ErrorCode::Index));
static_assert(WF_ERROR_FILE == static_cast<int>(ErrorCode::File));
static_assert(WF_ERROR_UNPREPARED == static_cast<int>(ErrorCode::Unprepared));
static_assert(WF_ERROR_CANCELLED == static_cast<int>(ErrorCode::Cancelled));

namespace {

// Made when the library loads. It keeps a reference of its own, so nothing ever frees it.
wf_error* const out_of_memory =
    new wf_error{{}, ErrorCode::OutOfMemory, "the host is out of memory"};

wf_error* internal_error(const char* function, const char* what) {
  return new wf_error{
      {}, ErrorCode::Internal, text("{}: {}; this is a bug in warpfuse", function, what)};
}

// Throws if there is no memory, or if that is what the exception says.
wf_error* describe_exception(const char* function) {
  try {
    throw;
  } catch (const ParameterError& error) {
    return new wf_error{{}, error.code(), text("{}: {}", function, error.what())};
  } catch (const Error& error) {
    return new wf_error{{}, error.code(), error.what()};
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    return internal_error(function, error.what());
  } catch (...) {
    return internal_error(function, "unknown exception");
  }
}

}  // namespace

wf_error* wf::capi::current_error(const char* function) noexcept {
  try {
    return describe_exception(function);
  } catch (...) {
    retain(out_of_memory);
    return out_of_memory;
  }
}

void wf_error_retain(const wf_error* error) { retain(error); }
void wf_error_release(const wf_error* error) { release(error); }

wf_error_code wf_error_get_code(const wf_error* error) {
  return error ? static_cast<wf_error_code>(error->code) : 0;
}

const char* wf_error_message(const wf_error* error) { return error ? error->message.c_str() : ""; }
