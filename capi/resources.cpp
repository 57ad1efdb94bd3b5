// Buffers, streams and timers.
#include <memory>

#include "capi/device.h"
#include "runtime/allocation.h"

using namespace wf;
using namespace wf::capi;

struct wf_buffer : Counted {
  wf_buffer(Device& owner, size_t bytes) : device(owner), size(bytes), memory(owner, bytes) {}

  void* range(size_t offset, size_t bytes) const {
    if (offset > size || bytes > size - offset) {
      refuse(ErrorCode::Argument, "{} bytes at offset {} do not fit in a buffer of {} bytes", bytes,
             offset, size);
    }
    return memory.data() + offset;
  }

  Device& device;
  size_t size;
  Allocation memory;
};

struct wf_stream : Counted {
  explicit wf_stream(Device& owner) : device(owner), native(owner.create_stream()) {}
  ~wf_stream() { device.destroy_stream(native); }

  Device& device;
  Stream native;
};

struct wf_timer : Counted {
  enum class State { New, Started, Stopped };
  std::unique_ptr<Timer> timer;
  State state = State::New;
};

void wf_buffer_retain(const wf_buffer* buffer) { retain(buffer); }
void wf_buffer_release(const wf_buffer* buffer) { release(buffer); }
void wf_stream_retain(const wf_stream* stream) { retain(stream); }
void wf_stream_release(const wf_stream* stream) { release(stream); }
void wf_timer_retain(const wf_timer* timer) { retain(timer); }
void wf_timer_release(const wf_timer* timer) { release(timer); }

wf_error* wf_buffer_create(const wf_device* device, size_t bytes, wf_buffer** buffer) {
  return produce(__func__, buffer, "buffer",
                 [&] { return new wf_buffer(required_device(device), bytes); });
}

void* wf_buffer_data(const wf_buffer* buffer) { return buffer ? buffer->memory.data() : nullptr; }

size_t wf_buffer_size(const wf_buffer* buffer) { return buffer ? buffer->size : 0; }

wf_error* wf_buffer_write(wf_buffer* buffer, size_t offset, const void* from, size_t bytes,
                          void* stream) {
  return guard(__func__, [&] {
    void* to = required(buffer, "buffer").range(offset, bytes);
    if (bytes == 0) return;
    require(from, "from");
    buffer->device.upload(to, from, bytes, stream);
  });
}

wf_error* wf_buffer_read(const wf_buffer* buffer, size_t offset, void* to, size_t bytes,
                         void* stream) {
  return guard(__func__, [&] {
    const void* from = required(buffer, "buffer").range(offset, bytes);
    if (bytes == 0) return;
    require(to, "to");
    buffer->device.download(to, from, bytes, stream);
  });
}

wf_error* wf_stream_create(const wf_device* device, wf_stream** stream) {
  return produce(__func__, stream, "stream",
                 [&] { return new wf_stream(required_device(device)); });
}

void* wf_stream_native(const wf_stream* stream) { return stream ? stream->native : nullptr; }

wf_error* wf_device_synchronize(const wf_device* device, void* stream) {
  return guard(__func__, [&] { required_device(device).synchronize(stream); });
}

wf_error* wf_device_poll(const wf_device* device, void* stream) {
  return guard(__func__, [&] { required_device(device).poll(stream); });
}

wf_error* wf_timer_create(const wf_device* device, wf_timer** timer) {
  return produce(__func__, timer, "timer",
                 [&] { return new wf_timer{{}, required_device(device).create_timer()}; });
}

wf_error* wf_timer_start(wf_timer* timer, void* stream) {
  return guard(__func__, [&] {
    required(timer, "timer").timer->start(stream);
    timer->state = wf_timer::State::Started;
  });
}

wf_error* wf_timer_stop(wf_timer* timer, void* stream) {
  return guard(__func__, [&] {
    if (required(timer, "timer").state == wf_timer::State::New) {
      refuse(ErrorCode::Argument, "the timer has not started; call wf_timer_start first");
    }
    timer->timer->stop(stream);
    timer->state = wf_timer::State::Stopped;
  });
}

wf_error* wf_timer_seconds(wf_timer* timer, double* seconds) {
  return produce(__func__, seconds, "seconds", [&] {
    if (required(timer, "timer").state != wf_timer::State::Stopped) {
      refuse(ErrorCode::Argument, "the timer has not stopped; call wf_timer_stop first");
    }
    return timer->timer->seconds();
  });
}
