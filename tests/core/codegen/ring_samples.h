// Hand-built kernels that copy rows of floats through a ring in shared memory.
#pragma once

#include "tests/core/codegen/samples.h"

namespace wf::samples {

// Each block copies `steps` rows of `row` elements from `in` to `out`, a vector for each thread.
struct RingCopy {
  static constexpr int kStages = 2;

  RingCopy(int computing, int vector)
      : computing(computing), vector(vector), row(computing * vector) {
    w.kernel.buffers[ring].alignment = kBoxAlignment;
    w.kernel.buffers[ring].sharing = Sharing::Ring;
  }

  Index slot() const { return step % kStages * row; }
  Index row_number() const { return Kernel::block() * steps + step; }
  Index own() const { return w.kernel.thread() % computing * vector; }
  For each_step(Block body) const { return {step, steps, false, std::move(body)}; }
  AsyncMove async_load() const {
    return {ring, slot() + own(), in, row_number() * row + own(), vector};
  }
  Move read() const { return {held, 0, ring, slot() + own(), vector}; }
  Move write() const { return {out, row_number() * row + own(), held, 0, vector}; }

  int computing;  // threads
  int vector;
  int row;
  Writer w{"ring_copy"};
  BufferId in = w.global(DType::F32);
  BufferId out = w.global(DType::F32);
  BufferId ring = w.shared(DType::F32, kStages* row);
  BufferId held = w.registers(DType::F32, vector);
  Index steps = w.size("steps");
  Index step = Index::counter("step", Kernel::kMaxBlocks);
};

// Each thread waits for its own cp.async, behind an empty group.
inline Kernel async_copy_kernel(int vector) {
  RingCopy c(kThreads, vector);
  c.w.add(c.each_step(
      {c.async_load(), CommitMoves{}, CommitMoves{}, AwaitMoves{1}, c.read(), c.write()}));
  return c.w.finish();
}

// The last warp group loads for the others. With cp.async there are two warp groups, and with a
// tensor map (which spans the rows of 64 blocks) or bulk loads any number.
inline Kernel specialized_copy_kernel(LoadKind load, int threads = 2 * kWarpGroupSize,
                                      int launch_registers = 0, RegisterCounts counts = {}) {
  RingCopy c(threads - kWarpGroupSize, 2);
  Kernel& kernel = c.w.kernel;
  kernel.block_shape = {threads, 1, 1};
  kernel.launch_registers = launch_registers;
  const BufferId mbarriers = c.w.shared(DType::I64, 2 * RingCopy::kStages);
  kernel.buffers[mbarriers].sharing = Sharing::Mbarriers;

  Block init;
  for (int i = 0; i < RingCopy::kStages; ++i) {
    init.push_back(InitMbarrier{{mbarriers, i}, uses_engine(load) ? 1 : kWarpGroupSize});
    init.push_back(InitMbarrier{{mbarriers, RingCopy::kStages + i}, c.computing});
  }
  init.push_back(ProxyFence{});
  c.w.add(If{Guard::less(kernel.thread(), 1), init});
  c.w.add(Barrier{});

  const Mbarrier full = {mbarriers, c.step % RingCopy::kStages};
  const Mbarrier empty = {mbarriers, RingCopy::kStages + full.index};
  const Index lap = c.step / RingCopy::kStages;
  const AwaitPhase is_free = {empty, (lap + 1) % 2};
  Roles roles = {.is_async = Guard::at_least(kernel.thread(), c.computing)};
  if (launch_registers != 0) {
    roles.async = {SetRegisters{counts.async}};
    roles.compute = {SetRegisters{counts.compute}};
  }
  if (uses_engine(load)) {
    Statement move = BulkMove{c.ring, c.slot(), c.in, c.row_number() * c.row, c.row, full};
    if (load == LoadKind::Tma) {
      const int boxes = c.row / kMaxBoxEdge;
      kernel.tensor_maps = {
          {c.in, 0, {{kMaxBoxEdge, 1, kMaxBoxEdge}, {c.steps * 64 * boxes, kMaxBoxEdge, boxes}}}};
      move = TensorMove{c.ring, c.slot(), 0, {0, c.row_number() * boxes}, full};
    }
    const For issue =
        c.each_step({is_free, ProxyFence{}, ExpectBytes{full, 4 * c.row}, move, Arrive{full}});
    roles.async.push_back(
        If{Guard::less(kernel.thread(), c.computing + kWarpSize), {Elect{{issue}}}});
  } else {
    roles.async.push_back(
        c.each_step({is_free, c.async_load(), Arrive{full, Arrive::After::AsyncMoves}}));
    roles.async.insert(roles.async.end(), {CommitMoves{}, AwaitMoves{0}});
  }
  roles.compute.push_back(c.each_step({AwaitPhase{full, lap % 2}, c.read(), Arrive{empty},
                                       c.write(), NamedBarrier{1, c.computing}}));
  c.w.add(roles);
  return c.w.finish();
}

}  // namespace wf::samples
