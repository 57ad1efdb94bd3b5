// Hand-built thread-level kernels, which the printer's tests compile and the GPU's tests run.
#pragma once

#include <cmath>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "core/error.h"
#include "core/kernel/kernel.h"

namespace wf::samples {

constexpr int kThreads = 128;

// Appends statements to the innermost open block of a kernel.
class Writer {
 public:
  explicit Writer(std::string name) {
    kernel.name = std::move(name);
    kernel.block_shape = {kThreads, 1, 1};
  }

  BufferId global(DType dtype) { return buffer("tensor", dtype, Space::Global, 0); }
  BufferId registers(DType dtype, int size) {
    return buffer("tile", dtype, Space::Registers, size);
  }
  BufferId shared(DType dtype, int size) {
    const BufferId id = buffer("exchange", dtype, Space::Shared, size);
    kernel.buffers[id].offset = kernel.shared_bytes;
    kernel.shared_bytes += ceil_div(int64_t{size} * size_of(dtype), 16) * 16;
    return id;
  }
  Index size(std::string name) {
    return kernel.sizes.emplace_back(Index::variable(std::move(name), {1, Kernel::kMaxBlocks}));
  }
  Index element() const { return Kernel::block() * kThreads + kernel.thread(); }

  void add(Statement statement) { open_.push_back(std::move(statement)); }
  LocalId let(DType dtype, Expression value) {
    add(Let{next_, dtype, std::move(value)});
    return next_++;
  }
  LocalId apply(DType dtype, Op op, std::vector<LocalId> operands) {
    return let(dtype, Apply{op, std::move(operands)});
  }
  LocalId read(BufferId tile, const Index& index) { return let(dtype_of(tile), Read{tile, index}); }
  LocalId load(BufferId from, const Index& index) {
    const BufferId tile = registers(dtype_of(from), 1);
    add(Move{tile, 0, from, index, 1});
    return read(tile, 0);
  }
  void store(BufferId to, const Index& index, LocalId value) {
    const BufferId tile = registers(dtype_of(to), 1);
    add(Write{tile, 0, value});
    add(Move{to, index, tile, 0, 1});
  }
  void loop(const Index& extent, bool unrolled, auto write_body) {
    const Index variable = Index::counter(text("i{}", next_++), extent.range().high);
    Block outer = std::exchange(open_, {});
    write_body(variable);
    Block body = std::exchange(open_, std::move(outer));
    add(For{variable, extent, unrolled, std::move(body)});
  }

  Kernel finish() {
    kernel.body = std::move(open_);
    return kernel;
  }

  Kernel kernel;

 private:
  BufferId buffer(std::string name, DType dtype, Space space, int size) {
    return kernel.add_buffer(
        {.name = std::move(name), .dtype = dtype, .space = space, .size = size, .alignment = 16});
  }
  DType dtype_of(BufferId id) const { return kernel.buffers[id].dtype; }

