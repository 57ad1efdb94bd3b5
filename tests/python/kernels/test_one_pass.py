"""Variances and softmax sums that are made in the pass which finds their mean or maximum."""

import numpy as np
import pytest
import warpfuse as wf

from numerics import F32, F64, assert_rounded_once, assert_same, normal, softmax, whole
from pinned import count_loops, each_program, run_pinned

LENGTH = 600
# Each folds the rows of a matrix, or the columns of its transpose, in a loop of several steps.
WAYS = {
    "row": (1, {"resident": "reread", "threads": 32, "vector": 2, "unroll": 2}),
    "shared_cluster": (1, {"resident": "shared", "cluster": 3, "threads": 32, "unroll": 1}),
    "split_row": (1, {"split": 4, "threads": 32, "vector": 1, "unroll": 2}),
    "column": (0, {"family": "column", "threads": (2, 32, 1), "unroll": 3}),
    "split_column": (0, {"split": 7, "threads": (2, 16, 1), "unroll": 2}),
    "empty_parts": (1, {"split": 45, "threads": 32, "unroll": 1}),
    "general": (0, {"family": "general", "threads": 32}),
}


@pytest.fixture(params=WAYS.values(), ids=WAYS)
def along_rows(request, runner):
    """Runs `program(axis, *matrices)`, which keeps the folded axis. Gives results and kernels."""
    axis, schedule = request.param
    if runner.on_cpu:  # lanes take the place of threads, and a few columns are left to `general`
        schedule = {key: schedule[key] for key in schedule.keys() - {"vector", "family"}}

    def turn(x):
        return x if axis == 1 else x.T

    def run(program, *matrices, **options):
        results, kernels = run_pinned(
            runner, lambda *xs: program(axis, *xs), schedule, *map(turn, matrices), **options
        )
        return [*map(turn, results)], kernels

    return run


def passes(kernels):
    """Over the data. Folding the parts is not one, and a kernel with no loop makes one."""
    return sum(max(count_loops(k), 1) for k in kernels if "parts that" not in k.reason)


def shifted(axis, x):
    return x - wf.max(x, axis=axis, keepdims=True)


def total(axis, x):
    return wf.sum(x, axis=axis, keepdims=True)


def extreme_rows(dtype):
    top = np.finfo(dtype).max
    x = normal(14, LENGTH, dtype=dtype)
    x[0, :450] = -np.inf  # whole parts
    x[1, 100:] = -np.inf
    x[2, np.arange(LENGTH) % 64 < 40] = -np.inf  # whole threads
    x[3, :-1] = -np.inf
    x[4] = -np.inf
    x[5, 0] = x[6, -1] = np.inf
    x[7, 0] = x[8, -1] = np.nan
    x[9], x[9, 300] = -np.inf, np.nan
    x[10] = -top
    x[11, :300], x[11, 300:] = -top, top
    x[12] += np.arange(LENGTH) * 3  # each step raises the maximum
    x[13] -= 1e4
    return x


@pytest.mark.parametrize("math", ["fast", "precise"])
@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
@np.errstate(all="ignore")
def test_an_online_softmax_treats_infinities_and_nan_as_two_passes_do(along_rows, dtype, math):
    def program(axis, x):
        return wf.softmax(x, axis=axis), total(axis, wf.exp(shifted(axis, x)))

    x = extreme_rows(dtype)
    (weights, sums), kernels = along_rows(program, x, math=math)
    exact = np.exp(x.astype(F64) - x.max(1, keepdims=True)).sum(1, keepdims=True)
    for row, want in enumerate(softmax(x)):
        assert_rounded_once(weights[row], want, f"row {row}")
        assert_rounded_once(sums[row], exact[row], f"the sum of row {row}")
    assert not weights[:4][np.isneginf(x[:4])].any()
    assert passes(kernels) == 2


