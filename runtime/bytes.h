// The numbers and strings that a saved program is written in. docs/saving.md has the format.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/graph/scalar.h"

namespace wf {

class ByteWriter {
 public:
  void number(int64_t value);
  void string(std::string_view characters);
  void dtype(DType value) { number(static_cast<int64_t>(value)); }
  void op(Op value) { string(name_of(value)); }

  template <typename Items, typename Write>
  void list(const Items& items, Write write) {
    number(std::ssize(items));
    for (const auto& item : items) write(item);
  }
  template <typename Items>
  void numbers(const Items& items) {
    list(items, [&](auto item) { number(static_cast<int64_t>(item)); });
  }

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// Throws a File error at anything that no writer could have written.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  int64_t number();
  // From 0, and below `limit`.
  int position(size_t limit);
  bool flag() { return position(2) == 1; }
  std::string_view string();
  DType dtype();
  Op op();

  template <typename Read>
  auto list(Read read) {
    std::vector<decltype(read())> items;
    // An item takes a byte or more.
    for (int left = position(rest_.size() + 1); left > 0; --left) items.push_back(read());
    return items;
  }
  std::vector<int64_t> numbers() {
    return list([&] { return number(); });
  }

  void expect_end() const;
  [[noreturn]] static void refuse(std::string_view what);

 private:
  std::string_view rest_;
};

}  // namespace wf
