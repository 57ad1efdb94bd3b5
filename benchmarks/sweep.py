"""Times many cases in one process on the GPU, while the other cores compile those to come."""

import argparse
import contextlib
import multiprocessing
import os
import sys
import time
from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path

import torch
import warpfuse as wf

import command_line
import figures
import programs
import table
from cases import DTYPES, PROGRAMS, Case
from compare import Worker
from contest import (
    PEERS,
    WARPFUSE,
    Reports,
    Result,
    describe,
    measure,
    parse_pins,
    pins_of,
    report_on,
)
from timing import MOST_CALLS, Gpu


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _program(text: str) -> str:
    if text not in PROGRAMS:
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(PROGRAMS)}")
    return text


def _pins(text: str) -> str:
    try:
        wf.jit(schedule=parse_pins(text))
    except (ValueError, wf.Error) as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    return text


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """A script adds its own arguments, and the defaults of `dtypes`, `widths` and `peers`."""
    parser = command_line.make_parser(description)
    add = parser.add_argument
    add("programs", nargs="*", type=_program, default=PROGRAMS, help=", ".join(PROGRAMS))
    add("--dtypes", nargs="+", choices=DTYPES)
    add("--widths", nargs="+", type=positive)
    add("--peers", nargs="*", choices=PEERS, help="library is PyTorch's own kernel")
    add(
        "--schedule", action="append", default=[], type=_pins, metavar="PINS", help="time these too"
    )
    add("--out", type=Path, default=Path("build/benchmarks"), metavar="FOLDER", help="%(default)s")
    add("--resume", action="store_true", help="skip the cases that the folder has figures for")
    add("--seconds", type=positive, help="start no case after this long")
    return parser


def compile_ahead(case: Case, variants: Sequence[str], target: str) -> Reports:
    """Leaves the case's kernels in the disk cache. It needs no GPU, and touches no data."""
    with torch.device("meta"):
        forms = case.workload().make(case.rows, case.width)
    inputs = [torch.empty(x.shape, dtype=x.dtype) for x in forms]
    graph = wf.Graph.from_text(wf.jit(getattr(programs, case.program)).to_text(*inputs))
    reports = {}
    for name in variants:
        # Whatever is wrong will be reported when the case is timed.
        with contextlib.suppress(wf.Error):
            program = graph.compile(schedule=pins_of(name))
            program.prepare(*(tuple(x.shape) for x in inputs), target=target)
            for kernel in program.explain(*inputs, target=target).kernels:
                reports[kernel.source] = report_on(kernel)
    return reports


def _device() -> tuple[str, str]:
    gpu = Gpu()
    return gpu.name, wf.Device(str(gpu.device)).target


def _measure(case: Case, peers: Sequence[str], schedules: Sequence[str], known: Reports) -> Result:
    # To miss the cache, a batch of one row would need a graph of tens of thousands of calls.
    return measure(Gpu(), case.workload(), peers, schedules, known=known, most_sets=MOST_CALLS)


def _may_have_faulted(result: Result) -> bool:
    """A wrong result leaves the CUDA context usable, and a new one takes seconds."""
    failures = [result.failure, *(entry.failure for entry in result.entries.values())]
    return any(text and not text.startswith("AssertionError") for text in failures)


def _results(
    worker: Worker, cases: Sequence[Case], options: argparse.Namespace, target: str
) -> Generator[Result, None, None]:
    spare_cores = max(len(os.sched_getaffinity(0)) - 2, 1)
    compilers = ProcessPoolExecutor(spare_cores, multiprocessing.get_context("fork"))
    try:
        variants = [WARPFUSE, *options.schedule]
        ahead = [compilers.submit(compile_ahead, case, variants, target) for case in cases]
        for case, compiled in zip(cases, ahead, strict=True):
            known: Reports = {}
            with contextlib.suppress(BrokenExecutor, wf.Error):
                known = compiled.result()
            try:
                result = worker.call(_measure, case, options.peers, options.schedule, known)
            except Exception as error:
                result = Result(case.name, failure=describe(error))
            if _may_have_faulted(result):
                worker.stop()
            yield result
    finally:
        compilers.shutdown(cancel_futures=True)


def read_or_exit(paths: Sequence[Path]) -> figures.Figures:
    try:
        return figures.read(paths)
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot read the figures: {error}")


def run(cases: Sequence[Case], options: argparse.Namespace, path: Path) -> bool:
    """Prints each case's rows and adds its figures to `path`. Returns whether warpfuse failed."""
    start = time.monotonic()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    earlier = read_or_exit([path])
    if options.resume:
        contenders = [WARPFUSE, *options.schedule, *options.peers]
        cases = [case for case in cases if not earlier.covers(case, contenders)]
    command_line.keep_inductor_in_process()

    with contextlib.ExitStack() as stack:
        worker = Worker()
        stack.callback(worker.stop)
        try:
            device, target = worker.call(_device)
        except (AssertionError, RuntimeError, wf.Error) as error:
            sys.exit(f"{command_line.NO_GPU} {describe(error)}")
        if earlier.device not in (None, device):
            sys.exit(f"{path} is from {earlier.device}, and this is {device}; give another --out")

        print(f"{device}\n{table.header(options.peers)}", flush=True)
        results = stack.enter_context(contextlib.closing(_results(worker, cases, options, target)))
        failed = False
        for done, (case, result) in enumerate(zip(cases, results, strict=True), 1):
            figures.append(path, device, case, result)
            print(*table.rows(result, options.peers, options.schedule), sep="\n", flush=True)
            failed |= result.warpfuse_failed
            if options.seconds and time.monotonic() - start > options.seconds and done < len(cases):
                print(f"Out of time after {done} of {len(cases)} cases; --resume goes on.")
                break
    return failed
