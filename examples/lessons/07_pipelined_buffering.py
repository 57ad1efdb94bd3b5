"""Lesson 7: pipelined circular buffering loads later rows while this one is computed."""

import numpy as np
import warpfuse as wf
from outline import outline

device = wf.devices()[0] if wf.devices()[0].name != "cpu" else wf.Device("sim")
x = np.random.default_rng(0).standard_normal((23, 512), np.float32)
inputs = wf.to_device(x, device)


def run(**pins: object) -> wf.Kernel:
    norm = wf.jit(wf.rms_norm, schedule={"threads": 128, "unroll": 1, **pins})
    np.testing.assert_allclose(norm(inputs).numpy(), wf.reference(norm)(x), rtol=1e-5)
    return norm.explain(inputs).kernels[0]


# A plain block loads a row, reduces it and stores it. While it reduces, it has no load in flight,
# and only other blocks keep the memory busy.
plain = run(buffering="none")
print(f"on {device.name}, plain, in {plain.blocks} blocks:")
print(outline(plain, "in0[", "out1["))
assert "async_move" not in plain.source

# A buffered block takes many rows in turn, through a ring of `stages` slots in shared memory. There
# are only two blocks here, so that even these few rows go round the ring.
ring = run(buffering="pipelined", load="cp_async", stages=3, blocks=2)
lines = outline(ring, "&ring", "commit_moves", "await_moves", "out1[")
print(f"pipelined, in {ring.blocks} blocks:\n{lines}")

# async_move is cp.async. A prologue starts the first two rows, and each turn then starts the row
# that is two ahead.
assert ring.schedule["prefetch"] == 2
assert lines.count("async_move<16>") == 2 and "(turn + 2) % 3" in lines

# It waits until at most two groups of copies are in flight, which means that its own row has
# landed. Each thread reads only what it copied itself, so the ring needs no barrier.
assert "await_moves<2>()" in lines

# The price is shared memory: a row for each slot.
print(f"shared memory: {plain.shared_bytes:,} bytes, and {ring.shared_bytes:,} with the ring")
assert ring.shared_bytes >= 3 * x[0].nbytes > plain.shared_bytes
