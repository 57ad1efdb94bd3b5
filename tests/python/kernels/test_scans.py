"""Running sums and products."""

import numpy as np
import pytest
import warpfuse as wf

from agreeing import expect
from layouts import LAYOUTS, lay_out
from numerics import (
    BF16,
    BOOL,
    E5M2,
    F16,
    F32,
    F64,
    I32,
    I64,
    assert_rounded_once,
    assert_same,
    normal,
    round_to,
    softmax,
    whole,
)


@pytest.mark.parametrize("width", [1, 2, 31, 33, 257, 1000, 5003])
def test_rows_of_any_width_are_summed(runner, width):
    x = whole(3, width)
    expect(runner, lambda x: wf.cumulative_sum(x, axis=-1), [x], np.cumsum(x, -1))


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("include_initial", [False, True])
def test_any_axis_is_scanned_with_or_without_its_initial(runner, axis, include_initial):
    def program(xp, x):
        settings = {"axis": axis, "include_initial": include_initial}
        return xp.cumulative_sum(x, **settings) - xp.cumulative_prod(x, **settings)

    x = whole(5, 7, 9, dtype=F64)
    expect(runner, lambda x: program(wf, x), [x], program(np, x))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_strides_are_scanned(runner, layout):
    x = lay_out(whole(5, 72), layout)
    expect(runner, lambda x: wf.cumsum(x, 1), [x], np.cumsum(x, 1))


@pytest.mark.parametrize("dtype", [F16, BF16, E5M2], ids=str)
def test_narrow_floats_round_once_for_each_element(runner, dtype):
    x = whole(2000, dtype=dtype)
    expect(runner, wf.cumulative_sum, [x], round_to(np.cumsum(x.astype(F64)), dtype))


@pytest.mark.parametrize(
    ("dtype", "result"), [(BOOL, I64), ("int8", I64), ("uint32", I64), ("uint64", "uint64")]
)
def test_integers_widen_as_in_sum_and_wrap(runner, dtype, result):
    x = (whole(90, dtype=I32) * 2 + 1).astype(dtype)
    expect(runner, wf.cumulative_sum, [x], np.cumsum(x, dtype=result))
    expect(runner, wf.cumulative_prod, [x], np.cumprod(x, dtype=result))


def test_a_dtype_converts_first_and_is_that_of_the_result(runner):
    x = whole(100) + 0.5
    want = np.cumsum(x.astype("int8"), dtype="int8")
    expect(runner, lambda x: wf.cumulative_sum(x, dtype=wf.int8), [x], want)


def test_cumsum_with_no_axis_flattens(runner):
    x = whole(6, 7).T
    expect(runner, wf.cumsum, [x], np.cumsum(x))


def test_infinities_and_nan_reach_only_what_follows_them(runner):
    x = np.array([[1, np.inf, 1, -np.inf, 1], [-0.0, -0.0, 2, np.nan, 1]], F32)
    with np.errstate(invalid="ignore"):
        expect(runner, lambda x: wf.cumsum(x, 1), [x], np.cumsum(x, 1))


@pytest.mark.parametrize("shape", [(0, 4), (4, 0)], ids=str)
def test_an_empty_tensor_gives_only_initials(runner, shape):
    def program(xp, x):
        return xp.cumulative_prod(x, axis=1, include_initial=True)

    expect(runner, lambda x: program(wf, x), [normal(*shape)], program(np, normal(*shape)))


def test_a_scan_may_stand_between_reductions(runner):
    def program(x):
        running = wf.cumsum(wf.softmax(x), -1)
        return running - wf.mean(running, axis=-1, keepdims=True)

    x = normal(4, 300)
    running = np.cumsum(softmax(x), -1)
    expect(runner, program, [x], running - running.mean(-1, keepdims=True), assert_rounded_once)


def test_a_scan_follows_the_sizes_of_each_call_and_may_be_in_place(runner):
    def program(xp, x):
        x[...] = xp.cumulative_sum(x[:, ::-1], axis=1)

    function = runner.jit(lambda x: program(wf, x))
    for shape in [(3, 40), (9, 40), (2, 700)]:
        got, want = lay_out(whole(*shape)), whole(*shape)
        function(got)
        program(np, want)
        assert_same(got, want)
