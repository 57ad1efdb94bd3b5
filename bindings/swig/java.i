// How the C API's arguments and results look in Java. Run with -noproxy and -module Capi, it gives
// the package-private class Capi. A handle is a bare long, which warpfuse.Handle keeps alive.

%{
#include "bindings/java/native/convert.h"

namespace java = wf::java;
%}

%pragma(java) jniclassclassmodifiers="final class"
%pragma(java) moduleclassmodifiers="final class"
%pragma(java) constantsmodifiers="interface"
%pragma(java) jniclasscode=%{
  static {
    NativeLibraries.load();
  }
%}
%javaconst(1);

%ignore WF_ALL_AXES;
%ignore wf_dl_dtype;
%ignore wf_dl_device;
%ignore wf_stats;
%ignore wf_dtype_from_dl;
%ignore wf_value_evaluate;

// Passes a pattern on as one argument, whatever commas it has.
#define %wf_whole(X...) X

// A type that is JAVA in Capi, RAW in the native method and JNI in C++.
%define %wf_type(PATTERN, JAVA, RAW, JNI, TO_RAW, FROM_RAW)
%typemap(jstype) PATTERN #JAVA
%typemap(jtype) PATTERN #RAW
%typemap(jni) PATTERN #JNI
%typemap(javain) PATTERN #TO_RAW
%typemap(javaout) PATTERN { return FROM_RAW; }
%enddef

%define %wf_plain(PATTERN, JAVA, JNI)
%wf_type(%wf_whole(PATTERN), JAVA, JAVA, JNI, $javainput, $jnicall)
%enddef

// Handles, addresses and streams are longs, and DLPack's small structs are their own bits.

%wf_plain(SWIGTYPE*, long, jlong)
%typemap(in) SWIGTYPE* "$1 = reinterpret_cast<$1_ltype>($input);"
%typemap(out) SWIGTYPE* "$result = reinterpret_cast<jlong>($1);"

// SWIG takes C's long, which int64_t is, for Java's int.
%apply long long { int64_t };

%wf_plain(wf_dl_dtype, int, jint)
%typemap(out) wf_dl_dtype "$result = std::bit_cast<jint>($1);"
%wf_plain(wf_dl_device, long, jlong)
%typemap(out) wf_dl_device "$result = std::bit_cast<jlong>($1);"

%wf_plain(const wf_run_options*, long, jlong)
%typemap(in) const wf_run_options* (wf_run_options options) {
  options = {sizeof(wf_run_options), reinterpret_cast<void*>($input)};
  $1 = &options;
}

// Strings cross as bytes, because JNI's own conversion is not UTF-8 beyond U+FFFF.

%define %wf_string(PATTERN)
%wf_type(PATTERN, String, byte[], jbyteArray, Utf8.terminated($javainput), Utf8.decode($jnicall))
%enddef

%wf_string(const char*)
%typemap(in) const char* (java::Bytes bytes) {
  if (!bytes.read(jenv, $input)) return $null;
  $1 = bytes.data();
}
%typemap(freearg) const char* ""
%typemap(out) const char* "$result = java::to_bytes(jenv, $1);"

// Results. No function has more than one out-parameter, so it takes the error's place.

%wf_plain(wf_error*, long, jlong)
%typemap(out) wf_error* "if (!java::check(jenv, $1)) return $null;"

%define %wf_out(PARAMETER, TYPE, RESULT)
%typemap(in, numinputs=0) PARAMETER (TYPE slot = {}) "$1 = ($1_ltype)&slot;"
%typemap(argout) PARAMETER "$result = RESULT;"
%enddef

%define %wf_result(TYPE, NAME)
%wf_out(TYPE** NAME, TYPE*, reinterpret_cast<jlong>(*$1))
%enddef

%wf_out(int32_t* count, int32_t, *$1)
%wf_out(int64_t* number, int64_t, *$1)
%wf_out(size_t* bytes, size_t, *$1)

%wf_out(double*, double, *$1)
%wf_plain(wf_error* wf_timer_seconds, double, jdouble)
%wf_plain(wf_error* wf_plan_measurement, double, jdouble)
%wf_plain(wf_error* wf_plan_kernel_measurement, double, jdouble)

