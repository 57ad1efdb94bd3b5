// What the typemaps of bindings/swig/java.i call. A function that returns false or null has left a
// Java exception pending. None throws a C++ one.
#pragma once

#include <jni.h>
#include <warpfuse/warpfuse.h>

#include <array>
#include <bit>
#include <cstddef>
#include <limits>
#include <memory>
#include <new>
#include <string_view>

namespace wf::java {

inline void throw_out_of_memory(JNIEnv* env) {
  jclass type = env->FindClass("java/lang/OutOfMemoryError");
  if (type != nullptr) env->ThrowNew(type, "warpfuse: no memory to copy an argument or a result");
}

inline bool fits_array(JNIEnv* env, size_t size) {
  if (size <= std::numeric_limits<jsize>::max()) return true;
  throw_out_of_memory(env);
  return false;
}

inline jbyteArray to_bytes(JNIEnv* env, std::string_view bytes) {
  if (!fits_array(env, bytes.size())) return nullptr;
  const auto size = static_cast<jsize>(bytes.size());
  jbyteArray array = env->NewByteArray(size);
  if (array == nullptr) return nullptr;
  env->SetByteArrayRegion(array, 0, size, reinterpret_cast<const jbyte*>(bytes.data()));
  return array;
}

inline jlongArray to_longs(JNIEnv* env, const void* words, size_t count) {
  if (!fits_array(env, count)) return nullptr;
  const auto size = static_cast<jsize>(count);
  jlongArray array = env->NewLongArray(size);
  if (array == nullptr) return nullptr;
  env->SetLongArrayRegion(array, 0, size, static_cast<const jlong*>(words));
  return array;
}

// Releases the error, if there is one, and throws it as a WarpfuseException. The exception of a
// listener stands instead.
inline bool check(JNIEnv* env, wf_error* error) {
  if (error == nullptr) return true;
  const jint code = wf_error_get_code(error);
  if (code == WF_ERROR_CANCELLED && env->ExceptionCheck()) {
    wf_error_release(error);
    return false;
  }
  jbyteArray message = to_bytes(env, wf_error_message(error));
  wf_error_release(error);
  if (message == nullptr) return false;
  jclass type = env->FindClass("warpfuse/WarpfuseException");
  if (type == nullptr) return false;
  jmethodID constructor = env->GetMethodID(type, "<init>", "(I[B)V");
  if (constructor == nullptr) return false;
  jobject exception = env->NewObject(type, constructor, code, message);
  if (exception != nullptr) env->Throw(static_cast<jthrowable>(exception));
  return false;
}

// A Consumer of TuneProgress, as the data of a wf_tune_callback.
struct Listener {
  JNIEnv* env;
  jobject consumer;

  // An exception cancels the search, and stays pending.
  static int report(const wf_tune_progress* progress, void* data) {
    const auto [env, consumer] = *static_cast<const Listener*>(data);
    if (env->PushLocalFrame(2) != JNI_OK) return 1;
    jclass type = env->FindClass("warpfuse/TuneProgress");
    jmethodID method =
        type == nullptr
            ? nullptr
            : env->GetStaticMethodID(type, "report", "(Ljava/util/function/Consumer;[BIIDDZ)V");
    jbyteArray message = method == nullptr ? nullptr : to_bytes(env, progress->message);
    if (message != nullptr) {
      env->CallStaticVoidMethod(type, method, consumer, message, static_cast<jint>(progress->tried),
                                static_cast<jint>(progress->limit), progress->default_seconds,
                                progress->best_seconds, static_cast<jboolean>(progress->finished));
    }
    const bool threw = env->ExceptionCheck();
    env->PopLocalFrame(nullptr);
    return threw ? 1 : 0;
  }
};

// Uninitialised elements, on the stack if they are few, so that a launch allocates nothing.
template <typename T, size_t kInline>
class Room {
 public:
  bool reserve(JNIEnv* env, size_t size) {
    if (size > kInline) heap_.reset(new (std::nothrow) T[size]);
    data_ = size > kInline ? heap_.get() : inline_.data();
    size_ = size;
    if (data_ == nullptr) throw_out_of_memory(env);
    return data_ != nullptr;
  }

