#include "runtime/open.h"

#include "core/error.h"
#include "runtime/cpu/device.h"
#include "runtime/cuda/device.h"
#include "runtime/decimal.h"
#include "runtime/sim/device.h"

namespace wf {
namespace {

constexpr std::string_view kDeviceNames = "cpu, cuda, cuda:N and sim";

// Null if the name is not that of a device.
Device* find_device(std::string_view name) {
  constexpr std::string_view kNumbered = "cuda:";
  if (name == "cpu") return &cpu_device();
  if (name == "sim") return &sim_device();
  if (name == "cuda") return &cuda_device(0);
  if (!name.starts_with(kNumbered)) return nullptr;
  const auto ordinal = parse_decimal<int>(name.substr(kNumbered.size()));
  return ordinal ? &cuda_device(*ordinal) : nullptr;
}

}  // namespace

Device& open_device(std::string_view name) {
  if (Device* device = find_device(name)) return *device;
  fail(ErrorCode::Argument, "unknown device {}; the devices are {}", quote(name), kDeviceNames);
}

Destination destination_of(const Device& device) {
  return {device.target(), device.place().type == Place::kHost};
}

Destination named_destination(std::string_view name) {
  if (name.starts_with("sm_")) return {named_target(name)};
  if (Device* device = find_device(name)) {
    return {device->target(), destination_of(*device).runs_on_host, device};
  }
  fail(ErrorCode::Argument,
       "unknown target {}; name an architecture, such as sm_90a, or one of the devices {}",
       quote(name), kDeviceNames);
}

}  // namespace wf
