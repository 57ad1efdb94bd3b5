#pragma once

#include <cfenv>

namespace wf {

// While it lives, the thread rounds to nearest, keeps subnormals and traps nothing, and so do the
// threads that it starts. Afterwards its modes and flags are as they were.
class DefaultFloatingPoint {
 public:
  // To save the whole environment would take the x87 unit several times as long.
  DefaultFloatingPoint() {
    fegetmode(&modes_);
    fesetmode(FE_DFL_MODE);
  }
  ~DefaultFloatingPoint() {
    if (const int raised = std::fetestexcept(FE_ALL_EXCEPT) & ~flags_) std::feclearexcept(raised);
    fesetmode(&modes_);
  }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;

 private:
  femode_t modes_ = {};
  int flags_ = std::fetestexcept(FE_ALL_EXCEPT);
};

}  // namespace wf
