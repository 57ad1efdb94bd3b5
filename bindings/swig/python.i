// How the C API's arguments and results look in Python. warpfuse/_capi.pyi shows the outcome.

%begin %{
#define PY_SSIZE_T_CLEAN
%}

%{
#include "bindings/python/native/convert.h"
#include "bindings/python/native/dispatcher.h"
#include "bindings/python/native/dlpack.h"

namespace py = wf::python;

// An argument that SWIG cannot convert is a warpfuse.Error too.
#undef SWIG_exception_fail
#define SWIG_exception_fail(code, message)   \
  do {                                       \
    py::raise(WF_ERROR_ARGUMENT, message);   \
    SWIG_fail;                               \
  } while (0)
%}

%init %{
  if (!py::add_dispatcher(m) || !py::add_dlpack(m)) return -1;
%}

// The GIL is released around whatever may load a library, parse, compile, simulate or wait.
%nothread;
%thread wf_device_open;
%thread wf_device_synchronize;
%thread wf_cuda_device_count;
%thread wf_cuda_driver_info;
%thread wf_nvrtc_info;
%thread wf_graph_from_text;
%thread wf_program_run;
%thread wf_program_warm_up;
%thread wf_program_explain;
%thread wf_program_profile;
%thread wf_program_prepare;
%thread wf_program_save;
%thread wf_program_load;
%thread wf_plan_to_html;
%thread wf_plan_kernel_text;
%thread wf_plan_kernel_number;
%thread wf_buffer_create;
%thread wf_buffer_read;
%thread wf_buffer_write;
%thread wf_timer_seconds;

// Results. No function has more than one out-parameter, so it replaces the None.

%typemap(out) wf_error* {
  if (!py::check($1)) SWIG_fail;
  $result = SWIG_Py_Void();
}

%define %wf_out(PARAMETER, TYPE, OBJECT)
%typemap(in, numinputs=0) PARAMETER (TYPE slot) "$1 = ($1_ltype)&slot;"
%typemap(argout) PARAMETER {
  Py_DECREF($result);
  $result = OBJECT;
}
%enddef

%define %wf_result(TYPE, NAME)
%wf_out(TYPE** NAME, TYPE*, SWIG_NewPointerObj(*$1, $descriptor(TYPE*), SWIG_POINTER_OWN))
%enddef

%wf_out(const char**, const char*, py::to_text(*$1))
%wf_out(int32_t* count, int32_t, PyLong_FromLong(*$1))
%wf_out(int64_t* number, int64_t, PyLong_FromLongLong(*$1))
%wf_out(size_t* bytes, size_t, PyLong_FromSize_t(*$1))
%wf_out(double*, double, PyFloat_FromDouble(*$1))

// These three take their type or length from the function's first argument.
%wf_out(void* result, py::Number, py::to_number(wf_value_dtype(arg1), slot$argnum))

%typemap(out) const int64_t* wf_value_shape "$result = py::to_tuple($1, wf_value_rank(arg1));"

%typemap(in, numinputs=0) (int64_t* const* shapes, size_t output_count) (py::OutputShapes room) ""
%typemap(check) (int64_t* const* shapes, size_t output_count) {
  $1 = room$argnum.reserve(arg1);
  $2 = wf_program_output_count(arg1);
}
%typemap(argout) (int64_t* const* shapes, size_t output_count) {
  Py_DECREF($result);
  $result = room$argnum.to_list(arg1);
}

// Addresses and streams are integers.

%typemap(out) void* "$result = PyLong_FromVoidPtr($1);"

%typemap(in) void* stream {
  $1 = PyLong_AsVoidPtr($input);
  if (PyErr_Occurred()) SWIG_fail;
}

%typemap(in) const wf_run_options* (wf_run_options options) {
  options = {sizeof(wf_run_options), PyLong_AsVoidPtr($input)};
  options.tune_callback = py::show_tuning;
  if (PyErr_Occurred()) SWIG_fail;
  $1 = &options;
}

