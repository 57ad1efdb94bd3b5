"""The corners of subscripts: each gives what plain NumPy does, or is refused."""

import functools
import pickle

import numpy as np
import pytest
import warpfuse as wf
from numpy.testing import assert_array_equal

X = np.arange(9.0).reshape(3, 3)
ROW = np.arange(8.0)

# These tests make many kernels, and the simulator compiles none.
jit = functools.partial(wf.jit, device="sim")


def outcome(function, arguments):
    given = [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]
    return [function(*given), *given]


def assert_as_in_numpy(program, *arguments, in_numpy=None):
    want = outcome(in_numpy or program, arguments)
    for ours, theirs in zip(outcome(jit(program), arguments), want, strict=True):
        assert_array_equal(ours, theirs, strict=True)


def put(target, key, value):
    target[key] = value
    return target


# Views and copies ---------------------------------------------------------------------------------


@pytest.mark.parametrize("use", [lambda b: b, lambda b: b + 1, lambda b: put(b, ..., 0)])
@pytest.mark.parametrize(
    "sibling",
    [lambda r, p: r[1:], lambda r, p: r.T[::-1], lambda r, p: r[p], lambda r, p: r[p : p - 1 : -1]],
)
def test_a_view_that_missed_an_assignment_to_another_is_refused(sibling, use):
    def program(x, p):
        r = x * 1
        a, b = r[:2][1:], sibling(r, p)
        a[0] = 99
        return use(b)

    with pytest.raises(wf.Error, match="another view of the same tensor"):
        jit(program)(X, 1)


def test_the_view_assigned_to_stays_usable_and_so_do_copies():
    def program(x, t):
        r = x * 1
        a, copy = r[:2], r[t]
        a[1] = 99
        a[0, 1:] += a[1][:2]
        return put(a[::-1], (0, 0), -1) + copy

    assert_as_in_numpy(program, X, np.array(1))


@pytest.mark.parametrize(
    "key", [lambda t: t, lambda t: (t, slice(1, None)), lambda t: (..., t, None)]
)
def test_an_array_of_no_axes_picks_a_copy(key):
    assert_as_in_numpy(lambda x, t: put(x[key(t)], 0, -1), X, np.array(1))


@pytest.mark.parametrize("at", [1, np.array(1)], ids=repr)
def test_take_makes_a_copy(at):
    def using(xp):
        return lambda x, at: put(xp.take(x, at, axis=0), 0, -1)

    assert_as_in_numpy(using(wf), X, at, in_numpy=using(np))


@pytest.mark.parametrize(
    ("index", "at"),
    [
        (lambda at: at, 1),
        (lambda at: at, np.int64(1)),
        (lambda at: at + 1, np.array(1)),
        (lambda at: at[0], np.array([1])),
    ],
)
def test_a_scalar_picks_a_view(index, at):
    def program(x, at):
        return put(x[index(at)], 0, -1)

    assert -1 in outcome(program, (X, at))[1]
    with pytest.raises(wf.Error, match="a view of an input"):
        jit(program)(X.copy(), at)


# Shapes -------------------------------------------------------------------------------------------


@pytest.mark.parametrize("shape", [(1,), (3, 1), (1, 3), (1, 1), (9, 1)], ids=str)
def test_a_mask_does_not_broadcast(shape):
    def program(x, mask):
        x[mask] = 0

    def compiled(x_shape, mask_shape):
        graph = wf.Graph()
        program(graph.input(x_shape, wf.float64), graph.input(mask_shape, bool))
        return graph.compile()

    x, mask, warm = X.copy(), np.ones(shape, bool), jit(program)
    warm(X.copy(), np.ones(X.shape[: mask.ndim], bool))
    for function in (program, warm, lambda *_: compiled(X.shape, shape)):
        with pytest.raises(IndexError, match=r"boolean index|of the mask has size"):
            function(x, mask)
    with pytest.raises(wf.Error, match="cannot become"):
        compiled([None] * 2, [None] * mask.ndim)(x, mask)
    assert_array_equal(x, X)


def test_a_mask_of_a_new_size_is_not_traced_again():
    traces = []
    function = jit(lambda x: traces.append(None) or put(x * 1, x > 2, 0))
    for x in (X, X[:2], X[:1, :1], X[:0]):
        assert_array_equal(function(x), put(x * 1, x > 2, 0))
    assert len(traces) == 1


@pytest.mark.parametrize("shape", [(1, 3), (1, 1, 3), (1, 1)], ids=str)
@pytest.mark.parametrize("key", [..., slice(None)], ids=str)
def test_a_whole_argument_takes_values_with_leading_axes_of_one(key, shape):
    assert_as_in_numpy(lambda x, y: put(x, key, y), X[0], np.full(shape, -1.0))


# Moving slices ------------------------------------------------------------------------------------


@pytest.mark.parametrize("passed", [int, np.array], ids=["number", "tensor"])
@pytest.mark.parametrize(
    ("start", "distance", "step"), [(5, 4, 2), (1, 9, 3), (7, 0, 2), (-6, -4, -2), (-2, -9, -3)]
)
def test_only_the_elements_of_a_moving_slice_need_fit(start, distance, step, passed):
    assert_as_in_numpy(lambda x, p: x[p : p + distance : step], ROW, passed(start))
    assert_as_in_numpy(lambda x, p: put(x, np.s_[p : p + distance : step], -1), ROW, passed(start))


@pytest.mark.parametrize("passed", [int, np.array], ids=["number", "tensor"])
@pytest.mark.parametrize(
    ("start", "step", "message"),
    [(1, -1, "from index 1 runs off"), (-7, -2, "from index -7 runs off"), (8, -1, "index 8 is")],
)
def test_a_slice_that_runs_off_backwards_names_its_start(start, step, message, passed):
    with pytest.raises(wf.OutOfRangeError, match=f"{message} .*an axis of size 8"):
        jit(lambda x, p: x[p : p - 3 : step])(ROW, passed(start))


@pytest.mark.parametrize("start", [5, np.array(5)], ids=repr)
def test_checking_it_takes_no_more_kernels_than_for_one_that_runs_forwards(start):
    forwards = jit(lambda x, p: x[p : p + 3]).explain(ROW, start)
    backwards = jit(lambda x, p: x[p : p - 3 : -1]).explain(ROW, start)
    assert (len(backwards.kernels), backwards.scratch_bytes) == (len(forwards.kernels), 0)


# IndexError ---------------------------------------------------------------------------------------


@pytest.mark.parametrize(
    ("program", "code"),
    [
        (lambda x: x[9], "shape"),
        (lambda x: x[:, -4], "shape"),
        (lambda x: x[x.shape[0]], "shape"),
        (lambda x: x[0, 0, 0], "shape"),
        (lambda x: x[..., ...], "argument"),
        (lambda x: x[0.5], "argument"),
        (lambda x: x[x], "dtype"),
        (lambda x: put(x * 1, 9, 0), "index"),
    ],
)
def test_what_is_an_index_error_in_numpy_is_one_here(program, code):
    for function in (program, wf.reference(program), jit(program)):
        with pytest.raises(IndexError) as caught:
            function(X)
    error = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(error, wf.Error) and isinstance(error, IndexError)
    assert error.code == code


@pytest.mark.parametrize("wrap", [jit, wf.reference])
@pytest.mark.parametrize("program", [lambda x, p: x[9], lambda x, p: x[p : p + 9]])
def test_what_sizes_alone_put_outside_is_out_of_range(wrap, program):
    with pytest.raises(wf.OutOfRangeError) as caught:
        wrap(program)(ROW, 0)
    assert caught.value.code == "shape"
