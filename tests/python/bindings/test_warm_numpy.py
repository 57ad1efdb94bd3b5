"""Warm calls on NumPy's arrays run no Python, and do what the first call would have done."""

import pickle
import sys
import tracemalloc
import weakref

import ml_dtypes
import numpy as np
import pytest
import torch
import warpfuse as wf
from numpy.testing import assert_array_equal

from python_calls import python_calls_in

X = np.arange(12, dtype=np.float32).reshape(3, 4)
DTYPES = [each.numpy for each in vars(wf).values() if isinstance(each, wf.DType)]


def double(x):
    return x + x


def bump(x, by):
    x[...] = x + by


def warmed(function, *args, device=None):
    f = wf.jit(function, device=device)
    f(*args)
    assert python_calls_in(f, *args) == []
    return f


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


@pytest.mark.parametrize("kind", [tuple, list])
def test_a_function_runs_no_python(kind):
    f = wf.jit(lambda x, s, mode, *, shift: kind([x * s, x + shift]))
    assert python_calls_in(f, X, 2.0, "mode", shift=X[0])
    assert python_calls_in(f, X + 1, 3.0, "mode", shift=X[1]) == []
    result = f(X + 1, 3.0, "mode", shift=X[1])
    assert type(result) is kind
    assert_array_equal(result, np.stack([(X + 1) * 3, X + 1 + X[1]]), strict=True)


def test_a_program_runs_no_python():
    graph = wf.Graph()
    graph.output(double(graph.input((None, None), wf.float32)))
    program = graph.compile()
    first = program(X)
    assert python_calls_in(program, X) == []
    second = program(X + 1)
    assert second.flags.owndata and second.flags.writeable and second.flags.c_contiguous
    assert_array_equal([first, second], [2 * X, 2 * X + 2])


def test_dtypes_of_one_size_are_told_apart():
    f, arrays = wf.jit(lambda x: (x, x.astype(wf.float32)), device="sim"), []
    for dtype in DTYPES:
        arrays.append(X[:2].astype(dtype))
        f(arrays[-1])
    for x in arrays:
        assert python_calls_in(f, x) == []
        same, widened = f(x)
        assert (same.dtype, same.tobytes()) == (x.dtype, x.tobytes())
        assert_array_equal(widened, x.astype(np.float32))


@pytest.mark.parametrize(
    ("ours", "other"),
    [
        (ml_dtypes.bfloat16, "V2"),
        (ml_dtypes.bfloat16, np.dtype(ml_dtypes.bfloat16).newbyteorder()),
        (ml_dtypes.float8_e4m3fn, "V1"),
        (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz),
        (ml_dtypes.float8_e5m2, ml_dtypes.float8_e5m2fnuz),
        ("i1", ml_dtypes.int4),
        ("f4", np.dtype("f4").newbyteorder()),
        ("f4", [("field", "f4")]),
        ("i8", "M8[s]"),
        ("i8", object),
        ("u1", "V0"),
    ],
    ids=str,
)
def test_a_dtype_that_only_looks_like_one_of_ours_is_refused(ours, other):
    f = warmed(lambda x: x, np.zeros(4, ours), device="sim")
    with pytest.raises(wf.Error) as caught:
        f(np.zeros(4, other))
    assert caught.value.code == "dtype"


def test_an_equal_dtype_is_as_warm_as_the_same_one():
    assert python_calls_in(warmed(double, X), pickle.loads(pickle.dumps(X))) == []


def test_new_strides_and_offsets_are_read():
    f, base = warmed(double, X, device="sim"), np.arange(60, dtype=np.float32)
    for x in [X[::-1, ::-1], np.asfortranarray(X), base[1:37].reshape(3, 12)[:, ::3]]:
        assert python_calls_in(f, x) == []
        assert_array_equal(f(x), x + x, strict=True)


