#include "bindings/python/native/dispatcher.h"

#include <bit>

#include "bindings/python/native/convert.h"
#include "bindings/python/native/numpy_arrays.h"
#include "bindings/python/native/torch_tensors.h"

namespace wf::python {
namespace {

// Of arguments, and of outputs. One bit of a 64-bit mask stands for each argument.
constexpr Py_ssize_t kMaxCount = 64;

// The fields of warpfuse._dispatch.Launch.
enum Field : uint8_t { kProgram, kDevice, kInputs, kUpdated, kAllocators, kPack };

// These references last as long as the process, and the GIL guards them.
struct {
  PyObject* warm;
  PyObject* fixed;
  PyObject* miss;
} names;

// A call's arguments, positional and then by keyword, with the signature that selects a launch.
// Its arrays are left uninitialised, as clearing them would take longer than the rest of the call.
class Arguments {
 public:
  // Null, with no exception set, for arguments that only Python can deal with. The signature has
  // the values of the numbers whose bits are set in `fixed`, and the types of the others.
  Owned read(PyObject* args, PyObject* kwargs, uint64_t fixed) {
    fixed_ = fixed;
    append(fixed);
    bool known = true;
    for (Py_ssize_t i = 0, count = PyTuple_Size(args); known && i < count; ++i) {
      known = add(PyTuple_GetItem(args, i));
    }
    PyObject* name = nullptr;
    PyObject* value = nullptr;
    Py_ssize_t cursor = 0;
    while (known && kwargs != nullptr && PyDict_Next(kwargs, &cursor, &name, &value) != 0) {
      known = add(value);
      if (known) append(Tag::Keyword, reinterpret_cast<uintptr_t>(name));
    }
    Owned signature;
    if (known && !(has_torch_ && torch::in_dual_level())) {
      signature.reset(PyBytes_FromStringAndSize(reinterpret_cast<const char*>(words_.data()),
                                                static_cast<Py_ssize_t>(length_ * 8)));
    }
    if (!signature) PyErr_Clear();
    return signature;
  }

  const wf_tensor* tensor(size_t position) const { return &tensors_[position]; }
  PyObject* object(size_t position) const { return objects_[position]; }

 private:
  enum class Tag : uint8_t { Torch, NumPy, ReadOnlyNumPy, Number, Object, Keyword };
  static constexpr int kTagBits = 3;

  bool add(PyObject* argument) {
    if (count_ == kMaxCount) return false;
    const size_t position = count_++;
    objects_[position] = argument;
    wf_tensor& tensor = tensors_[position];
    if (torch::is_tensor(argument)) {
      has_torch_ = true;
      if (!torch::is_plain(argument) || !torch::borrow(argument, tensor)) return false;
      return append_array(Tag::Torch, tensor);
    }
    if (numpy::is_array(argument)) {
      numpy::Details& details = details_[position];
      if (!numpy::borrow(argument, tensor, details)) return false;
      // A call that updates a read-only array fails in Python, and so never gets an entry.
      return append_array(details.writable ? Tag::NumPy : Tag::ReadOnlyNumPy, tensor);
    }
    Number& number = numbers_[position];
    number.integer = 0;
    if (describe_number(argument, number, tensor)) {
      append(Tag::Number, std::bit_cast<uint32_t>(tensor.dtype));
      if ((fixed_ >> position & 1) != 0) append(std::bit_cast<uint64_t>(number));
    } else {
      // An entry keeps its constants alive, so no other object can come to have the address.
      append(Tag::Object, reinterpret_cast<uintptr_t>(argument));
    }
    return true;
  }

  bool append_array(Tag tag, const wf_tensor& tensor) {
    if (tensor.ndim > WF_MAX_RANK) return false;
    append(tag, std::bit_cast<uint32_t>(tensor.dtype) << 8 | tensor.ndim);
    append(std::bit_cast<uint64_t>(tensor.device));
    for (int axis = 0; axis < tensor.ndim; ++axis) append(tensor.shape[axis]);
    return true;
  }

  void append(uint64_t word) { words_[length_++] = word; }
  void append(Tag tag, uint64_t payload) {
    append(payload << kTagBits | static_cast<uint64_t>(tag));
  }

