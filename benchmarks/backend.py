"""Times each workload through the torch.compile backend and through wf.jit.

Results are checked against eager PyTorch first. In a memory-bound workload the backend may leave no
op to PyTorch. A matmul is also timed with the option matmuls="never", and the last column is that
time over the backend's, so above 1 the backend was right to take it.

examples:
  backend.py
  backend.py softmax 'rms_norm *x4096'
  backend.py matmul
"""

import statistics
import sys
from collections.abc import Callable, Sequence

import torch
import warpfuse as wf
from warpfuse.torch import Report

import command_line
import matmul
import programs
from agreement import check
from contest import copy_written, results_of
from timing import Gpu, Inputs, input_sets, record, take_turns
from workloads import WORKLOADS, Workload


def contenders(workload: Workload) -> dict[str, Callable[..., object]]:
    def compiled(**options: str) -> Callable[..., object]:
        return torch.compile(workload.program, backend="warpfuse", fullgraph=True, options=options)

    direct = wf.jit(getattr(programs, workload.program.__name__))
    unfused = {"never": compiled(matmuls="never")} if workload.flops else {}
    return {"backend": compiled(), "jit": direct, **unfused}


def verify(workload: Workload, function: Callable[..., object], inputs: Inputs) -> Report:
    sample = copy_written(workload, inputs)
    with Report() as report:
        if workload.flops:
            matmul.check(function(*sample), workload.program(*(x.float() for x in sample)))
        else:
            check(*(results_of(each, workload, sample) for each in (function, workload.program)))
    if report.fallbacks and not workload.flops:
        raise AssertionError(f"{workload.name}: {report}")
    return report


def measure(gpu: Gpu, workload: Workload) -> tuple[dict[str, float], Report]:
    """Each contender's seconds for one call, and the backend's report."""
    torch.manual_seed(0)
    torch.compiler.reset()
    sets = input_sets(gpu, lambda: workload.make(*workload.shape))
    functions = contenders(workload)
    reports = {name: verify(workload, each, sets[0]) for name, each in functions.items()}
    recordings = {name: record(gpu, each, sets) for name, each in functions.items()}
    return take_turns(gpu, recordings), reports["backend"]


def row(workload: Workload, seconds: dict[str, float], report: Report) -> str:
    ours, direct = seconds["backend"], seconds["jit"]
    cells = f"{workload.name:<44}{ours * 1e6:12.1f}{direct * 1e6:12.1f}{ours / direct:8.3f}"
    if report.fallbacks:
        return f"{cells}  left to PyTorch: {report.fallbacks[0].reason}"
    return f"{cells}{seconds['never'] / ours:8.3f}" if workload.flops else cells


def main(arguments: Sequence[str]) -> None:
    parser = command_line.make_parser(__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="names, programs or families")
    try:
        workloads = command_line.matching(WORKLOADS, parser.parse_args(arguments).patterns)
    except ValueError as error:
        parser.error(str(error))
    command_line.exit_without_gpu()

    gpu = Gpu()
    ratios: dict[str, list[float]] = {}
    print(f"{gpu.name}\n{'':44}{'backend us':>12}{'jit us':>12}{'ratio':>8}{'never':>8}")
    for workload in workloads:
        seconds, report = measure(gpu, workload)
        kind = "matmuls" if workload.flops else "memory-bound"
        ratios.setdefault(kind, []).append(seconds["backend"] / seconds["jit"])
        print(row(workload, seconds, report), flush=True)
    for kind, each in ratios.items():
        print(
            f"{kind}: geometric mean {statistics.geometric_mean(each):.3f}, worst {max(each):.3f}"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
