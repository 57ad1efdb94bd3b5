"""Reductions that are cut into parts, which a second kernel folds."""

import numpy as np
import pytest
import warpfuse as wf

from agreeing import out_of_range
from layouts import LAYOUTS, lay_out
from numerics import (
    BF16,
    BOOL,
    DTYPES,
    F32,
    F64,
    FLOATS,
    I32,
    I64,
    assert_rounded_once,
    assert_same,
    edge_values,
    layer_norm,
    normal,
    round_to,
    softmax,
    whole,
)
from pinned import assert_as_in_numpy, assert_pinned, each_program, pinned_jit, pins_for, run_pinned

# The shape, and the axes that are folded.
FOLDS = {
    "columns": ((37, 24), (0,)),
    "odd_columns": ((37, 7), (0,)),
    "everything": ((9, 52), (0, 1)),
    "long_rows": ((3, 404), (1,)),
    "odd_rows": ((2, 131), (1,)),
    "nchw": ((7, 3, 4, 5), (0, 2, 3)),
    "nchw_of_few_images": ((2, 3, 9, 12), (0, 2, 3)),
    "middle": ((3, 23, 8), (1,)),
}
each_fold = pytest.mark.parametrize(("shape", "axes"), FOLDS.values(), ids=FOLDS)
each_way = pytest.mark.parametrize("axis", [0, 1], ids=["columns", "rows"])


def in_parts(parts):
    """Small blocks, which the simulator runs quickly."""
    return {"split": parts, "threads": 32, "unroll": 2}


@each_fold
@pytest.mark.parametrize("parts", [2, 5, 41])
def test_the_parts_cover_every_element_once(runner, shape, axes, parts):
    def program(xp, x):
        return [xp.sum(x + 1, axis=axes), xp.max(-x, axis=axes), xp.min(x, axis=axes), x * 2]

    _, finish = assert_as_in_numpy(runner, program, in_parts(parts), whole(*shape))
    assert f"{parts} parts" in finish.reason


@each_fold
def test_a_third_kernel_uses_the_results_across_the_folded_axes(runner, shape, axes):
    def program(xp, x):
        total = xp.sum(x, axis=axes, keepdims=True)
        return [x - 2 * total, total + 1]

    *_, rest = kernels = assert_as_in_numpy(runner, program, in_parts(3), whole(*shape))
    assert (len(kernels), rest.family) == (3, "pointwise")


@each_fold
def test_a_search_is_split_twice_and_finds_the_first_of_a_tie(runner, shape, axes):
    def program(xp, x):
        return [xp.argmax(x, axis=axis), xp.argmin(x, axis=axis)]

    axis = None if len(axes) > 1 else axes[0]
    kernels = assert_as_in_numpy(
        runner, program, in_parts(4), whole(*shape) * whole(*shape, seed=1)
    )
    assert [kernel.schedule.get("split") for kernel in kernels] == [4, None, 4, None]


@each_fold
@pytest.mark.parametrize("parts", [3, 41])
def test_a_normalisation_is_three_kernels(runner, shape, axes, parts):
    def program(x):
        return wf.layer_norm(x, axis=axes, eps=1e-5), wf.mean(x, axis=axes), wf.var(x, axis=axes)

    x = normal(*shape)
    (normed, mean, var), kernels = run_pinned(runner, program, in_parts(parts), x)
    assert_rounded_once(normed, layer_norm(x, axes))
    assert np.allclose(mean, x.astype(F64).mean(axes), rtol=0, atol=2**-23)
    assert_rounded_once(var, x.astype(F64).var(axes))
    assert len(kernels) == 3


@each_way
@pytest.mark.parametrize("parts", [2, 7, 60])
def test_a_softmax_is_three_kernels(runner, axis, parts):
    x = normal(*[(53, 12), (3, 203)][axis], dtype=BF16)
    got, kernels = run_pinned(runner, lambda x: wf.softmax(x, axis=axis), in_parts(parts), x)
    assert_rounded_once(got, softmax(x, axis))
    assert len(kernels) == 3


