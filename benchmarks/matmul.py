"""Times matrix products against eager PyTorch, which calls cuBLAS, and against torch.compile.

The contenders take turns in one process, since the clock sags under a long load. A peer's column is
its time over warpfuse's, so above 1 warpfuse is the faster. Each of warpfuse's results is checked
first against the same program in float32.

examples:
  matmul.py
  matmul.py --layers --peers eager
  matmul.py 'linear 4096*' --schedule tile=128,128,64,ping_pong=true --schedule cluster=2
  matmul.py --shapes 512x4096x4096 --dtype fp8 --peers eager
"""

import argparse
import dataclasses
import re
import statistics
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase

import torch
import warpfuse as wf

import command_line
import programs
from contest import WARPFUSE, Entry, Kernel, format_pins, peer_function, pins_of
from table import line
from timing import Gpu, Inputs, input_sets, record, take_turns
from workloads import WORKLOADS, Workload

PEERS = ("eager", "compile")
PRODUCTS = [workload for workload in WORKLOADS if workload.flops]
# A layer's outputs and inputs, and the counts of tokens that it is timed at.
LAYERS = {
    "GPT-2 qkv": (2304, 768, (8, 256, 1024, 16384)),
    "GPT-2 down": (768, 3072, (1, 64, 2048, 8192)),
    "BERT-large up": (4096, 1024, (32, 384, 3072, 12288)),
    "Llama 3 8B qkv": (6144, 4096, (1, 16, 512, 8192)),
    "Llama 3 8B out": (4096, 4096, (4, 128, 1000, 16384)),
    "Llama 3 8B down": (4096, 14336, (2, 64, 256, 4096)),
    "Llama 3 8B head": (128256, 4096, (1, 32, 200, 1024)),
    "Llama 2 7B up": (11008, 4096, (8, 96, 768, 2048)),
    "Qwen2 7B up": (18944, 3584, (16, 192, 640, 4096)),
    "Llama 3 70B out": (8192, 8192, (1, 48, 320, 2048)),
}
# Of the largest result. A gated pair rounds to bfloat16 four times, by up to 2^-8 each, and a
# product that lacks one step of 64 in 16384 is off by some 2^-4.
TOLERANCE = 2.0**-6
SHOWN_KEYS = ("family", "tile", "cluster", "split", "stages", "ping_pong")
MOST_SETS = 64
DTYPES = {
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "f32": torch.float32,
    "f64": torch.float64,
    "fp8": torch.float8_e4m3fn,
}


def linear(shape: tuple[int, ...], label: str = "linear") -> Workload:
    m, n, k = shape
    name = f"{label} {m}x{n}x{k}"
    return dataclasses.replace(PRODUCTS[0], name=name, shape=shape, flops=2 * m * n * k)


def scaled_linear(x, w, x_scale, w_scale):
    if x.dtype == torch.float32:
        return x @ w.T * x_scale * w_scale
    return torch._scaled_mm(x, w.T, x_scale, w_scale, out_dtype=torch.bfloat16)


def converted(workload: Workload, dtype: torch.dtype) -> Workload:
    """With factors of another dtype. Those of fp8 come with a scale for each row and column."""

    def make(m: int, n: int, k: int) -> Inputs:
        scales = (torch.rand(m, 1), torch.rand(1, n)) if dtype.itemsize == 1 else ()
        return (*(x.to(dtype) for x in workload.make(m, n, k)), *scales)

    program = scaled_linear if dtype.itemsize == 1 else workload.program
    return dataclasses.replace(workload, program=program, make=make)


def layers() -> list[Workload]:
    return [linear((m, n, k), name) for name, (n, k, tokens) in LAYERS.items() for m in tokens]


def check(result: torch.Tensor, exact: torch.Tensor) -> None:
    wrong = ~((result.float() - exact).abs() <= TOLERANCE * exact.abs().max())
    if wrong.any():
        raise AssertionError(f"it is wrong in {int(wrong.sum())} of {wrong.numel()} elements")


def compile_variant(workload: Workload, name: str, inputs: Inputs) -> tuple[wf.Function, Kernel]:
    function = wf.jit(getattr(programs, workload.program.__name__), schedule=pins_of(name))
    function(*inputs)
    kernel = function.explain(*inputs).kernels[0]
    shown = {key: value for key, value in kernel.schedule.items() if key in SHOWN_KEYS}
    return function, Kernel(format_pins(shown), kernel.registers, kernel.spill_bytes)


