#include "runtime/system/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace wf {

std::string digest_of(std::string_view bytes) {
  XXH128_canonical_t digest;
  XXH128_canonicalFromHash(&digest, XXH3_128bits(bytes.data(), bytes.size()));
  return {std::begin(digest.digest), std::end(digest.digest)};
}

}  // namespace wf
