"""Clusters that wait on mbarriers for each other's folds, and not on their barrier."""

import numpy as np
import pytest
import warpfuse as wf

import programs
from numerics import BF16, F64, assert_rounded_once, assert_same, layer_norm, normal, softmax, whole
from pinned import assert_as_in_numpy, each_program, pins, run_pinned

pytestmark = pytest.mark.gpu_schedule

LOOP = {"threads": 64, "unroll": 1}
each_cluster = pytest.mark.parametrize("cluster", [2, 3, 8])
each_row_schedule = pytest.mark.parametrize(
    "schedule",
    [
        pins(resident="registers"),
        pins(resident="registers", threads=128, unroll=4),
        pins(resident="shared", **LOOP),
        pins(resident="reread", **LOOP),
        pins(resident="registers", load="cp_async", stages=3, tail="epilogue", blocks=24),
        pins(resident="shared", load="bulk", stages=2, blocks=24, **LOOP),
    ],
)


def counted(schedule, cluster):
    """A persistent grid has one cluster, which then goes round its two slots."""
    one_cluster = {"blocks": cluster} if "blocks" in schedule else {}
    return {**schedule, "cluster": cluster, "exchange": "mbarrier", **one_cluster}


@each_cluster
@each_row_schedule
def test_an_exchange_on_mbarriers_gives_the_bits_of_one_on_the_barrier(runner, schedule, cluster):
    x = normal(5, 1400, dtype=BF16)

    def program(x):
        return wf.softmax(x, axis=-1), wf.layer_norm(x, eps=1e-5)

    schedule = counted(schedule, cluster)
    results, (kernel,) = run_pinned(runner, program, schedule, x)
    assert "cluster barrier" not in kernel.ir["tidy"]
    assert_rounded_once(results[0], softmax(x))
    assert_rounded_once(results[1], layer_norm(x))
    schedule["exchange"] = "barrier"
    for got, want in zip(results, run_pinned(runner, program, schedule, x)[0], strict=True):
        assert_same(got, want)


def scans(xp, x, w):
    sums = xp.cumsum(x * w, axis=-1)
    return [sums - xp.max(sums, axis=-1, keepdims=True)]


def searches(xp, x, w):
    return [xp.argmax(x * w, axis=-1), xp.sum(x.astype(xp.float64), axis=-1)]


def updates(xp, x, w):
    x[...] = x * w - xp.max(x, axis=-1, keepdims=True)
    return []


@each_row_schedule
@each_program(scans, searches, updates)
def test_any_fold_crosses_a_cluster_on_mbarriers(runner, schedule, program):
    assert_as_in_numpy(runner, program, counted(schedule, 3), whole(5, 1100), whole(1100))


def backward(xp, dy, x, w):
    centred = dy * w - xp.max(dy * w, axis=-1, keepdims=True)
    return [centred - x * xp.sum(dy * w * x, axis=-1, keepdims=True), xp.sum(dy * x, axis=0)]


@each_cluster
@pytest.mark.parametrize(
    "more",
    [
        pins(split=1),
        pins(split=2, group=4),
        pins(split=1, load="bulk"),
        pins(split=4, realign="skew"),
    ],
)
def test_a_loop_over_rows_goes_round_its_two_slots(runner, cluster, more):
    width = 1101 if "realign" in more else 1104
    schedule = counted({"family": "row_column", **more}, cluster)
    arguments = whole(23, width), whole(23, width), whole(width)
    partial, *_ = assert_as_in_numpy(runner, backward, schedule, *arguments)
    assert "cluster barrier" not in partial.ir["tidy"]


@pytest.mark.parametrize(
    ("program", "shapes"),
    [
        (programs.softmax, [(64, 131072)]),
        (programs.rms_norm_backward, [(4096, 32768), (4096, 32768), (32768,), (4096, 1)]),
    ],
    ids=["softmax", "backward"],
)
def test_it_compiles_to_stores_that_land_later(program, shapes):
    function = wf.jit(program, schedule={"exchange": "mbarrier"})
    kernel = function.explain(
        *(np.empty(shape, BF16) for shape in shapes), target="sm_90a"
    ).kernels[0]
    assert "st.async" in kernel.ptx
    assert kernel.ptx.count("barrier.cluster.arrive") == 1
    assert kernel.spill_bytes == 0


@pytest.mark.parametrize(("program", "exchange"), [(wf.sum, "mbarrier"), (wf.any, None)])
def test_a_cluster_waits_on_mbarriers_unless_a_fold_is_too_narrow(program, exchange):
    function = wf.jit(lambda x: program(x, axis=-1), schedule={"cluster": 2})
    (kernel,) = function.explain(np.empty((4, 512), F64), target="sm_90a").kernels
    assert kernel.schedule.get("exchange") == exchange


@pytest.mark.parametrize(
    ("program", "schedule", "message"),
    [
        (wf.sum, {}, "exchange applies to kernels with a cluster above 1"),
        (wf.any, {"cluster": 2}, "a fold here gives bool; try exchange=barrier"),
    ],
)
def test_an_exchange_that_cannot_be_counted_is_refused(program, schedule, message):
    function = wf.jit(lambda x: program(x, axis=-1), schedule={"exchange": "mbarrier", **schedule})
    with pytest.raises(wf.Error, match=message):
        function.explain(np.empty((4, 512), F64), target="sm_90a")