def test_a_maximum_with_a_floor_gives_an_empty_row_the_sum_0(along_rows):
    def program(axis, x):
        return [total(axis, wf.exp(x - wf.maximum(wf.max(x, axis=axis, keepdims=True), 1.0)))]

    x = normal(4, LENGTH)
    x[0], x[1] = -np.inf, x[1] - 6
    (got,), kernels = along_rows(program, x)
    want = np.exp(x.astype(F64) - x.max(1, keepdims=True).clip(1)).sum(1, keepdims=True)
    assert np.allclose(got, want, rtol=2e-6, atol=0)
    assert passes(kernels) == 1


def variance(axis, x):
    return [wf.var(x, axis=axis, keepdims=True)]


@pytest.mark.parametrize("dtype", [F32, F64], ids=str)
def test_the_error_of_a_variance_grows_only_in_step_with_the_offset(along_rows, dtype):
    """The mean of the squares less the square of the mean would lose twice as many digits."""
    noise, ramp = normal(LENGTH, dtype=F64), np.arange(LENGTH)
    x = np.stack([100 + 0.001 * ramp, 1e4 + noise, noise * 1e-3 - 10, 1e15 + 1e12 * noise])
    x = x.astype(dtype)
    (got,), kernels = along_rows(variance, x)
    exact = x.astype(np.longdouble).var(1)
    offset = np.abs(x.mean(1)) / np.sqrt(exact)
    assert (np.abs(got[:, 0] / exact - 1) < np.finfo(dtype).eps * offset).all()
    assert passes(kernels) == 1


def test_the_error_of_a_variance_does_not_grow_with_a_threads_steps(runner):
    x = (100 + 1e-4 * np.arange(4000)[:, None] + np.arange(8)).astype(F32)
    pins = {"family": "column", "split": 1, "unroll": 4, "threads": 32}
    (got,), _ = run_pinned(runner, lambda x: variance(0, x), pins, x)
    assert np.allclose(got, x.astype(F64).var(0), rtol=2e-5, atol=0)


def test_the_variance_of_a_constant_whose_sums_are_exact_is_0(along_rows):
    constants = np.array([[0], [3], [-1000.5], [2.0**100], [-(2.0**115)], [2.0**-140]], F32)
    (got,), _ = along_rows(variance, constants.repeat(LENGTH, 1), math="precise")
    assert_same(got, np.zeros_like(constants))


def test_the_variance_of_any_constant_is_within_the_rounding_of_its_mean(along_rows):
    constants = np.array([[0.1], [100.1], [-1e4 / 3], [1e18]], F32)
    (got,), _ = along_rows(variance, constants.repeat(LENGTH, 1))
    assert (np.sqrt(got) <= 16 * np.finfo(F32).eps * np.abs(constants)).all()


def test_a_variance_treats_infinities_and_nan_as_two_passes_do(along_rows):
    x = normal(6, LENGTH)
    x[0, 0], x[1, -1], x[2, 300] = np.inf, -np.inf, np.nan
    x[3] *= 1e25  # the squares overflow
    x[4, 7] = 1e30
    x[5] *= 1e17
    (got,), _ = along_rows(variance, x)
    assert_same(got[:5, 0], np.array([np.nan, np.nan, np.nan, np.inf, np.inf], F32))
    assert_rounded_once(got[5, 0], x[5].astype(F64).var())


@pytest.mark.parametrize("correction", [1, 2.5])
def test_a_variance_in_one_pass_takes_a_correction(along_rows, correction):
    def program(axis, x):
        return [f(x, axis=axis, correction=correction, keepdims=True) for f in (wf.var, wf.std)]

    x = normal(4, LENGTH)
    (var, std), kernels = along_rows(program, x)
    assert_rounded_once(var, x.astype(F64).var(1, ddof=correction, keepdims=True))
    assert_rounded_once(std, x.astype(F64).std(1, ddof=correction, keepdims=True))
    assert passes(kernels) == 1


# Each gets two matrices and the keywords that fold their rows.


def written_out(xp, x, y, **rows):
    return xp.sum((x - xp.sum(x, **rows) / LENGTH) ** 2, **rows)


