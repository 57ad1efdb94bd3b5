#pragma once

#include "runtime/device.h"
#include "runtime/sim/program.h"
#include "runtime/sim/scratch.h"

namespace wf::sim {

// Runs the clusters one after another and interleaves each one's warps, in orders that follow from
// the launch's seed alone.
void run(const Program& program, const Launch& launch, ScratchTable& scratch);

}  // namespace wf::sim
