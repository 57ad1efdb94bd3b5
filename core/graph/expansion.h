// The builder's private side: the nodes that one of the user's ops adds to a graph.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/error.h"
#include "core/graph/sizes.h"

namespace wf {

// No list means every axis.
using Axes = std::optional<std::vector<int64_t>>;

// A graph under construction, with an entry in each list for each node.
struct Draft {
  Graph graph;
  Sizes sizes;
  std::vector<bool> from_sizes;  // whether `Sizes::known` will have a value once shapes are given
};

// Gives every node that it adds one origin, and takes them all back if an exception ends its life.
class Expansion {
 public:
  // If there are `operands` and all are weak, then so are the nodes.
  Expansion(Draft& draft, Op origin, std::span<const ValueId> operands = {});
  Expansion(const Expansion&) = delete;
  Expansion& operator=(const Expansion&) = delete;
  ~Expansion();

  Op origin() const { return origin_; }
  bool weak() const { return weak_; }

  // Valid until the next node is added.
  const Node& operator[](ValueId value) const;
  DType dtype(ValueId value) const { return (*this)[value].dtype; }
  int64_t rank(ValueId value) const { return std::ssize((*this)[value].shape); }
  std::optional<Scalar> known(ValueId value) const { return draft_.sizes.known[value]; }
  bool from_sizes(ValueId value) const { return draft_.from_sizes[value]; }

  // An axis counted from the front.
  int64_t axis(int64_t given, int64_t rank) const;
  // Ascending, with none twice.
  std::vector<int64_t> axes(const Axes& given, int64_t rank) const;

  // These return `value` if it can play `role`, such as "size", which errors quote.
  ValueId checked_from_sizes(ValueId value, std::string_view role) const;
  ValueId checked_integer(ValueId value, std::string_view role) const;  // and from sizes
  ValueId checked_single(ValueId value, std::string_view role) const;   // of rank 0

  // Fills in the origin and the shape.
  ValueId add(Node node);
  ValueId constant(DType dtype, double value);
  ValueId integer(int64_t value);  // weak
  ValueId dim(ValueId x, int64_t axis);
  std::vector<ValueId> dims(ValueId x);
  ValueId iota(ValueId size);
  // An elementwise primitive whose operands have their dtype already.
  ValueId apply(Op op, std::vector<ValueId> operands);
  // A view, a fold or an indexing op, in the dtype of its first operand.
  ValueId arrange(Op op, std::vector<ValueId> operands, std::vector<int64_t> attributes = {});
  // A BroadcastTo or a Reshape.
  ValueId resize(Op op, ValueId x, std::vector<ValueId> sizes);
  // Makes a call fail unless `reach` elements from each of `indices` lie in an axis of `size`.
  void check_range(ValueId indices, ValueId size, ValueId reach);
  // Adds nothing if x has the dtype and is as weak as this expansion.
  ValueId convert(ValueId x, DType dtype);

  template <typename... Args>
  [[noreturn]] void refuse(ErrorCode code, fmt::format_string<Args...> pattern,
                           Args&&... arguments) const {
    fail(code, "{}: {}", name_of(origin_), text(pattern, std::forward<Args>(arguments)...));
  }

 private:
  Draft& draft_;
  Op origin_;
  bool weak_;
  size_t first_node_;
  size_t first_check_;
  int exceptions_;  // in flight when it began
};

}  // namespace wf
