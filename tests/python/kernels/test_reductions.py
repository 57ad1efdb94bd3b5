"""Reductions over any axes, in every dtype."""

import itertools

import numpy as np
import pytest
import warpfuse as wf

from numerics import (
    BF16,
    BOOL,
    DTYPES,
    F16,
    F32,
    F64,
    FLOATS,
    I64,
    INTEGERS,
    assert_rounded_once,
    assert_same,
    edge_values,
    normal,
    round_to,
    whole,
)

AXES = [None, (), -1, *(c for n in (1, 2, 3) for c in itertools.combinations(range(3), n))]


@pytest.mark.parametrize("axis", AXES, ids=str)
def test_any_axes_may_be_reduced(runner, axis):
    def exact(xp, x):
        return [xp.sum(x, axis=axis), xp.max(x, axis=axis), xp.min(x, axis=axis, keepdims=True)]

    x = whole(5, 7, 36) * whole(5, 7, 36, seed=1)
    *got, mean, var = runner.run(
        lambda x: [*exact(wf, x), wf.mean(x, axis=axis), wf.var(x, axis=axis)], x
    )
    for result, want in zip(got, exact(np, x), strict=True):
        assert_same(result, want)
    assert_rounded_once(mean, x.astype(F64).mean(axis))
    assert_rounded_once(var, x.astype(F64).var(axis))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_reduces(runner, dtype, axis):
    rng = np.random.default_rng(0)
    if dtype in FLOATS:
        x = rng.choice([-2, -1, -0.5, 0.5, 1, 2], (33, 72)).astype(dtype)  # exact in any order
        total, product = (round_to(f(x.astype(F64), axis), dtype) for f in (np.sum, np.prod))
    else:
        x = rng.choice(edge_values(dtype), (33, 72))
        x[:3], x[:, :3] = x[:3] | dtype.type(1), x[:, :3] | dtype.type(1)  # products that are not 0
        wide = dtype if dtype == np.uint64 else I64
        total, product = x.sum(axis, wide), x.prod(axis, wide)
    got = runner.run(lambda x: [f(x, axis=axis) for f in (wf.sum, wf.prod, wf.max, wf.min)], x)
    wants = {"sum": total, "prod": product, "max": x.max(axis), "min": x.min(axis)}
    for result, (name, want) in zip(got, wants.items(), strict=True):
        assert_same(result, want, name)


@pytest.mark.parametrize("dtype", [BOOL, INTEGERS[0], I64], ids=str)
def test_the_mean_of_integers_is_float32(runner, dtype):
    x = (whole(4, 50) - 4).astype(dtype)
    got = runner.run(lambda x: wf.mean(x, axis=1), x)
    assert got.dtype == F32
    assert_rounded_once(got, x.mean(1))


@pytest.mark.parametrize("dtype", [F16, BF16], ids=str)
def test_narrow_floats_accumulate_in_float32(runner, dtype):
    ones = np.ones((2, 8192), dtype)  # a running sum in the dtype would stop at 2048, or at 256
    assert_same(runner.run(lambda x: wf.sum(x, axis=1), ones), np.full(2, 8192, dtype))


def test_float64_accumulates_in_float64(runner):
    x = 1 + whole(3, 500, dtype=F64) * 2.0**-40
    assert_same(runner.run(lambda x: wf.sum(x, axis=1), x), x.sum(1))


@pytest.mark.parametrize("correction", [0, 1, 2.5])
def test_variance_takes_a_correction(runner, correction):
    x = normal(6, 41)
    var, std = runner.run(
        lambda x: [f(x, axis=1, correction=correction) for f in (wf.var, wf.std)], x
    )
    assert_rounded_once(var, x.astype(F64).var(1, ddof=correction))
    assert_rounded_once(std, x.astype(F64).std(1, ddof=correction))


@pytest.mark.parametrize("axis", [0, 1])
def test_padding_never_wins_a_maximum_or_a_minimum(runner, axis):
    x = whole(37, 131)
    low, high = runner.run(lambda x: (wf.min(x, axis=axis), wf.max(-x, axis=axis)), x)
    assert_same(low, x.min(axis))
    assert_same(high, (-x).max(axis))


