"""Lesson 8: `tail` decides how a pipelined loop ends, once there is nothing left to load."""

import numpy as np
import warpfuse as wf
from outline import outline

device = wf.devices()[0] if wf.devices()[0].name != "cpu" else wf.Device("sim")
RING = {"threads": 128, "unroll": 1, "load": "cp_async", "stages": 4, "blocks": 2}


def run(tail: str) -> str:
    norm = wf.jit(wf.rms_norm, schedule=RING | {"tail": tail})
    # With three rows, a block has fewer turns than the prologue would load.
    for rows in (3, 23):
        x = np.random.default_rng(0).standard_normal((rows, 512), np.float32)
        inputs = wf.to_device(x, device)
        np.testing.assert_allclose(norm(inputs).numpy(), wf.reference(norm)(x), rtol=1e-5)
    lines = outline(norm.explain(inputs).kernels[0], "_move", "out1[")
    print(f"on {device.name}, tail={tail}:\n{lines}")
    return lines


# Loads run three turns ahead, so the last three turns must load nothing. By default every turn
# tests for that. It commits a group even if that is empty, so that one wait count serves them all.
predicated = run("predicated")
assert "if (turn < " in predicated
assert predicated.count("out1[") == 1 and "await_moves<2>" not in predicated

# With an epilogue, the main loop stops three turns early and loses its test. The last turns have a
# second copy of the body. They commit no groups, so their wait counts must fall to 0.
epilogue = run("epilogue")
assert "if (turn < " not in epilogue and epilogue.count("out1[") == 2
waits = [epilogue.index(f"await_moves<{count}>") for count in (3, 2, 1, 0)]
assert waits == sorted(waits)
