#include "bindings/python/native/numpy_arrays.h"

#include "bindings/python/native/convert.h"

namespace wf::python::numpy {
namespace {

// The start of the array interface protocol's PyArrayInterface.
struct Interface {
  static constexpr int kWritable = 0x400;
  int two;
  int rank;
  char kind;
  int element_bytes;
  int flags;
  const intptr_t* shape;
  const intptr_t* strides;  // in bytes
  void* data;
};

// These references last as long as the process, and the GIL guards them.
struct {
  PyObject* array_struct;
  PyObject* dtype;
} names;

struct {
  PyObject* array_type;
  PyObject* codes;  // a dict from numpy.dtype to wf_dtype
} known;

// The interface's kind and size would not do: to it, bfloat16 is two bytes of void.
bool read_dtype(PyObject* array, wf_tensor& tensor) {
  const Owned dtype(PyObject_GetAttr(array, names.dtype));
  PyObject* code = dtype ? PyDict_GetItemWithError(known.codes, dtype.get()) : nullptr;
  if (code == nullptr) return false;
  tensor.dtype = wf_dtype_to_dl(static_cast<wf_dtype>(PyLong_AsLong(code)));
  return true;
}

PyObject* use_numpy(PyObject* /*module*/, PyObject* parameters) {
  decltype(known) given{};
  if (PyArg_ParseTuple(parameters, "OO!", &given.array_type, &PyDict_Type, &given.codes) == 0) {
    return nullptr;
  }
  Py_INCREF(parameters);
  known = given;
  Py_RETURN_NONE;
}

}  // namespace

bool is_array(PyObject* object) {
  return reinterpret_cast<PyObject*>(Py_TYPE(object)) == known.array_type;
}

bool borrow(PyObject* array, wf_tensor& tensor, Details& details) {
  const Owned capsule(PyObject_GetAttr(array, names.array_struct));
  if (!capsule) return false;
  const auto* view = static_cast<const Interface*>(PyCapsule_GetPointer(capsule.get(), nullptr));
  if (view == nullptr || view->rank > WF_MAX_RANK) return false;
  tensor = {.data = view->data,
            .device = {WF_DL_CPU, 0},
            .ndim = view->rank,
            .shape = details.shape.data(),
            .strides = details.strides.data()};
  if (!read_dtype(array, tensor)) return false;
  for (int axis = 0; axis < view->rank; ++axis) {
    if (view->strides[axis] % view->element_bytes != 0 && view->shape[axis] > 1) return false;
    details.shape[axis] = view->shape[axis];
    details.strides[axis] = view->strides[axis] / view->element_bytes;
  }
  details.writable = (view->flags & Interface::kWritable) != 0;
  return true;
}

bool add_to(PyObject* module) {
  static std::array<PyMethodDef, 2> functions = {{{"use_numpy", use_numpy, METH_VARARGS}}};
  names = {.array_struct = PyUnicode_InternFromString("__array_struct__"),
           .dtype = PyUnicode_InternFromString("dtype")};
  return PyErr_Occurred() == nullptr && PyModule_AddFunctions(module, functions.data()) == 0;
}

}  // namespace wf::python::numpy
