// Folds and products on a CPU, as loops that a C++ compiler can turn into SIMD code without
// changing the order of any sum.
#pragma once

#include <optional>

#include "core/lower/element_writer.h"

namespace wf {

// One element of a fold across the lanes, made by folding one half onto the other until one is
// left. Nothing if `folded` is anything but a power of two of neighbours.
std::optional<Block> fold_by_halves(ElementWriter& writer, const Fold& fold, const Layout& folded);

// Goes over the total in patches that the processor's registers can hold through all the products.
Block multiply_in_patches(ElementWriter& writer, const Mma& mma);

}  // namespace wf