  Block open_;
  LocalId next_ = 0;
};

struct Primitive {
  Op op;
  DType result;
};

// By the order and the comments of op.h.
inline bool takes(Op op, DType dtype) {
  const auto within = [&](Op first, Op last) { return op >= first && op <= last; };
  if (dtype == DType::Bool) {
    return within(Op::Maximum, Op::GreaterEqual) || within(Op::BitwiseInvert, Op::BitwiseXor);
  }
  if (is_integer(dtype)) {
    return within(Op::Abs, Op::GreaterEqual) || within(Op::BitwiseInvert, Op::BitwiseRightShift);
  }
  if (compute_dtype(dtype) != dtype) return false;
  return within(Op::Abs, Op::Signbit) ||
         within(Op::Fma, dtype == DType::F32 ? Op::FastRsqrt : Op::Fma);
}

inline std::vector<Primitive> primitives_on(DType dtype) {
  std::vector<Primitive> all = {{Op::Where, dtype}};
  for (const OpInfo& info : op_table()) {
    const bool tests = info.typing == Typing::Compare || info.typing == Typing::Predicate;
    if (takes(info.op, dtype)) all.push_back({info.op, tests ? DType::Bool : dtype});
  }
  for (const DType other : all_dtypes()) {
    all.push_back({Op::Cast, other});
    if (size_of(other) == size_of(dtype)) all.push_back({Op::Bitcast, other});
  }
  return all;
}

// Of a condition and three values, those that `op` is applied to.
template <typename T>
std::vector<T> operands_of(Op op, const std::vector<T>& inputs) {
  const auto first = inputs.begin() + (op == Op::Where ? 0 : 1);
  return {first, first + (op == Op::Cast || op == Op::Bitcast ? 1 : info_of(op).arity)};
}

// Reads a condition and three values, and writes one tensor for each of `primitives_on(dtype)`.
inline Kernel primitives_kernel(DType dtype) {
  Writer w(text("primitives_on_{}", name_of(dtype)));
  const std::vector<Primitive> primitives = primitives_on(dtype);
  for (const DType input : {DType::Bool, dtype, dtype, dtype}) w.global(input);
  for (const Primitive& primitive : primitives) w.global(primitive.result);

  std::vector<LocalId> inputs;
  BufferId next = 0;
  while (next < 4) inputs.push_back(w.load(next++, w.element()));
  for (const auto& [op, result] : primitives) {
    w.store(next++, w.element(), w.apply(result, op, operands_of(op, inputs)));
  }
  return w.finish();
}

inline Scalar with_bits(DType dtype, uint64_t bits) {
  return {dtype, bits & ~uint64_t{0} >> (64 - 8 * size_of(dtype))};
}

inline std::vector<Scalar> edge_values(DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<Scalar> values;
  for (const double magnitude :
       {0.0,  1e-310, 1e-40,  7.038531e-26, 1e-7,   0.1,    0.5,    0.9,   1.0,     1.5,
        2.0,  2.5,    3.0,    7.0,          8.0,    15.0,   16.0,   31.0,  32.0,    63.0,
        64.0, 88.0,   127.0,  128.0,        255.0,  256.0,  448.0,  709.0, 32768.0, 61440.0,
        1e5,  0x1p24, 0x1p31, 0x1p32,       0x1p53, 0x1p63, 0x1p64, 3e38,  1e308,   kInfinity}) {
    values.push_back(Scalar::from_float(dtype, magnitude));
    values.push_back(Scalar::from_float(dtype, -magnitude));
  }
  values.push_back(Scalar::from_float(dtype, std::nan("")));
  if (dtype == DType::Bool) return values;
  // The smallest denormal, the largest and lowest finite floats, and the integers' near extremes.
  values.push_back(with_bits(dtype, 1));
  values.push_back(with_bits(dtype, Scalar::from_float(dtype, kInfinity).bits - 1));
  values.push_back(with_bits(dtype, Scalar::from_float(dtype, -kInfinity).bits - 1));
  return values;
}

// Each thread writes `edge_values(dtype)` from literals, and then the scalar argument.
inline Kernel literals_kernel(DType dtype) {
  Writer w(text("literals_of_{}", name_of(dtype)));
  const BufferId out = w.global(dtype);
  w.kernel.scalars = {dtype};
  const std::vector<Scalar> values = edge_values(dtype);
  Index position = w.kernel.thread() * (std::ssize(values) + 1);
  for (const Scalar value : values) {
    w.store(out, position, w.let(dtype, Literal{value}));
    position = position + 1;
  }
  w.store(out, position, w.let(dtype, ScalarArgument{0}));
  return w.finish();
}

// Each thread moves 16 bytes. It loads them `count` elements at a time, reverses them, takes them
// from the lane beside it, and hands them through shared memory to the mirror-image thread.
inline Kernel exchange_kernel(DType dtype, int count) {
  Writer w(text("exchange_{}_by_{}", name_of(dtype), count));
  const int n = kMaxAccessBytes / size_of(dtype);
  const BufferId in = w.global(dtype);
  const BufferId out = w.global(dtype);
  const BufferId loaded = w.registers(dtype, n);
  const BufferId turned = w.registers(dtype, n);
  const BufferId shared = w.shared(dtype, kThreads * n);
  const Index thread = w.kernel.thread();
  const auto each_access = [&](auto write) {
    w.loop(n / count, true, [&](const Index& access) { write(access * count); });
  };

  each_access([&](const Index& i) { w.add(Move{loaded, i, in, thread * n + i, count}); });
  w.loop(n, true, [&](const Index& i) {
    w.add(Write{turned, n - 1 - i, w.let(dtype, Shuffle{w.read(loaded, i), 1})});
  });
  each_access([&](const Index& i) { w.add(Move{shared, thread * n + i, turned, i, count}); });
  w.add(Barrier{});
  w.add(Move{loaded, 0, shared, (kThreads - 1 - thread) * n, n});
  each_access([&](const Index& i) { w.add(Move{out, thread * n + i, loaded, i, count}); });
  return w.finish();
}

// In clusters of three, each thread hands `bytes` of its input to the same thread of the next
// block.
inline Kernel relay_kernel(int bytes) {
  Writer w(text("relay_{}", bytes));
  w.kernel.cluster = 3;
  const BufferId data = w.global(DType::U8);
  const BufferId held = w.registers(DType::U8, bytes);
  const BufferId box = w.shared(DType::U8, kThreads * bytes);
  const Index place = w.kernel.thread() * bytes;
  w.add(Rendezvous{Rendezvous::Half::Arrive});
  w.add(Move{held, 0, data, w.element() * bytes, bytes});
  w.add(Rendezvous{Rendezvous::Half::Wait});
  w.add(Move{box, place, held, 0, bytes, Combine::Replace, (w.kernel.rank() + 1) % 3});
  w.add(Barrier{Barrier::Scope::Cluster});
  w.add(Move{held, 0, box, place, bytes});
  w.add(Move{data, w.element() * bytes, held, 0, bytes});
  return w.finish();
}

// y = x * rsqrt(sum(x * x)) * weight over rows of `vectors` 16-byte vectors, a block to a row.
inline Kernel norm_kernel(DType dtype, int vectors_per_thread) {
  constexpr DType kFloat = DType::F32;
  constexpr int kWarps = kThreads / kWarpSize;
  Writer w(text("norm_of_{}", name_of(dtype)));
  const int n = kMaxAccessBytes / size_of(dtype);
  const BufferId x = w.global(dtype);
  const BufferId weight = w.global(dtype);
  const BufferId y = w.global(dtype);
  const Index vectors = w.size("vectors");
  const BufferId row = w.registers(dtype, vectors_per_thread * n);
  const BufferId scales = w.registers(dtype, n);
  const BufferId result = w.registers(dtype, n);
  const BufferId sums = w.registers(kFloat, kWarps);
  const BufferId partials = w.shared(kFloat, kWarps);
  const Index thread = w.kernel.thread();
  const auto widen = [&](BufferId tile, const Index& i) {
    return w.apply(kFloat, Op::Cast, {w.read(tile, i)});
  };
  const auto each_vector = [&](auto write) {
    w.loop(vectors_per_thread, true, [&](const Index& v) {
      const Index vector = v * kThreads + thread;
      write(v * n, vector * n, Guard::less(vector, vectors));
    });
  };
  const Index start = Kernel::block() * vectors * n;

  each_vector([&](const Index& i, const Index& column, const Guard& inside) {
    w.add(If{inside, {Move{row, i, x, start + column, n}}, {Clear{row, i, n}}});
  });
  w.add(Clear{sums, 0, 1});
  w.loop(vectors_per_thread * n, true, [&](const Index& i) {
    const LocalId value = widen(row, i);
    w.add(Write{sums, 0, w.apply(kFloat, Op::Fma, {value, value, w.read(sums, 0)})});
  });
  LocalId sum = w.read(sums, 0);
  for (int mask = 1; mask < kWarpSize; mask *= 2) {
    sum = w.apply(kFloat, Op::Add, {sum, w.let(kFloat, Shuffle{sum, mask})});
  }
  w.add(Write{sums, 0, sum});
  w.add(If{Guard::less(thread % kWarpSize, 1), {Move{partials, thread / kWarpSize, sums, 0, 1}}});
  w.add(Barrier{});
  w.add(Move{sums, 0, partials, 0, kWarps});
  sum = w.read(sums, 0);
  for (int warp = 1; warp < kWarps; ++warp) {
    sum = w.apply(kFloat, Op::Add, {sum, w.read(sums, warp)});
  }
  const LocalId scale = w.apply(kFloat, Op::FastRsqrt, {sum});

  w.add(KeepPacked{row});
  each_vector([&](const Index& first, const Index& column, const Guard& inside) {
    w.add(If{inside, {Move{scales, 0, weight, column, n}}, {Clear{scales, 0, n}}});
    w.loop(n, true, [&](const Index& i) {
      const LocalId normed = w.apply(kFloat, Op::Multiply, {widen(row, first + i), scale});
      const LocalId scaled = w.apply(kFloat, Op::Multiply, {normed, widen(scales, i)});
      w.add(Write{result, i, w.apply(dtype, Op::Cast, {scaled})});
    });
    w.add(If{inside, {Move{y, start + column, result, 0, n}}});
  });
  return w.finish();
}

// out[i] = in[(i - shift) mod width] + in[i / width], with `thread` spread over three dimensions.
inline Kernel index_kernel(DType index_dtype) {
  Writer w("indices");
  w.kernel.index_dtype = index_dtype;
  w.kernel.block_shape = {16, 4, 2};
  const BufferId in = w.global(DType::I32);
  const BufferId out = w.global(DType::I32);
  const Index shift = w.size("shift");
  const Index width = w.size("width");
  w.kernel.divisors = {width};
  const Index i = Index::counter("i", Kernel::kMaxBlocks);
  const Index row = Index::counter("row", Kernel::kMaxBlocks);
  w.add(LetIndex{i, w.element()});
  w.add(LetQuotient{row, i, 0});
  const LocalId rolled = w.load(in, (i - shift) % width);
  w.store(out, i, w.apply(DType::I32, Op::Add, {rolled, w.load(in, row)}));
  return w.finish();
}

// Adds 1 to each element `rounds` times, a round at a time, with `shared_bytes` at its disposal.
inline Kernel counting_kernel(int shared_bytes = 4 * kThreads) {
  Writer w("counting");
  const BufferId counts = w.global(DType::I32);
  const BufferId shared = w.shared(DType::I32, shared_bytes / 4);
  const Index slot = shared_bytes / 4 - 1 - w.kernel.thread();
  w.store(shared, slot, w.load(counts, w.element()));
  w.loop(w.size("rounds"), false, [&](const Index&) {
    const LocalId one = w.let(DType::I32, Literal{Scalar::from_int(DType::I32, 1)});
    w.store(shared, slot, w.apply(DType::I32, Op::Add, {w.load(shared, slot), one}));
    w.add(Barrier{});
  });
  w.store(counts, w.element(), w.load(shared, slot));
  return w.finish();
}

}  // namespace wf::samples
