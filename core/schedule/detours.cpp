#include "core/schedule/detours.h"

#include <algorithm>
#include <utility>

namespace wf {

void add_detours(Kernel& kernel,
                 const std::function<std::optional<Detour>(const Copy&)>& detour_for) {
  Block writes;
  Block reads;
  for (Statement& statement : std::exchange(kernel.body, {})) {
    const auto* copy = std::get_if<Copy>(&statement.kind());
    const bool loads = copy && copy->from < kernel.global_count();
    if (!loads || !copy->bindings.empty()) {
      for (Block* waiting : {&writes, &reads}) {
        std::ranges::move(std::exchange(*waiting, {}), std::back_inserter(kernel.body));
      }
    }
    const std::optional<Detour> detour =
        copy && copy->bindings.empty() ? detour_for(*copy) : std::nullopt;
    if (!detour) {
      kernel.body.push_back(std::move(statement));
      continue;
    }
    const auto& [layout, address, guard, place, own_place, has_place, is_filled] = *detour;
    const DType dtype = kernel.buffers[copy->to].dtype;
    const BufferId moved = kernel.add_tile("moved", dtype, layout);
    const BufferId shared = kernel.add_shared("detour", dtype, layout.size());
    if (loads) {
      kernel.body.emplace_back(Copy{moved, copy->from, address, guard});
      writes.emplace_back(Copy{shared, moved, place});
      reads.emplace_back(Copy{copy->to, shared, own_place, has_place});
    } else {
      kernel.body.emplace_back(Copy{shared, copy->from, own_place, has_place});
      kernel.body.emplace_back(Copy{moved, shared, place, is_filled});
      kernel.body.emplace_back(Copy{copy->to, moved, address, guard, {}, copy->combine});
    }
  }
}

}  // namespace wf
