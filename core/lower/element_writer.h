#pragma once

#include "core/kernel/kernel.h"

namespace wf {

// Appends the thread statements that compute with single elements, and numbers their locals.
class ElementWriter {
 public:
  explicit ElementWriter(Kernel& kernel) : kernel_(kernel) {}

  Kernel& kernel() const { return kernel_; }
  const Layout& layout_of(BufferId tile) const { return kernel_.buffers[tile].layout; }

  LocalId let(Block& block, DType dtype, Expression value) {
    block.emplace_back(Let{next_local_, dtype, std::move(value)});
    return next_local_++;
  }

  LocalId read(Block& block, BufferId buffer, const Index& index) {
    return let(block, kernel_.buffers[buffer].dtype, Read{buffer, index});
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
  LocalId next_local_ = 0;
};

}  // namespace wf
