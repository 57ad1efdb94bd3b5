"""The column and row_column families, with every group size and with blocks of many shapes."""

import numpy as np
import pytest
import warpfuse as wf

from numerics import BF16, F32, assert_rounded_once, layer_norm, normal, softmax, whole
from pinned import assert_as_in_numpy, assert_pinned, each_program, pins, run_pinned

each_group = pytest.mark.parametrize("group", range(1, 17))
BLOCKS = [32, 96, (8, 4, 1), (1, 32, 2), (4, 8, 3), (64, 3, 1), (16, 2, 5)]


def down_columns(xp, x, w):
    y = xp.astype(x, xp.float32)
    total = xp.sum(y, axis=0)
    return [total * w, y - total, xp.max(x, axis=0)]


def by_channel(xp, x):
    total = xp.sum(x, axis=(0, 2), keepdims=True)
    return [total, x - total]


@each_group
@pytest.mark.parametrize(("width", "dtype"), [(136, BF16), (71, F32)], ids=str)
def test_a_thread_keeps_a_group_of_columns(runner, group, width, dtype):
    schedule = {"family": "column", "group": group, "threads": (4, 16, 1), "unroll": 1}
    x, w = whole(37, width, dtype=dtype), whole(width)
    (_,) = assert_as_in_numpy(runner, down_columns, schedule, x, w)


@pytest.mark.gpu_schedule
@each_group
def test_a_thread_keeps_a_group_of_channels_whose_fastest_axis_is_folded(runner, group):
    schedule = {"family": "column", "group": group}
    (_,) = assert_as_in_numpy(runner, by_channel, schedule, whole(3, 19, 28))


@pytest.mark.gpu_schedule
@pytest.mark.parametrize("threads", BLOCKS, ids=str)
def test_a_column_kernel_takes_blocks_of_any_shape(runner, threads):
    schedule = {"family": "column", "threads": threads, "vector": 2, "unroll": 3, "group": 4}
    assert_as_in_numpy(runner, down_columns, schedule, whole(53, 70), whole(70))
    assert_as_in_numpy(runner, by_channel, schedule, whole(5, 13, 22))


def folds_the_middle(xp, x):
    return [x - xp.max(x, axis=1, keepdims=True)]


def folds_rows(xp, x):
    return [x - xp.sum(x, axis=2, keepdims=True)]


def folds_everything(xp, x):
    return [x - xp.sum(x)]


def scans_down(xp, x):
    return [xp.cumsum(x, axis=1) - xp.sum(x, axis=1, keepdims=True)]


def searches_down(xp, x):
    return [xp.argmax(x, axis=1), xp.argmin(x, axis=1)]


def updates(xp, x):
    x[...] = x - xp.sum(x, axis=1, keepdims=True)
    return []


@pytest.mark.gpu_schedule
@pytest.mark.parametrize(
    "schedule", [pins(family="column"), pins(family="column", threads=(8, 8, 1), group=6, unroll=2)]
)
@each_program(folds_the_middle, folds_rows, folds_everything, scans_down, searches_down, updates)
def test_the_column_family_takes_any_one_set_of_axes(runner, program, schedule):
    (_,) = assert_as_in_numpy(runner, program, schedule, whole(3, 41, 20))


@pytest.mark.parametrize("group", [1, 4, 7])
def test_columns_are_normalised(runner, group):
    x = normal(75, 36)
    (weights, normed), (_,) = run_pinned(
        runner,
        lambda x: (wf.softmax(x, axis=0), wf.layer_norm(x, axis=0, eps=1e-5)),
        {"family": "column", "group": group, "threads": (8, 8, 1), "unroll": 2},
        x,
    )
    assert_rounded_once(weights, softmax(x, 0))
    assert_rounded_once(normed, layer_norm(x, 0))


def backward(xp, dy, x, w):
    """Shaped like a norm's backward pass."""
    g = xp.astype(dy, xp.float32)
    dx = g * w - x * xp.sum(g * w * x, axis=-1, keepdims=True)
    return [dx, xp.sum(g * x, axis=-2), xp.sum(g + 1, axis=-2)]


def backward_arguments(*shape, dtype=F32):
    return whole(*shape, dtype=dtype), whole(*shape, seed=1), whole(shape[-1])


@pytest.mark.gpu_schedule
@each_group
@pytest.mark.parametrize(("width", "dtype"), [(264, BF16), (13, F32)], ids=str)
def test_a_thread_takes_a_group_of_rows(runner, group, width, dtype):
    schedule = {"family": "row_column", "group": group, "threads": 64}
    arguments = backward_arguments(35, width, dtype=dtype)
    (_,) = assert_as_in_numpy(runner, backward, schedule, *arguments)


@pytest.mark.gpu_schedule
@pytest.mark.parametrize("cluster", range(1, 9))
@pytest.mark.parametrize("split", [1, 2])
def test_a_cluster_shares_the_rows_and_the_totals(runner, cluster, split):
    schedule = {
        "family": "row_column",
        "cluster": cluster,
        "group": 2,
        "threads": 32,
        "split": split,
    }
    assert_as_in_numpy(runner, backward, schedule, *backward_arguments(13, 300))


