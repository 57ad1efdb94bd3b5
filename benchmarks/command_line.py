"""What the scripts' command lines share."""

import argparse
import os
import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase

import torch

from workloads import Workload

NO_GPU = "The benchmarks need a GPU that PyTorch can use."


def make_parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def matching(workloads: Sequence[Workload], patterns: Sequence[str]) -> list[Workload]:
    """Those whose name, program or family some glob matches. Each glob must match one."""

    def matches(workload: Workload, pattern: str) -> bool:
        names = (workload.name, workload.program.__name__, workload.family)
        return any(fnmatchcase(name, pattern) for name in names)

    for pattern in patterns:
        if not any(matches(workload, pattern) for workload in workloads):
            raise ValueError(f"no workload matches {pattern!r}; compare.py --list names them")
    return [w for w in workloads if any(matches(w, pattern) for pattern in patterns)]


def exit_without_gpu() -> None:
    """It starts CUDA, so it is not for a process that forks its workers."""
    if not torch.cuda.is_available():
        sys.exit(NO_GPU)


def keep_inductor_in_process() -> None:
    """A workload is a kernel or two, for which Inductor's pool of compilers is slower than none."""
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
