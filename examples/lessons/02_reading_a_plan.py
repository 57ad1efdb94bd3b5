"""Lesson 2: a plan says which kernels a call launches, and why there are not fewer."""

import numpy as np
import warpfuse as wf


@wf.jit
def rows(x: wf.Value) -> wf.Value:
    return wf.softmax(x, axis=1)


@wf.jit
def columns_then_rows(x: wf.Value) -> wf.Value:
    return wf.softmax(x - wf.mean(x, axis=0), axis=1)


x = np.random.default_rng(0).standard_normal((512, 1024), np.float32)

# explain runs nothing. Given a target, it plans for that GPU whether or not you have one.
plan = rows.explain(x, target="sm_90a")
print(plan)

# These fusions are bound by memory, so the bytes are the figure to watch. This kernel reads x once
# and writes the result once, which is the least that any could.
(kernel,) = plan.kernels
assert (kernel.family, kernel.bytes) == ("row", 2 * x.nbytes)

# Here each row needs the means of all the columns, and blocks never wait for each other. So the
# means go through scratch memory to a second kernel, and the plan gives the reason.
plan = columns_then_rows.explain(x, target="sm_90a")
print(plan)
assert [kernel.family for kernel in plan.kernels] == ["column", "row"]
assert plan.scratch_bytes > 0 and any(kernel.reason for kernel in plan.kernels)

# A kernel also has its CUDA in `source`, and its IR after each lowering pass.
print("passes:", ", ".join(plan.kernels[0].ir))

# With no target, the plan is that of the device which would run the call.
device = wf.devices()[0]
inputs = wf.to_device(x, device)
y = columns_then_rows(inputs).numpy()
print(f"on {device.name}, the call took {wf.stats().launches} launches")
assert wf.stats().launches == len(columns_then_rows.explain(inputs).kernels)
np.testing.assert_allclose(y, wf.reference(columns_then_rows)(x), rtol=1e-5)
