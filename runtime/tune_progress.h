#pragma once

#include <functional>
#include <string>

namespace wf {

// Where a search stands. The fields are those of wf_tune_progress.
struct TuneProgress {
  std::string message;
  int tried = 0;
  int limit = 0;
  double default_seconds = 0;
  double best_seconds = 0;
  bool finished = false;
};

// Returns whether to go on.
using TuneObserver = std::function<bool(const TuneProgress&)>;

}  // namespace wf
