"""Times gathers, scatters, scans and dropout, whose floor is not the size of their tensors."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
import warpfuse as wf

import command_line
import programs
import workloads
from agreement import as_tuple, check
from contest import record_copy
from timing import Gpu, Inputs, input_sets, record, take_turns
from workloads import F32, rand

VOCABULARY, WIDTH, TOKENS = 128256, 4096, 16384
BATCH, HEADS, CACHED_HEADS, HEAD_SIZE = 8, 32, 8, 128
FEWEST_BYTES_FOR_COPY = 2**24  # below this a launch's own time hides the copy's


@dataclass(frozen=True)
class Case:
    name: str
    ours: Callable[..., object]
    theirs: Callable[..., object]
    make: Callable[[], Inputs]
    bytes: int  # that must be read or written
    random: bool = False  # only the elements that both keep can be compared


def indices(limit: int, *shape: int) -> torch.Tensor:
    return torch.randint(limit, shape)


def decode_step(length: int) -> Case:
    def ours(q, k, v, cos, sin, keys, values, position):
        keys[:, :, position : position + k.shape[2]] = programs.rope(k, cos, sin)
        values[:, :, position : position + v.shape[2]] = v
        return programs.rope(q, cos, sin)

    def theirs(q, k, v, cos, sin, keys, values, position):
        keys.index_copy_(2, position[None], workloads.rope(k, cos, sin))
        values.index_copy_(2, position[None], v)
        return workloads.rope(q, cos, sin)

    def make() -> Inputs:
        heads = [rand(BATCH, n, 1, HEAD_SIZE) for n in (HEADS, CACHED_HEADS, CACHED_HEADS)]
        angles = [rand(1, HEAD_SIZE, dtype=F32) for _ in range(2)]
        caches = [rand(BATCH, CACHED_HEADS, length, HEAD_SIZE) for _ in range(2)]
        return (*heads, *angles, *caches, indices(length))

    moved = 4 * BATCH * (HEADS + 2 * CACHED_HEADS) * HEAD_SIZE
    return Case(f"rope and cache append, length {length}", ours, theirs, make, moved)


def add_rows(table, rows, values):
    table[...] = wf.scatter_add(table, rows, values)
    return ()


def set_rows(table, rows, values):
    table[rows] = values
    return ()


def in_place(method: Callable[..., object]) -> Callable[..., object]:
    return lambda table, rows, values: (method(table, 0, rows, values), ())[1]


def cases() -> Iterator[Case]:
    size = TOKENS * WIDTH
    yield from map(decode_step, (1024, 16384, 131072))
    yield Case(
        "embedding and rms_norm",
        lambda tokens, table, w: programs.rms_norm(wf.embedding(tokens, table), w),
        lambda tokens, table, w: workloads.rms_norm(F.embedding(tokens, table), w),
        lambda: (indices(VOCABULARY, TOKENS), rand(VOCABULARY, WIDTH), rand(WIDTH)),
        4 * size,
    )
    yield Case(
        "take_along_axis within rows",
        lambda x, positions: wf.take_along_axis(x, positions, axis=-1),
        lambda x, positions: x.gather(-1, positions),
        lambda: (rand(TOKENS, WIDTH), indices(WIDTH, TOKENS, WIDTH)),
        12 * size,
    )
    yield Case(
        "scatter of rows, in place",
        set_rows,
        in_place(torch.Tensor.index_copy_),
        lambda: (rand(VOCABULARY, WIDTH), torch.randperm(VOCABULARY)[:TOKENS], rand(TOKENS, WIDTH)),
        4 * size,
    )
    yield Case(
        "scatter_add of float32 rows, in place",
        add_rows,
        in_place(torch.Tensor.index_add_),
        lambda: (
            rand(VOCABULARY, WIDTH, dtype=F32),
            indices(VOCABULARY, TOKENS),
            rand(TOKENS, WIDTH, dtype=F32),
        ),
        12 * size,
    )
    for shape, axis in (((TOKENS, WIDTH), 1), ((512, 131072), 1), ((WIDTH, TOKENS), 0)):
        yield Case(
            f"cumulative_sum of float32 {shape[0]}x{shape[1]}, axis {axis}",
            lambda x, axis=axis: wf.cumulative_sum(x, axis=axis),
            lambda x, axis=axis: x.cumsum(axis),
            lambda shape=shape: (rand(*shape, dtype=F32),),
            8 * size,
        )
    yield Case(
        "dropout",
        lambda x: wf.dropout(x, 0.1, seed=1),
        lambda x: F.dropout(x, 0.1),
        lambda: (rand(TOKENS, WIDTH),),
        4 * size,
        random=True,
    )


def outcome(function: Callable[..., object], inputs: Inputs) -> Inputs:
    """What it returns, and then the floats that it was given, which it may have written."""
    copies = [x.clone() for x in inputs]
    return (*as_tuple(function(*copies)), *(x for x in copies if x.is_floating_point()))


def compare(case: Case, ours: Callable[..., object], inputs: Inputs) -> None:
    for got, want in zip(outcome(ours, inputs), outcome(case.theirs, inputs), strict=True):
        kept = (got != 0) & (want != 0) if case.random else ...
        check(got[kept], want[kept])


def measure(gpu: Gpu, case: Case) -> str:
    sets = input_sets(gpu, case.make)
    ours = wf.jit(case.ours)
    compare(case, ours, sets[0])
    torch.compiler.reset()
    contenders = {
        "warpfuse": ours,
        "torch.compile": torch.compile(case.theirs, dynamic=False),
        "eager": case.theirs,
    }
    recordings = {}
    for name, function in contenders.items():
        function(*sets[0])
        recordings[name] = record(gpu, function, sets)
    if case.bytes >= FEWEST_BYTES_FOR_COPY:
        recordings["copy"] = record_copy(gpu, case.bytes)
    seconds = take_turns(gpu, recordings)
    times = [
        f"{seconds[name] * 1e6:.1f}" if name in seconds else "" for name in ("copy", *contenders)
    ]
    return f"| {case.name} | {len(ours.explain(*sets[0]).kernels)} | {' | '.join(times)} |"


def main(arguments: Sequence[str]) -> None:
    parser = command_line.make_parser(__doc__)
    parser.add_argument("parts", nargs="*", help="of names, which choose the cases")
    parts = parser.parse_args(arguments).parts
    command_line.exit_without_gpu()
    gpu = Gpu()
    print(f"{gpu.name}; times are in µs\n")
    print("| case | kernels | copy | warpfuse | torch.compile | eager |\n|---|---|---|---|---|---|")
    for case in cases():
        if not parts or any(part in case.name for part in parts):
            print(measure(gpu, case))
            torch.cuda.empty_cache()


if __name__ == "__main__":
    main(sys.argv[1:])
