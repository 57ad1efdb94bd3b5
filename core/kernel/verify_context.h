// Where the verifier stands in a kernel: the statement, and the names that are in scope there.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/kernel/verify_parts.h"
#include "core/text.h"

namespace wf {

template <typename Items>
bool has_position(const Items& items, int position) {
  return position >= 0 && std::cmp_less(position, items.size());
}

// Each method rejects the current statement if what it asks for is not so.
class VerifyContext {
 public:
  // When an index variable's value is known.
  enum class Known { AtRunTime, WhenUnrolled };

  // Ends the lives of the variables and locals that are defined during its own.
  class Scope {
   public:
    explicit Scope(VerifyContext& context)
        : context_(context), outer_(std::exchange(context.scope_, this)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    friend VerifyContext;
    VerifyContext& context_;
    Scope* outer_;
    std::vector<std::string> variables_;
    std::vector<LocalId> locals_;
  };

  explicit VerifyContext(const Kernel& kernel) : kernel_(kernel) {}

  const Kernel& kernel() const { return kernel_; }
  void stand_at(const Statement& statement) { statement_ = &statement; }

  template <typename... Args>
  [[noreturn]] void reject(fmt::format_string<Args...> pattern, Args&&... arguments) const {
    reject_kernel(kernel_, statement_, text(pattern, std::forward<Args>(arguments)...));
  }

  void expect_dtype(std::string_view what, DType actual, DType expected) const;
  void expect_aligned(const Buffer& end, int64_t bytes) const;
  void expect_cluster() const;

  // One that holds data, and not mbarriers.
  const Buffer& buffer(BufferId id) const;
  const Buffer& buffer_in(Space space, BufferId id) const;
  const Buffer& registers(BufferId id) const { return buffer_in(Space::Registers, id); }

  bool is_defined(const Index& variable) const { return variables_.contains(variable.name()); }
  void define(const Index& variable, Known known);
  Known use(const Index& index) const;
  void use(const Guard& guard) const;
  void use(const Mbarrier& mbarrier) const;
  // Registers have no addresses: an index that is not known once unrolled sends them to memory.
  void use_register(const Index& index) const;

  void define_local(LocalId id, DType dtype);
  DType use_local(LocalId id) const;

 private:
  struct Local {
    DType dtype;
    bool visible;
  };

  const Buffer& any_buffer(BufferId id) const;

  const Kernel& kernel_;
  const Statement* statement_ = nullptr;  // the one that an error quotes
  Scope* scope_ = nullptr;
  std::unordered_map<std::string, Known> variables_;
  std::unordered_map<LocalId, Local> locals_;
};

}  // namespace wf
