// Appends tile statements to a kernel that has at most one loop open at a time.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/kernel/kernel.h"

namespace wf {

// The body of a Map, as far as it has been written.
class MapBody {
 public:
  MapBody(const Kernel& kernel, Map& map, LocalId& next_local)
      : kernel_(kernel), map_(map), next_local_(next_local) {}

  LocalId let(DType dtype, Expression value);
  LocalId element(BufferId tile) { return let(kernel_.buffers[tile].dtype, TileElement{tile}); }
  LocalId literal(Scalar value) { return let(value.dtype, Literal{value}); }
  // An op that gives the Map's own dtype.
  LocalId apply(Op op, std::vector<LocalId> operands);
  void bind(Binding binding);

 private:
  const Kernel& kernel_;
  Map& map_;
  LocalId& next_local_;
};

class TileBuilder {
 public:
  // Writes a body whose last local is the element.
  using Formula = std::function<void(MapBody&)>;

  explicit TileBuilder(Kernel kernel) : kernel_(std::move(kernel)) {}

  Kernel& kernel() { return kernel_; }
  const Layout& layout_of(BufferId tile) const { return kernel_.buffers[tile].layout; }
  DType dtype_of(BufferId tile) const { return kernel_.buffers[tile].dtype; }

  void emit(Statement statement);
  void assign(BufferId tile, const Formula& formula) { emit(map_for(tile, formula)); }
  BufferId compute(std::string name, DType dtype, Layout layout, const Formula& formula);
  // Likewise, but ahead of the loop that is open.
  BufferId prepare(std::string name, DType dtype, Layout layout, const Formula& formula);

  void open_loop(For loop) { loop_ = std::move(loop); }
  void close_loop();

 private:
  Map map_for(BufferId tile, const Formula& formula);

  Kernel kernel_;
  std::optional<For> loop_;
  LocalId next_local_ = 0;
};

}  // namespace wf
