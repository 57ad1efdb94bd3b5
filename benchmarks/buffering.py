"""Times each kind of circular buffering on norms, forward and backward, of width 1K to 32K.

The table is Markdown. A cell is a time over that of a copy, or "-" if the schedule is refused.

examples:
  buffering.py
  buffering.py rms_norm_backward --widths 8192 --schedule load=cp_async,stages=3
"""

import dataclasses
import sys
from collections.abc import Iterator, Sequence

import command_line
from contest import WARPFUSE, Result, measure
from timing import Gpu
from workloads import WORKLOADS, Workload

PROGRAMS = ("rms_norm", "layer_norm", "rms_norm_backward", "layer_norm_backward")
WIDTHS = (1024, 2048, 4096, 8192, 16384, 32768)
ELEMENTS = 2**27
VARIANTS = {
    "plain": "buffering=none",
    "pipelined": "buffering=pipelined,tail=predicated",
    "with an epilogue": "buffering=pipelined,tail=epilogue",
    "specialized": "buffering=warp_specialized,cache_in_registers=false",
    "with the cache": "buffering=warp_specialized,cache_in_registers=true",
}


def workloads(programs: Sequence[str], widths: Sequence[int]) -> Iterator[Workload]:
    for program in programs:
        model = next(w for w in WORKLOADS if w.program.__name__ == program)
        for width in widths:
            shape = (ELEMENTS // width, width)
            yield dataclasses.replace(model, name=f"{program} {width}", shape=shape)


def line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def cell(result: Result, name: str) -> str:
    entry = result.entries[name]
    if entry.failure:
        return f"FAILED: {entry.failure}"
    return "-" if entry.refusal else f"{result.times_copy(name):.2f}"


def main(arguments: Sequence[str]) -> int:
    parser = command_line.make_parser(__doc__)
    parser.add_argument("programs", nargs="*", default=PROGRAMS, help="any with rows and columns")
    parser.add_argument("--widths", nargs="+", type=int, default=WIDTHS)
    parser.add_argument("--schedule", action="append", default=[], help="time these pins too")
    options = parser.parse_args(arguments)
    known = {w.program.__name__: None for w in WORKLOADS if len(w.shape) == 2}
    for program in options.programs:
        if program not in known:
            parser.error(f"{program!r} is not one of {', '.join(known)}")
    command_line.exit_without_gpu()
    variants = VARIANTS | {pins: pins for pins in options.schedule}

    gpu, failed = Gpu(), False
    print(f"{gpu.name}\n\n{line(['program and width', *variants, 'default'])}")
    print("|---" * (len(variants) + 2) + "|")
    for workload in workloads(options.programs, options.widths):
        result = measure(gpu, workload, (), list(variants.values()))
        cells = [cell(result, name) for name in [*variants.values(), WARPFUSE]]
        print(line([workload.name, *cells]), flush=True)
        failed = failed or result.failed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
