// Borrows PyTorch's tensors through DLPack's exchange API, which needs none of PyTorch's headers.
// Until use_torch has been called nothing is a tensor, and only is_tensor may be asked.
#pragma once

#include <Python.h>
#include <warpfuse/warpfuse.h>

namespace wf::python::torch {

// False for any subclass but Parameter.
bool is_tensor(PyObject* object);

// Whether DLPack's description tells the whole truth about the tensor. False may set an exception.
bool is_plain(PyObject* tensor);

// Whether tensors may have tangents, as they do inside torch.autograd.forward_ad.dual_level.
bool in_dual_level();

// These three return false with an exception set.
bool borrow(PyObject* object, wf_tensor& tensor);
bool current_stream(wf_dl_device where, void*& stream);
bool mark_written(PyObject* tensor);

// Adds use_torch to the module.
bool add_to(PyObject* module);

}  // namespace wf::python::torch
