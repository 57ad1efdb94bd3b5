#pragma once

#include <mutex>

namespace wf {

// One of a few mutexes that a fork waits for, so that its child finds none of them held. Others may
// be given the same one, so whoever holds it must neither wait nor take another.
std::mutex& brief_mutex();

}  // namespace wf
