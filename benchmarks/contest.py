"""Checks and then times every contender on one workload."""

import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import torch
import warpfuse as wf

import programs
from agreement import as_tuple, check
from timing import Gpu, Inputs, Recording, input_sets, record, size_in_bytes, take_turns
from workloads import Workload

COPY, WARPFUSE = "copy", "warpfuse"
PEERS = ("eager", "library", "compile")

# A kernel's registers and spilled bytes, by its source. To ask the kernel costs a compile.
Reports = Mapping[str, tuple[int, int]]


@dataclass(frozen=True)
class Kernel:
    schedule: str
    registers: int
    spill_bytes: int


@dataclass
class Entry:
    seconds: float | None = None
    kernels: list[Kernel] = field(default_factory=list)
    refusal: str | None = None  # why a pinned schedule cannot be honoured
    failure: str | None = None

    def note(self, error: Exception, *, is_pinned: bool) -> None:
        if is_pinned and getattr(error, "code", None) == wf.ErrorCode.SCHEDULE:
            self.refusal = str(error)
        else:
            self.failure = describe(error)


@dataclass
class Result:
    workload: str
    bytes: int = 0  # each input read once and each output written once
    entries: dict[str, Entry] = field(default_factory=dict)  # by contender, or by pins
    failure: str | None = None

    @property
    def failed(self) -> bool:
        return bool(self.failure) or any(entry.failure for entry in self.entries.values())

    @property
    def warpfuse_failed(self) -> bool:
        ours = (entry for name, entry in self.entries.items() if name not in PEERS)
        return bool(self.failure) or any(entry.failure for entry in ours)

    def times_copy(self, name: str) -> float | None:
        seconds = self.entries.get(name, Entry()).seconds
        return seconds and seconds / self.entries[COPY].seconds


def parse_pins(text: str) -> dict[str, str]:
    """Reads "threads=32,4,1,unroll=2". Spaces may part the pins too, as they do in a plan."""
    pins = [pin.partition("=") for pin in re.split(r"[, ]+(?=[\w.]+=)", text.strip())]
    if not all(key and value for key, _, value in pins):
        raise ValueError(f"{text!r} is not of the form key=value,key=value")
    return {key: value for key, _, value in pins}


def format_pins(pins: dict[str, object]) -> str:
    return " ".join(f"{key}={re.sub('[() ]', '', str(value))}" for key, value in pins.items())


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0]


def peer_function(peer: str, workload: Workload) -> Callable[..., object] | None:
    if peer == "compile":
        torch.compiler.reset()
        return torch.compile(workload.program, dynamic=False)
    return workload.program if peer == "eager" else workload.library


def report_on(kernel: wf.Kernel) -> tuple[int, int]:
    return kernel.registers, kernel.spill_bytes


def kernels_of(function: Callable[..., object], inputs: Inputs, known: Reports) -> list[Kernel]:
    return [
        Kernel(format_pins(kernel.schedule), *(known.get(kernel.source) or report_on(kernel)))
        for kernel in function.explain(*inputs).kernels
    ]


def record_copy(gpu: Gpu, bytes_moved: int, most_sets: int | None = None) -> Recording:
    # Negation runs PyTorch's vectorized elementwise kernel, where clone() would be a cudaMemcpy.
    count = bytes_moved // (2 * torch.float32.itemsize)
    return record(gpu, torch.neg, input_sets(gpu, lambda: (torch.randn(count),), most_sets))


def copy_written(workload: Workload, inputs: Inputs) -> Inputs:
    return tuple(x.clone() if i in workload.mutates else x for i, x in enumerate(inputs))


def results_of(function: Callable[..., object], workload: Workload, inputs: Inputs) -> Inputs:
    """What it returns and what it writes in place, the latter in copies of the inputs."""
    copies = copy_written(workload, inputs)
    return (*as_tuple(function(*copies)), *(copies[i] for i in workload.mutates))


def pins_of(name: str) -> dict[str, str]:
    return {} if name == WARPFUSE else parse_pins(name)


def compile_variant(
    workload: Workload, name: str, sample: Inputs, known: Reports
) -> tuple[Callable[..., object], list[Kernel]]:
    function = wf.jit(getattr(programs, workload.program.__name__), schedule=pins_of(name))
    kernels = kernels_of(function, sample, known)
    results_of(function, workload, sample)
    return function, kernels


def measure(
    gpu: Gpu,
    workload: Workload,
    peers: Sequence[str],
    schedules: Sequence[str],
    *,
    known: Reports | None = None,
    most_sets: int | None = None,
) -> Result:
    torch.manual_seed(0)
    sets = input_sets(gpu, lambda: workload.make(*workload.shape), most_sets)
    # Timing changes the sets of a workload that writes its inputs.
    sample = copy_written(workload, sets[0])
    expected = results_of(workload.program, workload, sample)
    result = Result(workload.name, size_in_bytes([*sets[0], *expected]), {COPY: Entry()})
    recordings = {COPY: record_copy(gpu, result.bytes, most_sets)}

    with ThreadPoolExecutor() as pool:
        ours = {
            name: pool.submit(compile_variant, workload, name, sample, known or {})
            for name in [WARPFUSE, *schedules]
        }
    for name in [*ours, *peers]:
        entry = Entry()
        try:
            if name in peers:
                function = peer_function(name, workload)
                if function is None:
                    continue
            else:
                function, entry.kernels = ours[name].result()
            # torch.compile does not round the bfloat16 values inside a kernel, which costs a step.
            results = results_of(function, workload, sample)
            check(results, expected, steps=2 if name == "compile" else 1)
            recordings[name] = record(gpu, function, sets)
        except Exception as error:
            entry.note(error, is_pinned=name in schedules)
        result.entries[name] = entry

    for name, seconds in take_turns(gpu, recordings).items():
        result.entries[name].seconds = seconds
    return result
