// Borrows NumPy's arrays through __array_struct__, which needs none of NumPy's headers. The buffer
// protocol and DLPack are no choice: NumPy exports none of ml_dtypes' types through them.
#pragma once

#include <Python.h>
#include <warpfuse/warpfuse.h>

#include <array>

namespace wf::python::numpy {

// What a borrowed array's wf_tensor points to, and what it cannot say.
struct Details {
  std::array<int64_t, WF_MAX_RANK> shape;
  std::array<int64_t, WF_MAX_RANK> strides;
  bool writable;
};

// False for a subclass, which may give its memory another meaning, and before use_numpy is called.
bool is_array(PyObject* object);

// False, perhaps with an exception set, for an array that no wf_tensor describes.
bool borrow(PyObject* array, wf_tensor& tensor, Details& details);

// Adds use_numpy to the module.
bool add_to(PyObject* module);

}  // namespace wf::python::numpy