def test_nan_and_minus_infinity_survive_a_maximum(runner):
    x = np.array([[1, np.nan, 3], [-np.inf] * 3], F32)
    clamped, top = runner.run(lambda x: (wf.maximum(x, 0), wf.max(x, axis=1)), x)
    assert_same(clamped, np.array([[1, np.nan, 3], [0, 0, 0]], F32))
    assert_same(top, np.array([np.nan, -np.inf], F32))


@pytest.mark.parametrize("dtype", [BF16, F32, F64], ids=str)
def test_a_nan_anywhere_in_a_row_reaches_its_maximum_and_minimum(runner, dtype):
    x = normal(48, 2100, dtype=dtype)
    x[np.arange(0, 48, 2), np.linspace(0, 2099, 24).astype(int)] = np.nan
    high, low = runner.run(lambda x: (wf.max(x, axis=1), wf.min(x, axis=1)), x)
    assert_same(high, x.astype(F64).max(1).astype(dtype))
    assert_same(low, x.astype(F64).min(1).astype(dtype))


def test_an_empty_axis_gives_the_identity_or_a_clear_error(runner):
    x = np.zeros((5, 0), BF16)
    total, product, mean = runner.run(
        lambda x: [f(x, axis=1) for f in (wf.sum, wf.prod, wf.mean)], x
    )
    assert_same(total, np.zeros(5, BF16))
    assert_same(product, np.ones(5, BF16))
    assert_same(mean, np.full(5, np.nan, BF16))
    assert_same(runner.run(lambda x: wf.sum(x, axis=0), x), np.zeros(0, BF16))
    with pytest.raises(wf.Error, match=r"max.*(empty|size 0|no elements)"):
        runner.run(lambda x: wf.max(x, axis=1), x)


def test_a_sum_counts_each_repeat_of_a_broadcast_input(runner):
    x = np.broadcast_to(np.array(1.5, F32), (2, 3))
    assert_same(runner.run(lambda x: wf.sum(x, axis=0), x), np.full(3, 3, F32))


def test_a_sum_counts_each_repeat_of_a_broadcast_value(runner):
    x = whole(4, 1)
    got = runner.run(lambda x: wf.sum(wf.broadcast_to(x, (4, 50)), axis=1), x)
    assert_same(got, 50 * x[:, 0])


def test_rows_past_the_end_add_nothing_to_a_column_sum(runner):
    def program(x):
        y = 2 * x.astype(wf.float32) + 0.25
        return wf.max(y, axis=1), wf.sum(y, axis=0)

    x = whole(40961 if runner.is_fast else 161, 129, dtype=BF16)
    y = 2 * x.astype(F32) + 0.25
    top, total = runner.run(program, x)
    assert_same(top, y.max(1))
    assert_same(total, y.sum(0))


CHAINS = {
    "rows_then_columns": lambda xp, x: xp.sum(xp.max(x, axis=1), axis=0),
    "less_the_total": lambda xp, x: x - xp.sum(x),
    "rows_and_columns_together": lambda xp, x: xp.sum(x, axis=0) * xp.max(x, axis=1)[:, None],
    "row_result_used_along_columns": lambda xp, x: x - xp.sum(x, axis=1),
    "row_result_of_the_next_row": lambda xp, x: x[:-1] - xp.sum(x, axis=1, keepdims=True)[1:],
    "two_halves_of_a_row": lambda xp, x: xp.sum(x[:, :10], axis=1) - xp.max(x[:, 10:], axis=1),
    "three_phases": lambda xp, x: xp.sum(
        xp.abs(x - xp.min(x - xp.max(x, axis=1, keepdims=True), axis=1, keepdims=True)), axis=1
    ),
}


@pytest.mark.parametrize("chain", CHAINS.values(), ids=CHAINS)
def test_reductions_feed_each_other(runner, chain):
    x = whole(24, 24)
    assert_same(runner.run(lambda x: chain(wf, x), x), chain(np, x))


def test_a_sum_gives_the_same_bits_on_every_run(runner):
    x = normal(9, 3001)
    function = runner.jit(lambda x: (wf.sum(x, axis=1), wf.sum(x, axis=0), wf.sum(x)))
    first = function(x)
    for _ in range(3):
        for got, want in zip(function(x), first, strict=True):
            assert_same(got, want)
