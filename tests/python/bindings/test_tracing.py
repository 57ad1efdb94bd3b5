"""What `jit` traces, what it holds constant, and when it traces again."""

import collections
import copy
import enum
import functools
import gc
import math
import pickle
import weakref

import numpy as np
import pytest
import torch
import warpfuse as wf
from numpy.testing import assert_allclose, assert_array_equal

# These tests make many kernels, and the simulator compiles none.
jit = functools.partial(wf.jit, device="sim")


@pytest.fixture(params=[np.asarray, torch.from_numpy], ids=["numpy", "torch"])
def ramp(request):
    """Makes 0, 1, 2 ... in a shape. Repeated calls take the native path."""
    return lambda *shape: request.param(np.arange(math.prod(shape), dtype="f4").reshape(shape))


def counted(function, **settings):
    """The jit function, and a list that grows with each trace."""
    traces = []

    def wrapper(*args, **kwargs):
        traces.append(None)
        return function(*args, **kwargs)

    wrapper.__wrapped__ = function
    return jit(wrapper, **settings), traces


def test_new_sizes_do_not_retrace(ramp):
    f, traces = counted(lambda x, y: (x + y) / x.shape[-1])
    for rows, other, width in [(3, 3, 4), (5, 1, 8), (1, 5, 2), (0, 1, 4), (3, 3, 4)]:
        x, y = ramp(rows, width), ramp(other, width)
        assert_array_equal(f(x, y), (x + y) / width)
    assert len(traces) == 1


def test_a_new_rank_or_dtype_retraces(ramp):
    f, traces = counted(lambda x: x + 1)
    for x in [ramp(4), ramp(2, 2), ramp(4) > 1, ramp(4)]:
        assert_array_equal(f(x), x + 1)
    assert len(traces) == 3


def test_new_numbers_neither_retrace_nor_recompile(ramp):
    f, traces = counted(lambda x, scale, shift: x * scale + shift)
    x = ramp(8)
    f(x, 0.5, 1)
    compiles = wf.stats().compiles
    for scale, shift in [(2.0, 3), (-0.0, -7), (math.nan, 0), (np.float32(4), np.int8(2))]:
        assert_array_equal(f(x, scale, shift), x * float(scale) + int(shift))
    assert (len(traces), wf.stats().compiles) == (1, compiles)


def test_an_int_and_a_float_are_different_inputs():
    f = jit(lambda x, s: x * s)
    x = torch.arange(4, dtype=torch.int32)
    for s in [2, 2.0, True, 2, 2.0, False]:
        torch.testing.assert_close(f(x, s), x * s)


def test_a_branch_on_a_size_traces_once_for_each_side(ramp):
    f, traces = counted(lambda x: x * 2 if x.shape[0] > 4 else x - 1)
    for size in [2, 6, 3, 9, 2, 6]:
        x = ramp(size)
        assert_array_equal(f(x), x * 2 if size > 4 else x - 1)
    assert len(traces) == 2


def test_ops_after_a_guard_need_not_fit_calls_that_fail_it(ramp):
    f = jit(lambda x: wf.reshape(x, (2, 3)) if x.shape == (6,) else -x)
    for size, shape in [(6, (2, 3)), (5, (5,)), (6, (2, 3))]:
        assert tuple(f(ramp(size)).shape) == shape


def test_a_branch_on_a_number_is_checked_at_each_call(ramp):
    f, traces = counted(lambda x, a, b: x + a + b if b > 0 else x * a)
    x = ramp(4)
    for a, b in [(1, 1), (2, 1), (2, -1), (3, 5), (4, -1), (5, 1), (6, 0)]:
        assert_array_equal(f(x, a, b), x + a + b if b > 0 else x * a)
    assert len(traces) == 2


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x, n: x * int(n), lambda x, n: x * n),
        (lambda x, n: x * math.sqrt(n * n), lambda x, n: x * n),
        (lambda x, n: x + sum(range(n + 2)), lambda x, n: x + sum(range(n + 2))),
        (lambda x, n: x * np.sqrt(n * n), lambda x, n: x * n),
        (lambda x, n: x * np.prod((n, 3)), lambda x, n: x * n * 3),
        (lambda x, n: x + {0: 5, 1: 7}[n], lambda x, n: x + 5 + 2 * n),
        (lambda x, n: wf.sum(x, axis=n), lambda x, n: x.sum(n)),
        (lambda x, n: x[: n + 1], lambda x, n: x[: n + 1]),
        (lambda x, n: wf.reshape(x, (n + 1, -1)), lambda x, n: x.reshape(n + 1, -1)),
    ],
)
def test_a_number_whose_value_is_needed_is_fixed(ramp, function, expected):
    f, traces = counted(function)
    x = ramp(2, 4)
    for n in [0, 1, 0, 1]:
        assert_array_equal(f(x, n), expected(x, n))
    assert len(traces) == 2


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: x * x.shape[0] ** -1,
        lambda x, n: x * 2**n,
        lambda x, n: x * x.shape[0] ** -n,
        lambda x, n: x[: 2 ** abs(n)],
        lambda x, n: x * sum(divmod(7, n)),
    ],
)
def test_arithmetic_on_numbers_is_pythons(ramp, function):
    f, x = jit(function), ramp(8)
    for n in [2, -2, 1, -1, 2]:
        assert_array_equal(f(x, n), function(x, n))


