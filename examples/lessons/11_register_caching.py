"""Lesson 11: `cache_in_registers` copies a slot to registers, and so frees it sooner."""

import numpy as np
import warpfuse as wf
from outline import outline

# The copy engine needs an sm_90a GPU, which is what `sim` simulates.
device = wf.devices()[0] if wf.devices()[0].target == "sm_90a" else wf.Device("sim")
x = np.random.default_rng(0).standard_normal((23, 512), np.float32)
inputs = wf.to_device(x, device)
RING = {"threads": 128, "unroll": 1, "buffering": "warp_specialized", "load": "bulk", "blocks": 2}

# What a compute thread does to a slot, and the barrier in the middle of the row's reduction.
READ, FREE, REDUCE = "*)&ring", "mbarrier_arrive(&empty", "named_barrier"


def run(cache: bool) -> str:
    norm = wf.jit(wf.rms_norm, schedule=RING | {"cache_in_registers": cache})
    np.testing.assert_allclose(norm(inputs).numpy(), wf.reference(norm)(x), rtol=1e-5)
    lines = outline(norm.explain(inputs).kernels[0], READ, FREE, REDUCE, "out1[")
    print(f"on {device.name}, cache_in_registers={cache}:\n{lines}")
    return lines


# A norm needs its row twice: for the sum of squares, and then to scale it. Without the cache it
# reads the slot both times. That spares registers, but holds the slot through the reduction.
lines = run(False)
assert lines.count(READ) == 2 and lines.index(FREE) > lines.index(REDUCE)

# With it, the slot is read once and freed before the reduction, so the next load starts earlier.
lines = run(True)
assert lines.count(READ) == 1 and lines.index(FREE) < lines.index(REDUCE)
