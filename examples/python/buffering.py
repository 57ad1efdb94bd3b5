"""RMS norm backward, from a plain kernel to a warp-specialized one. docs/buffering.md explains."""

from typing import Any

import numpy as np
import warpfuse as wf

PIPELINED = {"load": "cp_async", "stages": 3}
SPECIALIZED = {"buffering": "warp_specialized", "load": "bulk", "cache_in_registers": False}
STEPS: dict[str, dict[str, Any]] = {
    "plain": {"buffering": "none"},
    "pipelined": PIPELINED,
    "an epilogue": PIPELINED | {"tail": "epilogue"},
    "the copy engine": {"load": "bulk"},
    "specialized": SPECIALIZED,
    "two issuers": SPECIALIZED | {"issuers": (0, 2)},
    "the register cache": SPECIALIZED | {"cache_in_registers": True},
    "register sharing": SPECIALIZED | {"cache_in_registers": True, "registers": (40, 232)},
}
# Each step brings new instructions into the kernel.
CALLS = ("async_move", "await_moves", "bulk_move", "mbarrier_await", "elect_one", "named_barrier")


def backward(dy: wf.Value, x: wf.Value, weight: wf.Value, rstd: wf.Value) -> list[wf.Value]:
    xhat, scaled = x * rstd, dy * weight
    dx = (scaled - xhat * wf.mean(scaled * xhat, axis=-1, keepdims=True)) * rstd
    return [dx, wf.sum(dy * xhat, axis=0)]


def main() -> None:
    device = wf.devices()[0]
    if device.target != "sm_90a":
        device = wf.Device("sim")
    rng = np.random.default_rng(0)
    arrays = [rng.random(shape, np.float32) for shape in [(12, 2048), (12, 2048), (2048,), (12, 1)]]
    expected = wf.reference(backward)(*arrays)
    inputs = [wf.to_device(array, device) for array in arrays]

    for step, schedule in STEPS.items():
        function = wf.jit(backward, schedule=schedule | {"threads": 256})
        for result, wanted in zip(function(*inputs), expected, strict=True):
            np.testing.assert_allclose(result.numpy(), wanted, rtol=1e-5, atol=1e-5)
        kernel = function.explain(*inputs).kernels[0]
        calls = ", ".join(call for call in CALLS if call in kernel.source)
        print(f"{step:<20}{kernel.threads} threads, {kernel.shared_bytes:>6} shared bytes  {calls}")


if __name__ == "__main__":
    main()
