"""Shows whether memory holds steady over many launches of ever new shapes.

The shapes are rows of every width from 1 up, in a random order. That is the hard case: batch sizes
share kernels, but a width may need its own, and a program keeps every kernel that it has used. Each
call adds to a total, which is checked, so one wrong launch shows. The first half of the shapes is
the warm-up; at the default sizes it fills every cache.

The device's figure is the whole card's, so nothing else should be running on it.

examples:
  endurance.py
  endurance.py --device cpu --launches 100000
"""

import argparse
import ctypes
import os
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import warpfuse as wf

ROWS = 4
REPORTS = 10
GROUP = 500  # shapes that are called in turn, of the 1,024 for which a program keeps plans
MOST_THREADS = 8  # for the first calls, which plan and compile
EPS = 1e-5
TOLERANCE = 1e-4  # of one call's terms, which are near 1
ROUNDING = 2**-22  # that each addition to the total may add to the error of its mean


@wf.jit
def add_centred_norm(x: wf.Value, total: wf.Value) -> None:
    y = wf.rms_norm(x, eps=EPS)
    total[...] = total + (y - wf.mean(y, axis=0))


class Case:
    """One shape's arrays: NumPy's on `cpu`, where their calls have a cache of their own."""

    def __init__(self, device: wf.Device, width: int) -> None:
        self.x = np.random.default_rng(width).standard_normal((ROWS, width), np.float32)
        self.arrays: list[Any] = [self.x, np.zeros_like(self.x)]
        if device.name != "cpu":
            self.arrays = [wf.to_device(array, device) for array in self.arrays]
        self.calls = 0

    def call(self) -> None:
        add_centred_norm(*self.arrays)
        self.calls += 1

    def check(self) -> None:
        x = self.x.astype(np.float64)
        y = x / np.sqrt(np.mean(x * x, axis=1, keepdims=True) + EPS)
        error = np.abs(np.asarray(self.arrays[1]) / self.calls - (y - y.mean(axis=0))).max()
        if not error <= TOLERANCE + self.calls * ROUNDING:
            raise AssertionError(f"width {x.shape[1]}: {self.calls} calls are off by {error} each")


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def card_bytes(ordinal: int) -> int:
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        if status := driver[name](*arguments):
            raise RuntimeError(f"{name} failed with error {status}")

    card, context = ctypes.c_int(), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    call("cuDeviceGet", ctypes.byref(card), ordinal)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), card)
    call("cuCtxPushCurrent_v2", context)
    call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    call("cuCtxPopCurrent_v2", ctypes.byref(context))
    call("cuDevicePrimaryCtxRelease_v2", card)
    return total.value - free.value


def megabytes(device: wf.Device) -> dict[str, float]:
    used = {"resident": resident_bytes()}
    if device.name.startswith("cuda:"):
        used["device"] = card_bytes(int(device.name.removeprefix("cuda:")))
    return {name: count / 1e6 for name, count in used.items()}


def endure(device: wf.Device, shapes: int, launches: int) -> Iterator[int]:
    """Yields the count of shapes so far at each report, when it holds no array."""
    widths = (np.random.default_rng(0).permutation(shapes) + 1).tolist()
    first, done = wf.stats().launches, 0
    with ThreadPoolExecutor(min(MOST_THREADS, len(os.sched_getaffinity(0)))) as threads:
        for report in range(1, REPORTS + 1):
            while done < (end := shapes * report // REPORTS):
                cases = [Case(device, width) for width in widths[done : min(done + GROUP, end)]]
                done += len(cases)
                list(threads.map(Case.call, cases))
                while (wf.stats().launches - first) * shapes < launches * done:
                    for case in cases:
                        case.call()
                while cases:
                    cases.pop().check()
            yield done


def line(cells: Sequence[object]) -> str:
    return "".join(f"{cell:>14}" for cell in cells)


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", help="the first GPU by default, or else cpu")
    parser.add_argument("--launches", type=int, default=1_000_000, help="of kernels, at least")
    parser.add_argument("--shapes", type=int, default=10_000)
    options = parser.parse_args(arguments)
    if options.shapes < REPORTS or options.launches < options.shapes:
        parser.error(f"give at least {REPORTS} shapes, and at least as many launches")
    try:
        device = wf.Device(options.device) if options.device else wf.devices()[0]
    except wf.Error as error:
        parser.error(str(error))

    print(f"{device.name}: {device.description}")
    units = [f"{name} MB" for name in megabytes(device)]
    print(line(["seconds", "shapes", "launches", "kernels", *units]))
    start, before, readings = time.perf_counter(), wf.stats(), []
    for shapes in endure(device, options.shapes, options.launches):
        now, used = wf.stats(), megabytes(device)
        readings.append((now.compiles, used))
        counts = [shapes, now.launches - before.launches, now.compiles - before.compiles]
        seconds, figures = time.perf_counter() - start, [f"{x:.1f}" for x in used.values()]
        print(line([f"{seconds:.1f}", *(f"{count:,}" for count in counts), *figures]), flush=True)

    (warm_kernels, warm), (kernels, last) = readings[REPORTS // 2 - 1], readings[-1]
    growth = ", ".join(f"{last[name] - warm[name]:+.1f} MB {name}" for name in last)
    print(f"growth after warm-up: {growth}, with {kernels - warm_kernels} more kernels")


if __name__ == "__main__":
    main(sys.argv[1:])