def test_a_guard_on_nan_holds_for_nan(ramp):
    f, traces = counted(lambda x, s: x + math.isnan(s))
    for _ in range(2):
        assert_array_equal(f(ramp(3), float("nan")), ramp(3) + 1)
    assert len(traces) == 1


def test_sizes_computed_from_shapes_stay_symbolic(ramp):
    f, traces = counted(lambda x: wf.reshape(x[:, x.shape[1] // 2 :], (x.size // 2,)))
    for rows, width in [(2, 4), (3, 6)]:
        x = ramp(rows, width)
        assert_array_equal(f(x), x[:, width // 2 :].reshape(-1))
    assert len(traces) == 1


def test_booleans_strings_none_and_dtypes_are_constants(ramp):
    class Mode(enum.IntEnum):
        DOUBLE = 2

    seen = []
    f = jit(lambda x, c: (seen.append(c), x + len(seen))[1])
    constants = [True, False, "a", "b", None, wf.int8, torch.half, np.float64, Mode.DOUBLE]
    for _ in range(2):
        for position, constant in enumerate(constants):
            assert_array_equal(f(ramp(2), constant), ramp(2) + position + 1)
    assert all(a is b for a, b in zip(seen, constants, strict=True))


def test_static_arguments_are_constants_by_position_or_keyword(ramp):
    seen = []

    @jit(static=("n",))
    def f(x, n):
        seen.append(n)
        return x * n

    x = ramp(3)
    for n in [2, 3, 2, 2.0, 0.0, -0.0]:
        assert_array_equal(np.signbit(np.asarray(f(x, n))), np.signbit(np.asarray(x * n)))
        assert_array_equal(f(x, n=n), x * n)
    assert [repr(n) for n in seen[::2]] == ["2", "3", "2.0", "0.0", "-0.0"]


def test_a_static_list_may_change_between_calls(ramp):
    f = jit(lambda x, shape: wf.reshape(x, shape), static="shape")
    shape = [2, 3]
    assert tuple(f(ramp(6), shape).shape) == (2, 3)
    shape.reverse()
    assert tuple(f(ramp(6), shape).shape) == (3, 2)


def test_keywords_bind_by_name_in_any_order(ramp):
    f = jit(lambda *, a, b, c=10: a - b + c)
    x, y = ramp(3), ramp(3) * 5
    for _ in range(2):
        assert_array_equal(f(a=x, b=y), x - y + 10)
        assert_array_equal(f(b=x, a=y), y - x + 10)
        assert_array_equal(f(a=x, b=y, c=1), x - y + 1)


def test_arguments_and_results_nest(ramp):
    Pair = collections.namedtuple("Pair", "first second")

    @jit
    def f(tree):
        a, b = tree["pair"].first, tree["list"][0]
        return {"sum": [a + b * tree["list"][1], None], "pair": Pair(a, "text")}

    for scale in [2, 3]:
        result = f({"pair": Pair(ramp(3), None), "list": [ramp(3), scale]})
        assert_array_equal(result["sum"][0], ramp(3) * (scale + 1))
        assert_array_equal(result["pair"].first, ramp(3))
        assert (result["sum"][1], result["pair"].second) == (None, "text")


def test_a_warm_call_returns_the_same_structure(ramp):
    for wrap in [lambda y: (y,), lambda y: [y, y], lambda y: (y, 3), lambda y: {"y": y}]:
        f = jit(lambda x, wrap=wrap: wrap(x + 1))
        for _ in range(2):
            assert repr(f(ramp(2))) == repr(wrap(ramp(2) + 1))


def test_out_receives_the_outputs(ramp):
    f = jit(lambda x: (x + 1, wf.sum(x, axis=0)))
    x, first, wide = ramp(2, 3), ramp(2, 3), ramp(6)
    second = wide[::2]
    result = f(x, out=(first, second))
    assert result[0] is first
    assert result[1] is second
    assert_array_equal(first, x + 1)
    assert_array_equal(wide, [3, 1, 5, 3, 7, 5])


def test_a_function_keeps_its_own_out_and_target(ramp):
    f = jit(lambda out, target: out - target)
    assert_array_equal(f(out=ramp(3) * 2, target=ramp(3)), ramp(3))
    assert len(f.explain(ramp(3), target=ramp(3)).kernels) == 1
    assert "sm_80" in str(f.explain(ramp(3), ramp(3), target="sm_80"))
    assert "sm_90a" in str(f.explain(ramp(3), ramp(3), target=wf.Device("sim")))


def test_a_jit_function_inside_another_is_inlined(ramp):
    inner = jit(lambda x, s: x * s)
    outer = jit(lambda x: inner(x, 2) + inner(3, 4))
    launches = wf.stats().launches
    assert_array_equal(outer(ramp(4)), ramp(4) * 2 + 12)
    assert wf.stats().launches == launches + 1


def test_a_jit_function_keeps_its_static_parameters_under_new_settings(ramp):
    f = jit(lambda x, op, axis: op(x, axis=axis), static="op")
    for again in [jit(f, math="precise"), wf.reference(f, static="axis")]:
        assert_array_equal(again(ramp(2, 3), wf.sum, 1), [3, 12])


@jit
def triple(x):
    return x * 3


class Scale:
    def __init__(self, factor):
        self.factor = factor

    @jit
    def apply(self, x):
        return x * self.factor

    @jit(static="op")
    def then(self, x, op):
        return op(self.apply(x))


def test_a_method_is_traced_for_each_instance(ramp):
    two, three = Scale(2), Scale(3)
    for scale in [two, three, two]:
        assert_array_equal(scale.apply(ramp(3)), ramp(3) * scale.factor)
    assert_array_equal(Scale(5).apply(ramp(3)), ramp(3) * 5)
    assert_array_equal(wf.reference(three.apply)(ramp(3)), ramp(3) * 3)
    assert len(two.apply.explain(ramp(3)).kernels) == 1


def test_a_method_keeps_its_name_and_its_static_parameters(ramp):
    method = Scale(2).then
    assert method.__name__ == "then"
    for f in [method, jit(method, math="precise"), wf.reference(method)]:
        assert_array_equal(f(ramp(3), wf.negative), ramp(3) * -2)


def test_a_model_that_holds_functions_can_be_copied_and_pickled(ramp):
    model = Scale(2)
    model.parts = (triple, model.apply, wf.Device("sim"))
    for other in [copy.deepcopy(model), pickle.loads(pickle.dumps(model))]:
        other.factor = 5
        function, method, device = other.parts
        assert (function, device) == (triple, wf.Device("sim"))
        assert_array_equal(method(ramp(3)), ramp(3) * 5)

    graph = wf.Graph()
    graph.output(-graph.input([3], wf.float32))
    for f in copy.deepcopy([jit(lambda x: -x), graph.compile()]):
        assert_array_equal(f(ramp(3)), -ramp(3))


def test_a_method_does_not_keep_its_instance_alive(ramp):
    scale = Scale(2)
    scale.apply(ramp(3))
    watch = weakref.ref(scale)
    del scale
    gc.collect()
    assert watch() is None


def test_a_function_of_numbers_alone_gives_numpy():
    result = jit(lambda s: wf.exp(wf.astype(s, wf.float32)))(1.0)
    assert (type(result), result.dtype) == (np.ndarray, np.float32)
    assert_allclose(result, math.e, rtol=1e-6)


def test_jit_keeps_the_name_and_the_docstring():
    def double(x):
        """Twice x."""
        return x * 2

    assert (wf.jit(double).__name__, jit()(double).__doc__) == ("double", "Twice x.")
