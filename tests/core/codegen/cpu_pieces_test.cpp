// The CPU's pieces that have one right answer, against `evaluate`.
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <random>

#include "tests/core/codegen/cpu_loops.h"

namespace wf {
namespace {

using Column = std::vector<uint64_t>;  // the bits of one operand's values

constexpr DType kNarrow[] = {DType::F16, DType::BF16, DType::F8E4M3, DType::F8E5M2};

bool is_nan(Scalar value) { return is_float(value.dtype) && std::isnan(value.as_float()); }

// Any NaN stands for any other.
testing::AssertionResult agrees(const CpuLoops& loops, size_t loop,
                                const std::vector<Column>& columns) {
  const auto& [op, result, dtypes] = loops.primitives()[loop];
  const size_t count = columns[0].size();
  std::vector<Column> packed(dtypes.size(), Column(count));
  std::vector<const void*> arrays;
  for (size_t k = 0; k < dtypes.size(); ++k) {
    const size_t size = size_of(dtypes[k]);
    auto* bytes = reinterpret_cast<char*>(packed[k].data());
    for (size_t i = 0; i < count; ++i) std::memcpy(bytes + i * size, &columns[k][i], size);
    arrays.push_back(bytes);
  }
  const size_t size = size_of(result);
  std::vector<char> results(count * size);
  loops.run(loop, count, results.data(), arrays.data());

  std::vector<Scalar> operands(dtypes.size());
  for (size_t i = 0; i < count; ++i) {
    for (size_t k = 0; k < dtypes.size(); ++k) operands[k] = {dtypes[k], columns[k][i]};
    const Scalar want = evaluate(op, result, operands);
    Scalar got = {result};
    std::memcpy(&got.bits, &results[i * size], size);
    if (got == want || (is_nan(got) && is_nan(want))) continue;
    return testing::AssertionFailure()
           << text("{} of {} {} gives {} {}, not {}", name_of(op), name_of(dtypes[0]),
                   join(operands, ", ", [](Scalar x) { return to_string(x); }), name_of(result),
                   to_string(got), to_string(want));
  }
  return testing::AssertionSuccess();
}

Column bits_of(const std::vector<float>& values) {
  Column bits(values.size());
  std::ranges::transform(values, bits.begin(), [](float x) { return std::bit_cast<uint32_t>(x); });
  return bits;
}

Column every_code(DType narrow) {
  Column codes(size_t{1} << 8 * size_of(narrow));
  for (size_t code = 0; code < codes.size(); ++code) codes[code] = code;
  return codes;
}

// Each value that is not negative, and the point half-way to the next, even past the largest.
std::vector<float> values_and_ties(DType narrow) {
  std::vector<float> points;
  double last = 0;
  double step = 0;
  for (uint64_t code = 0; std::isfinite(Scalar{narrow, code}.as_float()); ++code) {
    const double value = Scalar{narrow, code}.as_float();
    step = value - std::exchange(last, value);
    points.insert(points.end(), {static_cast<float>(value - step / 2), static_cast<float>(value)});
  }
  points.insert(points.end(),
                {static_cast<float>(last + step / 2), std::numeric_limits<float>::infinity()});
  return points;
}

TEST(CpuPieces, WidenEveryNarrowFloat) {
  std::vector<Primitive> casts;
  for (const DType narrow : kNarrow) casts.push_back({Op::Cast, DType::F32, {narrow}});
  const CpuLoops loops(casts);
  for (size_t k = 0; k < casts.size(); ++k) EXPECT_TRUE(agrees(loops, k, {every_code(kNarrow[k])}));
}

TEST(CpuPieces, NarrowToNearestEvenAtEveryTie) {
  std::vector<Primitive> casts;
  for (const DType narrow : kNarrow) casts.push_back({Op::Cast, narrow, {DType::F32}});
  const CpuLoops loops(casts);
  for (size_t k = 0; k < casts.size(); ++k) {
    EXPECT_TRUE(agrees(loops, k, {bits_of(around(values_and_ties(kNarrow[k]), 1))}));
    testing::AssertionResult swept = testing::AssertionSuccess();
    sweep_floats([&](const std::vector<float>& batch) {
      if (swept) swept = agrees(loops, k, {bits_of(batch)});
    });
    EXPECT_TRUE(swept);
  }
}

// One step from a tie, a value that is first rounded to the nearest float lands on the tie.
TEST(CpuPieces, NarrowWideValuesWithOneRounding) {
  std::vector<Primitive> casts;
  for (const DType wide : {DType::F64, DType::I32, DType::U32, DType::I64, DType::U64}) {
    casts.push_back({Op::Cast, DType::BF16, {wide}});
  }
  const CpuLoops loops(casts);
  const std::vector<float> points = around(values_and_ties(DType::BF16), 0);
  for (size_t k = 0; k < casts.size(); ++k) {
    const DType wide = casts[k].operands[0];
    const uint64_t mask = ~uint64_t{0} >> (64 - 8 * size_of(wide));
    Column values = {Scalar::from_float(wide, 1e300).bits};
    for (const float point : points) {
      const uint64_t bits = Scalar::from_float(wide, point).bits;
      values.insert(values.end(), {(bits - 1) & mask, bits, (bits + 1) & mask});
    }
    EXPECT_TRUE(agrees(loops, k, {values}));
  }
}

TEST(CpuPieces, ExactOpsAgreeOnEveryPairOfEdgeValues) {
  std::vector<Primitive> primitives;
  for (const DType dtype : {DType::F32, DType::F64}) {
    for (const Op op : {Op::IsNan, Op::IsInf, Op::IsFinite, Op::Signbit}) {
      primitives.push_back({op, DType::Bool, {dtype}});
    }
    for (const Op op : {Op::Floor, Op::Ceil, Op::Round, Op::Trunc, Op::Rsqrt, Op::Abs}) {
      primitives.push_back({op, dtype, {dtype}});
    }
    for (const Op op : {Op::Maximum, Op::Minimum, Op::Copysign, Op::FloorDivide, Op::Remainder}) {
      primitives.push_back({op, dtype, {dtype, dtype}});
    }
  }
  const CpuLoops loops(primitives);
  const auto edges = around({0, 0.5, 1, 2.5, 0x1p23, std::numeric_limits<float>::infinity()}, 1);
  for (size_t k = 0; k < primitives.size(); ++k) {
    std::vector<Column> pairs(2);
    for (const float a : edges) {
      for (const float b : edges) {
        pairs[0].push_back(Scalar::from_float(primitives[k].operands[0], a).bits);
        pairs[1].push_back(Scalar::from_float(primitives[k].operands[0], b).bits);
      }
    }
    EXPECT_TRUE(agrees(loops, k, pairs));
  }
}

TEST(CpuPieces, DrawTheHostsRandomBits) {
  const CpuLoops loops({{Op::RandomBits, DType::U32, {DType::I64, DType::I64, DType::I64}}});
  std::mt19937_64 random(1);
  std::vector<Column> columns(3, Column(1001));
  for (Column& column : columns) std::ranges::generate(column, std::ref(random));
  EXPECT_TRUE(agrees(loops, 0, columns));
}

TEST(CpuPieces, StoresCombineWithWhatIsThere) {
  const cpu::SharedObject object = load_with_prelude(R"(
extern "C" void combine(int64* wide, int32* narrow, float* real) {
  store_add(wide, int64(1));
  store_max(wide + 1, -3);
  store_max(wide + 2, -3);
  store_mark(wide + 3, 0);
  store_mark(wide + 4, 9);
  store_add(narrow, int32(-1));
  store_add(real, 0.25f);
})");
  std::vector<int64_t> wide = {INT64_MAX, -7, 5, 6, 6};
  int32_t narrow = INT32_MIN;
  float real = 1.5;
  using Combine = void (*)(int64_t*, int32_t*, float*);
  reinterpret_cast<Combine>(object.function("combine"))(wide.data(), &narrow, &real);
  EXPECT_EQ(wide, (std::vector<int64_t>{INT64_MIN, -3, 5, 6, 9}));
  EXPECT_EQ(narrow, INT32_MAX);
  EXPECT_EQ(real, 1.75);
}

TEST(CpuPrelude, HoldsOnlyWhatIsNamedAndPrefersTheMachinesOwn) {
  EXPECT_EQ(cpu_prelude_for("float16 x;  // expf"),
            "using uint16 = unsigned short;\nenum class float16 : uint16 {};\n");
}

}  // namespace
}  // namespace wf
