"""A function keeps its traces, so it makes few, or warns."""

import inspect
import math

import numpy as np
import pytest
import warpfuse as wf
from warpfuse._retracing import MANY_TRACES

pytestmark = pytest.mark.filterwarnings("error")

X = np.ones(2 * MANY_TRACES, np.float32)


def test_a_branch_on_a_number_is_traced_once_for_each_outcome():
    traces = []

    @wf.jit(device="sim")
    def decay(x, rate):
        traces.append(rate)
        return x * rate if rate and x.shape[0] else -x

    for size, rate in enumerate([2.0, 0.0, 3.0, -0.0, math.nan, -4.0], 1):
        np.testing.assert_array_equal(decay(X[:size], rate), X[:size] * (rate or -1))
    assert len(traces) == 2


def test_the_warning_comes_once_and_names_the_line_whose_number_changes():
    def scaled(x, power):
        steady = float(power)
        return x * steady / math.sqrt(len(x))

    function, line = wf.jit(scaled), inspect.getsourcelines(scaled)[1] + 2
    with pytest.warns(RuntimeWarning, match="scaled has been traced") as caught:
        for size in range(1, len(X)):
            function.to_text(X[:size], 2.0)
    (warning,) = caught
    assert f"changes, at {__file__}:{line};" in str(warning.message)


def test_it_blames_the_constants_if_no_number_changes():
    function = wf.jit(lambda x, label: -x)
    with pytest.warns(RuntimeWarning, match="its constants"):
        for step in range(MANY_TRACES):
            function.to_text(X, f"step {step}")


def test_the_reference_keeps_no_trace_and_so_never_warns():
    function = wf.reference(lambda x: x * len(x))
    assert [function(X[:size])[0] for size in range(1, len(X))] == [*range(1, len(X))]
