#pragma once

#include "core/kernel/kernel.h"

namespace wf {

// Appends the thread statements that compute with single elements, and numbers their locals on from
// those that the kernel has.
class ElementWriter {
 public:
  explicit ElementWriter(Kernel& kernel)
      : kernel_(kernel), next_local_(first_free_local(kernel.body)) {}

  Kernel& kernel() const { return kernel_; }
  const Layout& layout_of(BufferId tile) const { return kernel_.buffers[tile].layout; }

  LocalId let(Block& block, DType dtype, Expression value) {
    block.emplace_back(Let{next_local_, dtype, std::move(value)});
    return next_local_++;
  }

  LocalId literal(Block& block, Scalar value) { return let(block, value.dtype, Literal{value}); }

  LocalId apply(Block& block, DType dtype, Op op, std::vector<LocalId> operands) {
    return let(block, dtype, Apply{op, std::move(operands)});
  }

  LocalId index(Block& block, const Index& value) {
    return let(block, DType::I64, IndexValue{value});
  }

  // For an int64 `x`.
  LocalId with_constant(Block& block, Op op, LocalId x, int64_t constant) {
    return apply(block, DType::I64, op,
                 {x, literal(block, Scalar::from_int(DType::I64, constant))});
  }

  LocalId read(Block& block, BufferId buffer, const Index& at) {
    return let(block, kernel_.buffers[buffer].dtype, Read{buffer, at});
  }

  // These two take the element at which the tile's digits stand.
  LocalId read(Block& block, BufferId tile) {
    return read(block, tile, layout_of(tile).register_number());
  }
  void write(Block& block, BufferId tile, LocalId value) const {
    block.emplace_back(Write{tile, layout_of(tile).register_number(), value});
  }

 private:
  Kernel& kernel_;
  LocalId next_local_;
};

}  // namespace wf