@pytest.mark.parametrize(
    "x",
    [X[1, 2, ...], X[:0], X[:, :0], np.broadcast_to(X[1], (3, 4)), np.ones(1, "f4,u1")["f0"]],
    ids=["no axes", "no rows", "no columns", "broadcast", "an odd stride that is never taken"],
)
def test_corners_are_warm_too(x):
    result = warmed(double, x, device="sim")(x)
    assert type(result) is np.ndarray
    assert_array_equal(result, np.asarray(x + x), strict=True)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.ones((3, 4), "f4,u1")["f0"], r"strides of \[20, 5\] bytes"),
        (np.ones(49, "u1")[1:].view("f4").reshape(3, 4), "must be aligned to 4 bytes"),
        (np.ma.masked_less(X, 1), "would lose its mask"),
        (np.ones((1,) * 30, "f4"), "30"),
    ],
    ids=["strides", "address", "mask", "rank"],
)
def test_what_a_first_call_refuses_a_warm_one_does(bad, message):
    f = warmed(double, X)
    with pytest.raises(wf.Error, match=message):
        f(bad)
    assert_array_equal(f(X), X + X)


def test_a_subclass_goes_through_python():
    f, x = warmed(double, X), X.view(np.recarray)
    assert python_calls_in(f, x) and python_calls_in(f, x)
    assert_array_equal(f(x), X + X)


def test_only_a_writable_array_is_updated():
    x, by = X.copy(), read_only(X)
    f = warmed(bump, x, by)
    assert_array_equal(x, 3 * X)
    x.flags.writeable = False
    for _ in range(2):
        with pytest.raises(wf.Error, match=r"input 0 is updated in place.*read-only"):
            f(x, by)
    assert_array_equal(x, 3 * X)


def test_an_update_may_not_overlap_another_argument():
    x = X.copy()
    with pytest.raises(wf.Error, match="overlap"):
        warmed(bump, X.copy(), X)(x, x[::-1])
    assert_array_equal(x, X)


def test_the_first_array_decides_the_kind_of_a_warm_calls_results():
    f, tensor = wf.jit(wf.add), torch.from_numpy(X)
    pairs = [(a, b) for a in (X, tensor) for b in (X, tensor)]
    for a, b in pairs:
        f(a, b)
    for a, b in pairs:
        assert python_calls_in(f, a, b) == []
        assert type(f(a, b)) is type(a)
        assert_array_equal(f(a, b), X + X)


def test_a_mixed_call_still_minds_autograd():
    def both(x, tensor):
        bump(x, 1)
        bump(tensor, 1)

    f, x, tensor = wf.jit(both), np.zeros(4, "f4"), torch.zeros(4)
    for calls in range(1, 4):
        f(x, tensor)
        assert (x.tolist(), tensor.tolist(), tensor._version) == ([calls] * 4, [calls] * 4, calls)
    with pytest.raises(wf.Error, match="does not track gradients"):
        f(x, tensor.requires_grad_())


@pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_an_array_for_a_scalar_input_beside_a_tensor_is_warm(place):
    graph = wf.Graph()
    graph.output(graph.input((None,), wf.float32) * graph.scalar())
    program, x, scale = graph.compile(), torch.ones(4, device=place), np.array(3.0)
    program(x, scale)
    assert python_calls_in(program, x, scale) == []
    torch.testing.assert_close(program(x, scale), 3 * x)


@pytest.mark.gpu
def test_a_traced_array_of_no_axes_is_a_tensor_and_must_be_on_the_gpu():
    with pytest.raises(wf.Error, match="is on the host, and the call runs on cuda"):
        wf.jit(wf.multiply)(np.array(3, "f4"), torch.ones(4, device="cuda"))


def test_a_function_with_no_arrays_is_still_inlined_once_it_has_run():
    ramp = wf.jit(lambda n: wf.arange(n), device="sim")
    for _ in range(2):
        assert_array_equal(ramp(4), np.arange(4))
    assert_array_equal(wf.jit(lambda x: x + ramp(4), device="sim")(X), X + np.arange(4))


def test_nothing_leaks():
    x = pickle.loads(pickle.dumps(X))  # whose dtype is an object of its own
    f, odd = warmed(double, x), np.ones((3, 4), "f4,u1")["f0"]
    watched = [x, x.dtype, X.dtype, odd]

    def calls():
        for _ in range(1000):
            f(x)
            assert wf._native.signature((odd,), {}, 0) is None

    tracemalloc.start()
    try:
        calls()
        counts, memory = [*map(sys.getrefcount, watched)], tracemalloc.get_traced_memory()[0]
        calls()
        assert tracemalloc.get_traced_memory()[0] - memory < 8000
    finally:
        tracemalloc.stop()
    assert [*map(sys.getrefcount, watched)] == counts
    result = weakref.ref(f(x))
    assert result() is None
