// Finds devices and targets by name.
#pragma once

#include <string_view>

#include "runtime/device.h"

namespace wf {

// "cpu", "cuda", "cuda:N" or "sim".
Device& open_device(std::string_view name);

// What a plan is made for.
struct Destination {
  Target target;
  bool runs_on_host = false;
  Device* device = nullptr;  // if it was named as one
};

Destination destination_of(const Device& device);

// A device's name, or an architecture such as "sm_90a", which needs no GPU.
Destination named_destination(std::string_view name);

}  // namespace wf
