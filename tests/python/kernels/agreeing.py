"""Holds both `wf.reference` and a device to an answer from elsewhere."""

import contextlib

import numpy as np
import pytest
import warpfuse as wf

from numerics import assert_same


def _copies(arguments):
    return [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]


def expect(runner, program, arguments, want, compare=assert_same):
    """Returns the jit function, which holds its plan."""
    compare(wf.reference(program)(*_copies(arguments)), want, label="reference")
    function = runner.jit(program)
    compare(function(*arguments), want, label=runner.name)
    return function


def as_in_numpy(runner, program, *arguments):
    """For a program of operators and subscripts, which may change its arguments."""

    def outcome(function, given):
        result = function(*given)
        return [np.asarray(x) for x in (*given, *([] if result is None else [result]))]

    function = runner.jit(program)
    want = outcome(program, _copies(arguments))
    referred = outcome(wf.reference(program), _copies(arguments))
    for label, got in [("reference", referred), (runner.name, outcome(function, arguments))]:
        for ours, theirs in zip(got, want, strict=True):
            assert_same(ours, theirs, label)
    return function


@contextlib.contextmanager
def out_of_range(runner, message):
    """A GPU's kernels report once they have run."""
    with pytest.raises(wf.OutOfRangeError, match=message):
        yield
        wf.Device(runner.name).synchronize()


def expect_out_of_range(runner, program, arguments, message):
    with pytest.raises(wf.OutOfRangeError):
        wf.reference(program)(*_copies(arguments))
    with out_of_range(runner, message):
        runner.run(program, *arguments)
