"""Times each memory-bound workload through the torch.compile backend and through wf.jit.

Both results are checked against eager PyTorch first, and the backend may leave no op to PyTorch.

examples:
  backend.py
  backend.py softmax 'rms_norm *x4096'
"""

import argparse
import statistics
import sys
from collections.abc import Sequence

import torch
import warpfuse as wf
from warpfuse.torch import Report

import programs
from agreement import check
from compare import select
from contest import copy_written, results_of
from timing import Gpu, input_sets, record, take_turns
from workloads import Workload


def measure(gpu: Gpu, workload: Workload) -> dict[str, float]:
    """The seconds for one call by "backend" and by "jit"."""
    torch.manual_seed(0)
    torch.compiler.reset()
    sets = input_sets(gpu, lambda: workload.make(*workload.shape))
    sample = copy_written(workload, sets[0])
    expected = results_of(workload.program, workload, sample)
    functions = {
        "backend": torch.compile(workload.program, backend="warpfuse", fullgraph=True),
        "jit": wf.jit(getattr(programs, workload.program.__name__)),
    }
    with Report() as report:
        for function in functions.values():
            check(results_of(function, workload, sample), expected)
    if report.fallbacks:
        raise AssertionError(f"{workload.name}: {report}")
    return take_turns(gpu, {name: record(gpu, each, sets) for name, each in functions.items()})


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", default=["*"], help="as for compare.py")
    try:
        workloads = [w for w in select(parser.parse_args(arguments).patterns) if not w.flops]
    except ValueError as error:
        parser.error(str(error))
    if not workloads:
        parser.error("the backend leaves matmuls to PyTorch, so there is nothing to compare")
    if not torch.cuda.is_available():
        sys.exit("The benchmarks need a GPU that PyTorch can use.")

    gpu, ratios = Gpu(), []
    print(f"{gpu.name}\n{'':44}{'backend us':>12}{'jit us':>12}{'ratio':>8}")
    for workload in workloads:
        seconds = measure(gpu, workload)
        ratios.append(seconds["backend"] / seconds["jit"])
        times = f"{seconds['backend'] * 1e6:12.1f}{seconds['jit'] * 1e6:12.1f}"
        print(f"{workload.name:<44}{times}{ratios[-1]:8.3f}", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.3f}, worst {max(ratios):.3f}")


if __name__ == "__main__":
    main(sys.argv[1:])