%wf_out(const char**, const char*, java::to_bytes(jenv, *$1))
%wf_string(wf_error* wf_cuda_driver_info)
%wf_string(wf_error* wf_nvrtc_info)
%wf_string(wf_error* wf_plan_kernel_text)

// The words of the struct, in order.
%typemap(in, numinputs=0) wf_stats* (wf_stats slot = {sizeof(wf_stats)}) "$1 = &slot;"
%typemap(argout) wf_stats* "$result = java::to_longs(jenv, $1, sizeof *$1 / sizeof(jlong));"
%wf_plain(wf_error* wf_stats_get, long[], jlongArray)

// These three take their length from the function's first argument.
%wf_plain(const char* wf_text_data, byte[], jbyteArray)
%typemap(out) const char* wf_text_data "$result = java::to_bytes(jenv, {$1, wf_text_size(arg1)});"

%wf_plain(const int64_t* wf_value_shape, long[], jlongArray)
%typemap(out) const int64_t* wf_value_shape
  "$result = java::to_longs(jenv, $1, wf_value_rank(arg1));"

// Every output's sizes, one after another.
%wf_plain(wf_error* wf_program_output_shapes, long[], jlongArray)
%typemap(in, numinputs=0) (int64_t* const* shapes, size_t output_count) (java::OutputShapes room) ""
%typemap(check) (int64_t* const* shapes, size_t output_count) {
  if (!room$argnum.reserve(jenv, arg1)) return $null;
  $1 = room$argnum.data();
  $2 = wf_program_output_count(arg1);
}
%typemap(argout) (int64_t* const* shapes, size_t output_count)
  "$result = room$argnum.to_array(jenv);"

// Arrays are copied, so that a call which compiles or waits never holds up the collector.

%define %wf_array(PATTERN, JAVA, JNI, COPY, COUNT)
%wf_plain(%wf_whole(PATTERN), JAVA, JNI)
%typemap(in) PATTERN (COPY items) {
  if (!items.read(jenv, $input)) return $null;
  $1 = ($1_ltype)items.data();
  COUNT;
}
%typemap(freearg) PATTERN ""
%enddef

%define %wf_longs(PATTERN, COUNT)
%wf_array(%wf_whole(PATTERN), long[], jlongArray, java::Longs, COUNT)
%enddef

%wf_longs(const int64_t*, )
%wf_longs(const wf_value* const*, )
%wf_longs((const int64_t* shape, size_t rank), $2 = items.size())
%wf_longs((const int64_t* steps, size_t rank), $2 = items.size())
%wf_longs((const int64_t* steps, size_t range_count), $2 = items.size())
%wf_longs((const int64_t* axes, size_t axis_count), $2 = $input ? items.size() : WF_ALL_AXES)
%wf_longs((const wf_value* const* sizes, size_t rank), $2 = items.size())
%wf_longs((const wf_value* const* pieces, size_t piece_count), $2 = items.size())

%wf_array((const char* source, size_t size), byte[], jbyteArray, java::Bytes, $2 = items.size())
%wf_array((const void* bytes, size_t size), byte[], jbyteArray, java::Bytes, $2 = items.size())

%wf_array((const wf_tensor* const* inputs, size_t input_count), long[], jlongArray, java::Tensors,
          $2 = items.size())
%wf_array((const wf_tensor* const* outputs, size_t output_count), long[], jlongArray, java::Tensors,
          $2 = items.size())

// The address of a direct buffer's element 0, whatever its position.
%typemap(in, numinputs=0) JNIEnv* "$1 = jenv;"
%inline %{
static void* direct_address(JNIEnv* env, jobject buffer) {
  return env->GetDirectBufferAddress(buffer);
}
%}

%inline %{
static wf_error* tune_with_listener(JNIEnv* env, const wf_program* program, const wf_device* device,
                                    const wf_tensor* const* inputs, size_t input_count,
                                    const wf_tensor* const* outputs, size_t output_count,
                                    void* stream, jobject consumer) {
  java::Listener listener = {env, consumer};
  const wf_run_options options = {sizeof options, stream, nullptr, 0, listener.report, &listener};
  return wf_program_tune(program, device, inputs, input_count, outputs, output_count, &options);
}
%}