  // Null until it is reserved, which is how a null Java array reaches the C API.
  T* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  std::array<T, kInline> inline_;
  std::unique_ptr<T[]> heap_;
  T* data_ = nullptr;
  size_t size_ = 0;
};

class Bytes : public Room<char, 64> {
 public:
  bool read(JNIEnv* env, jbyteArray array) {
    if (array == nullptr) return true;
    const jsize length = env->GetArrayLength(array);
    if (!reserve(env, length)) return false;
    env->GetByteArrayRegion(array, 0, length, reinterpret_cast<jbyte*>(data()));
    return !env->ExceptionCheck();
  }
};

class Longs : public Room<int64_t, 256> {
 public:
  bool read(JNIEnv* env, jlongArray array) {
    if (array == nullptr) return true;
    const jsize length = env->GetArrayLength(array);
    if (!reserve(env, length)) return false;
    env->GetLongArrayRegion(array, 0, length, data());
    return !env->ExceptionCheck();
  }
};

// The tensors that warpfuse.TensorWords has encoded, which also describes the encoding.
class Tensors : public Room<const wf_tensor*, 32> {
 public:
  bool read(JNIEnv* env, jlongArray array) {
    if (array == nullptr) return true;
    // The array is reused from call to call, so only its first words count.
    jlong word_count = 0;
    env->GetLongArrayRegion(array, kWordCount, 1, &word_count);
    if (!words_.reserve(env, word_count)) return false;
    env->GetLongArrayRegion(array, 0, static_cast<jsize>(word_count), words_.data());
    if (env->ExceptionCheck()) return false;

    const size_t count = words_.data()[kTensorCount];
    if (!reserve(env, count) || !tensors_.reserve(env, count)) return false;
    int64_t* words = words_.data() + kListHeader;
    for (size_t i = 0; i < count; ++i) {
      const int64_t rank = words[kRank];
      tensors_.data()[i] = {
          .data = words[kIsInline] != 0 ? &words[kData] : std::bit_cast<void*>(words[kData]),
          .device = std::bit_cast<wf_dl_device>(words[kDevice]),
          .ndim = static_cast<int32_t>(rank),
          .dtype = std::bit_cast<wf_dl_dtype>(static_cast<int32_t>(words[kDType])),
          .shape = words + kTensorHeader,
          .strides = words + kTensorHeader + rank,
          .byte_offset = 0};
      data()[i] = &tensors_.data()[i];
      words += kTensorHeader + 2 * rank;
    }
    return true;
  }

 private:
  // Positions among the words of a list of tensors, and then among those of one tensor.
  enum { kWordCount, kTensorCount, kListHeader };
  enum { kData, kDevice, kDType, kRank, kIsInline, kTensorHeader };

  Longs words_;
  Room<wf_tensor, 32> tensors_;
};

// Where wf_program_output_shapes writes.
class OutputShapes {
 public:
  bool reserve(JNIEnv* env, const wf_program* program) {
    const size_t count = wf_program_output_count(program);
    size_t total = 0;
    for (size_t i = 0; i < count; ++i) total += wf_program_output_rank(program, i);
    if (!shapes_.reserve(env, count) || !sizes_.reserve(env, total)) return false;
    int64_t* next = sizes_.data();
    for (size_t i = 0; i < count; ++i) {
      shapes_.data()[i] = next;
      next += wf_program_output_rank(program, i);
    }
    return true;
  }

  int64_t** data() const { return shapes_.data(); }
  jlongArray to_array(JNIEnv* env) const { return to_longs(env, sizes_.data(), sizes_.size()); }

 private:
  Room<int64_t*, 32> shapes_;
  Longs sizes_;
};

}  // namespace wf::java
