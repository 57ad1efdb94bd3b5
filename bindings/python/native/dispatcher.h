// Warm calls on NumPy's and PyTorch's arrays, with no Python between the caller and the launch.
//
// Dispatcher is a base class. Calling an instance looks the arguments' signature up in its dict
// `_warm`, and launches what it finds there. Any other call goes to its attribute `_miss`, which
// may add an entry. warpfuse/_dispatch.py is the other half, and describes the entries.
#pragma once

#include <Python.h>

namespace wf::python {

// Adds Dispatcher, signature, use_numpy and use_torch to the module.
bool add_dispatcher(PyObject* module);

}  // namespace wf::python
