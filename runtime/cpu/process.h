// Runs another program without disturbing the host: no shell, no fork, and nothing printed.
#pragma once

#include <string>
#include <vector>

#include "runtime/cpu/private_folder.h"

namespace wf::cpu {

struct Outcome {
  // The status is Lost if the host ignores SIGCHLD, or has collected it itself.
  enum class Kind { Exited, Signalled, Lost, NotStarted };
  Kind kind;
  int number = 0;      // the exit status, the signal, or errno
  std::string output;  // both streams
};

// Waits for the program, whose absolute path is the first argument. It works in `folder`, which is
// also its TMPDIR, and has none of the host's descriptors, blocked signals or ignored ones.
Outcome run_process(std::vector<std::string> arguments, const PrivateFolder& folder);

// "exited with status 1, and said: ..."
std::string to_string(const Outcome& outcome);

}  // namespace wf::cpu
