"""Lesson 3: sizes and numbers are symbolic, so new ones need no new trace and seldom a compile."""

import numpy as np
import warpfuse as wf

device = wf.devices()[0]
traces = 0


@wf.jit
def blend(x: wf.Value, y: wf.Value, share: wf.Value) -> wf.Value:
    global traces
    traces += 1
    return x + share * (y - x)


def call(rows: int, share: float, dtype: str = "float32") -> tuple[int, int, int]:
    """Checks one call, and returns how many traces, plans and compiles it caused."""
    x, y = np.random.default_rng(0).random((2, rows, 1024)).astype(dtype)
    traces_before, before = traces, wf.stats()
    result = blend(wf.to_device(x, device), wf.to_device(y, device), share).numpy()
    np.testing.assert_allclose(result, x + share * (y - x), atol=1e-6)

    now = wf.stats()
    cost = traces - traces_before, now.plans - before.plans, now.compiles - before.compiles
    print(f"{dtype}[{rows}, 1024], share={share}:", *cost)
    return cost


print(f"on {device.name}, each call's traces, plans and compiles")

# The first call traces the function, plans for these sizes, and compiles the plan's kernel.
assert call(300, 0.25) == (1, 1, 1)

# A number is an argument of the launch, so a new value costs nothing.
assert call(300, 0.75) == (0, 0, 0)

# A new size needs a plan, which takes microseconds. It finds that the kernel still fits.
assert call(301, 0.75) == (0, 1, 0)

# A new dtype or rank starts afresh.
assert call(300, 0.25, "float64") == (1, 1, 1)


# Python needs a real value to branch on. That records a guard, and a call which fails the guard
# is traced again.
@wf.jit
def at_most_four(x: wf.Value) -> wf.Value:
    global traces
    traces += 1
    return x[:4] if x.shape[0] > 4 else -x


traces = 0
lengths = [at_most_four(wf.to_device(np.ones(n), device)).shape[0] for n in (8, 9, 10, 3, 2)]
print(f"five lengths gave {lengths} in {traces} traces, one for each side of the branch")
assert (lengths, traces) == ([4, 4, 4, 3, 2], 2)
