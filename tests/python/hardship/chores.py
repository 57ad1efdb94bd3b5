"""Small jobs with known answers, for processes that start quickly: they import no pytest."""

import contextlib
import os
import sys

import numpy as np
import warpfuse as wf


@contextlib.contextmanager
def fails(code, *words):
    try:
        yield
    except wf.Error as error:
        assert error.code == code, (error.code, str(error))
        assert all(word in str(error) for word in words), str(error)
    else:
        raise AssertionError(f"no error about {words}")


def in_bare_fork(work, status=0):
    """The child ends as any script does, and so releases the handles that it has inherited."""
    if not (child := os.fork()):
        work()
        sys.exit()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == status


def check(result, expected):
    """The fake driver runs no kernel, so on it only the shape can be right."""
    values = result.numpy()
    assert values.shape == expected.shape
    if not (result.device.name.startswith("cuda") and os.environ.get("DRIVER_IS_FAKE")):
        np.testing.assert_array_equal(values, expected)


def numbers(*shape):
    """Small whole numbers, whose sums and products are exact."""
    return (np.arange(np.prod(shape), dtype=np.float32) % 5 + 1).reshape(shape)


class Polynomial:
    """A job of one kernel, which differs with the constant."""

    def __init__(self, device, constant=1):
        self.function = wf.jit(lambda x: x * x + constant)
        self.x = wf.to_device(numbers(1000), device)
        self.expected = numbers(1000) ** 2 + constant

    def run(self):
        check(self.function(self.x), self.expected)


class LookUp:
    """A job whose kernel checks its indices, and so reports to the stream."""

    def __init__(self, device):
        self.function = wf.jit(lambda table, indices: wf.take(table, indices, axis=0))
        self.table = wf.to_device(numbers(8), device)
        self.indices = wf.to_device(np.array([7, 0, 3]), device)
        self.out = wf.Array((3,), wf.float32, device)

    def run(self):
        self.function(self.table, self.indices, out=self.out)
        check(self.out, numbers(8)[[7, 0, 3]])