@pytest.mark.gpu_schedule
@pytest.mark.parametrize("threads", BLOCKS, ids=str)
def test_a_row_column_kernel_takes_blocks_of_any_shape(runner, threads):
    schedule = {"family": "row_column", "threads": threads, "vector": 2, "unroll": 3, "group": 3}
    (_,) = assert_as_in_numpy(runner, backward, schedule, *backward_arguments(29, 70))


def sums_what_the_rows_give(xp, x, w):
    y = x - xp.max(x * w, axis=-1, keepdims=True)
    return [xp.sum(y, axis=-2), xp.min(y, axis=-2)]


def also_sums_everything(xp, x, w):
    y = x - xp.max(x * w, axis=-1, keepdims=True)
    return [y, xp.sum(y, axis=-2), xp.sum(y, axis=(-2, -1))]


def scans_its_rows(xp, x, w):
    sums = xp.cumsum(x * w, axis=-1)
    return [sums, xp.sum(sums, axis=-2)]


def updates_its_rows(xp, x, w):
    totals = xp.sum(x * w, axis=-2)
    x[...] = x - xp.sum(x, axis=-1, keepdims=True)
    return [totals]


@pytest.mark.gpu_schedule
@pytest.mark.parametrize("split", [1, 3, 40])
@pytest.mark.parametrize("shape", [(31, 44), (2, 31, 68)], ids=str)
@each_program(sums_what_the_rows_give, also_sums_everything, scans_its_rows, updates_its_rows)
def test_rows_and_columns_are_folded_together(runner, program, shape, split):
    schedule = {"family": "row_column", "split": split, "threads": 32}
    kernels = assert_as_in_numpy(runner, program, schedule, whole(*shape), whole(shape[-1]))
    assert len(kernels) == (1 if split == 1 else 2)


@pytest.mark.gpu_schedule
@pytest.mark.parametrize("split", [1, 3])
def test_a_weights_gradient_is_accumulated_in_place(runner, split):
    def program(xp, dy, x, w):
        dx, dw, _ = backward(xp, dy, x, w)
        w[...] = w + dw
        return [dx]

    schedule = {"family": "row_column", "split": split}
    assert_as_in_numpy(runner, program, schedule, *backward_arguments(31, 44))


@pytest.mark.gpu_schedule
@pytest.mark.parametrize(
    ("rows", "width", "cluster", "parts"),
    [(3, 4100, 2, 1), (11, 8203, 4, 6), (150, 4500, 2, 75), (41, 1500, 1, 21)],
)
def test_a_few_rows_are_spread_over_the_card(runner, rows, width, cluster, parts):
    first, *_ = assert_as_in_numpy(runner, backward, {}, *long_arguments(rows, width))
    assert_pinned(first, {"cluster": cluster, "split": parts, "buffering": None})


@pytest.mark.gpu_schedule
@pytest.mark.parametrize(("width", "unroll"), [(3, 3), (13, 4), (15, 4), (19, 5), (27, 4), (79, 5)])
def test_a_short_odd_row_gives_each_lane_a_few_elements(runner, width, unroll):
    arguments = backward_arguments(300, width, dtype=BF16)
    first, *_ = assert_as_in_numpy(runner, backward, {"family": "row_column"}, *arguments)
    assert_pinned(first, {"vector": 1, "unroll": unroll, "group": 2})


def long_arguments(*shape):
    """So small that the sums of a long row are exact."""
    return [each % 3 for each in backward_arguments(*shape)]


def accumulates_in_place(xp, dy, x, w):
    dx, dw, _ = backward(xp, dy, x, w)
    w[...] = w + dw
    return [dx]


def updates_a_gradient(xp, dy, x, w):
    dy[...], *totals = backward(xp, dy, x, w)
    return totals


def sums_its_results(xp, dy, x, w):
    dx, *_ = backward(xp, dy, x, w)
    return [dx, xp.max(dx, axis=0)]


def folds_its_rows_twice(xp, dy, x, w):
    first = xp.max(dy * x, axis=-1, keepdims=True)
    second = xp.sum(x * first, axis=-1, keepdims=True)
    return [xp.sum(dy * x, axis=0), xp.sum(dy + w, axis=0), xp.max(dy * second, axis=0)]


@pytest.mark.gpu_schedule
@pytest.mark.parametrize("width", [100_000, 100_003])
def test_rows_that_no_cluster_holds_are_cut_into_pieces(runner, width):
    kernels = assert_as_in_numpy(runner, backward, {}, *long_arguments(3, width))
    assert [kernel.family for kernel in kernels] == ["row_column", "row", "pointwise"]


@pytest.mark.gpu_schedule
@each_program(accumulates_in_place, updates_a_gradient, sums_its_results, folds_its_rows_twice)
def test_such_rows_may_be_updated_or_folded_again(runner, program):
    assert_as_in_numpy(runner, program, {}, *long_arguments(2, 100_000))


def test_rows_that_need_the_columns_totals_wait_for_another_kernel(runner):
    x = whole(31, 44)
    function = runner.jit(lambda x: wf.max(x - wf.sum(x, axis=0), axis=1))
    assert np.array_equal(function(x), (x - x.sum(0)).max(1))
    assert function.families == ["column", "row"]
