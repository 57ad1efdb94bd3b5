// Part of every test program, so that none reads or fills the user's disk cache, however it is run.
#include <cstdlib>

[[maybe_unused]] static const int kTurnedOff = setenv("WARPFUSE_CACHE_SIZE", "0", 1);