@each_way
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_reduction_of_every_dtype_is_split(runner, dtype, axis):
    rng, shape = np.random.default_rng(0), [(21, 16), (3, 40)][axis]
    if dtype in FLOATS:
        x = rng.choice([-2, -1, -0.5, 0.5, 1, 2], shape).astype(dtype)  # exact in any order
        total, product = (round_to(f(x.astype(F64), axis), dtype) for f in (np.sum, np.prod))
    else:
        x = rng.choice(edge_values(dtype), shape)
        x[:1], x[:, :1] = x[:1] | dtype.type(1), x[:, :1] | dtype.type(1)  # products that are not 0
        wide = dtype if dtype == np.uint64 else I64
        total, product = x.sum(axis, wide), x.prod(axis, wide)
    folds = [wf.sum, wf.prod, wf.max, wf.min, wf.any, wf.all]
    got, _ = run_pinned(runner, lambda x: [f(x, axis=axis) for f in folds], in_parts(4), x)
    truth = x.astype(BOOL)
    wants = [total, product, x.max(axis), x.min(axis), truth.any(axis), truth.all(axis)]
    for fold, result, want in zip(folds, got, wants, strict=True):
        assert_same(result, want, fold.__name__)


@each_way
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_split(runner, layout, axis):
    x = whole(35, 40)
    function = pinned_jit(
        runner, lambda x: x - wf.sum(x, axis=axis, keepdims=True), {0: in_parts(3)}
    )
    assert_same(function(lay_out(x, layout)), x - x.sum(axis, keepdims=True))
    assert_pinned(function.plan.kernels[0], pins_for(runner, in_parts(3)))


@pytest.mark.parametrize("resident", ["registers", "shared", "reread"])
@pytest.mark.parametrize("cluster", [1, 3])
def test_a_part_of_a_row_is_a_row_like_any_other(runner, resident, cluster):
    x, schedule = normal(2, 1001), {"split": 3, "resident": resident, "cluster": cluster}
    got, _ = run_pinned(runner, lambda x: wf.softmax(x, axis=1), schedule | {"threads": 32}, x)
    assert_rounded_once(got, softmax(x))


def masks_by_position(xp, x, axis):
    return [xp.sum(xp.tril(x, k=3) + xp.triu(x, k=9), axis=axis)]


def masks_by_value(xp, x, axis):
    return [xp.max(xp.where(x > 6, -x, -50), axis=axis)]


def pads(xp, x, axis):
    return [xp.sum(xp.pad(x, ((3, 2), (5, 1)), constant_values=7), axis=axis)]


def joins(xp, x, axis):
    return [xp.sum(xp.concat([x, 2 * xp.flip(x, axis=axis)], axis=axis), axis=axis)]


def counts(xp, x, axis):
    return [xp.sum(xp.reshape(xp.arange(35 * 44), (35, 44)), axis=axis)]


def repeats(xp, x, axis):
    return [xp.sum(xp.broadcast_to(x[:1, :1], (35, 44)), axis=axis)]


def gathers(xp, x, axis):
    return [xp.sum(xp.take_along_axis(x, xp.astype(x, xp.int32) * 4, axis=axis), axis=axis)]


def gathers_where_the_result_points(xp, x, axis):
    place = xp.astype(xp.sum(x, axis=axis, keepdims=True), xp.int32) % 35
    return [xp.take_along_axis(x, place, axis=axis)]


def scans_the_results(xp, x, axis):
    return [xp.cumsum(xp.sum(x, axis=axis), axis=0)]


def folds_three_times(xp, x, axis):
    y = x - xp.max(x, axis=axis, keepdims=True)
    return [xp.sum(xp.abs(y - xp.sum(y, axis=axis, keepdims=True)), axis=axis)]


@each_way
@each_program(
    masks_by_position,
    masks_by_value,
    pads,
    joins,
    counts,
    repeats,
    gathers,
    gathers_where_the_result_points,
    scans_the_results,
    folds_three_times,
)
def test_what_is_fused_with_a_reduction_is_split_with_it(runner, program, axis):
    assert_as_in_numpy(runner, lambda xp, x: program(xp, x, axis), in_parts(4), whole(35, 44))


# Each gets a matrix, a statistic of the shape of its totals, and a function that makes the totals.


