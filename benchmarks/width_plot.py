"""Bandwidth against width, with a panel for each program and dtype."""

import itertools
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator

from cases import DTYPES, PROGRAMS
from contest import COPY, WARPFUSE
from figures import Figures

# Labels and colours, from back to front. The colours are told apart with any colour blindness.
STYLES = {
    COPY: ("copy", "#888888"),
    "eager": ("eager PyTorch", "#cc79a7"),
    "library": ("PyTorch's kernel", "#009e73"),
    "compile": ("torch.compile", "#e69f00"),
    WARPFUSE: ("warpfuse", "#0072b2"),
}
PINNED_COLOURS = ("#d55e00", "#56b4e9", "#000000")


def styles_for(figures: Figures) -> dict[str, tuple[str, str]]:
    names = {name for entries in figures.cases.values() for name in entries if entries[name]}
    pinned = zip(sorted(names - STYLES.keys()), itertools.cycle(PINNED_COLOURS))
    known = {name: style for name, style in STYLES.items() if name in names}
    return known | {name: (name, colour) for name, colour in pinned}


def draw_line(panel: Axes, points: dict[int, float], name: str, colour: str) -> None:
    """Odd widths stand apart, or every line would be a saw."""
    even = {width: speed for width, speed in points.items() if width % 2 == 0 or name == COPY}
    odd = {width: speed for width, speed in points.items() if width not in even}
    line = "--" if name == COPY else ".-"
    weight = 1.8 if name == WARPFUSE else 1.0
    panel.plot(list(even), list(even.values()), line, color=colour, lw=weight, ms=4)
    panel.plot(list(odd), list(odd.values()), "o", color=colour, mfc="none", ms=4)


def width_label(width: float, _: object) -> str:
    return f"{width / 1024:g}K" if width >= 1024 else f"{width:g}"


def draw(figures: Figures, path: Path) -> None:
    programs = [p for p in PROGRAMS if any(case.program == p for case in figures.cases)]
    dtypes = [d for d in DTYPES if any(case.dtype == d for case in figures.cases)]
    styles = styles_for(figures)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context(
        {"svg.fonttype": "none", "svg.hashsalt": "warpfuse", "font.size": 9}
    ):
        page = Figure(figsize=(10, 1 + 2.2 * len(programs)), layout="constrained")
        panels = page.subplots(len(programs), len(dtypes), sharex=True, sharey=True, squeeze=False)
        for panel, kind in zip(panels.flat, itertools.product(programs, dtypes), strict=True):
            for name, (_, colour) in styles.items():
                points = sorted(
                    (case.width, figure.bytes_per_second / 1e12)
                    for case, figure in figures.of(name).items()
                    if (case.program, case.dtype) == kind
                )
                draw_line(panel, dict(points), name, colour)
            panel.set_title(", ".join(kind), loc="left")
            panel.set_xscale("log", base=2)
            panel.xaxis.set_major_locator(LogLocator(base=2, numticks=9))
            panel.xaxis.set_major_formatter(FuncFormatter(width_label))
            panel.set(xlabel="width", ylabel="TB/s")
            panel.label_outer()
            panel.grid(color="#e8e8e8")
            panel.spines[["top", "right"]].set_visible(False)
        panels[0, 0].set_ylim(0, panels[0, 0].get_ylim()[1] * 1.03)

        keys = [
            Line2D([], [], color=colour, ls="--" if name == COPY else "-", label=label)
            for name, (label, colour) in reversed(styles.items())
        ]
        keys.append(
            Line2D([], [], color="black", ls="", marker="o", mfc="none", ms=4, label="odd width")
        )
        page.legend(handles=keys, loc="outside lower center", ncols=6, frameon=False)
        page.suptitle(f"Bytes that must move, over the time taken, on {figures.device}")
        page.savefig(path, metadata={"Date": None})
