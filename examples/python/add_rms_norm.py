"""Residual add and RMS norm as one kernel, on the GPU or else on the CPU."""

import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt
import warpfuse as wf

Floats = npt.NDArray[np.floating[Any]]

ROWS, WIDTH = 2048, 4096
EPSILON = 1e-5
TOLERANCE = 1e-5  # relative, for float32's sum of a row


@wf.jit
def add_rms_norm(x: wf.Value, residual: wf.Value, weight: wf.Value) -> tuple[wf.Value, wf.Value]:
    h = x + residual
    y = h.astype(wf.float32)
    y = y * wf.rsqrt(wf.mean(y * y, axis=-1, keepdims=True) + EPSILON)
    return (y * weight).astype(x.dtype), h


def in_numpy(x: Floats, residual: Floats, weight: Floats) -> tuple[Floats, Floats]:
    h = x + residual
    return h / np.sqrt(np.mean(h * h, axis=-1, keepdims=True) + EPSILON) * weight, h


def milliseconds(work: Callable[[], object]) -> float:
    return 1e3 * min(timeit.repeat(work, number=1, repeat=3))


def main() -> None:
    random = np.random.default_rng(0)
    shapes = [(ROWS, WIDTH), (ROWS, WIDTH), (WIDTH,)]
    arrays = [random.standard_normal(shape, np.float32) for shape in shapes]

    # This needs no GPU. The source begins with the few helpers that the kernel calls.
    for_h100 = add_rms_norm.explain(*arrays, target="sm_90a")
    source = for_h100.kernels[0].source
    print("The CUDA kernel for an H100:\n")
    print(source[source.index('extern "C"') :])
    print(for_h100)

    # PyTorch, CuPy and JAX arrays are passed as they are. NumPy's need a copy to reach a GPU.
    device = wf.devices()[0]
    on_gpu = device.name != "cpu"
    inputs = [wf.to_device(array, device) if on_gpu else array for array in arrays]
    print(f"Running on {device.name}: {device.description}\n")
    if device.target != "sm_90a":
        print(add_rms_norm.explain(*inputs))
    results = add_rms_norm(*inputs)
    print(f"kernels launched: {wf.stats().launches}")

    def call() -> None:
        # With no framework's pool to draw on, a GPU takes longer to allocate than to compute.
        add_rms_norm(*inputs, out=results if on_gpu else None)
        device.synchronize()

    ours, numpys = milliseconds(call), milliseconds(lambda: in_numpy(*arrays))
    print(f"float32 [{ROWS}, {WIDTH}]: {ours:.2f} ms, and {numpys:.2f} ms in NumPy")

    out, h = map(np.asarray, results)
    expected, expected_h = in_numpy(*arrays)
    error = np.max(np.abs(out - expected) / np.maximum(np.abs(expected), 1e-30))
    print(f"largest relative error against NumPy: {error:.2e} (float32 allows {TOLERANCE:.0e})")
    if not (error <= TOLERANCE and np.array_equal(h, expected_h)):
        raise SystemExit("the results differ from NumPy's")


if __name__ == "__main__":
    main()