def about_a_multiple_of_the_mean(xp, x, y, **rows):
    return xp.sum(xp.square(x - xp.sum(x, **rows) / 256), **rows)


def about_a_centre_that_needs_another_fold(xp, x, y, **rows):
    return xp.sum(xp.square(x - xp.sum(x, **rows) / xp.sum(y, **rows)), **rows)


def about_the_mean_of_another(xp, x, y, **rows):
    return xp.sum(xp.square(x - xp.mean(y, **rows)), **rows)


def about_the_maximum(xp, x, y, **rows):
    return xp.sum(xp.square(x - xp.max(x, **rows)), **rows)


def about_a_centre_for_each_element(xp, x, y, **rows):
    return xp.sum(xp.square(x - xp.sum(x, **rows) / (y * 256)), **rows)


def covariance(xp, x, y, **rows):
    return xp.sum((x - xp.mean(x, **rows)) * (x + y - xp.mean(x + y, **rows)), **rows)


def largest_square(xp, x, y, **rows):
    return xp.max(xp.square(x - xp.mean(x, **rows)), **rows)


def weighted_squares(xp, x, y, **rows):
    return xp.sum(xp.square(x - xp.mean(x, **rows)) * y, **rows)


def some_squares(xp, x, y, **rows):
    return xp.sum(xp.where(y > 4, xp.square(x - xp.mean(x, **rows)), -0.0), **rows)


def exponentials_about_the_minimum(xp, x, y, **rows):
    return xp.sum(xp.exp(x - xp.min(x, **rows)), **rows)


def exponentials_the_other_way(xp, x, y, **rows):
    return xp.sum(xp.exp(xp.max(x, **rows) - x), **rows)


def exponentials_with_a_floor_for_each_element(xp, x, y, **rows):
    return xp.sum(xp.exp(x - xp.maximum(xp.max(x, **rows), y + 4)), **rows)


def exponentials_of_an_empty_choice(xp, x, y, **rows):
    top = xp.max(xp.where(y > 8, x, -np.inf), **rows)
    return xp.sum(xp.where(y > 8, xp.exp(x - top), -0.0), **rows)


def squares_of_an_empty_choice(xp, x, y, **rows):
    chosen = y > 8
    mean = xp.sum(xp.where(chosen, x, -0.0), **rows) / xp.sum(xp.astype(chosen, x.dtype), **rows)
    return xp.sum(xp.where(chosen, xp.square(x - mean), -0.0), **rows)


def squares_of_a_choice(xp, x, y, **rows):
    chosen = y > 6
    count = xp.maximum(xp.sum(xp.astype(chosen, x.dtype), **rows), 1)
    mean = xp.sum(xp.where(chosen, x, -0.0), **rows) / count
    return xp.sum(xp.where(chosen, xp.square(x - mean), -0.0), **rows)


ONE_PASS = [
    written_out,
    about_a_multiple_of_the_mean,
    about_a_centre_that_needs_another_fold,
    squares_of_a_choice,
]


@each_program(
    *ONE_PASS,
    about_the_mean_of_another,
    about_the_maximum,
    about_a_centre_for_each_element,
    covariance,
    largest_square,
    weighted_squares,
    some_squares,
    exponentials_about_the_minimum,
    exponentials_the_other_way,
    exponentials_with_a_floor_for_each_element,
    exponentials_of_an_empty_choice,
    squares_of_an_empty_choice,
)
@np.errstate(all="ignore")
def test_a_sum_takes_one_pass_only_if_its_structure_allows(along_rows, program):
    x, y = whole(2, LENGTH), whole(2, LENGTH, seed=1)
    (got,), kernels = along_rows(
        lambda axis, x, y: [program(wf, x, y, axis=axis, keepdims=True)], x, y
    )
    assert_rounded_once(got, program(np, x.astype(F64), y.astype(F64), axis=1, keepdims=True))
    assert passes(kernels) == (1 if program in ONE_PASS else 2)
