#include "runtime/saved_file.h"

#include "core/error.h"
#include "runtime/system/digest.h"

namespace wf {
namespace {

// A transfer that clears high bits or changes line ends spoils it.
constexpr std::string_view kMagic = "\x89warpfuse\r\n\x1a";
constexpr size_t kVersionBytes = 4;
constexpr size_t kSizeBytes = 8;
constexpr size_t kDigestBytes = 16;
constexpr size_t kHeaderBytes = kMagic.size() + kVersionBytes + kSizeBytes + kDigestBytes;

std::string little_endian(uint64_t number, size_t size) {
  std::string bytes;
  for (size_t i = 0; i < size; ++i) bytes += static_cast<char>(number >> 8 * i);
  return bytes;
}

uint64_t from_little_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (size_t i = bytes.size(); i-- > 0;) number = number << 8 | static_cast<uint8_t>(bytes[i]);
  return number;
}

}  // namespace

std::string seal(std::string_view contents) {
  std::string file(kMagic);
  file += little_endian(kSavedVersion, kVersionBytes);
  file += little_endian(contents.size(), kSizeBytes);
  file += digest_of(contents);
  return file.append(contents);
}

std::string_view unseal(std::string_view file) {
  if (file.empty() || !kMagic.starts_with(file.substr(0, kMagic.size()))) {
    fail(ErrorCode::File, "it is not a saved warpfuse program{}",
         file.empty() ? ": it is empty" : "");
  }
  if (file.size() < kHeaderBytes) {
    fail(ErrorCode::File, "the saved program is cut short, at {} bytes; copy it again",
         file.size());
  }
  const uint64_t version = from_little_endian(file.substr(kMagic.size(), kVersionBytes));
  if (version > kSavedVersion) {
    fail(ErrorCode::File,
         "the saved program has format {}, and this warpfuse reads up to {}; use a newer warpfuse",
         version, kSavedVersion);
  }
  const uint64_t size = from_little_endian(file.substr(kMagic.size() + kVersionBytes, kSizeBytes));
  const std::string_view contents = file.substr(kHeaderBytes);
  if (contents.size() < size) {
    fail(ErrorCode::File,
         "the saved program is cut short, at {} bytes of {} after its header; copy it again",
         contents.size(), size);
  }
  if (version == 0 || contents.size() > size ||
      digest_of(contents) != file.substr(kHeaderBytes - kDigestBytes, kDigestBytes)) {
    fail(ErrorCode::File,
         "the saved program has been altered: its checksum does not match; copy or save it again");
  }
  return contents;
}

}  // namespace wf
