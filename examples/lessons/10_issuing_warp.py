"""Lesson 10: `issuers` chooses the warps that ask the copy engine for loads."""

import numpy as np
import warpfuse as wf
from outline import outline


def add_rms_norm(x: wf.Value, residual: wf.Value) -> wf.Value:
    return wf.rms_norm(x + residual)


# The copy engine needs an sm_90a GPU, which is what `sim` simulates.
device = wf.devices()[0] if wf.devices()[0].target == "sm_90a" else wf.Device("sim")
arrays = np.random.default_rng(0).standard_normal((2, 23, 512), np.float32)
inputs = [wf.to_device(array, device) for array in arrays]
RING = {"threads": 128, "unroll": 1, "buffering": "warp_specialized", "load": "bulk", "blocks": 2}


def run(*issuers: int) -> str:
    norm = wf.jit(add_rms_norm, schedule=RING | {"issuers": issuers})
    np.testing.assert_allclose(norm(*inputs).numpy(), wf.reference(norm)(*arrays), rtol=1e-5)
    lines = outline(norm.explain(*inputs).kernels[0], "mbarrier_init(&full", "bulk_move")
    print(f"on {device.name}, issuers={issuers}:\n{lines}")
    return lines


# The async group has warps 0 to 3, and `member` numbers its threads. By default warp 0 elects one
# of its lanes, which issues both loads.
first = run(0)
assert "member / 32 < 1" in first and first.count("elect_one()") == 1

# Any other warp can do it. In a pipelined kernel, the numbers are those of the compute warps.
last = run(3)
assert "member / 32 >= 3" in last and last.count("elect_one()") == 1

# Several warps take the loads in turn: here warp 0 asks for x, and warp 2 for the residual.
_, warp_0, warp_2 = run(0, 2).split("if (member / 32 ")
assert warp_0.startswith("< 1") and "in0[" in warp_0 and "in1[" not in warp_0
assert warp_2.startswith(">= 2") and "in1[" in warp_2 and "in0[" not in warp_2
