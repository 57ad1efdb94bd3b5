#include "bindings/python/native/torch_tensors.h"

#include "bindings/python/native/convert.h"
#include "bindings/python/native/dlpack.h"

namespace wf::python::torch {
namespace {

// These references last as long as the process, and the GIL guards them.
struct {
  PyObject* requires_grad;
  PyObject* dual_level;
} names;

struct {
  const DLPackExchangeApi* api;
  PyObject* tensor_type;
  PyObject* parameter_type;
  PyObject* is_neg;
  PyObject* is_grad_enabled;
  PyObject* written;
  PyObject* forward_ad;
} known;

// Takes the result of a Python call. A failure is not false.
bool is_false(PyObject* result) { return Owned(result).get() == Py_False; }

PyObject* use_torch(PyObject* /*module*/, PyObject* parameters) {
  PyObject* capsule = nullptr;
  decltype(known) given{};
  if (PyArg_ParseTuple(parameters, "OOOOOO", &capsule, &given.tensor_type, &given.parameter_type,
                       &given.is_neg, &given.is_grad_enabled, &given.written) == 0) {
    return nullptr;
  }
  constexpr const char* kName = "dlpack_exchange_api";
  if (PyCapsule_IsValid(capsule, kName) == 0) Py_RETURN_FALSE;
  given.api = static_cast<const DLPackExchangeApi*>(PyCapsule_GetPointer(capsule, kName));
  if (given.api->version.major != kDLPackVersion.major || given.api->borrow == nullptr) {
    Py_RETURN_FALSE;
  }
  given.forward_ad = PyImport_ImportModule("torch.autograd.forward_ad");
  if (given.forward_ad == nullptr) return nullptr;
  Py_INCREF(parameters);
  known = given;
  Py_RETURN_TRUE;
}

}  // namespace

bool is_tensor(PyObject* object) {
  const auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object));
  return type == known.tensor_type || type == known.parameter_type;
}

bool is_plain(PyObject* tensor) {
  if (!is_false(PyObject_CallFunctionObjArgs(known.is_neg, tensor, nullptr))) return false;
  const Owned requires_grad(PyObject_GetAttr(tensor, names.requires_grad));
  if (!requires_grad) return false;
  return requires_grad.get() == Py_False || is_false(PyObject_CallNoArgs(known.is_grad_enabled));
}

bool in_dual_level() {
  const Owned level(PyObject_GetAttr(known.forward_ad, names.dual_level));
  if (level) return PyLong_AsLong(level.get()) >= 0;
  PyErr_Clear();
  return true;
}

bool borrow(PyObject* object, wf_tensor& tensor) { return known.api->borrow(object, &tensor) == 0; }

bool current_stream(wf_dl_device where, void*& stream) {
  return known.api->current_stream(where.device_type, where.device_id, &stream) == 0;
}

bool mark_written(PyObject* tensor) {
  return Owned(PyObject_CallFunctionObjArgs(known.written, tensor, nullptr)) != nullptr;
}

bool add_to(PyObject* module) {
  static std::array<PyMethodDef, 2> functions = {{{"use_torch", use_torch, METH_VARARGS}}};
  names = {.requires_grad = PyUnicode_InternFromString("requires_grad"),
           .dual_level = PyUnicode_InternFromString("_current_level")};
  return PyErr_Occurred() == nullptr && PyModule_AddFunctions(module, functions.data()) == 0;
}

}  // namespace wf::python::torch
