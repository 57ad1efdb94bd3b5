#pragma once

#include "core/graph/op.h"

namespace wf {

// Whether a GPU takes a routine for it, of dozens of instructions and with registers of its own.
inline bool is_long(Op op) {
  return (op >= Op::Pow && op <= Op::Fmod) || (op >= Op::Rsqrt && op <= Op::Erfc) ||
         op == Op::Hypot;
}

// Those of them that are one function of the math library, under the op's own name.
inline bool is_library_function(Op op) {
  return (op >= Op::Exp && op <= Op::Erfc) || op == Op::Pow || op == Op::Fmod;
}

}  // namespace wf
