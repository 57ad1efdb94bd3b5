#include "runtime/sim/access.h"

#include <algorithm>

#include "core/text.h"

namespace wf::sim {

std::string describe(const Request& request) {
  const auto last = static_cast<int64_t>(static_cast<uint64_t>(request.index) + request.count - 1);
  return text("{} {}[{}{}]", request.direction == Direction::Read ? "reads" : "writes",
              request.storage.buffer->name, request.index,
              request.count == 1 ? "" : text("..{}", last));
}

void fault_out_of_bounds(const Program& program, const Request& request) {
  fault(program, request.site,
        text("out of bounds: {}, but the buffer has {} elements", describe(request),
             request.storage.buffer->size));
}

void fault_unwritten(const Program& program, const Request& request) {
  const Space space = request.storage.buffer->space;
  fault(program, request.site,
        text("unwritten {}: {}",
             space == Space::Registers ? "registers"
             : space == Space::Shared  ? "shared memory"
                                       : "scratch memory",
             describe(request)));
}

void fault_displaced(const Program& program, const Request& request, const Buffer* holder) {
  fault(program, request.site,
        text("reused storage: {}, but {}", describe(request),
             holder == nullptr ? "it has not claimed its storage"
                               : holder->name + " has taken its place"));
}

void check_alignment(const Program& program, const Request& request, int needed) {
  const Buffer& buffer = *request.storage.buffer;
  const int alignment = std::max(request.storage.alignment, request.storage.element_bytes);
  const int64_t offset = buffer.offset + request.index * request.storage.element_bytes;
  if (alignment < needed || offset % needed != 0) {
    fault(program, request.site,
          text("misaligned: {}, {} bytes at byte {} of storage that is aligned to {}{}",
               describe(request), request.bytes(), offset, alignment,
               needed == request.bytes() ? "" : text(", where it needs {}", needed)));
  }
}

}  // namespace wf::sim
