"""Lesson 12: `group` brings several rows' reductions to one barrier."""

import numpy as np
import warpfuse as wf
from outline import outline


# RMS norm's backward pass reduces along each row for dx, and down each column for the weight's
# gradient. So a block loops over rows, and keeps the columns' totals in registers.
def backward(dy: wf.Value, x: wf.Value, weight: wf.Value, rstd: wf.Value) -> list[wf.Value]:
    normed, scaled = x * rstd, dy * weight
    dx = (scaled - normed * wf.mean(scaled * normed, axis=-1, keepdims=True)) * rstd
    return [dx, wf.sum(dy * normed, axis=0)]


device = wf.devices()[0] if wf.devices()[0].name != "cpu" else wf.Device("sim")
random = np.random.default_rng(0)
arrays = [random.random(shape, np.float32) for shape in [(23, 512), (23, 512), (512,), (23, 1)]]
inputs = [wf.to_device(array, device) for array in arrays]
ONE_BLOCK = {"threads": 128, "unroll": 1, "split": 1, "buffering": "none"}


def run(group: int) -> str:
    function = wf.jit(backward, schedule=ONE_BLOCK | {"group": group})
    for result, expected in zip(function(*inputs), wf.reference(function)(*arrays), strict=True):
        np.testing.assert_allclose(result.numpy(), expected, rtol=1e-5, atol=1e-5)
    (kernel,) = function.explain(*inputs).kernels
    lines = outline(kernel, "__syncthreads", "exchange")
    print(f"on {device.name}, group={group}:\n{lines}")
    return lines


# A row lies over four warps. Each sums its share by shuffles, and they exchange those sums through
# shared memory. That takes two barriers for every row.
single = run(1)
assert "step < n0;" in single and single.count("__syncthreads") == 2

# With a group of four, a step takes four rows, and a warp's four sums travel as one vector. There
# are still two barriers in a step, and a quarter of the steps. The price is registers for the rows.
# The `else` is a last step with fewer than four.
whole_step, last_step = run(4).split("} else {")
assert "step < (n0 + 3) / 4;" in whole_step and whole_step.count("__syncthreads") == 2
assert "*(uint4*)&exchange" in whole_step
