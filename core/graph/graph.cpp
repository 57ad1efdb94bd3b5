#include "core/graph/graph.h"

#include "core/text.h"

namespace wf {

std::string shape_text(const Shape& shape) {
  const auto size_text = [](int64_t size) { return size == kSymbolic ? "?" : text("{}", size); };
  return "[" + join(shape, ", ", size_text) + "]";
}

}  // namespace wf
