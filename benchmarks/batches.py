"""Times four programs against torch.compile on batches of 1, 16 and 512 rows.

Times are the device's, in CUDA graph replays; host.py has the host's share of a call. Each
contender goes round at most 64 sets of inputs, so small batches come from the L2 cache, as they do
in decoding. A case's figures are added to batches.jsonl as it ends.

examples:
  batches.py
  batches.py rms_norm --rows 1 --widths 8192 --schedule threads=512
"""

import statistics
import sys
from collections.abc import Iterator, Sequence

import sweep
import table
from cases import Case
from contest import WARPFUSE
from figures import Figures

ROWS = (1, 16, 512)
WIDTHS = (768, 4096, 32768)


def summary(figures: Figures, cases: Sequence[Case]) -> Iterator[str]:
    ours, theirs = figures.of(WARPFUSE), figures.of("compile")
    ratios = {c: ours[c].seconds / theirs[c].seconds for c in cases if c in ours and c in theirs}
    if not ratios:
        return
    yield ""
    yield table.line("", ["warpfuse", "compile", "ratio"])
    for case, ratio in ratios.items():
        times = [f"{each[case].seconds * 1e6:.2f} us" for each in (ours, theirs)]
        yield table.line(case.name, [*times, f"{ratio:.2f}"], "slower" if ratio > 1 else "")
    mean = statistics.geometric_mean(ratios.values())
    yield table.line(f"geometric mean of {len(ratios)}", ["", "", f"{mean:.2f}"])


def main(arguments: Sequence[str]) -> int:
    parser = sweep.make_parser(__doc__)
    parser.set_defaults(dtypes=["bf16"], widths=WIDTHS, peers=["compile"])
    parser.add_argument("--rows", nargs="+", type=sweep.positive, default=ROWS)
    options = parser.parse_args(arguments)
    cases = [
        Case(program, dtype, rows, width)
        for program in options.programs
        for dtype in options.dtypes
        for width in options.widths
        for rows in options.rows
    ]
    saved = options.out / "batches.jsonl"
    failed = sweep.run(cases, options, saved)
    for line in summary(sweep.read_or_exit([saved]), cases):
        print(line)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
