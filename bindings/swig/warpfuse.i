// The C API for any language that SWIG serves. A language's own file defines:
//   the `out` typemap of wf_error*, which turns a failure into an exception
//   %wf_result(TYPE, NAME), which returns `TYPE** NAME` as an object that owns the reference
//   the typemaps of arrays, tensors and other out-parameters
%module(package="warpfuse") _capi

%{
#include <warpfuse/warpfuse.h>
%}

%include <stdint.i>

#ifdef SWIGPYTHON
%include "python.i"
#elif defined(SWIGJAVA)
%include "java.i"
#endif

// A handle is a class whose destructor drops the one reference that each object holds. NAME is
// that of its out-parameters: without it, SWIG would take an array of handles for one too.
%define %wf_handle(TYPE, NAME)
%nodefaultctor TYPE;
%ignore TYPE##_retain;
%ignore TYPE##_release;
struct TYPE {
  %extend {
    ~TYPE() { TYPE##_release($self); }
  }
};
%wf_result(TYPE, NAME)
%enddef

%wf_handle(wf_graph, graph)
%wf_handle(wf_value, result)
%wf_handle(wf_text, text)
%wf_handle(wf_options, options)
%wf_handle(wf_program, program)
%wf_handle(wf_plan, plan)
%wf_handle(wf_device, device)
%wf_handle(wf_buffer, buffer)
%wf_handle(wf_stream, stream)
%wf_handle(wf_timer, timer)

// Errors become exceptions, and typemaps build these structs.
%ignore wf_error_retain;
%ignore wf_error_release;
%ignore wf_error_get_code;
%ignore wf_error_message;
%ignore wf_tensor;
%ignore wf_run_options;
%ignore wf_tune_progress;
%ignore wf_stats::struct_size;

// Python tunes in a first call, and Java through a function that takes a listener.
%ignore wf_program_tune;

%extend wf_stats {
  wf_stats() { return new wf_stats{sizeof(wf_stats)}; }
}

#define WF_API
%include <warpfuse/warpfuse.h>
