#include "runtime/bytes.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "core/error.h"

namespace wf {
namespace {

constexpr int kDigitBits = 7;
constexpr uint8_t kMore = 1U << kDigitBits;

}  // namespace

// The sign goes to the lowest bit, so that small numbers of either sign are short.
void ByteWriter::number(int64_t value) {
  uint64_t rest = static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63);
  for (; rest >= kMore; rest >>= kDigitBits) bytes_ += static_cast<char>(rest | kMore);
  bytes_ += static_cast<char>(rest);
}

void ByteWriter::string(std::string_view characters) {
  number(std::ssize(characters));
  bytes_ += characters;
}

int64_t ByteReader::number() {
  uint64_t folded = 0;
  for (int shift = 0; shift < 64 && !rest_.empty(); shift += kDigitBits) {
    const auto byte = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    folded |= static_cast<uint64_t>(byte % kMore) << shift;
    if (byte < kMore) return static_cast<int64_t>(folded >> 1 ^ (0 - folded % 2));
  }
  refuse("a number has no end");
}

int ByteReader::position(size_t limit) {
  const int64_t value = number();
  if (value < 0 || std::cmp_greater_equal(value, limit) ||
      value > std::numeric_limits<int>::max()) {
    refuse(text("{} stands where a count below {} belongs", value, limit));
  }
  return static_cast<int>(value);
}

std::string_view ByteReader::string() {
  const int64_t size = number();
  if (size < 0 || size > std::ssize(rest_)) refuse("a string has no end");
  const std::string_view characters = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return characters;
}

DType ByteReader::dtype() {
  const int64_t code = number();
  for (const DType known : all_dtypes()) {
    if (static_cast<int64_t>(known) == code) return known;
  }
  refuse(text("{} is no dtype", code));
}

Op ByteReader::op() {
  const std::string_view name = string();
  if (const std::optional<Op> known = find_op(name)) return *known;
  refuse(text("{} is no op", quote(name)));
}

void ByteReader::expect_end() const {
  if (!rest_.empty()) refuse(text("{} bytes follow its end", rest_.size()));
}

void ByteReader::refuse(std::string_view what) {
  fail(ErrorCode::File, "the saved program is malformed: {}; save it again", what);
}

}  // namespace wf
