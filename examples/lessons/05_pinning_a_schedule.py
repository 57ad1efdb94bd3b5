"""Lesson 5: a schedule says how a kernel runs. Pin any key, and a heuristic fills in the rest."""

import numpy as np
import warpfuse as wf

# The keys below are a GPU's. `sim` runs a GPU's kernels on the host, and checks every access.
device = wf.devices()[0] if wf.devices()[0].name != "cpu" else wf.Device("sim")
x = np.random.default_rng(0).standard_normal((6, 4096), np.float32)
inputs = wf.to_device(x, device)
expected = wf.reference(wf.softmax)(x)


def run(**pins: object) -> wf.Kernel:
    softmax = wf.jit(wf.softmax, schedule=pins)
    np.testing.assert_allclose(softmax(inputs).numpy(), expected, rtol=1e-5)
    (kernel,) = softmax.explain(inputs).kernels
    assert pins.items() <= kernel.schedule.items()
    print(f"  {kernel.schedule}")
    return kernel


print(f"on {device.name}, the heuristic chooses:")
default = run()

# A row of 4,096 lies over threads x unroll x vector, so with fewer threads each holds more.
print("with threads=64:")
narrow = run(threads=64).schedule
assert 64 * narrow["unroll"] * narrow["vector"] == 4096

# A softmax goes over its row more than once. In between, the row can wait in shared memory.
print("with resident=shared:")
assert run(resident="shared", threads=128, unroll=1).shared_bytes >= x[0].nbytes

# A kernel's schedule is itself a set of pins, so you can keep a choice that you have measured.
print("with all of the first schedule:")
assert run(**default.schedule).source == default.source

# A pin is never dropped in silence. One that cannot be honoured is an error that gives the rule.
try:
    run(resident="registers", threads=64, unroll=1, cluster=1)
except wf.Error as error:
    print(f"refused: {error}")
    assert error.code == wf.ErrorCode.SCHEDULE
else:
    raise AssertionError("64 threads cannot hold the row in one vector each")
