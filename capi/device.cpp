#include "capi/device.h"

#include <bit>

#include "runtime/cpu/thread_count.h"
#include "runtime/cuda/device.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/open.h"

using namespace wf;
using namespace wf::capi;

void wf_device_retain(const wf_device* device) { retain(device); }
void wf_device_release(const wf_device* device) { release(device); }

wf_error* wf_device_open(const char* name, wf_device** device) {
  return produce(__func__, device, "device", [&] {
    Device& opened = open_device(required_text(name, "name"));
    return new wf_device{{}, opened, opened.name(), opened.description()};
  });
}

const char* wf_device_name(const wf_device* device) { return device ? device->name.c_str() : ""; }

const char* wf_device_description(const wf_device* device) {
  return device ? device->description.c_str() : "";
}

const char* wf_device_target(const wf_device* device) {
  return device ? device->device.target().architecture.c_str() : "";
}

wf_dl_device wf_device_to_dl(const wf_device* device) {
  return device ? std::bit_cast<wf_dl_device>(device->device.place()) : wf_dl_device{};
}

wf_error* wf_cpu_set_threads(int32_t count) {
  return guard(__func__, [&] { cpu::set_thread_count(count); });
}

wf_error* wf_cpu_threads(int32_t* count) {
  return produce(__func__, count, "count", cpu::thread_count);
}

wf_error* wf_cuda_device_count(int32_t* count) {
  return produce(__func__, count, "count", cuda_device_count);
}

wf_error* wf_cuda_driver_info(const char** description) {
  return produce(__func__, description, "description", [] {
    static const auto* const loaded = new std::string(driver_description());
    return loaded->c_str();
  });
}

wf_error* wf_nvrtc_info(const char** description) {
  return produce(__func__, description, "description", [] {
    static const auto* const loaded = new std::string(nvrtc_description());
    return loaded->c_str();
  });
}

wf_error* wf_nvrtc_add_folder(const char* folder) {
  return guard(__func__, [&] { add_nvrtc_folder(std::string(required_text(folder, "folder"))); });
}
