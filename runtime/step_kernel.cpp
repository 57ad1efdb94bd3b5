#include "runtime/step_kernel.h"

#include "core/text.h"
#include "runtime/system/digest.h"

namespace wf {

Kernel kernel_of(const Step& step, const Target& target, const PassObserver& observer) {
  constexpr size_t kTagBytes = 3;
  const std::string digest = digest_of(kernel_key(step.region, step.schedule, target));
  const std::string tag = join(digest.substr(0, kTagBytes), "", [](char byte) {
    return text("{:02x}", static_cast<unsigned char>(byte));
  });
  return lower(text("{}_{}", step.name, tag), step.region, step.schedule, target, observer);
}

}  // namespace wf
