#include "core/lower/mmas.h"

#include "core/lower/blocks.h"

namespace wf {
namespace {

BufferId add_registers(Kernel& kernel, DType dtype, int count) {
  Layout layout;
  layout.add_registers(Index::counter("held", count), count);
  return kernel.add_tile("fragments", dtype, layout);
}

// The team's groups take kMmaRows each, and then the same again further down.
Block group_mmas(const Kernel& kernel, const Team& team, const SharedMma& mma) {
  const SharedMatrix a = kernel.buffers[mma.a].matrix.value();
  const SharedMatrix b = kernel.buffers[mma.b].matrix.value();
  const int groups = team.size() / kWarpGroupSize;
  const int laps = a.side / (groups * kMmaRows);
  const Index lap = Index::counter("lap", laps);
  const int deep = kMmaDepthBytes / size_of(kernel.buffers[mma.a].dtype);
  const Index slice = Index::counter("slice", a.depth / deep);
  const auto describe = [&](BufferId id, const SharedMatrix& matrix, const Index& start,
                            const Index& first) {
    return MatrixDescriptor{id, start + matrix.place(first, slice * deep),
                            matrix.is_transposed ? matrix.lines() * kLineBytes : 0, kSwizzleBytes,
                            matrix.is_transposed};
  };
  const Index row = (lap * groups + team.member / kWarpGroupSize) * kMmaRows;
  const GroupMma one{mma.totals, lap * (kernel.buffers[mma.totals[0]].size / laps), b.side,
                     describe(mma.a, a, mma.a_start, row), describe(mma.b, b, mma.b_start, 0)};
  return repeat(slice, repeat(lap, {one}));
}

// Likewise with warps. Each holds all its rows of a slice, and the columns pass by 16 at a time.
Block warp_mmas(Kernel& kernel, const Team& team, const SharedMma& mma) {
  constexpr int kSide = FragmentMove::kCount;  // of a fragment
  const SharedMatrix a = kernel.buffers[mma.a].matrix.value();
  const SharedMatrix b = kernel.buffers[mma.b].matrix.value();
  const int warps = team.size() / kWarpSize;
  const int laps = a.side / (warps * kWarpRows);
  const int columns = b.side / static_cast<int>(mma.totals.size());
  const Index lap = Index::counter("lap", laps);
  const Index slice = Index::counter("slice", a.depth / (2 * kSide));
  const Index pair = Index::counter("pair", columns / (2 * kSide));
  const Index half = Index::counter("half", 2);
  const DType dtype = kernel.buffers[mma.a].dtype;
  const BufferId rows_held = add_registers(kernel, dtype, laps * kSide);
  const BufferId columns_held = add_registers(kernel, dtype, kSide);

  const Index first_half = team.member / kSide % 2 * kSide;
  const Index second_half = team.member / (2 * kSide) % 2 * kSide;
  const auto place = [&](const SharedMatrix& matrix, const Index& side, const Index& deeper) {
    const Index line = team.member % kSide;
    const Index depth = slice * (2 * kSide) + deeper;
    return matrix.is_transposed ? matrix.place(side, depth + line)
                                : matrix.place(side + line, depth);
  };
  const Index row = (lap * warps + team.member / kWarpSize) * kWarpRows;
  Block body = repeat(
      lap, {FragmentMove{rows_held, lap * kSide, mma.a,
                         mma.a_start + place(a, row + first_half, second_half), a.is_transposed}});
  for (int i = 0; i < std::ssize(mma.totals); ++i) {
    const Index column = pair * (2 * kSide) + int64_t{i} * columns;
    const Index sums = lap * (kernel.buffers[mma.totals[i]].size / laps) + (pair * 2 + half) * 4;
    Block each = {FragmentMove{columns_held, 0, mma.b,
                               mma.b_start + place(b, column + second_half, first_half),
                               b.is_transposed}};
    append(each, repeat(lap, repeat(half, {WarpMma{mma.totals[i], sums, rows_held, lap * kSide,
                                                   columns_held, half * (kSide / 2)}})));
    append(body, repeat(pair, std::move(each)));
  }
  return repeat(slice, std::move(body));
}

// Floats of 32 and 64 bits keep all their bits, so each thread multiplies for its own sums. It
// holds 16 bytes of depth for each of its rows, and its columns pass by two at a time.
Block thread_mmas(ElementWriter& writer, const Team& team, const SharedMma& mma) {
  Kernel& kernel = writer.kernel();
  const SharedMatrix a = kernel.buffers[mma.a].matrix.value();
  const SharedMatrix b = kernel.buffers[mma.b].matrix.value();
  const DType dtype = kernel.buffers[mma.a].dtype;
  const int deep = kMaxAccessBytes / size_of(dtype);
  const int warps = team.size() / kWarpSize;
  const int rows = a.side / (warps * kWarpRows) * 2;
  const int columns = b.side / static_cast<int>(mma.totals.size());
  const Index slice = Index::counter("slice", a.depth / deep);
  const Index k = Index::counter("deeper", deep);
  const Index i = Index::counter("own_row", rows);
  const Index j = Index::counter("own_column", 2);
  const Index eight = Index::counter("eight", columns / kMmaColumnStep);
  const BufferId rows_held = add_registers(kernel, dtype, rows * deep);
  const BufferId columns_held = add_registers(kernel, dtype, 2 * deep);

  const Index row =
      (i / 2 * warps + team.member / kWarpSize) * kWarpRows + i % 2 * 8 + team.member / 4 % 8;
  const Index held_row = i * deep + k;
  Block body =
      repeat(i, a.is_transposed ? repeat(k, {Move{rows_held, held_row, mma.a,
                                                  mma.a_start + a.place(row, slice * deep + k), 1}})
                                : Block{Move{rows_held, i * deep, mma.a,
                                             mma.a_start + a.place(row, slice * deep), deep}});
  for (int n = 0; n < std::ssize(mma.totals); ++n) {
    const Index first = eight * kMmaColumnStep + team.member % 4 * 2 + int64_t{n} * columns;
    Block each = b.is_transposed
                     ? repeat(k, {Move{columns_held, k * 2, mma.b,
                                       mma.b_start + b.place(first, slice * deep + k), 2}})
                     : repeat(j, {Move{columns_held, j * deep, mma.b,
                                       mma.b_start + b.place(first + j, slice * deep), deep}});
    const Index sum = i / 2 * (columns / 2) + eight * 4 + i % 2 * 2 + j;
    Block step;
    const Apply fma{Op::Fma,
                    {writer.read(step, rows_held, held_row),
                     writer.read(step, columns_held, b.is_transposed ? k * 2 + j : j * deep + k),
                     writer.read(step, mma.totals[n], sum)}};
    step.emplace_back(Write{mma.totals[n], sum, writer.let(step, dtype, fma)});
    append(each, repeat(k, repeat(i, repeat(j, std::move(step)))));
    append(body, repeat(eight, std::move(each)));
  }
  // A sum of 64 bits is kept as two words, which ptxas moves into a pair in each turn of a loop.
  return {For{slice, a.depth / deep, size_of(dtype) == 8, std::move(body)}};
}

}  // namespace

Block mmas_of(ElementWriter& writer, const Team& team, const SharedMma& mma) {
  Kernel& kernel = writer.kernel();
  if (size_of(kernel.buffers[mma.a].dtype) > 2) return thread_mmas(writer, team, mma);
  return mma.by_warps ? warp_mmas(kernel, team, mma) : group_mmas(kernel, team, mma);
}

}  // namespace wf
