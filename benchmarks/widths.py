"""Looks for cliffs: times four programs against the copy, at widths from 8 to 262144.

Each matrix has 256 MB, and each result is checked against eager PyTorch before it is timed. A
case's figures are added to widths.jsonl as it ends, so a run that is killed loses none. The summary
and widths.svg show the latest of all that the file holds, so the peers need be timed only once.

examples:
  widths.py
  widths.py --peers library compile --every 4 --seconds 500 --resume
  widths.py softmax --dtypes bf16 --between 16384 65536 --schedule resident=reread
  widths.py --plot ours/widths.jsonl peers/widths.jsonl
"""

import argparse
import statistics
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import sweep
import table
from cases import DTYPES, PROGRAMS, Case
from contest import WARPFUSE
from figures import Figures

MATRIX_BYTES = 256 << 20

POWERS = [8 << i for i in range(16)]
BETWEEN_POWERS = [12 << i for i in range(15)]
ODD = [9, 17, 33, 63, 127, 197, 255, 513, 1023, 2049, 4095, 8193, 16383, 32769, 50257, 131071]
OTHERS = [20, 40, 80, 100, 160, 320, 640, 1000, 1280, 2560, 5120, 7168, 11008, 14336, 28672]
VOCABULARIES = [32000, 128256, 151936, 200019]
WIDTHS = sorted(POWERS + BETWEEN_POWERS + ODD + OTHERS + VOCABULARIES)
# Drawn at random, evenly in their logarithms: in turn odd, and multiples of 8, 2 and 64.
DRAWN = [
    13, 15, 18, 22, 27, 34, 39, 47, 56, 79, 85, 108, 140, 161, 196, 239, 271, 304, 352, 523, 568,
    636, 704, 819, 1056, 1128, 1605, 1920, 2222, 2304, 2587, 3408, 3886, 4755, 5336, 6232, 7808,
    9149, 9672, 12450, 12672, 15987, 18304, 20276, 24448, 27051, 32944, 36092, 43136, 51805, 59688,
    69746, 79616, 88257, 95424, 110514, 133568, 159295, 181664, 202408, 253376,
]  # fmt: skip


def goal(case: Case) -> float:
    """The most that it should take, in times the copy."""
    return 1.9 if case.program == "layer_norm_backward" and case.width > 32768 else 1.3


def select(options: argparse.Namespace) -> list[Case]:
    least, most = options.between or (1, MATRIX_BYTES)
    wanted = sorted({*options.widths, *DRAWN}) if options.drawn else options.widths
    widths = [w for w in wanted if least <= w <= most and (w % 2 or not options.odd)]
    return [
        Case(program, dtype, max(MATRIX_BYTES // (width * DTYPES[dtype].itemsize), 1), width)
        for program in options.programs
        for dtype in options.dtypes
        for width in widths[:: options.every]
    ]


def summary(figures: Figures) -> Iterator[str]:
    yield table.line("x copy", ["widths", "mean", "worst"], "widths above the goal")
    ours = figures.of(WARPFUSE)
    for program in PROGRAMS:
        for dtype in DTYPES:
            cases = [c for c in figures.cases if (c.program, c.dtype) == (program, dtype)]
            cases.sort(key=lambda case: case.width)
            if not cases:
                continue
            ratios = {case: ours[case].times_copy for case in cases if case in ours}
            cells = [str(len(cases)), "-", "-"]
            if ratios:
                mean, worst = statistics.geometric_mean(ratios.values()), max(ratios.values())
                cells[1:] = f"{mean:.2f}", f"{worst:.2f}"
            above = [f"{c.width} ({ratio:.2f})" for c, ratio in ratios.items() if ratio > goal(c)]
            above += [f"{case.width} (FAILED)" for case in cases if case not in ratios]
            yield table.line(f"{program} {dtype}", cells, ", ".join(above) or "none")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = sweep.make_parser(__doc__)
    parser.set_defaults(dtypes=list(DTYPES), widths=WIDTHS, peers=[])
    add = parser.add_argument
    add("--between", nargs=2, type=sweep.positive, metavar=("LEAST", "MOST"), help="these widths")
    add("--drawn", action="store_true", help=f"also {len(DRAWN)} widths that were drawn at random")
    add("--odd", action="store_true", help="only the odd widths")
    add("--every", type=sweep.positive, default=1, metavar="N", help="only every Nth width")
    add("--plot", nargs="+", type=Path, metavar="FILE", help="time nothing, and draw these figures")
    options = parser.parse_args(arguments)
    options.cases = select(options)
    if not options.cases:
        parser.error("--between and --odd leave none of the widths")
    return options


def main(arguments: Sequence[str]) -> int:
    options = parse(arguments)
    saved, drawing = options.out / "widths.jsonl", options.out / "widths.svg"
    failed = not options.plot and sweep.run(options.cases, options, saved)
    figures = sweep.read_or_exit(options.plot or [saved])
    if not figures.cases:
        sys.exit("There are no figures to draw.")
    print("", *summary(figures), sep="\n", flush=True)

    import width_plot  # after the figures are safe, since nothing else needs Matplotlib

    options.out.mkdir(parents=True, exist_ok=True)
    width_plot.draw(figures, drawing)
    print(f"\nThe plot is {drawing}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
