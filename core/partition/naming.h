#pragma once

#include <span>

#include "core/partition/partition.h"

namespace wf {

// Names each step for its family and the user's ops, as in "row_add_rms_norm". The launches of a
// split end in "_partial" and "_finish".
void name_steps(const Graph& graph, std::span<Step> steps);

}  // namespace wf
