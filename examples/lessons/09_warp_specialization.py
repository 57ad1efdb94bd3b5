"""Lesson 9: warp-specialized circular buffering gives the loads to warps of their own."""

import numpy as np
import warpfuse as wf
from outline import outline

# The copy engine and register sharing need an sm_90a GPU, which is what `sim` simulates.
device = wf.devices()[0] if wf.devices()[0].target == "sm_90a" else wf.Device("sim")
x = np.random.default_rng(0).standard_normal((23, 1024), np.float32)
inputs = wf.to_device(x, device)
RING = {"threads": 256, "unroll": 1, "load": "bulk", "stages": 3, "blocks": 2}


def run(**pins: object) -> wf.Kernel:
    norm = wf.jit(wf.rms_norm, schedule=RING | pins)
    np.testing.assert_allclose(norm(inputs).numpy(), wf.reference(norm)(x), rtol=1e-5)
    return norm.explain(inputs).kernels[0]


# With load=bulk, one thread asks the copy engine for a whole row. Each slot has two mbarriers:
# readers wait on `full`, and the issuer waits on `empty`. In a pipeline the issuer is a compute
# thread, so its warp stalls whenever it waits for room.
assert run(buffering="pipelined").threads == 256

# Specializing adds an async group of 128 threads. Each role has its own copy of the loop, and there
# is no prologue: the loads simply run ahead until the ring is full.
kernel = run(buffering="warp_specialized")
lines = outline(kernel, "mbarrier_a", "bulk_move", "named_barrier", "out1[")
print(f"on {device.name}, {kernel.threads} threads:\n{lines}")
assert kernel.threads == 256 + 128 and "if (thread >= 256)" in lines

loads, compute = lines.split("} else {")
assert "mbarrier_await(&empty" in loads and "bulk_move" in loads
assert "mbarrier_await(&full" in compute and "bulk_move" not in compute

# __syncthreads() would wait for the async group too, so the reduction meets at a named barrier.
assert "named_barrier<256," in compute

# The async group needs few registers, and can hand the rest to the compute threads.
lines = outline(run(buffering="warp_specialized", registers=(40, 232)), "_registers<")
print(f"with registers=(40, 232):\n{lines}")
loads, compute = lines.split("} else {")
assert "_registers<40>" in loads and "_registers<232>" in compute
