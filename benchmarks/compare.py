"""Times warpfuse against a device copy, eager PyTorch, PyTorch's own kernel and torch.compile.

"x copy" is a time over that of an elementwise kernel which moves the same minimum bytes. Each
result is checked against eager PyTorch before it is timed. matmul.py has the matrix products.

examples:
  compare.py
  compare.py softmax 'rms_norm *x4096' --peers library compile
  compare.py row --peers --schedule threads=256,unroll=4 --schedule resident=reread
"""

import argparse
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import TextIO, TypeVar

import command_line
import table
from contest import PEERS, Result, describe, measure, parse_pins
from timing import Gpu
from workloads import WORKLOADS, Workload

T = TypeVar("T")


def select(patterns: Sequence[str]) -> list[Workload]:
    return command_line.matching([w for w in WORKLOADS if not w.flops], patterns)


class Worker:
    """The one process that uses the GPU. A fault ruins a CUDA context for good, so a failure is
    followed by a new process."""

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        # Forking saves importing PyTorch again, and is safe since this process never starts CUDA.
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
        return self._pool.submit(function, *arguments).result()

    def stop(self) -> None:
        if self._pool:
            self._pool.shutdown()
        self._pool = None


def _device_name() -> str:
    return Gpu().name


def _measure(name: str, peers: Sequence[str], schedules: Sequence[str]) -> Result:
    (workload,) = select([name])
    return measure(Gpu(), workload, peers, schedules)


def run(
    worker: Worker, workloads: Sequence[Workload], peers: Sequence[str], schedules: Sequence[str]
) -> Iterator[Result]:
    for workload in workloads:
        try:
            result = worker.call(_measure, workload.name, peers, schedules)
        except Exception as error:
            result = Result(workload.name, failure=describe(error))
        if result.failed:
            worker.stop()
        yield result


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = command_line.make_parser(__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], help="globs for a workload, a program or a family")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="all by default; none if empty")
    add("--schedule", action="append", default=[], metavar="PINS", help="time this variant too")
    add("--json", nargs="?", const="-", metavar="FILE", help="JSON lines, to FILE or to stdout")
    add("--list", action="store_true", help="name the workloads and stop")
    options = parser.parse_args(arguments)
    try:
        options.workloads = select(options.patterns)
        for pins in options.schedule:
            parse_pins(pins)
    except ValueError as error:
        parser.error(str(error))
    return options


def records_file(path: str | None) -> AbstractContextManager[TextIO]:
    return nullcontext(sys.stdout) if path == "-" else open(path or os.devnull, "w")


def report(worker: Worker, options: argparse.Namespace) -> int:
    def show(text: str) -> None:
        print(text, file=sys.stderr if options.json == "-" else sys.stdout, flush=True)

    try:
        device = str(worker.call(_device_name))
    except (AssertionError, RuntimeError) as error:
        sys.exit(f"{command_line.NO_GPU} {describe(error)}")

    show(f"{device}\n{table.header(options.peers)}")
    results = []
    with records_file(options.json) as records:
        for result in run(worker, options.workloads, options.peers, options.schedule):
            results.append(result)
            show("\n".join(table.rows(result, options.peers, options.schedule)))
            print(table.to_json(result, device), file=records, flush=True)
    show(table.summary(results, options.peers))
    return int(any(result.warpfuse_failed for result in results))


def main(arguments: Sequence[str]) -> int:
    options = parse(arguments)
    if options.list:
        print(*(f"{w.family:<12}{w.name}" for w in options.workloads), sep="\n")
        return 0
    command_line.keep_inductor_in_process()
    worker = Worker()
    try:
        return report(worker, options)
    finally:
        worker.stop()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
