// Conversions between Python objects and the C API's types. A function that returns false or null
// has set a Python exception.
#pragma once

#include <Python.h>
#include <warpfuse/warpfuse.h>

#include <array>
#include <memory>
#include <vector>

namespace wf::python {

// While it shuts down, Python ends any thread that asks for the GIL by unwinding its stack, so this
// may run without the GIL.
struct DropReference {
  void operator()(PyObject* object) const {
    if (Py_IsInitialized() != 0) Py_DECREF(object);
  }
};
using Owned = std::unique_ptr<PyObject, DropReference>;

// Sets a warpfuse.Error.
void raise(wf_error_code code, const char* message);

// Raises and releases `error`, if there is one.
bool check(wf_error* error);

// A wf_tune_callback that needs no GIL. An exception, such as KeyboardInterrupt, cancels the call,
// and `check` then lets it stand.
int show_tuning(const wf_tune_progress* progress, void* data);

PyObject* to_text(const char* text);
PyObject* to_tuple(const int64_t* items, size_t count);
bool read_integers(PyObject* sequence, std::vector<int64_t>& items);

union Number {
  uint8_t boolean;
  int64_t integer;
  double real;
};

PyObject* to_number(wf_dtype dtype, Number number);

// Describes a bool, a float or an int of at most 64 bits as a host tensor whose data is `number`.
// For anything else it returns false, and sets no exception.
bool describe_number(PyObject* object, Number& number, wf_tensor& tensor);

// A wf_tensor with the memory that it points to.
struct Description {
  wf_tensor tensor{};
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  Number number{};

  // From a number or a warpfuse._tensor.Tensor. The description must not move afterwards.
  bool read(PyObject* object);
};

// The array of tensors that the C API takes.
class Tensors {
 public:
  bool read(PyObject* list);
  const wf_tensor* const* data() const { return pointers_.data(); }
  size_t size() const { return pointers_.size(); }

 private:
  std::vector<Description> descriptions_;
  std::vector<const wf_tensor*> pointers_;
};

// Room for wf_program_output_shapes to write in.
class OutputShapes {
 public:
  int64_t** reserve(const wf_program* program);
  PyObject* to_list(const wf_program* program) const;

 private:
  std::vector<std::array<int64_t, WF_MAX_RANK>> shapes_;
  std::vector<int64_t*> pointers_;
};

}  // namespace wf::python
