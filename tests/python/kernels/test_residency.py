"""Rows that wait in registers or shared memory, or are read again, in clusters of every size."""

import numpy as np
import pytest
import warpfuse as wf

from numerics import BF16, F32, F64, assert_rounded_once, layer_norm, normal, softmax, whole
from pinned import assert_as_in_numpy, each_program, global_loads, pins, run_pinned

pytestmark = pytest.mark.gpu_schedule

RESIDENTS = ["registers", "shared", "reread"]


def placed(resident, cluster):
    """A loop takes several steps along a row of some hundreds, and the last is ragged."""
    steps = {} if resident == "registers" else {"threads": 32, "unroll": 1}
    return pins(resident=resident, cluster=cluster, **steps)


each_place = pytest.mark.parametrize(
    "schedule", [placed(resident, cluster) for resident in RESIDENTS for cluster in range(1, 9)]
)
some_places = pytest.mark.parametrize(
    "schedule", [placed(resident, cluster) for resident in RESIDENTS for cluster in (1, 2, 3, 8)]
)


@each_place
@pytest.mark.parametrize(("width", "dtype"), [(1100, F32), (601, BF16)], ids=str)
def test_softmax_and_layer_norm_run_wherever_the_row_waits(runner, schedule, width, dtype):
    x, w = normal(2, width, dtype=dtype), normal(width, dtype=dtype)
    (weights, normed), (_,) = run_pinned(
        runner, lambda x, w: (wf.softmax(x, axis=-1), wf.layer_norm(x, w, eps=1e-5)), schedule, x, w
    )
    assert_rounded_once(weights, softmax(x))
    assert_rounded_once(normed, layer_norm(x) * w.astype(F64))


def three_phases(xp, x, w):
    shifted = x - xp.max(x * w, axis=-1, keepdims=True)
    total = xp.sum(shifted, axis=-1, keepdims=True)
    return [shifted * w + total, total]


@each_place
def test_a_row_may_be_too_short_for_some_blocks_of_its_cluster(runner, schedule):
    assert_as_in_numpy(runner, three_phases, schedule, whole(7, 5), whole(5))


def scans(xp, x, w):
    return [xp.cumsum(x * w, axis=-1)]


def scans_between_reductions(xp, x, w):
    sums = xp.cumsum(x - xp.min(x * w, axis=-1, keepdims=True), axis=-1)
    return [sums - xp.max(sums, axis=-1, keepdims=True)]


def gathers(xp, x, w):
    places = xp.astype(x * w * 7, xp.int32)
    picked = xp.take(w, places, axis=0) + xp.take_along_axis(x, places, axis=-1)
    return [picked - xp.sum(picked, axis=-1, keepdims=True)]


def gathers_where_a_reduction_points(xp, x, w):
    return [x - xp.take_along_axis(x, xp.argmax(x * w, axis=-1, keepdims=True) // 2, axis=-1)]


def updates(xp, x, w):
    old = x * w
    x[...] = x + 1
    return [old - xp.sum(old, axis=-1, keepdims=True)]


def updates_with_the_result(xp, x, w):
    x[...] = x - xp.max(x * w, axis=-1, keepdims=True)
    return []


def keeps_several_dtypes(xp, x, w):
    y = xp.astype(x, xp.float64) * xp.astype(w, xp.int8)
    return [xp.any(x > 7, axis=-1), y - xp.sum(y, axis=-1, keepdims=True), xp.argmin(y, axis=-1)]


@some_places
@each_program(
    three_phases,
    scans,
    scans_between_reductions,
    gathers,
    gathers_where_a_reduction_points,
    updates,
    updates_with_the_result,
    keeps_several_dtypes,
)
def test_a_row_program_runs_wherever_the_row_waits(runner, program, schedule):
    assert_as_in_numpy(runner, program, schedule, whole(2, 556), whole(556))


@some_places
def test_every_block_of_a_cluster_sees_the_old_value_of_a_rows_statistic(runner, schedule):
    def program(xp, x, top):
        y = x * top
        top[...] = top + xp.max(y, axis=-1, keepdims=True)
        return [y - xp.sum(y, axis=-1, keepdims=True)]

    assert_as_in_numpy(runner, program, schedule, whole(2, 556), whole(2, 1))


@some_places
@pytest.mark.parametrize("width", [20, 23])
def test_a_row_may_have_several_axes(runner, schedule, width):
    def program(xp, x, w):
        y = x[:, :, :width] * w
        return [y - xp.sum(y, axis=(1, 2), keepdims=True)]

    (kernel,) = assert_as_in_numpy(runner, program, schedule, whole(2, 19, 24), whole(19, 1))
    assert kernel.region.count("axis ") == 3


@pytest.mark.parametrize("cluster", range(1, 9))
@pytest.mark.parametrize("size", [8, 12])
def test_nested_reductions_share_a_cluster(runner, cluster, size):
    def program(xp, x):
        groups = xp.reshape(x - xp.sum(x, axis=-1, keepdims=True), (3, -1, size))
        tops = xp.max(groups, axis=-1, keepdims=True)
        return [groups - tops, tops]

    schedule = {"resident": "registers", "cluster": cluster}
    (_,) = assert_as_in_numpy(runner, program, schedule, whole(3, 37 * size))


@pytest.mark.parametrize("resident", RESIDENTS)
@pytest.mark.parametrize("threads", [96, (8, 4, 3), (1, 32, 2)], ids=str)
def test_a_cluster_takes_blocks_of_any_shape(runner, resident, threads):
    schedule = {"resident": resident, "cluster": 3, "threads": threads, "vector": 2, "unroll": 2}
    assert_as_in_numpy(runner, three_phases, schedule, whole(3, 700), whole(700))


@pytest.mark.parametrize(("resident", "loads"), [("registers", 1), ("shared", 1), ("reread", 2)])
def test_only_a_row_that_is_reread_is_loaded_twice(resident, loads):
    function = wf.jit(lambda x: wf.softmax(x, axis=-1), schedule={"resident": resident})
    (kernel,) = function.explain(np.empty((512, 8192), F32), target="sm_90a").kernels
    assert len(global_loads(kernel)) == loads
    assert (kernel.shared_bytes >= 8192 * 4) == (resident == "shared")
