#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "core/kernel/kernel.h"
#include "core/region/region.h"
#include "core/schedule/schedule.h"
#include "core/schedule/target.h"

namespace wf {

// Called with each pass's name and its result.
using PassObserver = std::function<void(std::string_view, const Kernel&)>;

// The thread-level kernel for a canonical region. Its global buffers, scalars and sizes are the
// region's tensors, scalars and sizes, in order, with `Tiling::grid` last if it is buffered. Pins
// that need too much shared memory are an error.
Kernel lower(std::string name, const Region& region, const Schedule& schedule, const Target& target,
             const PassObserver& observer = {});

// The passes alone, for a tile-level kernel.
Kernel lower(Kernel kernel, const PassObserver& observer = {});

// Equal keys give equal kernels, apart from their names.
std::string kernel_key(const Region& region, Schedule schedule, const Target& target);

}  // namespace wf
