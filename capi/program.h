#pragma once

#include "capi/boundary.h"
#include "runtime/program.h"

struct wf_program : wf::capi::Counted {
  wf::Program program;
};

namespace wf::capi {

inline const Program& required_program(const wf_program* program) {
  return required(program, "program").program;
}

}  // namespace wf::capi
