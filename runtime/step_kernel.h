#pragma once

#include "core/lower/lower.h"
#include "core/partition/partition.h"

namespace wf {

// Its name is the step's and a tag that follows from its key, as in "row_softmax_3fa2c1", so that a
// profiler tells it from the kernels of the same ops for other dtypes and schedules.
Kernel kernel_of(const Step& step, const Target& target, const PassObserver& observer = {});

}  // namespace wf