def measure(
    gpu: Gpu, workload: Workload, peers: Sequence[str], schedules: Sequence[str]
) -> dict[str, Entry]:
    torch.manual_seed(0)
    sets = input_sets(gpu, lambda: workload.make(*workload.shape), MOST_SETS)
    exact = workload.program(*(x.float() for x in sets[0]))
    with ThreadPoolExecutor() as pool:
        ours = {
            name: pool.submit(compile_variant, workload, name, sets[0])
            for name in [WARPFUSE, *schedules]
        }
    entries, recordings = {}, {}
    for name in [*ours, *peers]:
        entry = entries[name] = Entry()
        try:
            if name in peers:
                function = peer_function(name, workload)
                function(*sets[0])
            else:
                function, kernel = ours[name].result()
                entry.kernels = [kernel]
                check(function(*sets[0]), exact)
            recordings[name] = record(gpu, function, sets)
        except Exception as error:
            entry.note(error, is_pinned=name in schedules)
    for name, seconds in take_turns(gpu, recordings).items():
        entries[name].seconds = seconds
    return entries


def rows(workload: Workload, entries: dict[str, Entry], peers: Sequence[str]) -> Iterator[str]:
    for name, entry in entries.items():
        label = workload.name if name == WARPFUSE else f"  {name}"
        if entry.seconds is None:
            yield line(label, [], entry.refusal or f"FAILED: {entry.failure}")
        elif name not in peers:
            theirs = [entries[peer].seconds for peer in peers]
            cells = [f"{entry.seconds * 1e6:.1f}", f"{workload.flops / entry.seconds / 1e12:.0f}"]
            cells += [f"{seconds / entry.seconds:.2f}" if seconds else "-" for seconds in theirs]
            (kernel,) = entry.kernels
            spills = f" (spills {kernel.spill_bytes} bytes)" if kernel.spill_bytes else ""
            yield line(label, cells, kernel.schedule + spills)


def summary(results: Sequence[dict[str, Entry]], peers: Sequence[str]) -> Iterator[str]:
    timed = [r for r in results if all(r[name].seconds for name in [WARPFUSE, *peers])]
    for label, fold in [("geometric mean", statistics.geometric_mean), ("least", min)]:
        if timed and peers:
            ratios = [fold(r[peer].seconds / r[WARPFUSE].seconds for r in timed) for peer in peers]
            yield line(f"{label} of {len(timed)}", ["", "", *(f"{x:.2f}" for x in ratios)])


def parse_shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d+x\d+x\d+", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form 512x4096x4096")
    return tuple(map(int, text.split("x")))


def main(arguments: Sequence[str]) -> int:
    parser = command_line.make_parser(__doc__)
    add = parser.add_argument
    add("patterns", nargs="*", default=["*"], help="globs for the names of the workloads")
    add("--layers", action="store_true", help="40 shapes from transformers, in place of those")
    add(
        "--shapes",
        nargs="+",
        default=[],
        type=parse_shape,
        metavar="MxNxK",
        help="or these plain products",
    )
    add("--dtype", choices=DTYPES, default="bf16", help="of the factors of --shapes")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="all by default; none if empty")
    add("--schedule", action="append", default=[], metavar="PINS", help="time this variant too")
    options = parser.parse_args(arguments)
    given = [converted(linear(shape), DTYPES[options.dtype]) for shape in options.shapes]
    workloads = [
        workload
        for workload in given or (layers() if options.layers else PRODUCTS)
        if any(fnmatchcase(workload.name, pattern) for pattern in options.patterns)
    ]
    if not workloads:
        parser.error(f"no workload matches {options.patterns}")

    command_line.keep_inductor_in_process()
    command_line.exit_without_gpu()
    gpu, results = Gpu(), []
    print(f"{gpu.name}\n{line('workload', ['us', 'TFLOP/s', *options.peers], 'schedule')}")
    for workload in workloads:
        results.append(measure(gpu, workload, options.peers, options.schedule))
        print(*rows(workload, results[-1], options.peers), sep="\n", flush=True)
    print(*summary(results, options.peers), sep="\n")
    return int(any(entry.failure for entries in results for entry in entries.values()))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
