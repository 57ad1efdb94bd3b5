// An exit waits for other threads' compiles and loads, and lets no more begin. NVRTC and the driver
// would free their state under those threads, and a C++ compiler would leave its folder behind.
#pragma once

namespace wf {

class ExitDelay {
 public:
  // Throws an Unavailable error if another thread is ending the process.
  ExitDelay();
  ~ExitDelay();
  ExitDelay(const ExitDelay&) = delete;
  ExitDelay& operator=(const ExitDelay&) = delete;
};

// An exit from the main thread waits before it runs any handler, if that thread loaded us. This
// makes any exit wait before it runs the handlers that libraries have registered so far.
void delay_exit_handlers();

}  // namespace wf
