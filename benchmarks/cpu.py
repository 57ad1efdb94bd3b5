"""Times the cpu device against NumPy and torch.compile, on the memory-bound workloads in float32.

Every result is checked against eager PyTorch before it is timed. A time includes allocating.

examples:
  cpu.py
  cpu.py softmax 'rms_norm *x4096' --peers numpy --threads 1
"""

import argparse
import ctypes
import functools
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch
import warpfuse as wf

import command_line
import numpy_programs
import programs
from agreement import as_tuple, check
from compare import select
from contest import WARPFUSE, parse_pins, peer_function, results_of
from host import seconds_for
from table import line
from timing import Inputs, Work, size_in_bytes
from workloads import Workload

Program = Callable[..., object]

PEERS = ("numpy", "compile")
ROUNDS = 5
CALLS = 8  # in a turn
WARMING_CALLS = 3  # of those, in which sleeping threads and their processors get up to speed
# PyTorch's idle threads spin for some milliseconds, and would take the next contender's cores.
REST_SECONDS = 0.02


def keep_freed_memory() -> None:
    """Otherwise glibc gives some large arrays fresh pages and others old ones, by what was freed
    before. Faulting them in takes longer than any kernel here, whoever compiled it."""
    trim_threshold, mmap_max = -1, -4
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(trim_threshold, -1)
    mallopt(mmap_max, 0)


def float32_inputs(workload: Workload, shape: Sequence[int]) -> Inputs:
    """With all their digits: sums of widened bfloat16 values would have few errors to check."""
    inputs = workload.make(*shape)
    return tuple(torch.randn(x.shape) if x.dtype == torch.bfloat16 else x for x in inputs)


def bytes_moved(workload: Workload, shape: Sequence[int]) -> int:
    with torch.device("meta"):
        inputs = float32_inputs(workload, shape)
        return size_in_bytes([*inputs, *results_of(workload.program, workload, inputs)])


def scaled_shape(workload: Workload, megabytes: float) -> tuple[int, ...]:
    """The slowest axes shrink until its inputs and outputs together are about that large."""
    shape = list(workload.shape)
    for axis in range(max(len(shape) - 1, 1)):
        shape[axis] = max(1, round(shape[axis] * megabytes * 1e6 / bytes_moved(workload, shape)))
        if shape[axis] > 1:
            break
    return tuple(shape)


def on_arrays(function: Program) -> Program:
    """Gives it NumPy's views of the tensors, and returns tensors."""

    def as_tensor(result: np.ndarray) -> torch.Tensor:
        array = np.asarray(result)
        bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
        return bits.view(getattr(torch, array.dtype.name))

    return lambda *tensors: [*map(as_tensor, as_tuple(function(*(x.numpy() for x in tensors))))]


def contender(name: str, workload: Workload, pins: dict[str, str]) -> Program:
    program = workload.program.__name__
    if name == WARPFUSE:
        return wf.jit(getattr(programs, program), schedule=pins)
    if name == "numpy":
        return on_arrays(getattr(numpy_programs, program))
    return peer_function(name, workload)


def take_turns(works: Sequence[Work]) -> list[float]:
    samples: list[list[float]] = [[] for _ in works]
    for _ in range(ROUNDS):
        for work, seconds in zip(works, samples, strict=True):
            time.sleep(REST_SECONDS)
            seconds += [seconds_for(work) for _ in range(CALLS)][WARMING_CALLS:]
    return [statistics.median(seconds) for seconds in samples]


def measure(
    workload: Workload, shape: Sequence[int], peers: Sequence[str], pins: dict[str, str]
) -> list[float]:
    """The seconds of warpfuse's first call, of a warm one, and of each peer's."""
    torch.manual_seed(0)
    inputs = float32_inputs(workload, shape)
    expected = results_of(workload.program, workload, inputs)
    functions = [contender(name, workload, pins) for name in (WARPFUSE, *peers)]
    first = seconds_for(functools.partial(results_of, functions[0], workload, inputs))
    for function in functions:
        check(results_of(function, workload, inputs), expected)
    return [first, *take_turns([functools.partial(function, *inputs) for function in functions])]


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = command_line.make_parser(__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], help="globs for a workload, a program or a family")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="all by default; none if empty")
    add("--megabytes", type=float, default=100, help="of a workload's inputs and outputs together")
    add("--threads", type=int, default=wf.cpu_threads(), help="for warpfuse and for PyTorch")
    add("--schedule", metavar="PINS", help="pins for warpfuse's kernels")
    add(
        "--fresh-pages", action="store_true", help="let malloc give memory back, as it usually does"
    )
    options = parser.parse_args(arguments)
    try:
        options.workloads = select(options.patterns)
        options.pins = parse_pins(options.schedule) if options.schedule else {}
    except ValueError as error:
        parser.error(str(error))
    return options


def main(arguments: Sequence[str]) -> None:
    options = parse(arguments)
    wf.set_cpu_threads(options.threads)
    torch.set_num_threads(options.threads)
    if not options.fresh_pages:
        keep_freed_memory()
    print(f"{wf.Device('cpu').description}; the peers' times are over warpfuse's")
    print(line("workload", ["first, s", "ms", "GB/s", *options.peers]))
    ratios = []
    for workload in options.workloads:
        shape = scaled_shape(workload, options.megabytes)
        first, ours, *theirs = measure(workload, shape, options.peers, options.pins)
        ratios.append([seconds / ours for seconds in theirs])
        figures = [first, ours * 1e3, bytes_moved(workload, shape) / ours / 1e9, *ratios[-1]]
        name = f"{workload.program.__name__} {'x'.join(map(str, shape))}"
        print(line(name, [f"{figure:.2f}" for figure in figures]), flush=True)
    means = [f"{statistics.geometric_mean(each):.2f}" for each in zip(*ratios, strict=True)]
    print(line(f"geometric mean of {len(ratios)}", ["", "", "", *means]))


if __name__ == "__main__":
    os.environ["WARPFUSE_CACHE_SIZE"] = "0"
    main(sys.argv[1:])