def updates_the_matrix_early(x, statistic, fold):
    total = fold(x)
    x[...] = x + 1
    return [total]


def updates_the_matrix_late(x, statistic, fold):
    x[...] = x - fold(x)
    return []


def updates_a_matrix_that_is_read_again(x, statistic, fold):
    centred = x - fold(x)
    x[...] = x + 1
    return [centred]


def accumulates(x, statistic, fold):
    statistic[...] = statistic + fold(x)
    return []


def accumulates_what_the_parts_read(x, statistic, fold):
    statistic[...] = fold(x * statistic)
    return []


def accumulates_what_the_rest_reads(x, statistic, fold):
    y = (x - fold(x)) * statistic
    statistic[...] = statistic + fold(x)
    return [y]


def counts_what_the_parts_read(x, statistic, fold):
    total = fold(x * statistic)
    statistic[...] = statistic + 1
    return [total]


def counts_what_the_finish_reads(x, statistic, fold):
    total = fold(x) * statistic
    statistic[...] = statistic + 1
    return [total]


def counts_what_the_rest_reads(x, statistic, fold):
    y = (x - fold(x)) * statistic
    statistic[...] = statistic + 1
    return [y]


def updates_what_a_second_split_reads(x, statistic, fold):
    total = fold(x * statistic - fold(x))
    statistic[...] = statistic + fold(x)
    x[...] = x + 1
    return [total]


@pytest.mark.parametrize("axis", [0, 1, None], ids=["columns", "rows", "everything"])
@each_program(
    updates_the_matrix_early,
    updates_the_matrix_late,
    updates_a_matrix_that_is_read_again,
    accumulates,
    accumulates_what_the_parts_read,
    accumulates_what_the_rest_reads,
    counts_what_the_parts_read,
    counts_what_the_finish_reads,
    counts_what_the_rest_reads,
    updates_what_a_second_split_reads,
)
def test_every_kernel_of_a_split_sees_the_old_values_of_an_update(runner, program, axis):
    def bound(xp, x, statistic):
        return program(x, statistic, lambda y: xp.sum(y, axis=axis, keepdims=True))

    x = whole(11, 44)
    statistic = whole(*x.sum(axis, keepdims=True).shape)
    assert_as_in_numpy(runner, bound, in_parts(3), x, statistic)


@each_way
def test_only_indices_that_exist_are_checked(runner, axis):
    """Past the end of the last part a load gives 0, and 0 - 100 would be out of range."""
    function = pinned_jit(runner, lambda t, i: wf.sum(t[i - 100], axis=axis), in_parts(4))
    table, indices = whole(9), whole(21, 37, dtype=I32) + 100
    assert_same(function(table, indices), table[indices - 100].sum(axis))
    wf.Device(runner.name).synchronize()
    assert_pinned(function.plan.kernels[0], pins_for(runner, in_parts(4)))
    indices[-1, -1] = 109
    with out_of_range(runner, "9"):
        function(table, indices)


@each_way
def test_both_passes_draw_the_same_random_numbers(runner, axis):
    def dropped(x):
        return wf.dropout(x, 0.5, seed=7, offset=1)

    x = whole(21, 52)
    got, _ = run_pinned(
        runner, lambda x: dropped(x) - wf.sum(dropped(x), axis=axis, keepdims=True), in_parts(3), x
    )
    y = wf.reference(dropped)(x)
    assert_same(got, y - y.sum(axis, keepdims=True))


def test_a_sum_of_negative_zeros_keeps_its_sign_through_empty_parts(runner):
    got, _ = run_pinned(
        runner, lambda x: wf.sum(x, axis=0), in_parts(9), np.full((5, 4), -0.0, F32)
    )
    assert_same(got, np.full(4, -0.0, F32))


def test_one_kernel_serves_any_number_of_parts():
    def sources(parts, rows):
        function = wf.jit(lambda x: wf.sum(x, axis=0), schedule=in_parts(parts))
        return function.explain(np.empty((rows, 64), F32), target="sm_90a").kernels[0].source

    assert sources(3, 100) == sources(7, 100) == sources(50, 1234)
