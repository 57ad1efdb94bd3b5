"""Shows a search's progress on stderr. The extension module calls this."""

import contextlib
import shutil
import sys

PREFIX = "warpfuse: tuning "
CLEAR_LINE = "\r\x1b[K"


def show(message: str, first: bool, last: bool) -> None:
    """A terminal gets one line that keeps changing, and a log gets the first and the last."""
    stream = sys.stderr
    if stream is None:
        return
    # A stream that is closed or broken is no reason to fail the call.
    with contextlib.suppress(OSError, ValueError):
        if stream.isatty():
            line = f"{PREFIX}{message}\n" if last else _fit(PREFIX + message)
            stream.write(CLEAR_LINE + line)
        elif first or last:
            stream.write(f"{PREFIX}{message}\n")
        stream.flush()


def _fit(line: str) -> str:
    """A line that wraps cannot be written over. Its end is what changes, so its middle goes."""
    room = max(shutil.get_terminal_size().columns - 1, 20)
    if len(line) <= room:
        return line
    head = room // 3
    return f"{line[:head]}...{line[head + 3 - room :]}"
