"""The threads of the "cpu" device."""

import numbers

from . import _capi
from ._errors import Error


def cpu_threads() -> int:
    """The most threads that one call on "cpu" uses, its own among them."""
    return _capi.wf_cpu_threads()


def set_cpu_threads(count: int) -> None:
    """Sets the most threads that one call on "cpu" uses, for the whole process. Results do not
    depend on it. 0 restores the default, which is the environment variable WARPFUSE_CPU_THREADS, or
    else the processors that the process may use."""
    if not isinstance(count, numbers.Integral) or int(count).bit_length() > 31:
        raise Error(
            f"set_cpu_threads: give a count of threads, or 0 for the default, and not {count!r}"
        )
    _capi.wf_cpu_set_threads(int(count))
