#pragma once

namespace wf {

// How a kernel may overlap its neighbours on a stream, from sm_90 on. A Leading one lets a
// Dependent one after it start early. A Dependent one does so too, once the one before it has
// finished, and until then it touches no memory.
enum class LaunchKind { Ordinary, Leading, Dependent };

}  // namespace wf
