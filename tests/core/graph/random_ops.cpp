#include "tests/core/graph/random_ops.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace wf {
namespace {

using enum Op;

class Caller {
 public:
  Caller(GraphBuilder& builder, std::mt19937& random) : g(builder), random_(random) {}

  void call() {
    if (g.graph().inputs.empty()) return input();
    x_ = some_input();
    x_ = value();
    const ValueId x = x_;
    const int64_t rank = std::ssize(g.graph()[x].shape);
    const int64_t axis = below(std::max<int64_t>(rank, 1));
    const auto mode = static_cast<OutOfRange>(below(3));
    const std::function<void()> calls[] = {
        [&] { input(); },
        [&] { g.scalar_input("", one_of({DType::Bool, DType::I64, DType::F64})); },
        [&] { g.output("", x); },
        [&] { g.update(some_input(), x); },
        [&] { g.apply(op_of(OpKind::Unary), {x}); },
        [&] { g.apply(op_of(OpKind::Binary), {x, value()}); },
        [&] { g.apply(op_of(OpKind::Binary), {size(), number()}); },
        [&] { g.apply(one_of({Add, Subtract}), {g.apply(Multiply, {x, number()}), value()}); },
        [&] { g.apply(Where, {g.apply(Less, {value(), number()}), x, value()}); },
        [&] { g.clip(x, number(), value()); },
        [&] { g.cast(x, dtype()); },
        [&] { g.bitcast(x, dtype()); },
        [&] { g.broadcast_to(x, sizes()); },
        [&] { g.reshape(x, {size(), integer(-1)}); },
        [&] { g.expand_dims(x, {axis}); },
        [&] { g.squeeze(x, {axis}); },
        [&] { g.permute_dims(x, permutation(rank)); },
        [&] { g.slice(x, axis, size(), coin() ? std::optional(size()) : std::nullopt, step()); },
        [&] { g.select(x, axis, size()); },
        [&] { g.concat(std::vector(one_of({1, 2, 3, 17}), x), axis); },
        [&] { g.flip(x, axes(axis)); },
        [&] { g.arange(number(), size(), integer(step()), dtype()); },
        [&] { g.full(sizes(), number(), dtype()); },
        [&] { g.pad(x, axis, size(), size(), number()); },
        [&] { g.triangle(one_of({Tril, Triu}), x, indices()); },
        [&] { g.random(one_of({Uniform, Normal}), sizes(), dtype(), indices(), size()); },
        [&] { g.dropout(x, number(), indices(), size()); },
        [&] { g.take(x, indices(), axis, mode); },
        [&] { g.take_along_axis(x, indices(), axis, mode); },
        [&] { g.dynamic_slice(x, axis, indices(), size(), mode); },
        [&] { g.update_slice(x, value(), axis, indices(), mode); },
        [&] { g.scatter(x, indices(), number(), axis, coin(), mode); },
        [&] { g.scatter_add(x, indices(), value(), axis, mode); },
        [&] { assign(x, rank, mode); },
        [&] { g.scan(one_of({CumulativeSum, CumulativeProd}), x, axis, coin()); },
        [&] { g.reduce(op_of(OpKind::Reduction), x, axes(axis), coin()); },
        [&] { g.deviation(one_of({Var, Std}), x, axes(axis), coin(), below(2)); },
        [&] { g.softmax(one_of({Softmax, LogSoftmax}), x, axis); },
        [&] { g.rms_norm(x, axes(axis), value(), number()); },
        [&] { g.layer_norm(x, axes(axis), std::nullopt, value(), number()); },
        [&] { g.gelu(x, coin()); },
        [&] { g.matmul(x, value()); },
        [&] { g.linear(x, value(), coin() ? std::optional(value()) : std::nullopt); },
    };
    calls[below(std::size(calls))]();
    if (coin()) update_if_put(g.graph().size() - 1);
  }

 private:
  void input() {
    Shape shape(below(4));
    for (int64_t& size : shape) size = one_of<int64_t>({kSymbolic, kSymbolic, 4, 4, 1, 6, 0});
    g.input("", one_of({DType::F32, DType::I64, dtype()}), shape);
  }

  void assign(ValueId x, int64_t rank, OutOfRange mode) {
    std::vector<ValueId> starts(rank);
    std::vector<int64_t> steps(rank);
    for (int64_t axis = 0; axis < rank; ++axis) {
      steps[axis] = coin() ? 0 : step();
      starts[axis] = steps[axis] == 0 ? indices() : size();
    }
    g.assign(x, value(), starts, steps, coin(), mode);
  }

  void update_if_put(ValueId result) {
    ValueId base = result;
    while (g.graph()[base].op == Put) base = g.graph()[base].operands[0];
    if (base != result) g.update(base, result);
  }

  ValueId some_input() { return g.graph().inputs[below(g.graph().inputs.size())].value; }

  // Often the first operand again, whose shape fits. No user is ever handed an Empty.
  ValueId value() {
    if (below(3) == 0) return coin() ? x_ : some_input();
    const ValueId count = g.graph().size();
    const ValueId chosen = count - 1 - below(std::min(count, one_of({1, 8, count})));
    return g.graph()[chosen].op == Empty ? some_input() : chosen;
  }

  ValueId integer(int64_t number) { return g.constant(Scalar::from_int(DType::I64, number)); }

  ValueId number() {
    const double real = one_of({0.0, -0.0, 0.5, 1.0, 2.0, -3.0, 1e300});
    return g.constant(Scalar::from_float(one_of({DType::Bool, DType::I64, DType::F64}), real));
  }

  ValueId size() {
    const ValueId x = value();
    if (g.graph()[x].weak && coin()) return x;
    return g.graph()[x].shape.empty() || coin() ? integer(below(6) - 1) : g.dim(x, -1);
  }

  std::vector<ValueId> sizes() {
    std::vector<ValueId> all(below(4));
    for (ValueId& one : all) one = size();
    return all;
  }

  ValueId indices() {
    return coin() ? size() : g.cast(value(), one_of({DType::I64, DType::I32, DType::U64}));
  }

  std::vector<int64_t> permutation(int64_t rank) {
    std::vector<int64_t> order(rank);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random_);
    return order;
  }

  Op op_of(OpKind kind) {
    while (true) {
      const OpInfo& info = op_table()[below(op_table().size())];
      if (info.kind == kind) return info.op;
    }
  }

  Axes axes(int64_t axis) { return coin() ? Axes() : std::vector{axis}; }
  int64_t step() { return one_of<int64_t>({1, 1, -1, 2, -3, INT64_MIN, INT64_MAX}); }
  DType dtype() { return all_dtypes()[below(all_dtypes().size())]; }
  bool coin() { return below(2) == 0; }
  int64_t below(uint64_t count) { return random_() % std::max<uint64_t>(count, 1); }

  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  GraphBuilder& g;
  std::mt19937& random_;
  ValueId x_ = 0;  // the first operand
};

}  // namespace

void try_random_op(GraphBuilder& g, std::mt19937& random) {
  try {
    Caller(g, random).call();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Internal) throw;
  }
}

}  // namespace wf
