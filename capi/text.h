#pragma once

#include <string>

#include "capi/boundary.h"

struct wf_text : wf::capi::Counted {
  std::string characters;
};
