"""The text and JSON forms of the results."""

import dataclasses
import json
import statistics
from collections.abc import Iterator, Sequence

from contest import COPY, WARPFUSE, Entry, Result

NAME_WIDTH = 40


def line(name: str, cells: Sequence[str], note: str = "") -> str:
    return f"{name:<{NAME_WIDTH}}{''.join(f'{cell:>9}' for cell in cells)}  {note}".rstrip()


def header(peers: Sequence[str]) -> str:
    above = ["copy", "copy", "warpfuse", "warpfuse", "", "", *peers]
    below = ["us", "TB/s", "us", "x copy", "kernels", "regs", *["x copy"] * len(peers)]
    return f"{line('', above)}\n{line('workload', below, 'schedule')}"


def _ratio(result: Result, name: str) -> str:
    entry = result.entries.get(name)
    if entry is None:
        return "-"
    if entry.seconds is None:
        return "refused" if entry.refusal else "FAILED"
    return f"{result.times_copy(name):.2f}"


def _warpfuse_cells(result: Result, name: str) -> list[str]:
    entry = result.entries[name]
    return [
        f"{entry.seconds * 1e6:.1f}" if entry.seconds else "-",
        _ratio(result, name),
        str(len(entry.kernels) or "-"),
        str(max((kernel.registers for kernel in entry.kernels), default="-")),
    ]


def _schedules(entry: Entry) -> str:
    return entry.refusal or "; ".join(
        kernel.schedule + (f" (spills {kernel.spill_bytes} bytes)" if kernel.spill_bytes else "")
        for kernel in entry.kernels
    )


def rows(result: Result, peers: Sequence[str], schedules: Sequence[str]) -> Iterator[str]:
    if result.failure:
        yield line(result.workload, [], f"FAILED: {result.failure}")
        return
    copy = result.entries[COPY].seconds
    cells = [f"{copy * 1e6:.1f}", f"{result.bytes / copy / 1e12:.2f}"]
    cells += _warpfuse_cells(result, WARPFUSE) + [_ratio(result, peer) for peer in peers]
    yield line(result.workload, cells, _schedules(result.entries[WARPFUSE]))
    for pins in schedules:
        cells = ["", "", *_warpfuse_cells(result, pins), *[""] * len(peers)]
        yield line(f"  {pins}", cells, _schedules(result.entries[pins]))
    for name, entry in result.entries.items():
        if entry.failure:
            yield f"  {name} FAILED: {entry.failure}"


def summary(results: Sequence[Result], peers: Sequence[str]) -> str:
    """Geometric means, each for a contender that ran every workload that warpfuse ran."""
    timed = [result for result in results if result.times_copy(WARPFUSE)]

    def mean(name: str) -> str:
        ratios = [result.times_copy(name) for result in timed]
        return f"{statistics.geometric_mean(ratios):.2f}" if ratios and all(ratios) else "-"

    cells = ["", "", "", mean(WARPFUSE), "", "", *map(mean, peers)]
    return line(f"geometric mean of {len(timed)}", cells)


def to_json(result: Result, device: str) -> str:
    record = {"device": device, **dataclasses.asdict(result)}
    for name, entry in record["entries"].items():
        entry["times_copy"] = result.times_copy(name)
    return json.dumps(record)
