"""What warpfuse costs on the host: first calls, warm calls, recompiles and simulation.

The CPU and the simulator are always timed, and a GPU if there is one.
"""

import functools
import os
import statistics
import time

import numpy as np
import torch
import warpfuse as wf

import programs
import workloads
from agreement import check
from timing import Gpu, Inputs, Work

BATCH = 100  # calls between waits: far fewer than fill the launch queue, which would block the host
ROUNDS = 200
LATER_WIDTHS = (768, 1024, 2048, 5120, 7168)


class Cpu:
    """Stands where a Gpu does. Its calls have finished when they return."""

    device = torch.device("cpu")

    def __init__(self) -> None:
        self.name = wf.Device("cpu").description

    def wait(self) -> None:
        pass


def norm_inputs(device: torch.device, rows: int, width: int) -> Inputs:
    with device:
        return workloads.rand(rows, width), workloads.rand(width)


def seconds_for(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def first_call_seconds(where: Gpu | Cpu, width: int) -> float:
    """From a new function to its finished result. The process must not have its kernel yet."""
    inputs = norm_inputs(where.device, 64, width)
    compiles = wf.stats().compiles
    where.wait()
    start = time.perf_counter()
    result = wf.jit(programs.rms_norm)(*inputs)
    where.wait()
    seconds = time.perf_counter() - start
    if wf.stats().compiles == compiles:
        raise RuntimeError(f"the kernel for width {width} was compiled before its first call")
    check(result, workloads.rms_norm(*inputs))
    return seconds


def torch_calls(x: torch.Tensor, weight: torch.Tensor) -> dict[str, Work]:
    residual = torch.randn_like(x)
    rms_norm, add_rms_norm = wf.jit(programs.rms_norm), wf.jit(programs.add_rms_norm)
    check(rms_norm(x, weight), workloads.rms_norm(x, weight))
    check(add_rms_norm(x, residual, weight), workloads.add_rms_norm(x, residual, weight))
    return {
        "torch.add": functools.partial(torch.add, x, residual),
        "PyTorch's rms_norm": functools.partial(torch.rms_norm, x, weight.shape, weight),
        "rms_norm": functools.partial(rms_norm, x, weight),
        "add_rms_norm": functools.partial(add_rms_norm, x, residual, weight),
    }


def numpy_calls(x: torch.Tensor, weight: torch.Tensor) -> dict[str, Work]:
    def calling(name: str, *tensors: torch.Tensor) -> Work:
        call = functools.partial(wf.jit(getattr(programs, name)), *(t.numpy() for t in tensors))
        results = call()
        arrays = results if isinstance(results, tuple) else [results]
        check([*map(torch.from_numpy, arrays)], getattr(workloads, name)(*tensors))
        return call

    residual = torch.randn_like(x)
    return {
        "numpy.add": functools.partial(np.add, x.numpy(), residual.numpy()),
        "rms_norm on NumPy's arrays": calling("rms_norm", x, weight),
        "add_rms_norm on NumPy's arrays": calling("add_rms_norm", x, residual, weight),
    }


def warm_call_seconds(where: Gpu | Cpu, calls: dict[str, Work]) -> dict[str, float]:
    def batch(call: Work) -> None:
        for _ in range(BATCH):
            call()

    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            where.wait()
            samples[name].append(seconds_for(functools.partial(batch, call)) / BATCH)
    return {name: statistics.median(values) for name, values in samples.items()}


def kernels_over_batch_sizes(gpu: Gpu, most_rows: int, width: int) -> int:
    x, weight = norm_inputs(gpu.device, most_rows, width)
    rms_norm = wf.jit(programs.rms_norm)
    compiles = wf.stats().compiles
    for rows in range(1, most_rows + 1):
        result = rms_norm(x[:rows], weight)
    check(result, workloads.rms_norm(x, weight))
    return wf.stats().compiles - compiles


def simulation_seconds() -> float:
    inputs = norm_inputs(torch.device("cpu"), 64, 4096)
    start = time.perf_counter()
    result = wf.jit(programs.rms_norm, device="sim")(*inputs)
    seconds = time.perf_counter() - start
    check(result, workloads.rms_norm(*inputs))
    return seconds


def show(what: str, figure: str) -> None:
    print(f"{what:<60}{figure}", flush=True)


def report_first_call(where: Gpu | Cpu) -> None:
    print(where.name)
    show("first call, the first on the device", f"{first_call_seconds(where, 3072):.3f} s")


def report_later_functions(gpu: Gpu) -> None:
    later = [first_call_seconds(gpu, width) for width in LATER_WIDTHS]
    show(
        f"first call, {len(later)} later functions",
        f"{statistics.median(later):.3f} s median, {max(later):.3f} s at most",
    )


def report_warm_calls(where: Gpu | Cpu, calls: dict[str, Work]) -> None:
    for name, seconds in warm_call_seconds(where, calls).items():
        show(f"warm call, {name}", f"{seconds * 1e6:.1f} us")


def report_cpu(cpu: Cpu) -> None:
    report_first_call(cpu)
    # The CPU's call includes its kernel, so the input is tiny.
    x, weight = (tensor.float() for tensor in norm_inputs(cpu.device, 2, 64))
    report_warm_calls(cpu, torch_calls(x, weight) | numpy_calls(x, weight))


def report_gpu(gpu: Gpu) -> None:
    report_first_call(gpu)
    report_later_functions(gpu)
    report_warm_calls(gpu, torch_calls(*norm_inputs(gpu.device, 8, 1024)))
    kernels = kernels_over_batch_sizes(gpu, most_rows=4096, width=4096)
    show("kernels compiled for batch sizes 1 to 4096 at width 4096", str(kernels))


if __name__ == "__main__":
    # The driver keeps NVRTC's results on disk between processes. It reads this when it starts.
    os.environ["CUDA_CACHE_DISABLE"] = "1"
    os.environ["WARPFUSE_CACHE_SIZE"] = "0"
    if torch.cuda.is_available():
        report_gpu(Gpu())
    report_cpu(Cpu())
    show("a 64x4096 RMS norm on sim, first call", f"{simulation_seconds():.3f} s")
