#include "runtime/tune_turn.h"

#include <unistd.h>

#include <map>

#include "core/error.h"
#include "runtime/system/brief_mutex.h"

namespace wf {
namespace {

thread_local bool has_turn = false;

// One for each device, since a GPU's stream may be waiting for work that another GPU's thread has
// yet to enqueue.
std::mutex& mutex_of(const Device& device) {
  static std::mutex& guard = brief_mutex();
  static auto* const mutexes = new std::map<std::pair<pid_t, const Device*>, std::mutex>;
  const std::lock_guard lock(guard);
  return (*mutexes)[{getpid(), &device}];
}

}  // namespace

TuneTurn::TuneTurn(const Device& device) {
  if (has_turn) {
    fail(ErrorCode::Argument,
         "tune: this call needs a search, and it was made from the progress callback of another; "
         "make it after that one has returned");
  }
  lock_ = std::unique_lock(mutex_of(device));
  has_turn = true;
}

TuneTurn::~TuneTurn() { has_turn = false; }

}  // namespace wf
