"""Huge pages for the large host arrays that we allocate, which NumPy asks for and PyTorch does not.

To fault an output in 4 KB at a time takes several times as long as the kernel that fills it.
"""

import ctypes
import mmap

HUGE_PAGE_BYTES = 2 << 20

_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def holds_a_huge_page(size: int) -> bool:
    """Wherever it starts."""
    return size >= 2 * HUGE_PAGE_BYTES


def ask_for_huge_pages(address: int, size: int) -> None:
    """For those that lie wholly inside. A system that has none ignores it."""
    skipped = -address % HUGE_PAGE_BYTES
    whole = (size - skipped) // HUGE_PAGE_BYTES * HUGE_PAGE_BYTES
    _madvise(address + skipped, whole, mmap.MADV_HUGEPAGE)
