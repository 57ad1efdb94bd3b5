// The part of the CUDA prelude for the tensor cores.
#pragma once

#include <span>
#include <string>

#include "core/codegen/prelude.h"
#include "core/graph/dtype.h"

namespace wf {

std::span<const Piece> mma_pieces();

// The instruction names each of its registers, so every shape has a function of its own. That takes
// a pointer to each total, and then two descriptors.
struct MmaShape {
  DType a;
  DType b;
  int columns;
  int totals;
};
std::string name_of(const MmaShape& shape);
std::string definition_of(const MmaShape& shape);

}  // namespace wf
