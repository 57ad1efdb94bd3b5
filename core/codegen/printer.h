// What the printers for all machines share: parameters, control flow, indices and locals.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/kernel/kernel.h"
#include "core/text.h"

namespace wf {

// A C++ bool may hold only 0 or 1, and memory may hold any byte.
std::string_view stored_type(DType dtype);

class Printer {
 public:
  explicit Printer(const Kernel& kernel);
  virtual ~Printer() = default;

 protected:
  // The dialect. It prints each statement through the overloads below, or through its own.
  virtual void print_statement(const Statement& statement) = 0;
  // An element of a register buffer.
  virtual std::string get(BufferId id, const Index& index) const = 0;
  virtual void set(BufferId id, const Index& index, const std::string& value) = 0;

  void print(const For& loop);
  void print(const If& branch);
  void print(const Let& let);
  void print(const LetIndex& let);
  void print(const LetLeast& let);
  void print(const LetLookup& let);
  void print(const LetQuotient& let);
  void print(const Write& write);
  // These two are of one element.
  void print(const Move& move);
  void print(const Clear& clear);
  [[noreturn]] void refuse() const;

  void print_inside(const Block& block);
  void print_branch(const std::string& condition, const Block& then, const Block& otherwise);
  void define_index(const Index& variable, const std::string& value);
  // The kernel's, one to a line, up to its divisors. `written` qualifies the pointers it stores to.
  std::string parameters(std::string_view written, const std::vector<std::string>& more) const;
  virtual std::string element(BufferId memory, const Index& index) const;

  const Kernel& kernel() const { return kernel_; }
  const Buffer& buffer(BufferId id) const { return kernel_.buffers[id]; }
  std::string_view index_type() const { return index_type_; }

  template <typename... Args>
  void line(fmt::format_string<Args...> pattern, Args&&... arguments) {
    add_line(text(pattern, std::forward<Args>(arguments)...));
  }
  void indent(int levels) { depth_ += levels; }
  std::string take_code() { return std::move(code_); }

 private:
  void add_line(const std::string& content);
  std::string value_of(const Let& let) const;

  const Kernel& kernel_;
  std::string_view index_type_;
  std::unordered_map<LocalId, DType> local_dtypes_;
  std::string code_;
  int depth_ = 0;
};

}  // namespace wf
