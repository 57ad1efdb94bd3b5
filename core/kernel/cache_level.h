#pragma once

namespace wf {

// One of a GPU's caches. All multiprocessors share the L2, and each has an L1 of its own.
enum class CacheLevel { L2, L1 };

}  // namespace wf
