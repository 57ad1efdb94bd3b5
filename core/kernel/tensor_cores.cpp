#include "core/kernel/tensor_cores.h"

#include <algorithm>

namespace wf {

Layout fragment_layout(const FragmentAxes& axes, int rows, int columns, int warps, int cluster) {
  const int width = std::min(columns, kLineElements);
  Layout layout;
  layout.add_registers(axes.column, 2);
  layout.add_threads(axes.column, 4);
  layout.add_threads(axes.row, 8);
  layout.add_registers(axes.row, 2);
  layout.add_registers(axes.column, width / kMmaColumnStep);
  layout.add_registers(axes.panel, columns / width);
  layout.add_threads(axes.row, warps);
  layout.add_registers(axes.row, rows / kWarpRows / warps);
  layout.add_blocks(axes.row, cluster);
  return layout;
}

}  // namespace wf
