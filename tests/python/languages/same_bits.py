"""Three programs that every language builds, on the same inputs. Usage: same_bits.py DEVICE FOLDER

Output I of program NAME goes to FOLDER/NAME.I.bin, as raw little-endian bytes.
"""

import math
import sys
from pathlib import Path

import numpy as np
import warpfuse as wf

ROWS, WIDTH = 24, 512
SPECIALIZED = {"buffering": "warp_specialized", "load": "bulk", "stages": 3, "blocks": 2}

MATRIX = (None, WIDTH), wf.bfloat16
WEIGHT = (WIDTH,), wf.bfloat16
RSTD = (None, 1), wf.float32


def add_rms_norm(x, residual, weight):
    h = x + residual
    y = h.astype(wf.float32)
    y = y * wf.rsqrt(wf.mean(y * y, axis=-1, keepdims=True) + 1e-5)
    return (y * weight).astype(wf.bfloat16), h


def norm_backward(dy, x, weight, rstd):
    g = dy.astype(wf.float32)
    xhat = x.astype(wf.float32) * rstd
    wg = g * weight.astype(wf.float32)
    dx = (wg - xhat * wf.mean(wg * xhat, axis=-1, keepdims=True)) * rstd
    return dx.astype(wf.bfloat16), wf.sum(g * xhat, axis=0)


# The function, its inputs and its pins.
PROGRAMS = {
    "add_rms_norm": (add_rms_norm, [MATRIX, MATRIX, WEIGHT], {}),
    "norm_backward": (norm_backward, [MATRIX, MATRIX, WEIGHT, RSTD], {}),
    "specialized": (add_rms_norm, [MATRIX, MATRIX, WEIGHT], SPECIALIZED),
}


def inputs_of(name):
    """Values that are exact in bfloat16."""
    arrays = []
    for k, (declared, dtype) in enumerate(PROGRAMS[name][1]):
        shape = [size or ROWS for size in declared]
        i = np.arange(math.prod(shape)).reshape(shape)
        arrays.append((((i * 37 + k * 101) % 255 - 127) / 64).astype(dtype.numpy))
    return arrays


def programs_for(device):
    """The CPU takes none of a GPU's pins."""
    return {name: each for name, each in PROGRAMS.items() if device != "cpu" or not each[2]}


def main(device, folder):
    for name, (function, declared, pins) in programs_for(device).items():
        graph = wf.Graph()
        for output in function(*(graph.input(shape, dtype) for shape, dtype in declared)):
            graph.output(output)
        program = graph.compile(device=device, schedule=pins)

        inputs = [wf.to_device(array, device) for array in inputs_of(name)]
        schedule = program.explain(*inputs).kernels[0].schedule
        if not pins.items() <= schedule.items():
            sys.exit(f"same_bits: the schedule is not as pinned: {schedule}")
        for position, output in enumerate(program(*inputs)):
            Path(folder, f"{name}.{position}.bin").write_bytes(output.numpy().tobytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
