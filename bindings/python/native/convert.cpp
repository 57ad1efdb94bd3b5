#include "bindings/python/native/convert.h"

#include <cxxabi.h>
#include <unistd.h>

#include <cstring>

namespace wf::python {

void raise(wf_error_code code, const char* message) {
  PyErr_Clear();
  const Owned errors(PyImport_ImportModule("warpfuse._errors"));
  if (!errors) return;
  const Owned error(
      PyObject_CallMethod(errors.get(), "from_library", "iN", code, to_text(message)));
  if (error) PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(error.get())), error.get());
}

bool check(wf_error* error) {
  if (error == nullptr) return true;
  const wf_error_code code = wf_error_get_code(error);
  if (code != WF_ERROR_CANCELLED || PyErr_Occurred() == nullptr)
    raise(code, wf_error_message(error));
  wf_error_release(error);
  return false;
}

// While it shuts down, Python ends any thread that asks for the GIL by unwinding its stack. That
// must not reach the library's frames, nor a destructor that needs the GIL, so the thread stays
// here.
int show_tuning(const wf_tune_progress* progress, void* /*data*/) try {
  const PyGILState_STATE state = PyGILState_Ensure();
  if (PyObject* module = PyImport_ImportModule("warpfuse._tuning")) {
    const bool is_first = progress->default_seconds == 0;
    Py_XDECREF(PyObject_CallMethod(module, "show", "NNN", to_text(progress->message),
                                   PyBool_FromLong(is_first), PyBool_FromLong(progress->finished)));
    Py_DECREF(module);
  }
  const bool failed = PyErr_Occurred() != nullptr;
  PyGILState_Release(state);
  return failed ? 1 : 0;
} catch (const abi::__forced_unwind&) {
  while (true) pause();
}

PyObject* to_text(const char* text) {
  return PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "replace");
}

PyObject* to_tuple(const int64_t* items, size_t count) {
  const auto size = static_cast<Py_ssize_t>(count);
  Owned tuple(PyTuple_New(size));
  for (Py_ssize_t i = 0; tuple && i < size; ++i) {
    PyObject* item = PyLong_FromLongLong(items[i]);
    if (item == nullptr) return nullptr;
    PyTuple_SetItem(tuple.get(), i, item);
  }
  return tuple.release();
}

bool read_integers(PyObject* sequence, std::vector<int64_t>& items) {
  const Owned tuple(PySequence_Tuple(sequence));
  if (!tuple) return false;
  items.resize(PyTuple_Size(tuple.get()));
  Py_ssize_t position = 0;
  for (int64_t& item : items) {
    item = PyLong_AsLongLong(PyTuple_GetItem(tuple.get(), position++));
    if (item == -1 && PyErr_Occurred() != nullptr) return false;
  }
  return true;
}

PyObject* to_number(wf_dtype dtype, Number number) {
  if (dtype == WF_BOOL) return PyBool_FromLong(number.boolean);
  if (dtype == WF_INT64) return PyLong_FromLongLong(number.integer);
  return PyFloat_FromDouble(number.real);
}

bool describe_number(PyObject* object, Number& number, wf_tensor& tensor) {
  wf_dtype dtype = WF_BOOL;
  if (PyFloat_CheckExact(object)) {
    dtype = WF_FLOAT64;
    number.real = PyFloat_AsDouble(object);
  } else if (PyLong_CheckExact(object)) {
    int overflow = 0;
    dtype = WF_INT64;
    number.integer = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow != 0) return false;
  } else if (PyBool_Check(object)) {
    number.boolean = object == Py_True ? 1 : 0;
  } else {
    return false;
  }
  tensor = {.data = &number, .device = {WF_DL_CPU, 0}, .dtype = wf_dtype_to_dl(dtype)};
  return true;
}

bool Description::read(PyObject* object) {
  if (describe_number(object, number, tensor)) return true;
  PyObject* address = nullptr;
  PyObject* sizes = nullptr;
  PyObject* steps = nullptr;
  PyObject* unused = nullptr;
  wf_dtype dtype = 0;
  if (PyArg_ParseTuple(object, "O(ii)iOOOO", &address, &tensor.device.device_type,
                       &tensor.device.device_id, &dtype, &sizes, &steps, &unused, &unused) == 0 ||
      !read_integers(sizes, shape) || !read_integers(steps, strides)) {
    return false;
  }
  if (strides.size() != shape.size()) {
    raise(WF_ERROR_SHAPE, "a tensor needs one stride for each size");
    return false;
  }
  tensor.data = PyLong_AsVoidPtr(address);
  tensor.ndim = static_cast<int32_t>(shape.size());
  tensor.dtype = wf_dtype_to_dl(dtype);
  tensor.shape = shape.data();
  tensor.strides = strides.data();
  return PyErr_Occurred() == nullptr;
}

bool Tensors::read(PyObject* list) {
  const Py_ssize_t count = PyList_Size(list);
  if (count < 0) return false;
  descriptions_.resize(count);
  pointers_.reserve(count);
  for (Py_ssize_t i = 0; i < count; ++i) {
    if (!descriptions_[i].read(PyList_GetItem(list, i))) return false;
    pointers_.push_back(&descriptions_[i].tensor);
  }
  return true;
}

int64_t** OutputShapes::reserve(const wf_program* program) {
  shapes_.resize(wf_program_output_count(program));
  for (auto& shape : shapes_) pointers_.push_back(shape.data());
  return pointers_.data();
}

PyObject* OutputShapes::to_list(const wf_program* program) const {
  Owned list(PyList_New(0));
  for (size_t i = 0; list && i < shapes_.size(); ++i) {
    const Owned shape(to_tuple(shapes_[i].data(), wf_program_output_rank(program, i)));
    if (!shape || PyList_Append(list.get(), shape.get()) != 0) return nullptr;
  }
  return list.release();
}

}  // namespace wf::python
