"""What tracing makes of keys, and how it refuses bad ones."""

import pickle
import re

import numpy as np
import pytest
import torch
import warpfuse as wf
from numpy.testing import assert_array_equal

X = np.arange(40.0).reshape(10, 4)
AT = np.array([2, 0])


@pytest.mark.parametrize(
    "ends",
    [
        lambda x, i, at: (i, i + 2),
        lambda x, i, at: (i - 1, 1 + i),
        lambda x, i, at: (2 * i, 2 * (i + 1)),
        lambda x, i, at: (i * len(at), (i + 1) * len(at)),
        lambda x, i, at: (i * at.shape[0], (i + 1) * at.shape[0]),
        lambda x, i, at: (8 - i, x.shape[0] - (i - -1)),
        lambda x, i, at: (-i - 3, -i - 1),
        lambda x, i, at: (at[0] + i, at[0] + i + at.shape[0]),
        lambda x, i, at: (i // 2, i // 2 + 3),
        lambda x, i, at: (i, i),
    ],
)
def test_a_slice_whose_ends_move_together_is_traced_once(ends):
    traces = []

    def program(x, i, at):
        traces.append(None)
        return x[slice(*ends(x, i, at))]

    function = wf.jit(program)
    for i in [1, 2, 3]:
        assert_array_equal(function(X, i, AT), X[slice(*ends(X, i, AT))])
    assert len(traces) == 1


def test_a_length_that_is_an_argument_is_fixed_and_the_start_is_not():
    traces = []
    function = wf.jit(lambda x, i, n: traces.append(None) or x[i * n : (i + 1) * n])
    for i, n in [(0, 2), (3, 2), (1, 3), (2, 3)]:
        assert_array_equal(function(X, i, n), X[i * n : (i + 1) * n])
    assert len(traces) == 2


def test_unrelated_ends_are_fixed_and_stop_at_the_edges():
    function = wf.jit(lambda x, a, b: x[a:b])
    for a, b in [(2, 5), (8, 100), (3, -1), (5, 2)]:
        assert_array_equal(function(X, a, b), X[a:b])


def test_a_long_history_behind_a_position_is_not_unfolded():
    def program(x, i):
        for _ in range(150):
            i = i * i + i - i * i
        return x[i : i + 2]

    assert_array_equal(wf.reference(program)(X, np.array(3)), X[3:5])


def test_a_slice_that_runs_backwards_does_not_wrap_in_its_starts_dtype():
    function, x = wf.jit(lambda x, i: x[i : i - 100 : -1]), np.arange(400)
    assert_array_equal(function(x, np.array(-100, np.int8)), x[-100:-200:-1])
    with pytest.raises(wf.OutOfRangeError):
        function(x, np.array(1, np.uint8))


def test_a_graph_takes_moving_slices_too():
    graph = wf.Graph()
    x, new = graph.input([None], wf.float64), graph.input([None], wf.float64)
    pos = graph.scalar(wf.int64)
    x[pos : pos + new.shape[0]] = new
    cache = np.zeros(5)
    graph.compile()(cache, np.ones(2), 2)
    assert cache.tolist() == [0, 0, 1, 1, 0]


def test_warm_calls_see_each_position_and_each_bad_one():
    @wf.jit
    def put(x, pos):
        x[pos] = pos

    x = torch.zeros(4)
    for pos in [1, 2, -1]:
        put(x, pos)
    with pytest.raises(IndexError, match="index 4 is out of range") as caught:
        put(x, 4)
    assert x.tolist() == [0, 1, 2, -1]
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, wf.OutOfRangeError) and isinstance(error, wf.Error)
    assert (str(error), error.code) == (str(caught.value), wf.ErrorCode.INDEX)


def put(target, key, value):
    target[key] = value
    return target


def through_a_view(x, at):
    y = x + 1
    y[0][1] = 5
    return y


