// Random numbers. An element's bits follow from the seed, the offset and its row-major position
// alone. docs/random.md is the definition.
#include <cmath>
#include <numbers>

#include "core/graph/builder.h"
#include "core/graph/promotion.h"

namespace wf {
namespace {

using enum Op;

ValueId with_constant(Expansion& ex, Op op, ValueId x, double constant) {
  return ex.apply(op, {x, ex.constant(ex.dtype(x), constant)});
}

// The words that a seed and an offset name.
class RandomStream {
 public:
  RandomStream(Expansion& ex, ValueId seed, ValueId offset)
      : ex_(ex), seed_(checked(seed, "the seed")), offset_(checked(offset, "the offset")) {}

  ValueId word(ValueId positions) const {
    return ex_.convert(ex_.apply(RandomBits, {seed_, offset_, positions}), DType::U32);
  }

  // Unsigned integers as wide as `wide`, which is float32 or float64.
  ValueId draw(ValueId positions, DType wide) const {
    if (wide == DType::F32) return word(positions);
    const ValueId first = with_constant(ex_, Multiply, positions, 2);
    const ValueId low = ex_.convert(word(first), DType::U64);
    const ValueId high = ex_.convert(word(with_constant(ex_, BitwiseOr, first, 1)), DType::U64);
    return ex_.apply(BitwiseOr, {low, with_constant(ex_, BitwiseLeftShift, high, 32)});
  }

 private:
  ValueId checked(ValueId value, std::string_view role) const {
    if (!is_integer(ex_.dtype(value))) {
      ex_.refuse(ErrorCode::DType, "{} must be an integer, not {}", role,
                 name_of(ex_.dtype(value)));
    }
    return ex_.convert(ex_.checked_single(value, role), DType::I64);
  }

  Expansion& ex_;
  ValueId seed_;
  ValueId offset_;
};

// Each element's row-major number.
ValueId positions_in(Expansion& ex, ValueId x) {
  const std::vector<ValueId> sizes = ex.dims(x);
  ValueId count = ex.integer(1);
  for (const ValueId size : sizes) count = ex.apply(Multiply, {count, size});
  return ex.resize(Reshape, ex.iota(count), sizes);
}

// Of a float's significand, with the leading one.
int significant_bits(DType dtype) {
  switch (dtype) {
    case DType::F8E5M2: return 3;
    case DType::F8E4M3: return 4;
    case DType::BF16: return 8;
    case DType::F16: return 11;
    case DType::F32: return 24;
    default: return 53;
  }
}

// Only as many bits as the dtype holds, so nothing rounds, least of all up to 1.
ValueId uniform(Expansion& ex, const RandomStream& stream, ValueId positions, DType dtype) {
  const DType wide = compute_dtype(dtype);
  const int bits = significant_bits(dtype);
  const ValueId top =
      with_constant(ex, BitwiseRightShift, stream.draw(positions, wide), 8 * size_of(wide) - bits);
  return with_constant(ex, Multiply, ex.convert(top, wide), std::ldexp(1, -bits));
}

// Box-Muller. Two neighbours share two draws, a radius and an angle, so an element costs one draw.
// The odd one wants the sine, and gets it as the cosine of a quarter turn less.
ValueId normal(Expansion& ex, const RandomStream& stream, ValueId positions, DType dtype) {
  const DType wide = compute_dtype(dtype);
  const int bits = 8 * size_of(wide);
  const auto fraction_of = [&](ValueId draw, double whole) {
    return with_constant(ex, Multiply, ex.convert(draw, wide), std::ldexp(whole, -bits));
  };

  const ValueId first = stream.draw(with_constant(ex, BitwiseAnd, positions, ~1), wide);
  const ValueId above_zero = fraction_of(with_constant(ex, BitwiseOr, first, 1), 1);
  const ValueId radius =
      ex.apply(Sqrt, {with_constant(ex, Multiply, ex.apply(Log, {above_zero}), -2)});

  const DType turns = wide == DType::F32 ? DType::I32 : DType::I64;  // wraps once in a turn
  const ValueId second = stream.draw(with_constant(ex, BitwiseOr, positions, 1), wide);
  const ValueId odd = ex.convert(with_constant(ex, BitwiseAnd, positions, 1), turns);
  const ValueId lag = with_constant(ex, BitwiseLeftShift, odd, bits - 2);
  const ValueId angle =
      fraction_of(ex.apply(Subtract, {ex.convert(second, turns), lag}), 2 * std::numbers::pi);
  return ex.apply(Multiply, {radius, ex.apply(Cos, {angle})});
}

// In float64. One that is not known yet cannot be refused, and is clamped.
ValueId checked_probability(Expansion& ex, ValueId given) {
  const ValueId p = ex.convert(ex.checked_single(given, "the probability"), DType::F64);
  const std::optional<Scalar> known = ex.known(p);
  if (known && !(known->as_float() >= 0 && known->as_float() <= 1)) {
    ex.refuse(ErrorCode::Argument, "the probability must be from 0 to 1, not {}",
              to_string(*ex.known(given)));
  }
  return with_constant(ex, Minimum, with_constant(ex, Maximum, p, 0), 1);
}

}  // namespace

ValueId GraphBuilder::random(Op op, const std::vector<ValueId>& sizes, DType dtype, ValueId seed,
                             ValueId offset) {
  Expansion ex(draft_, op);
  if (op != Uniform && op != Normal) ex.refuse(ErrorCode::Argument, "is not uniform or normal");
  if (!is_float(dtype)) {
    ex.refuse(ErrorCode::DType, "the dtype must be a float, not {}; scale floats and cast them",
              name_of(dtype));
  }
  const RandomStream stream(ex, seed, offset);
  for (const ValueId size : sizes) ex.checked_integer(size, "size");
  const ValueId positions =
      positions_in(ex, ex.add({.op = Empty, .dtype = dtype, .operands = sizes}));
  return ex.convert((op == Uniform ? uniform : normal)(ex, stream, positions, dtype), dtype);
}

ValueId GraphBuilder::dropout(ValueId x, ValueId probability, ValueId seed, ValueId offset) {
  Expansion ex(draft_, Dropout);
  const DType dtype = promote(ex, {&x, 1}, Typing::Float);
  const DType wide = compute_dtype(dtype);
  const RandomStream stream(ex, seed, offset);

  const ValueId p = checked_probability(ex, probability);
  const ValueId one = ex.constant(DType::F64, 1);
  const ValueId scale = ex.convert(ex.apply(Divide, {one, ex.apply(Subtract, {one, p})}), wide);
  const ValueId threshold = ex.convert(with_constant(ex, Multiply, p, 0x1p32), DType::U32);
  // At 1 the threshold saturates, and the highest word would reach it.
  const ValueId keeps_any = ex.apply(NotEqual, {p, one});

  const ValueId reaches = ex.apply(GreaterEqual, {stream.word(positions_in(ex, x)), threshold});
  const ValueId kept = ex.apply(BitwiseAnd, {reaches, keeps_any});
  const ValueId scaled = ex.apply(Multiply, {to_compute(ex, x, dtype), scale});
  return ex.convert(ex.apply(Where, {kept, scaled, ex.constant(wide, 0)}), dtype);
}

}  // namespace wf
