#include "core/lower/simd.h"

#include <bit>

#include "core/lower/blocks.h"
#include "core/lower/thread_view.h"

namespace wf {
namespace {

// Three rows of 32 float32 take 12 of AVX2's 16 registers.
constexpr int64_t kPatchRows = 3;

BufferId add_array(Kernel& kernel, std::string name, DType dtype, int64_t size) {
  return kernel.add_buffer({std::move(name), dtype, Space::Registers, size, size_of(dtype)});
}

int64_t patch_rows(int64_t rows) {
  int64_t taken = kPatchRows;
  while (rows % taken != 0) --taken;
  return taken;
}

}  // namespace

std::optional<Block> fold_by_halves(ElementWriter& writer, const Fold& fold, const Layout& folded) {
  const Layout from = writer.layout_of(fold.from);
  if (folded.digits.size() != 1 || folded.digits[0] != from.digits[0] ||
      !std::has_single_bit(static_cast<uint64_t>(folded.size()))) {
    return std::nullopt;
  }
  const DType dtype = writer.kernel().buffers[fold.to].dtype;
  const BufferId halves = add_array(writer.kernel(), "halves", dtype, folded.size() / 2);
  Block block;
  BufferId source = fold.from;
  Index start = from.register_number() - folded.digits[0].variable;
  for (int64_t half = folded.size() / 2; half > 1; half /= 2) {
    const Index lane = Index::counter("lane", half);
    Block step;
    const Apply both{
        fold.op,
        {writer.read(step, source, start + lane), writer.read(step, source, start + lane + half)}};
    step.emplace_back(Write{halves, lane, writer.let(step, dtype, both)});
    append(block, repeat(lane, std::move(step)));
    source = halves;
    start = 0;
  }
  const Apply last{fold.op,
                   {writer.read(block, source, start), writer.read(block, source, start + 1)}};
  writer.write(block, fold.to, writer.let(block, dtype, last));
  return block;
}

// A patch starts from zero and then joins the total, which also keeps long sums accurate.
Block multiply_in_patches(ElementWriter& writer, const Mma& mma) {
  const Layout total = writer.layout_of(mma.total);
  const DType dtype = writer.kernel().buffers[mma.total].dtype;
  Layout folded;
  for (const BufferId factor : {mma.a, mma.b}) {
    for (const Digit& digit : writer.layout_of(factor).digits) {
      if (!total.has(digit) && !folded.has(digit)) folded.digits.push_back(digit);
    }
  }

  // The patch has the total's fastest digit, and a few steps of its slowest. The loop over the rest
  // of that is the next one out, so the same lanes of one factor serve patch after patch.
  Layout patch;
  Layout others = total;
  Substitution digits;
  if (!others.digits.empty()) {
    patch.digits.push_back(others.digits.front());
    others.digits.erase(others.digits.begin());
  }
  if (!others.digits.empty()) {
    const Digit slowest = others.digits.back();
    const int64_t rows = patch_rows(slowest.size);
    Layout bands;
    const Index near = Index::counter("near", rows);
    const Index band = Index::counter("band", slowest.size / rows);
    patch.add_registers(near, rows);
    bands.add_registers(band, slowest.size / rows);
    digits = {{slowest.variable, bands.number() * rows + patch.coordinate(near)}};
    others.digits.pop_back();
    others.digits.insert(others.digits.begin(), bands.digits.begin(), bands.digits.end());
  }
  const BufferId sums = writer.kernel().add_tile("patch", dtype, patch);
  const auto place = [&](BufferId tile) {
    return substitute(writer.layout_of(tile).register_number(), digits);
  };

  Block clear;
  writer.write(clear, sums, writer.literal(clear, identity_of(Op::Add, dtype)));
  Block step;
  const LocalId a = writer.read(step, mma.a, place(mma.a));
  const LocalId b = writer.read(step, mma.b, place(mma.b));
  const LocalId sum = writer.read(step, sums);
  const LocalId next = is_float(dtype)
                           ? writer.apply(step, dtype, Op::Fma, {a, b, sum})
                           : writer.apply(step, dtype, Op::Add,
                                          {sum, writer.apply(step, dtype, Op::Multiply, {a, b})});
  writer.write(step, sums, next);
  Block join;
  const LocalId total_so_far = writer.read(join, mma.total, place(mma.total));
  const LocalId joined =
      writer.apply(join, dtype, Op::Add, {total_so_far, writer.read(join, sums)});
  join.emplace_back(Write{mma.total, place(mma.total), joined});

  Block body = for_each_register(patch, std::move(clear));
  append(body, for_each_register(folded, for_each_register(patch, std::move(step))));
  append(body, for_each_register(patch, std::move(join)));
  return for_each_register(others, std::move(body));
}

}  // namespace wf