def through_an_older_view(x, at):
    y = x + 1
    row = y[0]
    y[1] = 0
    row[1] = 5
    return y * 2


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x, at: x[at * 1.0], "dtype: index: .* is not an integer"),
        (lambda x, at: x[AT], "argument: index: got a numpy.ndarray that the function captured"),
        (lambda x, at: x[True], "argument: index: takes integers, .* got bool"),
        (lambda x, at: x[x > 0], "argument: index: .* the mask .* use where"),
        (lambda x, at: x[at[0] :], "argument: slice: its length would depend on the elements"),
        (lambda x, at: x[at[0] : at[1]], "argument: slice: its length would depend"),
        (lambda x, at: x[at[0] : 2 * at[0]], "argument: slice: its length would depend"),
        (lambda x, at: x[at : at + 1], "argument: slice: its length would depend"),
        (lambda x, at: x[at[0] : at[0] + 11], "shape: dynamic_slice: .* 11 elements does not fit"),
        (lambda x, at: x[at[0] : at[0] - 1], "shape: dynamic_slice: a length of -1 is negative"),
        (lambda x, at: x[at, wf.arange(3)], r"shape: .*\[2\] and \[3\] do not broadcast"),
        (lambda x, at: put(x, np.s_[::0], 1), "argument: slice: the step cannot be 0"),
        (lambda x, at: put(x, np.s_[at[0] : at[0] - 1 : 2], 1), "shape: .* negative"),
        (lambda x, at: put(x, 10, 1), "index: assign: index 10 is out of range"),
        (lambda x, at: put(x, 0, at), r"shape: .*\[2\] does not broadcast to \[4\]"),
        (lambda x, at: put(x, 0, "1"), "argument: update: an operand must be a value or a number"),
        (lambda x, at: put(x, x > 0, at), r"shape: x\[mask\] = value: .* too many axes"),
        (lambda x, at: put(x, at > 0, 1), "shape: .* the mask has size 2, .* has 10"),
        (lambda x, at: put(x, (at, x[0] > 0), 1), "argument: index: a mask cannot stand beside"),
        (lambda x, at: wf.assign(x, x > 0, 1, out_of_range="clamp"), "argument: assign: .* mask"),
        (lambda x, at: put(x[0], 1, 5), "argument: update: .* an input, the result of select"),
        (lambda x, at: put(x[at[0]], 1, 5), "argument: update: .* a view of an input"),
        (lambda x, at: put(put(x, 0, 1).T[1:], 1, 5), "argument: update: .* a view of an input"),
        (through_a_view, "argument: .* is used after an assignment to a view of it"),
        (through_an_older_view, "argument: .* is used after an assignment to a view of it"),
        (lambda x, at: wf.take(x, at), "shape: take: needs axis="),
        (lambda x, at: wf.take(x, at > 0, axis=0), "dtype: take: .* not bool"),
        (lambda x, at: wf.take(at, at, out_of_range="wrap"), "argument: take: out_of_range must"),
        (lambda x, at: wf.take_along_axis(x, at), "shape: take_along_axis: .* differ in rank"),
        (lambda x, at: wf.index_select(x, 0, at[None]), "shape: index_select: .* use take"),
        (lambda x, at: wf.dynamic_slice(x, at, 1), "shape: dynamic_slice: .* one number"),
        (lambda x, at: wf.update_slice(x, x[0], 0), "shape: update_slice: .* differ in rank"),
        (lambda x, at: wf.scatter(x, at, x), r"shape: scatter: .*\[10, 4\] does not broadcast"),
        (lambda x, at: wf.cumulative_sum(x), "shape: cumulative_sum: needs axis="),
        (lambda x, at: wf.uniform(3, seed=0.5), "dtype: uniform: the seed must be an integer"),
        (lambda x, at: wf.normal(3, seed=at), "shape: normal: the seed must be one number"),
        (lambda x, at: wf.dropout(x, 1.5, seed=0), "argument: dropout: .* from 0 to 1, not 1.5"),
    ],
)
def test_a_bad_index_or_target_says_why(function, expected):
    x = X.copy()
    with pytest.raises(wf.Error) as caught:
        wf.jit(function)(x, AT)
    assert re.match(expected, f"{caught.value.code}: {caught.value}")
    assert_array_equal(x, X)
