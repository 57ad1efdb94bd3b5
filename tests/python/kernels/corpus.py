"""Writes the kernels of a fixed corpus to a folder, with one file for each call and target.

A refactor has changed no kernel if `diff -r` finds nothing between a dump from before it and one
from after. It needs no GPU and compiles nothing.
"""

import argparse
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import warpfuse as wf

sys.path.append(str(Path(__file__).parents[3] / "benchmarks"))

import cases
import matmul
import programs
import ring_grid
import widths
from random_cases import make
from random_graphs import random_case, random_reduction
from runner import NUMPY_DTYPES
from workloads import WORKLOADS

HOPPER = ("sm_90a",)
GPUS = ("sm_80", "sm_90a")
EVERY_KIND = (*GPUS, "cpu")
SMALL_BATCHES = (1, 16, 512)
RANDOM_GRAPHS = 300
RANDOM_REDUCTIONS = 200


class Entry(NamedTuple):
    name: str
    program: Callable
    arguments: list
    targets: tuple[str, ...]
    pins: dict | None = None


def entry_of(workload, targets):
    with torch.device("meta"):
        inputs = workload.make(*workload.shape)
    arrays = [np.empty(x.shape, NUMPY_DTYPES[x.dtype]) for x in inputs]
    return Entry(workload.name, getattr(programs, workload.program.__name__), arrays, targets)


def workloads():
    return (entry_of(workload, EVERY_KIND) for workload in WORKLOADS)


def sweeps():
    for program in cases.PROGRAMS:
        for width in widths.WIDTHS:
            for name, dtype in cases.DTYPES.items():
                rows = widths.MATRIX_BYTES // (width * dtype.itemsize)
                yield entry_of(cases.Case(program, name, rows, width).workload(), HOPPER)
        for width in widths.WIDTHS[::6]:
            for rows in SMALL_BATCHES:
                yield entry_of(cases.Case(program, "bf16", rows, width).workload(), HOPPER)


def products():
    for outputs, inputs, batches in matmul.LAYERS.values():
        for rows in batches:
            yield entry_of(matmul.linear((rows, outputs, inputs)), GPUS)
    for name, dtype in matmul.DTYPES.items():
        for rows in SMALL_BATCHES:
            workload = matmul.linear((rows, 4096, 4096), f"{name} linear")
            yield entry_of(matmul.converted(workload, dtype), GPUS)


def rings():
    for i, point in enumerate(ring_grid.pairwise_cover()):

        def program(*arguments, point=point):
            return point.program(wf, *arguments)

        yield Entry(str(i), program, point.arguments(), HOPPER, point.pins())


def random_programs():
    for draw, count in [(random_case, RANDOM_GRAPHS), (random_reduction, RANDOM_REDUCTIONS)]:
        for seed in range(count):
            case, names = draw(seed), {"np": np, "wf": wf}
            exec(case.source, names)
            arguments = [make(each) for each in case.calls[0].arguments]
            for i, pins in enumerate(case.schedules):
                name = f"{draw.__name__} {seed} {i}"
                yield Entry(name, names["program"], arguments, HOPPER if pins else EVERY_KIND, pins)


PARTS = {part.__name__: part for part in (workloads, sweeps, products, rings, random_programs)}


def text_of(entry, target):
    """The plan's report and its kernels' sources, or the refusal of a pin."""
    try:
        plan = wf.jit(entry.program, schedule=entry.pins).explain(*entry.arguments, target=target)
    except wf.Error as error:
        if error.code != wf.ErrorCode.SCHEDULE:
            raise
        return f"{error}\n"
    return "\n".join([str(plan), *(kernel.source for kernel in plan.kernels)])


def dump(part, folder):
    """Returns the count of files."""
    (folder / part).mkdir(parents=True)
    for entry in PARTS[part]():
        for target in entry.targets:
            name = re.sub(r"\W+", "_", f"{entry.name} {target}")
            (folder / part / f"{name}.txt").write_text(text_of(entry, target))
    return len(list((folder / part).iterdir()))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="it must be new or empty")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args(arguments)
    if options.folder.is_file() or any(options.folder.glob("*")):
        parser.error(f"{options.folder} is in use; name a new folder")
    for part in dict.fromkeys(options.parts):
        print(f"{part}: {dump(part, options.folder)} files", flush=True)


if __name__ == "__main__":
    main()
