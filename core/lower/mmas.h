#pragma once

#include "core/lower/element_writer.h"
#include "core/lower/thread_view.h"

namespace wf {

// One thread's, warp's or warp group's part of the product. The ring that holds the factors has put
// the fences and the waits around it.
Block mmas_of(ElementWriter& writer, const Team& team, const SharedMma& mma);

}  // namespace wf
