"""A lock that survives `fork`."""

import os
import threading


class ProcessLock:
    """A child has one of its own, since a thread that it lacks may hold its parent's."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}

    def here(self) -> threading.Lock:
        return self._locks.setdefault(os.getpid(), threading.Lock())