  uint64_t fixed_ = 0;
  bool has_torch_ = false;
  Py_ssize_t count_ = 0;
  size_t length_ = 0;
  std::array<PyObject*, kMaxCount> objects_;
  std::array<wf_tensor, kMaxCount> tensors_;
  std::array<numpy::Details, kMaxCount> details_;
  std::array<Number, kMaxCount> numbers_;
  std::array<uint64_t, 1 + kMaxCount*(WF_MAX_RANK + 3)> words_;
};

// The allocators come quickest first. A quick one may use the current device and not `where`.
PyObject* allocate(PyObject* allocators, wf_dl_device where, wf_tensor& tensor,
                   numpy::Details& details) {
  for (Py_ssize_t i = 0; i < PyTuple_Size(allocators); ++i) {
    Owned output(PyObject_CallNoArgs(PyTuple_GetItem(allocators, i)));
    if (!output) break;
    const bool borrowed = numpy::is_array(output.get())
                              ? numpy::borrow(output.get(), tensor, details)
                              : torch::borrow(output.get(), tensor);
    if (!borrowed) break;
    if (where.device_type == WF_DL_CPU || tensor.device.device_id == where.device_id) {
      return output.release();
    }
  }
  return nullptr;
}

// Null with no exception set leaves the call to Python, which reports a failure to allocate.
PyObject* launch(PyObject* entry, const Arguments& arguments) {
  const auto field = [entry](Field which) { return PyTuple_GetItem(entry, which); };
  const auto* program = static_cast<const wf_program*>(PyLong_AsVoidPtr(field(kProgram)));
  const auto* device = static_cast<const wf_device*>(PyLong_AsVoidPtr(field(kDevice)));
  const wf_dl_device where = wf_device_to_dl(device);

  std::array<const wf_tensor*, kMaxCount> inputs;
  const char* positions = PyBytes_AsString(field(kInputs));
  const Py_ssize_t input_count = PyBytes_Size(field(kInputs));
  for (Py_ssize_t i = 0; i < input_count; ++i) inputs[i] = arguments.tensor(positions[i]);

  std::array<wf_tensor, kMaxCount> tensors;
  std::array<numpy::Details, kMaxCount> details;
  std::array<const wf_tensor*, kMaxCount> outputs;
  PyObject* allocators = field(kAllocators);
  const Py_ssize_t output_count = PyTuple_Size(allocators);
  if (output_count > kMaxCount) return nullptr;
  Owned results(PyTuple_New(output_count));
  if (!results) return nullptr;
  for (Py_ssize_t i = 0; i < output_count; ++i) {
    PyObject* output = allocate(PyTuple_GetItem(allocators, i), where, tensors[i], details[i]);
    if (output == nullptr) {
      if (PyErr_ExceptionMatches(PyExc_Exception) != 0) PyErr_Clear();
      return nullptr;
    }
    PyTuple_SetItem(results.get(), i, output);
    outputs[i] = &tensors[i];
  }

  wf_run_options options = {.struct_size = sizeof(wf_run_options), .tune_callback = show_tuning};
  // Of the arrays that come here, only PyTorch's can be on a GPU.
  if (where.device_type == WF_DL_CUDA && !torch::current_stream(where, options.stream))
    return nullptr;
  // Strides and alignments are no part of the signature, so even this call may compile.
  PyThreadState* thread = PyEval_SaveThread();
  wf_error* error = wf_program_run(program, device, inputs.data(), input_count, outputs.data(),
                                   output_count, &options);
  PyEval_RestoreThread(thread);
  if (!check(error)) return nullptr;
  const char* updated = PyBytes_AsString(field(kUpdated));
  for (Py_ssize_t i = 0, count = PyBytes_Size(field(kUpdated)); i < count; ++i) {
    PyObject* argument = arguments.object(updated[i]);
    if (torch::is_tensor(argument) && !torch::mark_written(argument)) return nullptr;
  }
  return PyObject_CallFunctionObjArgs(field(kPack), results.get(), nullptr);
}

// Null with no exception set is a miss.
PyObject* call_warm(PyObject* self, PyObject* args, PyObject* kwargs) {
  const Owned warm(PyObject_GetAttr(self, names.warm));
  if (!warm || PyDict_Size(warm.get()) <= 0) return nullptr;
  const Owned fixed(PyObject_GetAttr(self, names.fixed));
  if (!fixed) return nullptr;
  Arguments arguments;
  const Owned signature = arguments.read(args, kwargs, PyLong_AsUnsignedLongLongMask(fixed.get()));
  if (!signature) return nullptr;
  // Another thread may evict the entry while this one launches.
  const Owned entry(Py_XNewRef(PyDict_GetItemWithError(warm.get(), signature.get())));
  return entry ? launch(entry.get(), arguments) : nullptr;
}

PyObject* call(PyObject* self, PyObject* args, PyObject* kwargs) {
  PyObject* result = call_warm(self, args, kwargs);
  if (result != nullptr || PyErr_Occurred() != nullptr) return result;
  const Owned keywords(kwargs != nullptr ? PyDict_Copy(kwargs) : PyDict_New());
  if (!keywords) return nullptr;
  return PyObject_CallMethodObjArgs(self, names.miss, args, keywords.get(), nullptr);
}

PyObject* signature(PyObject* /*module*/, PyObject* parameters) {
  PyObject* args = nullptr;
  PyObject* kwargs = nullptr;
  unsigned long long fixed = 0;
  if (PyArg_ParseTuple(parameters, "O!O!K", &PyTuple_Type, &args, &PyDict_Type, &kwargs, &fixed) ==
      0) {
    return nullptr;
  }
  Arguments arguments;
  Owned result = arguments.read(args, kwargs, fixed);
  return result ? result.release() : Py_NewRef(Py_None);
}

}  // namespace

bool add_dispatcher(PyObject* module) {
  static std::array<PyMethodDef, 2> functions = {{{"signature", signature, METH_VARARGS}}};
  static std::array<PyType_Slot, 2> slots = {{{Py_tp_call, reinterpret_cast<void*>(call)}}};
  static PyType_Spec spec = {.name = "warpfuse._native.Dispatcher",
                             .basicsize = sizeof(PyObject),
                             .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                             .slots = slots.data()};
  names = {.warm = PyUnicode_InternFromString("_warm"),
           .fixed = PyUnicode_InternFromString("_fixed"),
           .miss = PyUnicode_InternFromString("_miss")};
  if (PyErr_Occurred() != nullptr) return false;
  const Owned type(PyType_FromSpec(&spec));
  return type && PyModule_AddObjectRef(module, "Dispatcher", type.get()) == 0 &&
         PyModule_AddFunctions(module, functions.data()) == 0 && numpy::add_to(module) &&
         torch::add_to(module);
}

}  // namespace wf::python