// Arrays are sequences.

%typemap(in) (const int64_t* shape, size_t rank) (std::vector<int64_t> items) {
  if (!py::read_integers($input, items)) SWIG_fail;
  $1 = items.data();
  $2 = items.size();
}
%apply (const int64_t* shape, size_t rank) { (const int64_t* steps, size_t rank) };

%typemap(in) (const int64_t* axes, size_t axis_count) (std::vector<int64_t> items) {
  if ($input != Py_None && !py::read_integers($input, items)) SWIG_fail;
  $1 = items.data();
  $2 = $input == Py_None ? WF_ALL_AXES : items.size();
}

// Ranges are three sequences of one length.
%typemap(in) (const int64_t* firsts, const int64_t* lasts, const int64_t* steps, size_t range_count)
    (std::vector<int64_t> columns[3]) {
  for (int i = 0; i < 3; ++i) {
    PyObject* column = PyTuple_GetItem($input, i);
    if (column == nullptr || !py::read_integers(column, columns[i])) SWIG_fail;
    if (columns[i].size() != columns[0].size()) {
      SWIG_exception_fail(SWIG_ValueError, "$symname: expected three sequences of one length");
    }
  }
  $1 = columns[0].data();
  $2 = columns[1].data();
  $3 = columns[2].data();
  $4 = columns[0].size();
}

%define %wf_read_values(ITEMS)
  for (Py_ssize_t i = 0; i < PyList_Size($input); ++i) {
    void* item = nullptr;
    if (!SWIG_IsOK(SWIG_ConvertPtr(PyList_GetItem($input, i), &item, $descriptor(wf_value*), 0))) {
      SWIG_exception_fail(SWIG_TypeError, "$symname: expected a list of values");
    }
    ITEMS.push_back(static_cast<wf_value*>(item));
  }
  if (PyErr_Occurred()) SWIG_fail;
  $1 = ITEMS.data();
%enddef

%typemap(in) const wf_value* const* starts (std::vector<wf_value*> items) {
  %wf_read_values(items)
}
%typemap(check) (const wf_value* const* starts, const int64_t* steps, size_t rank) {
  if (items$argnum.size() != $3) {
    SWIG_exception_fail(SWIG_ValueError, "$symname: expected a step for each start");
  }
}

%typemap(in) (const wf_value* const* sizes, size_t rank) (std::vector<wf_value*> items) {
  %wf_read_values(items)
  $2 = items.size();
}
%apply (const wf_value* const* sizes, size_t rank) {
  (const wf_value* const* pieces, size_t piece_count)
};

%typemap(in) (const wf_tensor* const* inputs, size_t input_count) (py::Tensors tensors) {
  if ($input != Py_None && !tensors.read($input)) SWIG_fail;
  $1 = const_cast<wf_tensor**>(tensors.data());
  $2 = tensors.size();
}
%apply (const wf_tensor* const* inputs, size_t input_count) {
  (const wf_tensor* const* outputs, size_t output_count)
};

%ignore wf_program_to_bytes;
%ignore wf_program_from_bytes;

// Host memory is any contiguous buffer.

%define %wf_bytes(POINTER, FLAGS)
%typemap(in) (POINTER, size_t bytes) (Py_buffer view = {}) {
  if (PyObject_GetBuffer($input, &view, FLAGS) != 0) SWIG_fail;
  $1 = view.buf;
  $2 = view.len;
}
%typemap(freearg) (POINTER, size_t bytes) "PyBuffer_Release(&view$argnum);"
%enddef

%wf_bytes(const void* from, PyBUF_SIMPLE)
%wf_bytes(void* to, PyBUF_WRITABLE)

%typemap(in) (const char* source, size_t size) (Py_ssize_t length) {
  if (PyBytes_AsStringAndSize($input, &$1, &length) != 0) SWIG_fail;
  $2 = length;
}
%typemap(freearg) (const char* source, size_t size) ""
