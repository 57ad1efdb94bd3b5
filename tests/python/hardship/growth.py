"""A process that meets ever more shapes, and counts the memory that it has in use."""

import ctypes
import sys

import numpy as np
import warpfuse as wf

WARM_UP_SHAPES = 6500  # more than any cache holds, and enough for their tables to settle
LATER_SHAPES = 2000


class HeapCounts(ctypes.Structure):
    """glibc's mallinfo, as far as the bytes in use."""

    _fields_ = [
        ("others", ctypes.c_int * 4),
        ("mapped", ctypes.c_int),
        ("unused", ctypes.c_int * 2),
        ("allocated", ctypes.c_int),
        ("rest", ctypes.c_int * 2),
    ]


def in_use():
    """The C heap's bytes, and Python's objects."""
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = HeapCounts
    counts = mallinfo()
    return np.array([counts.allocated + counts.mapped, sys.getallocatedblocks()])


def meet_new_shapes():
    double, x = wf.jit(lambda x: x + x), np.ones(2 * (WARM_UP_SHAPES + LATER_SHAPES), np.float32)
    sizes = range(len(x) // 2, len(x))

    def meet(some):
        for size in some:
            assert (double(x[:size]) == 2).all()
        return in_use()

    warm = meet(sizes[:WARM_UP_SHAPES])
    compiles = wf.stats().compiles
    bytes_each, objects_each = (meet(sizes[WARM_UP_SHAPES:]) - warm) / LATER_SHAPES
    assert (wf.stats().plans, wf.stats().compiles) == (len(sizes), compiles)
    assert bytes_each < 16 and objects_each < 0.25, (bytes_each, objects_each)
