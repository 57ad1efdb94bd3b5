"""Tells what stayed with PyTorch, and why."""

import dataclasses
from collections import Counter
from typing import Self


@dataclasses.dataclass(frozen=True, eq=False)
class Summary:
    """What became of one graph."""

    programs: int
    fallbacks: list[tuple[str, str]]  # an op and a reason


@dataclasses.dataclass(frozen=True)
class Fallback:
    """An op that PyTorch runs, such as "aten.mm.default", at `count` places in the graphs."""

    op: str
    reason: str
    count: int


class Report:
    """Covers the compiled graphs that run, on any thread, while it is open as a context manager.
    Each graph counts once, however often it runs. Print it to read it."""

    def __init__(self) -> None:
        self._graphs: dict[Summary, None] = {}

    def __enter__(self) -> Self:
        _open.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _open.remove(self)

    @property
    def programs(self) -> int:
        """How many warpfuse programs the graphs call. Each is one kernel or more."""
        return sum(graph.programs for graph in list(self._graphs))

    @property
    def fallbacks(self) -> tuple[Fallback, ...]:
        """What stayed with PyTorch, the most frequent first."""
        counts = Counter(each for graph in list(self._graphs) for each in graph.fallbacks)
        return tuple(Fallback(*each, count) for each, count in counts.most_common())

    def __str__(self) -> str:
        fallbacks = self.fallbacks
        width = max((len(each.op) for each in fallbacks), default=0)
        heading = (
            f"graphs: {len(self._graphs)}, warpfuse programs: {self.programs}, "
            f"ops left to PyTorch: {sum(each.count for each in fallbacks)}"
        )
        rows = (f"{each.count:5}  {each.op:{width}}  {each.reason}" for each in fallbacks)
        return "\n".join([heading, *rows])


# Not local to a thread, since autograd runs a GPU's backward graphs on threads of its own.
_open: list[Report] = []


def note_run(graph: Summary) -> None:
    for report in _open:
        report._graphs[graph] = None
