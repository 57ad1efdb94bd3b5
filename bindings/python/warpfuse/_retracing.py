"""Warns of a function that is traced over and over. It keeps every trace, since a CUDA graph may
have captured its kernels, so its memory grows, and each may cost a compile."""

import inspect
import warnings
from typing import TypeAlias

# More than the dtypes, ranks and flags that a function is likely to see.
MANY_TRACES = 64

# The numbers that a trace fixed, by the "file:line" that asked for them.
Fixes: TypeAlias = dict[str, list[float]]


def calling_line() -> str:
    """The innermost outside warpfuse's own modules."""
    frame = inspect.currentframe()
    while frame and str(frame.f_globals.get("__name__")).startswith("warpfuse._"):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "an unknown line"


class TraceCounter:
    def __init__(self, name: str) -> None:
        self._name = name
        self._count = 0
        self._last: Fixes = {}

    def note(self, fixes: Fixes) -> None:
        last, self._last = self._last, fixes
        self._count += 1
        if self._count != MANY_TRACES:
            return
        lines = [line for line, numbers in fixes.items() if numbers != last.get(line)]
        cause = (
            f"it needs the value of a size or a number that changes, at {', '.join(lines)}; to "
            "keep that symbolic, use x.shape[0] for len(x), and warpfuse's functions for math's"
            if lines
            else "its constants, or the dtypes, ranks or nesting of its arguments, keep changing"
        )
        warnings.warn(
            f"{self._name} has been traced {MANY_TRACES} times, and keeps each trace: {cause}",
            RuntimeWarning,
            stacklevel=1,
        )
